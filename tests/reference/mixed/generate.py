"""Rebuild values.json: export the cases to a temporary folder, and run R on it."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from tests.reference.mixed.cases import CASES


def main(cases: dict, here: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, case in cases.items():
            case.table().to_csv(Path(folder, f"{name}.csv"), index=False)
        plan = {name: case._asdict() | {"peer": case.peer} for name, case in cases.items()}
        Path(folder, "plan.json").write_text(json.dumps(plan))
        rscript = os.environ.get("RSCRIPT", "Rscript")
        subprocess.run([rscript, here / "reference.R", folder, here / "values.json"], check=True)


if __name__ == "__main__":
    main(CASES, Path(__file__).parent)
