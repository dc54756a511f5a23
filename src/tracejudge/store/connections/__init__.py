"""Projects that are followed on LangSmith: what has been read, and what is written back."""
