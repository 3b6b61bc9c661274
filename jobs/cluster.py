"""The entry for spark-submit. It takes the flags of `slabscan cluster`."""

import sys

from slabscan.cli import run_program

if __name__ == "__main__":
    run_program(["cluster", *sys.argv[1:]])
