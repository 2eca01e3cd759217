"""Ways to answer requests."""
