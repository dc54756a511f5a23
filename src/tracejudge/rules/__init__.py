"""From a stored run to its feedback: selection, judging and recording."""
