"""Check the code of the manual and the examples with mypy: `python -m tests.manual_types`."""

import re
import sys
import tempfile
from pathlib import Path

from mypy import api

ROOT = Path(__file__).parent.parent
SETTINGS = """
[mypy]
check_untyped_defs = True
allow_redefinition = True
follow_imports = silent
ignore_missing_imports = True

# Their stubs refuse ordinary calls, which says nothing of irls.
[mypy-pandas.*,matplotlib.*]
follow_imports = skip
follow_imports_for_stubs = True
"""


def code_of(page: Path) -> str:
    """The page with all but its Python blanked, so that the lines keep their numbers."""
    parts = re.split(r"(?ms)(?<=^```python\n)(.*?)(?=^```)", page.read_text("utf-8"))
    return "".join(part if i % 2 else "\n" * part.count("\n") for i, part in enumerate(parts))


def with_open_options(code: str) -> str:
    """Annotate each dict that is unpacked, as mypy would give all its options one type."""
    for name in {*re.findall(r"[(,\s]\*\*(\w+)", code)}:
        code = re.sub(rf"(?m)^( *{name}) =", r"\1: dict =", code, count=1)
    return code


def main() -> int:
    pages = {page: code_of(page) for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
    scripts = {script: script.read_text("utf-8") for script in ROOT.glob("examples/*.py")}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "mypy.ini").write_text(SETTINGS)
        for source, code in (pages | scripts).items():
            copy = Path(folder, source.name.replace(".", "_") + ".py")
            copy.write_text(with_open_options(code), "utf-8")
        settings = f"--config-file={folder}/mypy.ini", f"--cache-dir={ROOT}/.mypy_cache/manual"
        report, failure, status = api.run([*settings, folder])
    print(report, failure, sep="", end="")
    return status


if __name__ == "__main__":
    sys.exit(main())
