"""The claims of the two papers, tried with the product's own strategies and stopping rules."""
