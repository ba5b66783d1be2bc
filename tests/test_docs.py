"""The code in the docstrings, the manual and the README runs."""

import doctest
import importlib
import pkgutil
import re

import griffe
import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import irls
from tests.conftest import ROOT

matplotlib.use("agg")

MODULES = [module.name for module in pkgutil.walk_packages(irls.__path__, "irls.")]
PAGES = [
    p
    for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "```python" in p.read_text("utf-8")
]
WITH_TABLES_OF_CALLS = ["README.md", "docs/index.md", "docs/from-r.md", "docs/from-stata.md"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """A working directory that looks like the checkout's, and takes any files that are written."""
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def test_docstring_examples(students):
    fit = irls.logit("admitted ~ exam1 + exam2", students)
    names = {"irls": irls, "np": np, "pd": pd, "students": students, "fit": fit}
    schools = students.assign(school=students["exam2"].rank(method="first") // 9)
    names["mixed"] = irls.logit("admitted ~ exam1 + (1 | school)", schools)
    retakes = (students["exam1"] < students["exam2"] - 25) * (students["exam2"] % 7 // 2 + 1) ** 2
    names["two_part"] = irls.hurdle("retakes ~ exam1", students.assign(retakes=retakes))
    guesses = (students.replace({"exam2": {students["exam2"][0]: v}}) for v in (50, 65, 80))
    names["pooled"] = irls.pool(irls.logit(fit.formula, each) for each in guesses)
    flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    results = [
        doctest.testmod(importlib.import_module(name), extraglobs=names, optionflags=flags)
        for name in MODULES
    ]
    assert sum(result.failed for result in results) == 0 < sum(r.attempted for r in results)


def test_every_public_function_has_an_example():
    functions = [getattr(irls, name) for name in irls.__all__ if name.islower()]
    for kind in (
        irls.BinomialResult,
        irls.MultinomialResult,
        irls.OrdinalResult,
        irls.ConditionalResult,
        irls.MixedResult,
        irls.ElasticNetResult,
        irls.TwoPartResult,
    ):
        functions += [getattr(kind, name) for name in dir(kind) if name[0] != "_"]
    assert [f.__name__ for f in functions if callable(f) and ">>>" not in (f.__doc__ or "")] == []


def wrong_defaults(parent):
    """The parameters whose default, as the API reference reads it, is not the signature's."""
    for member in (m for m in parent.members.values() if not m.is_alias):
        yield from wrong_defaults(member)
        for section in member.docstring.parse("numpy", warnings=False) if member.docstring else ():
            for entry in section.value if section.kind.value == "parameters" else ():
                if str(entry.default).replace('"', "'") != str(
                    member.parameters[entry.name].default
                ):
                    yield f"{member.name}({entry.name}={entry.default})"


def test_the_reference_prints_the_true_defaults():
    """Names that share an entry get the first one's default, and a {set} gives its first choice."""
    wrong = [*wrong_defaults(griffe.load("irls", search_paths=[ROOT]))]
    assert wrong == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_code(page, capsys):
    """Whatever a block prints must stand in the `output` block after it."""
    names = {"__name__": "__main__"}
    blocks = r"^```python\n(.*?)^```\n(?:\n```output\n(.*?)^```$)?"
    for code, output in re.findall(blocks, page.read_text("utf-8"), re.DOTALL | re.MULTILINE):
        exec(compile(code, str(page), "exec"), names)
        printed = capsys.readouterr().out
        assert printed.split() == output.split()


@pytest.fixture(scope="module")
def generic():
    """The frame `d` that the tables of calls speak of."""
    rng = np.random.default_rng(0)
    g, year = np.divmod(np.arange(480), 12)
    x, z = rng.normal(size=(2, 480))
    eta = 0.3 * x + rng.normal(0, 0.7, 40)[g]
    latent = eta + rng.logistic(size=480)
    return pd.DataFrame(
        {"g": g, "s": g // 10, "year": year, "x": x, "z": z, "f": rng.integers(1, 4, 480)}
        | {"y": 1 * (latent > 0), "rating": np.digitize(latent, [-1, 1]), "n": 60}
        | {"choice": rng.integers(1, 4, 480), "count": rng.poisson(np.exp(eta))}
        | {"amount": rng.gamma(2, np.exp(eta)), "t": rng.uniform(1, 2, 480)}
        | {"w": rng.uniform(1, 2, 480)}
    )


@pytest.mark.filterwarnings("ignore:The (positive )?counts are overdispersed")  # by the groups
@pytest.mark.filterwarnings("ignore:The count explains all the zeros")
@pytest.mark.filterwarnings(  # the groups of g differ in their intercepts, and nothing else does
    "ignore:The fit is singular", "ignore:The groups of", "ignore:The counts are not overdispersed"
)
@pytest.mark.parametrize("page", WITH_TABLES_OF_CALLS)
def test_the_calls_in_tables(page, generic):
    rows = re.findall(r"^\|.*", (ROOT / page).read_text("utf-8"), re.MULTILINE)
    calls = re.findall(r'`(irls\.\w+\("[^`]*|fit\.[^`]*)`', "\n".join(rows).replace("\\|", "|"))
    names = {"irls": irls, "d": generic, "fit": irls.logit("y ~ x + z + C(f)", generic)}
    assert calls
    for call in calls:
        eval(call, names)
