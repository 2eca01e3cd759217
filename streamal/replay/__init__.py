"""The engine over files and simulated labellers."""
