"""Projects, runs, threads and feedback: storing what is sent, and reading it back."""
