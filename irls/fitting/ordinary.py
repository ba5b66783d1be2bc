"""The ordinary estimator: Newton's method on the likelihood, with any smooth penalty."""

from dataclasses import dataclass, replace

from irls.arrays import Floats
from irls.errors import IrlsError
from irls.families.family import Family
from irls.fitting.fit import Fit
from irls.fitting.model import Estimator, Model
from irls.fitting.problem import build_problem
from irls.fitting.refits import Refit, Refits
from irls.fitting.solve import solve
from irls.fitting.theta import estimate_theta
from irls.formula.parse import MAX_COLUMNS
from irls.optimize.objective import Objective
from irls.sources.load import Data


@dataclass(frozen=True)
class Newton(Estimator):
    def prepared(self, model: Model, data: Data) -> Data:
        count = (len(data.spec.response.outcomes) - 1) * len(data.spec.column_names)
        if count > MAX_COLUMNS and model.distribution.parameters(data.spec).outcomes:
            raise IrlsError(
                f"The model would have {count:,} coefficients, over the limit of {MAX_COLUMNS:,}: "
                "every outcome has one for each column. Merge some outcomes or levels."
            )
        return data

    def fit(self, model: Model, data: Data, start: Floats | None) -> Fit:
        """Solve for the coefficients. A family with a θ is solved again at the best θ."""
        problem = build_problem(data, model)
        solution = solve(problem, start)
        rows = solution.rows

        def loss(family: Family) -> Objective:
            likelihood = replace(problem.likelihood, family=family)
            return replace(problem, likelihood=likelihood).objective(rows)

        optimum = solution.newton.point
        found = estimate_theta(problem.family, rows, data.totals, optimum, loss, problem.control)
        if found is not None:
            family, gamma = found
            recounted = Data.of(data.spec, data.row_counts, data.rows, family)
            problem = build_problem(recounted, model.with_family(family))
            solution = solve(replace(problem, guess=rows.basis.expand(gamma)), start)
        # The Hessian is p² numbers that nothing reads again.
        solution.newton.point = solution.newton.point._replace(hessian=None)
        return Fit(model, problem, solution, data)

    def reweighting(self, fit: Fit) -> Refit:
        return Refits(fit).refit
