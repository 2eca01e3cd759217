"""Set streamal beside the simple ways to choose labels, and report on one page."""
