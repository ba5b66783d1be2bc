"""Crude estimates equal those of separate fits to the same rows."""

import pickle

import dask.dataframe as dd
import pytest

import irls
from tests.support import prose, refuses, reloaded, table_rows


def figures(table):
    """The first column's estimates, each with what is under it, by label."""
    rows = table_rows(table)
    pairs = zip(rows[::2], rows[1::2], strict=True)
    return {top[0]: (top[1], under[1]) for top, under in pairs if top[1] and top[0] != "Intercept"}


def separately(response, sides, data, family="binomial", **options):
    fits = [irls.glm(f"{response} ~ {side}", data, family, **options) for side in sides]
    return {k: v for fit in fits for k, v in figures(irls.table(fit, digits=7)).items()}


@pytest.mark.parametrize(
    ("response", "family", "options"),
    [
        ("y", "binomial", {}),
        ("y", "binomial", {"weights": "pos", "cluster": "cl", "link": "probit"}),
        ("y", "binomial", {"freq_weights": "w", "cov_type": "HC3"}),
        ("y", "binomial", {"firth": True}),
        ("y", "binomial", {"ridge": 3.0}),
        ("y", "quasibinomial", {"trials": "w"}),
        ("count", "negative_binomial", {"offset": "z"}),
        ("pos", "gamma", {"link": "log"}),
    ],
)
def test_every_option_carries_over(holes, response, family, options):
    holes = holes.dropna(subset="w")
    fit = irls.glm(f"{response} ~ x + g + h", holes, family, **options)
    expected = separately(response, "xgh", holes.dropna(), family, **options)
    assert figures(irls.table(fit, crude=True, digits=7)) == expected


def test_a_variables_terms_go_together_and_interactions_have_none(data):
    fit = irls.logit("y ~ 0 + g * x + I(x**2) + z + I(z * pos) + I(w / (cl + 1))", data)
    table = irls.table(fit, crude=True, digits=7)
    assert figures(table) == separately("y", ["g", "x + I(x**2)", "z", "I(w / (cl + 1))"], data)
    assert "there is none for g:x, I(z * pos)" in prose(table)


def test_a_lag_is_that_of_all_the_rows(holes):
    fit = irls.logit("y ~ z.shift(1) + x", holes)
    rows = holes.assign(lag=holes.z.shift(1)).dropna(subset=["lag", "x"])
    found = figures(irls.table(fit, crude=True, digits=7))
    assert list(found.values()) == list(separately("y", ["lag", "x"], rows).values())


def test_dask_and_pickle_give_the_same_table(holes):
    def table(fit):
        return str(irls.table(fit, layout="clinical", crude=True))

    formula, options = "y ~ ns(x, knots=[0]) + g + I((z > 0) * 1)", {"reference": {"g": "b"}}
    fit = irls.logit(formula, holes, **options)
    assert table(irls.logit(formula, dd.from_pandas(holes, 3), **options)) == table(fit)
    assert table(pickle.loads(pickle.dumps(fit))) == table(fit)


def test_fits_share_a_crude_column_only_where_it_is_the_same(holes):
    def header(*formulas):
        fits = [irls.logit(f"y ~ {side}", holes) for side in formulas]
        return irls.table(fits, crude=True).parts[0].header[1:]

    assert header("z", "z + h") == ["Crude", "(1)", "(2)"]
    for other in ("z + I(z**2)", "h + x", "h + offset(pos)"):
        assert header("z", other) == ["Crude", "(1)", "Crude (2)", "(2)"]


def test_what_has_no_rows_is_refused(logit_fit, path):
    with refuses("crude=True needs the fitted rows"):
        irls.table(reloaded(logit_fit, path), layout="clinical", crude=True)
    with refuses("needs one besides frames"):
        irls.table(logit_fit.marginal_effects(), crude=True)
