"""Measures judges against labels, corrects them, and teaches students. Nothing here is stored."""
