"""Destinations, and the messages that wait for them."""
