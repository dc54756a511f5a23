"""Measuring evaluators against labels: report cards, uploads and comparisons."""
