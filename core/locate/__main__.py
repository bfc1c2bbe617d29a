"""`python -m roofpin.core.locate train` and `evaluate`, as the first release documented them."""

import sys

from ..standalone.commands.main import main

sys.exit(main())
