"""Background loops and the leases that they hold."""
