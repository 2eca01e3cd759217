"""The command line. Its modules import nothing heavy until a command runs."""

from streamal.cli.app import main

__all__ = ["main"]
