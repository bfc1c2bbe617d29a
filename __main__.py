"""`python -m roofpin` is the `roofpin` command."""

import sys

from .core.standalone.commands.main import main

if __name__ == "__main__":  # Dask's workers import this module too
    sys.exit(main())
