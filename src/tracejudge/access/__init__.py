"""API keys and provider secrets."""
