"""`python -m xtensor script.py`."""

import sys

from xtensor._runner.command import main

main(sys.argv[1:])
