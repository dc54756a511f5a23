"""The HTTP client for outgoing calls, and its address guard."""
