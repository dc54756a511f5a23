"""Evaluators and rules, and their work: selected, queued, recorded and logged."""
