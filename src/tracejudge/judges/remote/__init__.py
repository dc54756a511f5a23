"""Judges that are reached over HTTP: one module for each wire format."""
