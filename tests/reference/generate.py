"""Rebuild values.json: export the tables and the cases to a temporary folder, and run R on it."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from tests.reference.cases import CASES, Case, in_r
from tests.reference.datasets import load

HERE = Path(__file__).parent


def for_r(check: str, case: Case) -> dict:
    """A case as reference.R reads it."""
    model = case.model
    args = {
        key: in_r(value) if key in ("hypothesis", "smaller") else value
        for key, value in case.args.items()
    }
    spec = {"data": model.data, "formula": in_r(model.formula), **model.options}
    return {"check": check, "name": case.name, "spec": spec, "args": args}


def main() -> None:
    jobs = [for_r(check, case) for check, cases in CASES.items() for case in cases]
    tables = {part["data"] for job in jobs for part in (job["spec"], job["args"]) if "data" in part}
    with tempfile.TemporaryDirectory() as folder:
        for name in tables:
            load(name).to_csv(Path(folder, name.replace("/", "_") + ".csv"), index_label=".row")
        Path(folder, "cases.json").write_text(json.dumps(jobs))
        rscript = os.environ.get("RSCRIPT", "Rscript")
        subprocess.run([rscript, HERE / "reference.R", folder, HERE / "values.json"], check=True)


if __name__ == "__main__":
    main()
