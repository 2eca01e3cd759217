"""What an operator does around a service: check it, import labels, export results."""
