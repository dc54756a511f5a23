"""Examples: reading what clients upload, and the versions that their changes make."""
