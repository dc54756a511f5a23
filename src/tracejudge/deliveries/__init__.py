"""Stored outgoing messages, and the destinations that they go to."""
