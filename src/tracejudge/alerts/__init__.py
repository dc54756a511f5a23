"""Alerts. `docs/alerts.md` states what they promise.

`measuring` reads slots of time, `windows` slides a window over them, and `deciding` turns those
readings into firings and recoveries. `checking` does that live, and `preview` over the past week.
"""
