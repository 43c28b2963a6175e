"""Run the command line as ``python -m saakscope``."""

import sys

from saakscope.cli import main

sys.exit(main())
