"""Learning in the server: a state passes the student, judge, correction and escalation in turn."""
