"""From a record to features."""
