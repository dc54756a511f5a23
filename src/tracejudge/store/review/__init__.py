"""Review queues, their items, and the labels that people give."""
