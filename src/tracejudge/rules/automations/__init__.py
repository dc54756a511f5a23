"""Automations: rules that add to queues and datasets, call webhooks and run evaluators."""
