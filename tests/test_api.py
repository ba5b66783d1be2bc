"""What the package shows of itself: its names, signatures and types, and the cost of importing."""

import inspect
import subprocess
import sys
import tomllib
from typing import get_args

import pytest

import irls
from irls.families import FAMILIES, FamilyName, LinkName
from irls.options import Options
from tests.conftest import ROOT

OF_FAMILIES = ("family", "link", "power", "theta", "reml")


def test_completion_offers_the_public_names():
    assert dir(irls) == sorted(irls.__all__)


@pytest.mark.parametrize("function", [irls.logit, irls.probit, irls.glm])
def test_a_signature_can_be_read(function):
    parameters = inspect.signature(function).parameters.values()
    assert max(len(str(parameter)) for parameter in parameters) < 50
    defaults = {
        k: v for k, v in function.__wrapped__.__kwdefaults__.items() if k not in OF_FAMILIES
    }
    assert defaults == irls.logit.__wrapped__.__kwdefaults__
    assert defaults.keys() == Options.__dataclass_fields__.keys() - {
        "order",
        "group",
        "folds",
        "fold_groups",
        "unpenalized",
        "reml",
        "zeros",
    }


def test_the_types_name_every_family_and_link():
    assert {*get_args(FamilyName)} == {*FAMILIES}
    assert {*get_args(LinkName)} == {link.name for f in FAMILIES.values() for link in f.links}


def test_a_result_has_only_the_methods_of_its_kind(data, tmp_path):
    events_only = {*dir(irls.BinomialResult)} - {*dir(irls.GlmResult)}
    gaussian = irls.glm("x ~ z", data, "gaussian")
    gaussian.save(tmp_path / "gaussian.json")
    irls.glm("y ~ z", data, "quasibinomial").save(tmp_path / "events.json")
    assert isinstance(irls.load(tmp_path / "events.json"), irls.BinomialResult)
    for fit in (gaussian, irls.load(tmp_path / "gaussian.json")):
        assert isinstance(fit, irls.Result) and "roc" in events_only
        for name in (name for name in events_only if not name.startswith("_")):
            assert not hasattr(fit, name) and name not in dir(fit)
            with pytest.raises(irls.IrlsError, match="no meaning for the gaussian family"):
                getattr(fit, name)


def test_the_three_functions_share_their_options(data):
    logit, probit, glm = (
        dict(inspect.signature(f).parameters) for f in (irls.logit, irls.probit, irls.glm)
    )
    assert logit == probit == {k: v for k, v in glm.items() if k not in OF_FAMILIES}
    with pytest.raises(TypeError, match="wieghts"):
        irls.logit("y ~ x", data, wieghts="w")


def test_importing_leaves_the_process_alone():
    code = """
import os, numpy, pandas, patsy, scipy.linalg, threadpoolctl, concurrent.futures.thread
import tracemalloc, uuid
hooks = []
os.register_at_fork = lambda **hook: hooks.append(hook)
tracemalloc.start()
import irls
print(len(hooks), tracemalloc.get_traced_memory()[1] < 20e6)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0 True\n"


def test_importing_loads_nothing_heavy():
    code = (
        "import sys, pandas, patsy, scipy.linalg; before = set(sys.modules); import irls; "
        "print(*(set(sys.modules) - before))"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = ("scipy.", "matplotlib", "dask", "polars", "tqdm", "tabulate")
    assert [name for name in loaded.stdout.split() if name.startswith(heavy)] == []


def test_the_version_is_the_projects():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert irls.__version__ == project["version"]
