"""SemIf's method: typed answers from an ordinary chat model, read from one position's logits."""
