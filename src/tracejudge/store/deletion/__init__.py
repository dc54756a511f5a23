"""Erasing and expiring traces, with all that was derived from them."""
