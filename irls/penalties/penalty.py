"""What the rest of the package may ask of a penalty. The base class is the absence of one."""

import math
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

import numpy as np

from irls.arrays import Floats, Ints
from irls.distributions.likelihood import Loss
from irls.distributions.parameters import Parameters
from irls.families.family import Family
from irls.formula.spec import Spec
from irls.optimize.control import Control, NewtonResult
from irls.optimize.modified import Restricted
from irls.optimize.objective import Objective
from irls.options import CovType
from irls.sources.rows import Rows


class MinimumSearch(Protocol):
    """A search among the several minima that a penalty can give a loss."""

    def lowest(self, newton: NewtonResult, objective: Restricted, control: Control) -> NewtonResult:
        """The descent, continued to the lowest minimum that the search finds."""

    def descend_from_each(
        self, starts: list[Floats], objective: Restricted, control: Control, tolerance: float
    ) -> tuple[Floats, Floats]:
        """The end point of a rough descent from each start, and the loss there."""


@dataclass(frozen=True)
class Curve:
    """One curve of a smooth. Its first column is linear, and the others have a penalty."""

    name: str
    columns: Ints
    strength: float
    edf: float = math.nan
    tested: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """As columns, the combinations of its coefficients that its test sets to zero."""
    nonlinearity: float = 0.0
    """What its bends add to the restricted log-likelihood."""


@dataclass(frozen=True)
class Penalty:
    """Something added to a model's loss, and what that leaves of the usual inference."""

    keeps_finite: ClassVar[bool] = False
    """Whether every estimate is finite, so that there is no separation to look for."""
    splits_collinear: ClassVar[bool] = False
    """Whether collinear columns share their effect, so that none is aliased."""
    depends_on_design: ClassVar[bool] = False
    """Whether dropping a column changes the penalty, so that a test must hold it at zero."""
    allows_tests: ClassVar[bool] = True
    tests_by_profile: ClassVar[bool] = False
    """Whether p-values and intervals come from the penalised likelihood, and not from Wald's z."""
    errors_name: ClassVar[str | None] = None
    """What the inverse Hessian's errors are, if they are not standard errors."""
    curves: ClassVar[tuple[Curve, ...]] = ()

    @property
    def label(self) -> str:
        return ""

    @property
    def without_errors(self) -> str:
        """Why the estimates have no errors, if they have none."""
        return ""

    def objective(self, unpenalised: Loss, strengths: Floats) -> Objective:
        """The penalised loss."""
        return unpenalised

    def strengths(self, parameters: Parameters) -> Floats:
        """The S of any part of the penalty that is ½β′Sβ, or only its diagonal."""
        return np.zeros(len(parameters))

    def control(self, control: Control) -> Control:
        """The solver's settings, adapted to the penalised loss."""
        return control

    def search(self, rows: Rows) -> MinimumSearch | None:
        """The search for a lower minimum, if the penalty can make several on these rows."""
        return None

    def other_starts(
        self, unpenalised: Loss, found: NewtonResult, control: Control
    ) -> list[Floats]:
        """Starts that may lead lower than `found`, and that a `search` would not try."""
        return []

    def errors_for_sampling_weights(self) -> CovType:
        return "HC0"

    def steadier_options(self, family: Family, spec: Spec) -> tuple[str, str]:
        """What else to try, and how to steady the fit, if it does not converge."""
        other = "start or link" if len(family.links) > 1 else "start"
        firth = "" if spec.response.outcomes else "firth, "
        return other, f"ridge= (without {firth}cov_type and cluster)"

    def require_tests(self, what: str, family: Family) -> None:
        """Refuse a test or a profile interval, if the penalty leaves none valid."""

    def require_profile(self) -> None:
        """Refuse a profile interval, if it is valid to test but not to profile."""

    def require_comparable(self, family: Family) -> None:
        """Refuse to compare two fits' likelihoods, if their penalties would differ."""
        self.require_tests("lr_test", family)

    def caution(self, scale: float) -> str | None:
        """What a reader must know wherever the fit is shown, given its dispersion."""
        return None

    def summary_notes(self, profiled: bool) -> list[str]:
        """How a summary's figures were found. Its intervals are `profiled`, or else Wald's."""
        return ["The intervals are from the profile likelihood."] if profiled else []

    def table_notes(self) -> list[str]:
        """How the figures were found, briefly, for a table of several fits."""
        return []
