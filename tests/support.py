"""Helpers that several test files share."""

import json
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal
from scipy.optimize import linprog

import irls
from tests.fixtures.generate import FOLDER


def assert_close_fit(fit, other):
    """The same count of rows, and estimates and errors to 1e-7."""
    assert fit.nobs == other.nobs
    assert_allclose(fit.params, other.params, rtol=1e-7)
    assert_allclose(fit.bse, other.bse, rtol=1e-7)


MIXED_FORMULA = "y ~ x + I(w**5) + g + C(w > 2)"


def assert_same_labelled_fit(fit, other):
    """The same names and count of rows, and estimates and errors to 1e-9."""
    assert_series_equal(fit.params, other.params, rtol=1e-9)
    assert_series_equal(fit.bse, other.bse, rtol=1e-9)
    assert fit.nobs == other.nobs


def warned(match, formula, data, family="binomial", link=None, **options):
    """A fit that warns, and whose warning points at the caller's line."""
    with pytest.warns(irls.IrlsWarning, match=match) as caught:
        fit = irls.glm(formula, data, family, link, **options)
    assert caught[0].filename == __file__
    return fit


def assert_signs(fit, signed):
    """A coefficient can rise or fall without limit just if some direction moves it so."""
    for value, unit in zip(fit.params, np.eye(signed.shape[1]), strict=True):
        moves = [
            -linprog(-sign * unit, -signed, np.zeros(len(signed)), bounds=(-1, 1)).fun > 1e-7
            for sign in (1, -1)
        ]
        assert [value == np.inf or np.isnan(value), value == -np.inf or np.isnan(value)] == moves


def labelled_line(ax, label):
    (found,) = (line for line in ax.lines if line.get_label().startswith(label))
    return found


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def refusal(formula, data, family="binomial", **options):
    """The message with which a fit is refused."""
    with pytest.raises(irls.IrlsError) as caught:
        irls.glm(formula, data, family, **options)
    return str(caught.value)


def reloaded(fit, path, **env):
    fit.save(path)
    return irls.load(path, env)


def kept_document(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def assert_same_figures(found, expected, rtol=1e-12):
    for name, values in found.items():
        assert_allclose(values, expected[name], rtol=rtol, atol=1e-300, err_msg=name)


seeds = st.integers(0, 10_000)
INTERACTION_FORMULA = "y ~ x * g + z + h"


def assert_same_solution(fit, other, rtol=1e-8):
    """The same estimates, errors and log-likelihood, whatever the rows."""
    assert_allclose(fit.params, other.params, rtol=rtol, atol=1e-9)
    assert_allclose(fit.bse, other.bse, rtol=rtol)
    assert_allclose(fit.llf, other.llf, rtol=1e-11)


# 30 of 40 treated and 10 of 40 controls recover, so every figure has a closed form.
TRIAL = pd.DataFrame(
    {
        "arm": ["drug"] * 40 + ["control"] * 40,
        "well": ["yes"] * 30 + ["no"] * 10 + ["yes"] * 10 + ["no"] * 30,
    }
)


def prose(document):
    return " ".join(str(document).split())


def printed_row(document, label):
    line = next(line for line in str(document).splitlines() if line.startswith(label + "  "))
    return line.removeprefix(label).split()


def html_texts(html):
    texts, parser = [], HTMLParser()
    parser.handle_data = texts.append
    parser.feed(html)
    return texts


def warns(words):
    return pytest.warns(irls.IrlsWarning, match=words)


def design_of(data, *names):
    return np.column_stack([np.ones(len(data)), *(data[name] for name in names)])


def assert_same_fit(found, expected):
    """The same estimates and errors to 1e-9, under any names."""
    assert_allclose(found.params, expected.params, rtol=1e-9)
    assert_allclose(found.bse, expected.bse, rtol=1e-9)


def refuses(words):
    return pytest.raises(irls.IrlsError, match=words)


def table_rows(table, section=0):
    """The cells of a table's estimates (0), indicator rows (1) or footer (2)."""
    return table.parts[0].sections[section]
