"""The two databases: how each is opened and written to."""
