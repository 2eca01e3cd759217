"""Paid answers against the peers': `make bench-labels`."""
