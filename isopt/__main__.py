"""`python -m isopt` is the `isopt` command."""

import sys

from isopt.cli import main

if __name__ == "__main__":
    sys.exit(main())
