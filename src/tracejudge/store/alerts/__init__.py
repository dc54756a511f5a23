"""Alerts, their firings, and the series that they measure."""
