"""Datasets, their examples, and the experiments that answer those."""
