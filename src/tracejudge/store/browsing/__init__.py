"""What the pages list and show of a project's runs and threads."""
