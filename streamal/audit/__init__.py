"""Error, excess error, precision and recall with intervals; the audit's share; stopping."""
