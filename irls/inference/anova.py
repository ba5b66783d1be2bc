"""A table of tests, with a row for each term or each variable."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from irls.arrays import Ints
from irls.errors import require_choice
from irls.fitting.fit import Fit
from irls.formula.smooths import has_smooth
from irls.formula.terms import Term
from irls.inference.distributions import Test, likelihood_test
from irls.inference.fitted import FittedModel
from irls.inference.hypotheses import wald_given
from irls.inference.smooths import nonlinearity_test


def anova(fitted: FittedModel, fit: Fit | None, by: str) -> pd.DataFrame:
    """Type II tests: each term given all the terms that do not contain it.

    They are likelihood-ratio tests if the `fit` is given, and otherwise Wald tests.
    """
    require_choice("by", by, ("term", "variable"))
    fitted.penalty.require_tests("anova", fitted.family)
    spec = fitted.spec

    def columns_of(terms: Sequence[Term]) -> Ints:
        return np.array([j for term in terms for j in fitted.parameters.of_term[term]], np.intp)

    @cache
    def distance(terms: tuple[Term, ...]) -> tuple[float, int]:
        """How far, as χ² and in degrees of freedom, the model without `terms` is from the fit."""
        if not terms:
            return 0.0, 0
        assert fit is not None
        loss, df = fit.loss_without(columns_of(terms))
        return fitted.chi_squared(loss - fit.least_loss), df

    def test(dropped: list[Term], relatives: list[Term]) -> Test:
        both = tuple(term for term in spec.terms if term in dropped or term in relatives)
        if fit is None:
            return wald_given(fitted, columns_of(both), columns_of(relatives))
        (far, far_df), (near, near_df) = distance(both), distance(tuple(relatives))
        return likelihood_test(fitted, far - near, far_df - near_df, columns_of(dropped))

    def contains(term: Term, other: Term) -> bool:
        """Curves by a factor are centred, and may be all that there is of their variable."""
        is_alike = has_smooth(spec, term) == has_smooth(spec, other)
        return is_alike and {*other.factors} < {*term.factors}

    if by == "variable":
        tests = {name: test(terms, []) for name, terms in spec.terms_using.items() if terms}
    else:
        tests = {
            term.name: test(
                [t for t in spec.terms if {*term.factors} == {*t.factors}],
                [t for t in spec.terms if contains(t, term)],
            )
            for term in spec.terms
            if term.factors
        }
    for term, columns in spec.term_columns.items() if by == "term" else ():
        if curves := [each for each in fitted.penalty.curves if each.columns[0] in columns]:
            tests[f"{term.name}, nonlinear"] = nonlinearity_test(curves)
    table = table_of_tests(tests, by)
    if fitted.block.random and fitted.family.is_least_squares:
        table.insert(1, "df_denominator", [each.df_denominator for each in tests.values()])
    return table


def table_of_tests(tests: dict[str, Test], heading: str) -> pd.DataFrame:
    rows = [(test.df, test.statistic, test.p_value) for test in tests.values()]
    return pd.DataFrame(rows, pd.Index(list(tests), name=heading), ["df", "statistic", "p_value"])
