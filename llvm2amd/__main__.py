"""`python -m llvm2amd`."""

import sys

from llvm2amd.cli import main

sys.exit(main())
