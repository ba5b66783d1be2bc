"""A result cannot be changed, and says why it refuses a call."""

import contextlib

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import irls
from tests.support import refuses


def test_editing_an_outputs_labels_changes_nothing_else(data):
    fit = irls.logit("y ~ x", data)
    fit.predict(data).index.name = fit.fittedvalues.index.name = "mine"
    with contextlib.suppress(ValueError):  # pandas 3 allows no such edit
        fit.params.index.values[0] = "mine"
    assert data.index.name is fit.fittedvalues.index.name is None
    assert fit.params.index[0] == "Intercept"


def test_statsmodels_names_point_to_ours(data):
    fit = irls.logit("y ~ x", data)
    for name, ours in [
        ("fit", r"drop \.fit"),
        ("get_margeff", "marginal_effects"),
        ("pred_table", "confusion"),
        ("t_test", "wald_test"),
    ]:
        with pytest.raises(irls.IrlsError, match=ours):
            getattr(fit, name)()


def test_writing_to_an_outputs_labels_changes_nothing_else(data):
    data.index = [f"row {i}" for i in data.index]
    fit = irls.logit("y ~ x", data)
    for index in (fit.params.index, fit.fittedvalues.index, fit.predict(data).index):
        with contextlib.suppress(ValueError):  # some releases of pandas make it read-only
            index.values[0] = "changed"
    assert fit.params.index[0] == irls.logit("y ~ x", data).params.index[0] == "Intercept"
    assert fit.fittedvalues.index[0] == data.index[0] == "row 0"


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda fit, new: fit.predict(new, offset=1), "fitted without an offset"),
        (lambda fit, new: fit.predict(offset=1), "goes with new data. Pass the rows"),
        (lambda fit, new: fit.roc(dd.from_pandas(new, 2)), r"in memory. Call \.compute\(\)"),
        (lambda fit, new: fit.roc(new.assign(x=np.nan)), "no complete rows.*missing values"),
        (lambda fit, _: fit.marginal_effects(at="median"), "'median' is not known. Use 'mean'"),
        (lambda fit, _: fit.marginal_effects(at={"x": []}), "at least one value"),
        (lambda fit, _: fit.marginal_effects(at={"x": "a"}), "x holds numbers.*'a'"),
        (lambda fit, _: fit.marginal_effects(at={"x": np.nan}), "x cannot be set to a missing"),
        (lambda fit, _: fit.wald_test("x = 0, x = 1"), "repeat or contradict.*Leave them out"),
        (lambda fit, _: fit.plot_effect("x", at={"x": ["a", "b"]}), r"numbers for x, as \[low"),
        (lambda fit, _: irls.lr_test(fit, "y ~ x"), "takes two results"),
        (
            lambda fit, new: irls.lr_test(irls.probit("y ~ x", new), fit),
            r"binomial \(probit\) and binomial \(logit\). Use one family and link",
        ),
        (
            lambda fit, _: irls.table([pd.concat([fit.marginal_effects()] * 2)]),
            "two rows for x. Pass each fit's frame by itself",
        ),
    ],
)
def test_a_bad_argument(logit_fit, data, use, words):
    with refuses(words):
        use(logit_fit, data)


@pytest.mark.parametrize(
    ("terms", "use", "words"),
    [
        ("0 + x + z", lambda fit: fit.vif(), "with an intercept. Keep it"),
        ("1", lambda fit: fit.plot_coefficients(), "besides the intercept. Add a term"),
        ("I(day.dt.month)", lambda fit: fit.marginal_effects(), "day is neither.*Refit with"),
        ("sqrt(w - 1)", lambda fit: fit.marginal_effects(), r"w has no slope.*Compare predict\("),
        (
            "x + I(day.dt.month)",
            lambda fit: fit.plot_effect("x", by="day"),
            "day is neither a number nor a factor. Give its values in at=",
        ),
        (
            "log(pos)",
            lambda fit: fit.plot_effect("pos", at={"pos": [-3, -1]}),
            "no value at these points. Choose others with at=",
        ),
        pytest.param(
            "x + log(pos)",
            lambda fit: fit.plot_effect("x", at={"pos": -1}),
            "at=",
        ),
    ],
)
def test_what_the_formula_rules_out(dated, terms, use, words):
    fit = irls.logit(f"y ~ {terms}", dated)
    with refuses(words):
        use(fit)


@pytest.mark.filterwarnings("ignore:(Aliased|The fit does not determine):irls.IrlsWarning")
def test_what_an_aliased_column_rules_out(data):
    fit = irls.logit("y ~ x + z", data.assign(z=2 * data["x"]))
    with refuses("z has no finite estimate. Drop the aliased terms"):
        fit.vif()
    with refuses("predicts none of the held-out rows. Check their columns"):
        fit.roc(data)


def test_an_attribute_cannot_be_deleted(logit_fit):
    with pytest.raises(AttributeError, match="immutable, so params cannot be deleted"):
        del logit_fit.params
