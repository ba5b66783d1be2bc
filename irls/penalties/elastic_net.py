"""The elastic net's penalty λΣ(α|βⱼ| + ½(1 − α)βⱼ²) (Zou and Hastie, 2005), and its choice."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal

import numpy as np

from irls.arrays import Floats, Ints
from irls.errors import IrlsError
from irls.families.family import Family
from irls.penalties.penalty import Penalty

RULES = ("cv", "1se")


@dataclass(frozen=True)
class Path:
    """The fits at falling `penalties`.

    `coefficients`, of shape (penalties, columns), has only the `columns` that are ever nonzero.
    `sds` are their standard deviations. `deviances` has the mean held-out deviance and its
    standard error, of shape (2, penalties).
    """

    penalties: Floats
    columns: Ints
    coefficients: Floats
    sds: Floats
    deviances: Floats | None
    n_folds: int


def choose(rule: str | None, deviances: Floats) -> int:
    """The step with the least deviance, or under "1se" the first within one error of that."""
    means, errors = deviances
    best = int(means.argmin())
    return best if rule == "cv" else int(np.argmax(means <= means[best] + errors[best]))


@dataclass(frozen=True)
class ElasticNet(Penalty):
    """`strength` is λ and `l1_ratio` is α. Under a `rule`, λ is NaN until the `path` is known."""

    strength: float
    rule: Literal["cv", "1se"] | None
    l1_ratio: float
    standardize: bool
    path: Path | None = field(default=None, compare=False)

    keeps_finite = True
    splits_collinear = True
    allows_tests = False
    errors_name = "none"

    @classmethod
    def of(cls, penalty: Any, l1_ratio: Any, standardize: Any) -> "ElasticNet":
        """The penalty that these options of `irls.elastic_net` ask for."""
        if not (_is_number(l1_ratio) and 0 <= l1_ratio <= 1):
            raise IrlsError(f"l1_ratio={l1_ratio!r} must be from 0 (ridge) to 1 (lasso).")
        if not isinstance(standardize, bool | np.bool_):
            raise IrlsError(f"standardize={standardize!r} must be True or False.")
        if isinstance(penalty, str) and penalty in RULES:
            return cls(math.nan, "cv" if penalty == "cv" else "1se", l1_ratio, bool(standardize))
        if not (_is_number(penalty) and 0 < penalty < math.inf):
            raise IrlsError(
                f"penalty={penalty!r} must be 'cv', '1se' or one positive number. For no penalty, "
                "use irls.logit or irls.glm."
            )
        return cls(float(penalty), None, float(l1_ratio), bool(standardize))

    @property
    def label(self) -> str:
        return {1.0: "lasso", 0.0: "ridge"}.get(self.l1_ratio, "elastic net")

    @property
    def without_errors(self) -> str:
        return (
            "An elastic net has no standard errors, intervals or tests: its estimates are shrunk, "
            "and its terms were chosen by the outcome. Judge it by validate() or score(). For "
            "inference, fit terms that you chose beforehand with irls.logit or irls.glm."
        )

    def require_tests(self, what: str, family: Family) -> None:
        raise IrlsError(f"{what} is not valid here. {self.without_errors}")

    def caution(self, scale: float) -> str:
        return self.without_errors


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
