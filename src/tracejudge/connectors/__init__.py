"""Following a project on LangSmith: its runs and feedback come in, and our answers go back."""
