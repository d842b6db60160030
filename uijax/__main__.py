"""`python -m uijax`."""

import sys

from uijax.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
