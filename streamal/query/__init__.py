"""What to ask, how often, and within which budget."""
