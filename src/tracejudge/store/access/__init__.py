"""API keys, sign-ins, secrets, and whatever else is encrypted."""
