"""Review queues, and who gave a label."""
