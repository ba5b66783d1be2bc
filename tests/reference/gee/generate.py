"""Rebuild values.json with R."""

from pathlib import Path

from tests.reference.gee.cases import CASES
from tests.reference.mixed.generate import main

if __name__ == "__main__":
    main(CASES, Path(__file__).parent)
