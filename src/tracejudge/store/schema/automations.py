"""Rules that act rather than judge."""
