"""Rebuild values.json: export the tables to a temporary folder, and run R on it."""

import os
import subprocess
import tempfile
from pathlib import Path

from tests.reference.datasets import load
from tests.reference.estimates.cases import MODELS

HERE = Path(__file__).parent


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in {model.data for model in MODELS.values()}:
            load(name).to_csv(Path(folder, name.split("/")[1] + ".csv"), index=False)
        rscript = os.environ.get("RSCRIPT", "Rscript")
        subprocess.run([rscript, HERE / "reference.R", folder, HERE / "values.json"], check=True)


if __name__ == "__main__":
    main()
