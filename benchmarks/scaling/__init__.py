"""Every feature through every interface, at the usual size and at ten times that."""
