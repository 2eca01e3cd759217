"""The per-view learners and the model that they make."""
