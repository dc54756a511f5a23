"""The counts behind the charts. `docs/architecture.md` says how they are kept.

`blocks` and `splits` are light. The other modules load NumPy, so import them on first use.
"""
