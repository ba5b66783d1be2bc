"""Wald and likelihood-ratio tests of coefficients and of the whole model."""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from irls.arrays import Floats, Ints, Mask
from irls.distributions.parameters import Parameters
from irls.errors import IrlsError, listing
from irls.fitting.fit import Fit
from irls.formatting import readable
from irls.formula.terms import linear_constraint
from irls.inference.covariance import Covariance
from irls.inference.distributions import Test
from irls.inference.fitted import FittedModel
from irls.inference.names import Names

_RANK_TOLERANCE = 1e-10


class _Untestable(IrlsError):
    """The covariance has no information on a hypothesis."""


def wald_test(fitted: FittedModel, hypothesis: Any) -> Test:
    """The Wald test of linear equations between coefficients."""
    fitted.penalty.require_tests("A Wald test", fitted.family)
    is_list = isinstance(hypothesis, list | tuple) and all(isinstance(h, str) for h in hypothesis)
    if isinstance(hypothesis, str) or (is_list and hypothesis):
        text = ", ".join(hypothesis) if is_list else hypothesis
        hypothesis, columns = _respelled(text, fitted.parameters)
        if not hypothesis:
            return _wald_of_terms(fitted, np.unique(columns))
        hypothesis += [f"{fitted.parameters.names[j]} = 0" for j in columns]
    parameters = fitted.parameters
    constraints, values = linear_constraint(hypothesis, parameters.names[parameters.reported])
    constraints = np.pad(constraints, ((0, 0), (0, len(parameters) - parameters.reported.stop)))
    lengths = np.linalg.norm(constraints, axis=1, keepdims=True)
    count = len(constraints)
    if not lengths.all() or (count > 1 and np.linalg.matrix_rank(constraints / lengths) < count):
        raise IrlsError("Some equations repeat or contradict the others. Leave them out.")
    return _wald(fitted, constraints.T, values, fitted.estimate.finite)


def _respelled(text: str, parameters: Parameters) -> tuple[list[str], list[int]]:
    """The equations in the coefficients' own names, and the columns of the whole terms to test."""
    names = Names.of(parameters)
    found, around = names.split(text)
    names.require_known(text, around)
    # A mark stands for each name, so that only the commas between equations are seen.
    equations, columns, remaining = [], list[int](), iter(found)
    for equation in "\0".join(around).split(","):
        *pieces, last = equation.split("\0")
        used = [names.places[next(remaining)] for _ in pieces]
        if any(len(places) != 1 for places in used):
            if not re.fullmatch(r"\s*\0\s*(=\s*0\s*)?", equation):
                raise names.refusal(text, "a term of several coefficients can only be tested for 0")
            columns += used[0]
        else:
            pairs = zip(pieces, used, strict=True)
            equations.append("".join(piece + parameters.names[j] for piece, (j,) in pairs) + last)
    return equations, list(dict.fromkeys(columns))


class Quadratic(NamedTuple):
    """Wald's `chi_squared` for some `constraints` on γ, which are its columns, and their `gaps`."""

    constraints: Floats
    gaps: Floats
    chi_squared: float

    @classmethod
    def of(
        cls, gamma: Floats, covariance: Floats, constraints: Floats, values: Floats | float
    ) -> "Quadratic":
        """(Rγ − q)′(RVR′)⁻¹(Rγ − q), which is NaN if RVR′ is singular."""
        sds = np.sqrt(np.abs(covariance.diagonal())).clip(min=1e-150)
        # Orthonormal constraints test the same hypothesis, and keep RVR′ well conditioned.
        q, r = np.linalg.qr(constraints * sds[:, None])
        q[~constraints.any(axis=1)] = 0
        gaps = np.linalg.solve(r.T, gamma @ constraints - values)
        variances, axes = np.linalg.eigh(q.T @ (covariance / np.outer(sds, sds)) @ q)
        is_singular = len(gaps) and variances[0] <= _RANK_TOLERANCE * variances[-1]
        chi_squared = math.nan if is_singular else float(((gaps @ axes) ** 2 / variances).sum())
        return cls(q / sds[:, None], gaps, chi_squared)

    def test(self, errors: Covariance, df: float, combined: "Quadratic | None" = None) -> Test:
        """The χ² or F test, which is NaN if the errors have too few degrees of freedom.

        Those are `df`, unless each test has its own. Hotelling's test of k restrictions on d of
        them has an F on (k, d − k + 1). If these constraints are among the `combined` ones, it is
        Rao's (1948) test of additional information.
        """
        combined, count = combined or self, len(self.gaps)
        if not count or len(combined.gaps) > errors.rank or math.isnan(combined.chi_squared):
            return Test.of("Wald", math.nan, count, df)
        if errors.degrees is not None:
            df = errors.degrees.joint((combined if errors.is_hotelling else self).constraints)
        scale = 1.0
        if errors.is_hotelling:
            left = df - len(combined.gaps) + 1
            others = 0.0 if combined is self else combined.chi_squared - self.chi_squared
            scale, df = left / (df + others), left
        if not df > 0:
            return Test.of("Wald", math.nan, count, math.nan)
        chi_squared, df = errors.joint(*self, df)
        return Test.of("Wald", scale * chi_squared, count, df)


