"""The same as `kospeech serve`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from kospeech.cli import program

if __name__ == "__main__":
    program("serve")
