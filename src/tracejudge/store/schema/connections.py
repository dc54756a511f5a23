"""Projects that are followed on another server."""
