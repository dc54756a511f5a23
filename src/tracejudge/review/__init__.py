"""Reviewing: what a person is shown and asked, and which feedback counts as a label."""
