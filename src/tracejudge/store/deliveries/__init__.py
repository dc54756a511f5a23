"""Destinations, and the messages that are stored for them."""
