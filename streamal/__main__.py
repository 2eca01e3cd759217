"""`python -m streamal`."""

import sys

from streamal.cli import main

if __name__ == "__main__":
    sys.exit(main())
