"""Everything that turns a state and questions into answers."""
