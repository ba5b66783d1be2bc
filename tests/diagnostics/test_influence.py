"""Leverage, Cook's distance and DFBETAS, against R."""

import pytest

import irls
from tests.reference.compare import against_r, assert_table, fit, rows
from tests.support import refuses


@against_r("influence")
def test_influence(case, r):
    assert_table(fit(case.model).influence().loc[rows(r)], r)


@against_r("dfbetas")
def test_dfbetas(case, r):
    assert_table(fit(case.model).dfbetas().loc[rows(r)], r)


@pytest.mark.parametrize("penalty", [{"firth": True}, {"ridge": 1}])
@pytest.mark.parametrize("method", ["influence", "dfbetas"])
def test_influence_under_a_penalty(data, penalty, method):
    fit = irls.logit("y ~ x", data, **penalty)
    with refuses(rf"{method}\(\).*unpenalised fit. Refit without firth= and ridge="):
        getattr(fit, method)()


def test_too_many_dfbetas(logit_fit, monkeypatch):
    monkeypatch.setattr("irls.diagnostics.influence.MAX_DFBETAS_VALUES", 1000)
    with refuses(r"1,200 values, over the limit of 1,000. Use influence\(\)"):
        logit_fit.dfbetas()
