"""Learning in the server. A state passes the student, the judge, the correction, then escalation."""
