"""HTTP routes. LangSmith's wire words stay in here."""
