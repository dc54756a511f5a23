"""Evaluators and rules as a YAML file: reading one, applying it, and exporting one."""
