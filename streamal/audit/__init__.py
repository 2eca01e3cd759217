"""How good the model is, with intervals."""
