"""Self-hosted online evaluation of LLM applications with decision models."""
