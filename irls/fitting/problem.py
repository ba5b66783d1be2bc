"""What is to be fitted, and the objective that it gives the solver."""

from dataclasses import dataclass, replace

import numpy as np

from irls.arrays import Floats, Ints
from irls.distributions.likelihood import Likelihood, NullModel, stopping_rule
from irls.distributions.parameters import Parameters
from irls.families.family import Family
from irls.fitting.model import Model
from irls.formula.spec import Spec
from irls.optimize.control import Control
from irls.optimize.objective import Objective
from irls.penalties.penalty import Penalty
from irls.sources.load import Data
from irls.sources.rows import Rows
from irls.sources.totals import Totals


@dataclass(slots=True)
class Problem:
    """A likelihood and a penalty on some `rows`, which are in the model's own columns."""

    spec: Spec
    likelihood: Likelihood
    penalty: Penalty
    rows: Rows
    totals: Totals
    null: NullModel
    control: Control
    parameters: Parameters
    strengths: Floats
    guess: Floats | None = None
    """Coefficients near the optimum, which on large data take the place of a sample's fit."""

    @property
    def family(self) -> Family:
        return self.likelihood.family

    @property
    def penalised(self) -> Ints:
        """The coefficients that a smooth's penalty keeps from being aliased or infinite."""
        return np.concatenate([np.empty(0, np.intp), *(c.columns[1:] for c in self.penalty.curves)])

    def least_gain(self, eta_range: tuple[float, float]) -> float:
        """The least loss that a row in this range of η would shed if it were separated."""
        family = self.family
        losses = family.derivatives(np.array(eta_range), np.array(family.extreme_responses)).loss
        return float(min(losses[family.limit_outcomes], default=np.inf) * self.totals.lightest)

    def costs(self, losses: list[float]) -> Floats:
        """The losses of a descent as a cost trace: −ℓ, or half the deviance, for each row."""
        # The last steps change the loss by less than its rounding error, which may show as a rise.
        totals = self.totals
        least = totals.saturated_loss if self.family.estimates_dispersion else totals.constant
        return (np.minimum.accumulate(losses) - least) / totals.nobs

    def objective(self, rows: Rows, expected: bool = False) -> Objective:
        """The penalised loss on these rows, in their coordinates."""
        return self.penalty.objective(self.likelihood.on(rows, expected), self.strengths)


def build_problem(data: Data, model: Model) -> Problem:
    """Fit the null model, and state the problem with a stopping rule on its scale."""
    estimator, penalty = model.estimator, model.penalty
    likelihood, parameters = estimator.likelihood(model), model.distribution.parameters(data.spec)
    rows = likelihood.arranged(data.rows, parameters)
    null = likelihood.null_model(data if rows is data.rows else replace(data, rows=rows))
    if null.family is not likelihood.family:
        likelihood = replace(likelihood, family=null.family)
    control = stopping_rule(
        null.family, rows.n_rows, null.totals, null.loss, estimator.max_iter, estimator.tol
    )
    if not null.family.is_convex:
        rows = replace(rows, sample=None)  # a sample's fit could lead to another minimum
    if rows.sample is not None and rows.partitions.in_memory:
        control = replace(control, hessian_cost=likelihood.hessian_cost(rows.sample.design))
    control, strengths = penalty.control(control), penalty.strengths(parameters)
    return Problem(
        data.spec, likelihood, penalty, rows, null.totals, null, control, parameters, strengths
    )