def _quadratic(
    fitted: FittedModel, constraints: Floats, values: Floats | float, known: Mask
) -> Quadratic:
    """The columns of `constraints` are the rows of R, and may involve only `known` coefficients."""
    estimate = fitted.estimate
    bad = np.flatnonzero(constraints.any(axis=1) & ~known)
    if len(bad):
        names = listing((fitted.parameters.names[j] for j in bad), show=readable)
        other = "use anova() on a fit with model-based errors"
        raise _Untestable(
            f"A Wald test cannot involve {names}, which has no finite estimate. Merge the sparse "
            f"levels, or {'drop the term' if fitted.needs_sandwich else other}."
        )
    covariance, in_basis = estimate.covariance, estimate.basis.contract(constraints)
    if estimate.functions_without_error(in_basis).any():
        raise _Untestable(
            "This hypothesis rests on a single cluster or row, so robust and clustered errors "
            "cannot test it. Leave out the coefficients whose errors are NaN."
        )
    return Quadratic.of(estimate.gamma, covariance, in_basis, values)


def _wald(fitted: FittedModel, constraints: Floats, values: Floats | float, known: Mask) -> Test:
    quadratic = _quadratic(fitted, constraints, values, known)
    test = quadratic.test(fitted.covariance, fitted.df_inference)
    if test.df and math.isnan(test.statistic):
        raise _Untestable(
            f"A joint test of {test.df} restrictions is beyond the rank of the covariance, or its "
            "degrees of freedom: too few clusters or units bear on them. Test fewer at once."
        )
    return test


def _not_separated(fitted: FittedModel) -> Mask:
    known = np.ones_like(fitted.estimate.finite)
    known[fitted.estimate.separated] = False
    return known


def _wald_of_terms(fitted: FittedModel, columns: Ints) -> Test:
    """The test that the model needs none of these columns."""
    constraints = fitted.constraints_removing(columns)
    return _wald(fitted, constraints, 0.0, _not_separated(fitted))


def wald_or_nan(fitted: FittedModel, columns: Ints) -> Test:
    """The Wald test that the model needs none of these columns; NaN if there is no valid one."""
    try:
        return _wald_of_terms(fitted, columns)
    except _Untestable:
        df = fitted.constraints_removing(columns).shape[1]
        return Test.of("Wald", math.nan, df, fitted.df_inference)


def wald_given(fitted: FittedModel, columns: Ints, given: Ints) -> Test:
    """The test of some columns, as if those among them that are `given` were known to be zero.

    It tests the constraints that are uncorrelated with those on the `given` columns, as R's
    `car::Anova` does. It is NaN where there is no valid one.
    """
    if not len(given):
        return wald_or_nan(fitted, columns)
    estimate, known = fitted.estimate, _not_separated(fitted)
    both, held = map(fitted.constraints_removing, (columns, given))
    cross = estimate.basis.contract(both).T @ estimate.covariance @ estimate.basis.contract(held)
    own = both @ np.linalg.qr(cross, "complete")[0][:, held.shape[1] :]
    try:
        combined, part = (_quadratic(fitted, each, 0.0, known) for each in (both, own))
    except _Untestable:
        return Test.of("Wald", math.nan, own.shape[1], fitted.df_inference)
    return part.test(fitted.covariance, fitted.df_inference, combined)


def ratio_test(fitted: FittedModel, gain: float, df: float) -> Test:
    name = "Penalised likelihood ratio" if fitted.penalty.tests_by_profile else "Likelihood ratio"
    return Test.of(name, fitted.chi_squared(gain), round(df), fitted.df_inference)


def overall_test(fitted: FittedModel) -> Test:
    """The test of all coefficients but the intercept or the fixed effects; NaN if none is valid."""
    if fitted.block.has_effects or fitted.penalty.curves or not fitted.covariance.trusts_likelihood:
        try:
            return wald_or_nan(fitted, fitted.parameters.slopes)
        except IrlsError:  # the model was saved without its covariance
            return Test.of("Wald", math.nan, round(fitted.df_model), math.inf)
    gain = fitted.statistics.null_loss - fitted.statistics.loss
    return ratio_test(fitted, gain if fitted.penalty.allows_tests else math.nan, fitted.df_model)


def profile_overall_test(fitted: FittedModel, fit: Fit) -> Test:
    """The overall test, with the null model under the whole model's penalty."""
    gain = fit.loss_without(fitted.parameters.slopes)[0] - fit.least_loss
    return ratio_test(fitted, gain, fitted.df_model)


def profile_p_values(fitted: FittedModel, fit: Fit) -> Floats:
    """Each coefficient's penalised likelihood-ratio p-value."""
    best, p_values = fit.least_loss, np.full(len(fit.rows.basis), np.nan)
    for column in fit.basis.columns:
        gain = fit.profile_losses(column)[-1](0) - best
        p_values[column] = ratio_test(fitted, gain, 1).p_value
    return p_values
