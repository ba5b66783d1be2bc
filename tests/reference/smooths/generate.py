"""Rebuild values.json with R."""

from pathlib import Path

from tests.reference.mixed.generate import main
from tests.reference.smooths.cases import CASES

if __name__ == "__main__":
    main(CASES, Path(__file__).parent)
