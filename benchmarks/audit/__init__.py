"""How often the audit's intervals and stops are right, and what they cost."""
