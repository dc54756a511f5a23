"""Labelled examples, what is fitted to them, and escalations."""
