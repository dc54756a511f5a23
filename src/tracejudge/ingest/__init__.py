"""Wire formats to runs."""
