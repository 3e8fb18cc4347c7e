"""The same as `kospeech check_labels`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from kospeech.cli import program

if __name__ == "__main__":
    program("check_labels")
