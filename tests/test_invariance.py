"""No number after the fit depends on the levels' names, the rows' order or a column's storage."""

import dask.dataframe as dd
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import irls
from tests.conftest import simulate

pytestmark = pytest.mark.filterwarnings("ignore::irls.IrlsWarning")

TERMS = [
    "x * g + h",
    "ns(pos, knots=[2]) + g + I(x > 0.25) * w",
    "area + town + x",
    "gappy.fillna(0) + gappy.isna() + g",
    "np.where(flag, pos, 0) + C(w) + flag:x",
]
MODELS = [
    ("y", "binomial", {}),
    ("y", "binomial", {"link": "probit", "cov_type": "HC3"}),
    ("y", "binomial", {"cluster": "town"}),
    ("y", "binomial", {"weights": "mass"}),
    ("y", "binomial", {"firth": True}),
    ("count", "negative_binomial", {"offset": "z"}),
    ("mass", "gamma", {"link": "log", "cluster": "cl", "cov_type": "HC1"}),
]
STORAGE = {
    "float32": lambda d: d.astype(dict.fromkeys(["x", "pos", "gappy", "mass", "z"], "float32")),
    "narrow integers": lambda d: d.astype({"w": "uint8", "cl": "int16", "y": bool}),
    "nullable": lambda d: d.convert_dtypes(),
    "objects": lambda d: d.astype(object),
    "categories": lambda d: d.astype({"g": "category", "town": "category", "cl": "category"}),
    "arrow columns": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "arrow table": lambda d: pa.Table.from_pandas(d, preserve_index=False),
    "polars": pl.from_pandas,
    "dask": lambda d: dd.from_pandas(d.reset_index(drop=True), 2),
}
NAMES = {"g": list("abc"), "town": [f"t{i}" for i in range(6)], "area": ["east", "west"]}


def rows(seed):
    """Numbers that float32 holds exactly, and towns that are nested in areas."""
    data = simulate(240, seed)
    data[["x", "pos", "z"]] = (data[["x", "pos", "z"]] * [64, 64, 16]).round() / 64
    town = np.arange(len(data)) % 6
    return data.assign(
        town=np.array(NAMES["town"])[town],
        area=np.array(NAMES["area"])[town % 2],
        flag=data.z > 0,
        gappy=data.pos.mask(data.index % 7 == 0),
        mass=(data.index % 11 + 0.5) / 4,
    )


def figures(fit, new, old_names):
    """Every kind of number that does not name a column of the design."""
    effects = fit.marginal_effects()
    effects["contrast"] = effects["contrast"].str.split(" - ").str[0].replace(old_names)
    effects = effects.sort_values(["variable", "contrast"])
    parts = [
        fit.glance().drop(columns="n_iter"),
        fit.anova(),
        effects[["estimate", "std_error", "p_value"]],
        fit.predict_interval(new),
    ]
    if fit.family == "binomial":
        parts += [[fit.roc(new).auc, fit.calibration(new).brier], fit.confusion_matrix(0.45)]
    return np.concatenate([np.asarray(part, float).ravel() for part in parts])


@settings(max_examples=60)
@given(*map(st.sampled_from, (TERMS, MODELS, list(STORAGE))), st.integers(0, 10**6))
def test_figures_are_unchanged(terms, model, storage, seed):
    (response, family, options), data, rng = model, rows(seed), np.random.default_rng(seed)
    names = {
        old: f"{column} {new}"
        for column, levels in NAMES.items()
        for old, new in zip(levels, rng.permutation(list("pqrstu")), strict=False)
    }
    reference = {column: levels[0] for column, levels in NAMES.items() if column in terms.split()}
    formula, renamed = f"{response} ~ {terms}", data.replace(names)
    plain = irls.glm(formula, data, family, reference=reference, **options)
    changed = irls.glm(
        formula,
        STORAGE[storage](renamed.sample(frac=1, random_state=seed)),
        family,
        reference={column: names[level] for column, level in reference.items()},
        **options,
    )
    old_names = {new: old for old, new in names.items()}
    expected = figures(plain, data, {})
    assert np.isfinite(expected).mean() > 0.2
    assert_allclose(figures(changed, renamed, old_names), expected, rtol=1e-5, atol=1e-9)
    assert len(changed.aliased) == len(plain.aliased)
