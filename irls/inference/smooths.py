"""The tests of whether smooth curves are straight."""

from collections.abc import Sequence

from irls.errors import IrlsError
from irls.inference.distributions import Test, on_the_boundary
from irls.inference.fitted import FittedModel
from irls.penalties.penalty import Curve


def nonlinearity_test(curves: Sequence[Curve]) -> Test:
    """The restricted likelihood ratio against straight lines, in the fit's working model."""
    return on_the_boundary(sum(curve.nonlinearity for curve in curves), len(curves))


def compare_smooths(smaller: FittedModel, larger: FittedModel) -> Test:
    """The test of a fit with smooths against the same model with some of them straight."""

    def n_unpenalised(fitted: FittedModel) -> int:
        return len(fitted.estimate.gamma) - sum(len(c.columns) - 1 for c in fitted.penalty.curves)

    own, other = ({curve.name for curve in f.penalty.curves} for f in (smaller, larger))
    same_variables = {*smaller.spec.variables} == {*larger.spec.variables}
    if not (own < other and same_variables and n_unpenalised(smaller) == n_unpenalised(larger)):
        raise IrlsError(
            "With smooths, lr_test tests only nonlinearity: the first fit must be the second with "
            "x in place of s(x). To test any other term, use anova() or wald_test() on the larger "
            "fit. For whether curves differ between the levels of g, that fit is s(x) * g."
        )
    return nonlinearity_test([curve for curve in larger.penalty.curves if curve.name not in own])
