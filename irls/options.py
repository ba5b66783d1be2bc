"""The options of a fit, as one object that goes from the public function to every layer."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, ParamSpec, TypeAlias, TypedDict, TypeVar, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irls.arrays import Floats
from irls.errors import IrlsError, listing, require_choice, require_probability, whole_number
from irls.formatting import level

Values: TypeAlias = str | ArrayLike
"""A column's name, or a value for each row."""
Start: TypeAlias = ArrayLike | Mapping[str, float]
MAX_ITER, TOL = 200, 1e-10

CovType: TypeAlias = Literal["nonrobust", "HC0", "HC1", "HC2", "HC3"]
Information: TypeAlias = Literal["expected", "observed"]
Correlation: TypeAlias = Literal["exchangeable", "ar1"]
Missing: TypeAlias = Literal["drop", "raise"]

Lonely: TypeAlias = Literal["raise", "center"]
COV_TYPES, INFORMATIONS, _MISSING = map(get_args, (CovType, Information, Missing))
CORRELATIONS = get_args(Correlation)
_NUMBER = (float, int, np.floating, np.integer)
P = ParamSpec("P")
R = TypeVar("R")


class Zeros(NamedTuple):
    """The zero part of a two-part model: its right side, or None for the formula's own.

    `names` are those of the two parts.
    """

    text: str | None
    names: tuple[str, ...]
    takes_random_terms: bool


@dataclass(frozen=True, kw_only=True, slots=True)
class Options:
    """The keyword arguments of `irls.logit` and its relatives, which document them.

    Each is checked here on its own. The model, the penalty and the covariance check what they can
    be combined with.
    """

    event: Any = None
    order: Any = None
    group: Any = None
    quadrature: int | None = None
    reml: bool | None = None
    zeros: Zeros | None = None
    folds: Values | None = None
    fold_groups: Values | None = None
    """An elastic net's `group=`: the groups that no fold splits."""
    unpenalized: list[str] | None = None
    """The terms that an elastic net does not penalise. It is None for any other fit."""
    reference: Mapping[str, Any] | None
    trials: Values | None = None
    weights: Values | None
    freq_weights: Values | None
    offset: Values | None
    cov_type: CovType | None = None
    cluster: Values | None = None
    correlation: Correlation | None = None
    time: Values | None = None
    strata: Values | None = None
    subpop: Values | None = None
    lonely: Lonely = "raise"
    information: Information | None = None
    firth: bool = False
    ridge: float | None = None
    missing: Missing
    start: Start | None = None
    max_iter: int = MAX_ITER
    tol: float = TOL
    progress: bool | None
    env: Mapping[str, Any]

    def __post_init__(self) -> None:
        if isinstance(self.cov_type, str) and str(self.cov_type) == "cluster":
            raise IrlsError(
                "For clustered errors pass cluster='column' in place of cov_type='cluster'."
            )
        if self.cov_type is not None:
            require_choice("cov_type", self.cov_type, COV_TYPES)
        if self.information is not None:
            require_choice("information", self.information, INFORMATIONS)
        self._check_correlation()
        require_choice("lonely", self.lonely, ("raise", "center"))
        require_choice("missing", self.missing, _MISSING)
        if not (np.isscalar(self.firth) and self.firth in (True, False)):
            raise IrlsError(f"firth={self.firth!r} must be True or False.")
        ridge = self.ridge
        if ridge is not None and (
            not isinstance(ridge, _NUMBER) or isinstance(ridge, bool) or not 0 <= ridge < math.inf
        ):
            raise IrlsError(f"ridge={ridge!r} must be a number, zero or more.")
        if not (self.reference is None or isinstance(self.reference, Mapping)):
            raise IrlsError(
                f"reference must be a dict, as in reference={{'column': {self.reference!r}}}."
            )
        if self.quadrature is not None:
            whole_number("quadrature", self.quadrature, 1, 300)
        check_env(self.env)
        whole_number("max_iter", self.max_iter, 1)
        require_probability("tol", self.tol)

    def _check_correlation(self) -> None:
        if self.correlation is not None:
            if str(self.correlation) == "independence":
                raise IrlsError("Independence is what cluster= alone fits. Drop correlation=.")
            require_choice("correlation", self.correlation, CORRELATIONS)
            if self.cluster is None:
                raise IrlsError("correlation= is within clusters. Pass their column as cluster=.")
        if self.correlation == "ar1" and self.time is None:
            raise IrlsError("correlation='ar1' needs each row's time. Pass its column as time=.")
        if self.correlation != "ar1" and self.time is not None:
            raise IrlsError("time= is for correlation='ar1'. Pass that, or drop time=.")

    @property
    def asks_for_sandwich(self) -> bool:
        is_design = any(given is not None for given in (self.cluster, self.strata, self.subpop))
        return is_design or self.cov_type not in (None, "nonrobust")

    def start_vector(self, names: list[str]) -> Floats:
        """Starting coefficients, from one number, one for each column, or a mapping by name."""
        start: Any = self.start
        if isinstance(start, pd.Series) and start.index.nlevels == 2:  # a multinomial fit's params
            start = {
                f"{level(outcome)}:{term}": value for (outcome, term), value in dict(start).items()
            }
        if isinstance(start, Mapping | pd.Series):
            if unknown := [name for name in dict(start) if name not in names]:
                raise IrlsError(f"start names {listing(unknown)}, not among {listing(names)}.")
            start = [start.get(name, 0.0) for name in names]
        try:
            vector = np.broadcast_to(np.asarray(start, dtype=np.float64), len(names)).copy()
        except (TypeError, ValueError):
            vector = np.array([np.nan])
        if not np.isfinite(vector).all():
            raise IrlsError(
                f"start must be one finite number, or one for each of {listing(names)}."
            )
        return vector


class _Keywords(TypedDict, total=False):
    power: float | None
    theta: float | None
    event: Any
    reference: Mapping[str, Any] | None
    trials: Values | None
    weights: Values | None
    freq_weights: Values | None
    offset: Values | None
    missing: Missing
    progress: bool | None
    env: Mapping[str, Any] | None


class GlmKeywords(_Keywords, total=False):
    """The keywords of `irls.glm`, for the overloads that give each family its result."""

    cov_type: CovType | None
    cluster: Values | None
    correlation: Correlation | None
    time: Values | None
    strata: Values | None
    subpop: Values | None
    lonely: Lonely
    information: Information | None
    firth: bool
    ridge: float | None
    quadrature: int | None
    reml: bool | None
    start: Start | None
    max_iter: int
    tol: float


class NetKeywords(_Keywords, total=False):
    """The keywords of `irls.elastic_net`, for the overloads that give each family its result."""

    l1_ratio: float
    penalty: float | Literal["cv", "1se"]
    folds: int | Values
    group: Values | None
    seed: int
    standardize: bool
    unpenalized: str | Sequence[str]


def check_env(env: Any) -> None:
    """Refuse an `env=` that is not a mapping."""
    if not (env is None or isinstance(env, Mapping)):
        raise IrlsError("env must be a dict from names to values.")


class NotAnOption(IrlsError, TypeError):
    """A keyword of another fitting function, or of another library's."""


ELSEWHERE = {
    "family": "Its family is fixed. For another, use irls.glm.",
    "link": "Its link is fixed. For another, use irls.glm, or irls.ordinal for ordered outcomes.",
    "power": "It is for irls.glm with the 'tweedie' family.",
    "theta": "It is for irls.glm with the 'negative_binomial' family.",
    "order nonparallel": "It is for irls.ordinal.",
    "group": (
        "For errors that allow for groups, use cluster=. To compare rows within a group, use "
        "irls.clogit, or in a GLM 'y ~ x | group' or 'y ~ x + (1 | group)'."
    ),
    "event": "Every outcome is modelled. For one against the rest, use irls.logit.",
    "trials": "Give each outcome a row of its own, and pass the counts as freq_weights=.",
    "information": "The expected and the observed information are the same for this model.",
    "firth": "It is for irls.logit. For finite estimates under separation, use ridge=.",
    "quadrature": "It is for random terms, (1 | group), in irls.logit, probit, ordinal or glm.",
    "reml": "It is for random terms, (1 | group), in irls.glm with the family 'gaussian'.",
    "zeros": "It is for irls.hurdle and irls.zero_inflated.",
    "correlation time": "It is for irls.logit, probit and glm, beside cluster=.",
    "exposure": (
        "For a rate, put the exposure's logarithm in the formula as an offset: "
        "irls.glm('events ~ x + offset(log(years))', data, 'poisson')."
    ),
    "var_weights sample_weight": "Use weights=, or for counts of rows freq_weights=.",
    "subset": "Pass only those rows, as in data.query('age >= 65').",
    "maxiter maxit": "Use max_iter=.",
    "l1_ratio penalty folds seed standardize unpenalized": "It is for irls.elastic_net.",
}
"""What to tell someone who passes these keywords to a function that lacks them."""


def explains_other_options(
    reasons: Mapping[str, str] | None = None,
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make a fitting function say why it lacks another's keyword, in place of a bare TypeError.

    `reasons` is like `ELSEWHERE`, and has what is true of this function alone.
    """
    by_keyword = {
        keyword: reason
        for table in (ELSEWHERE, reasons or {})
        for keywords, reason in table.items()
        for keyword in keywords.split()
    }

    def decorate(fit: Callable[P, R]) -> Callable[P, R]:
        lacking = by_keyword.keys() - inspect.signature(fit).parameters.keys()

        @functools.wraps(fit)
        def checked(*args: P.args, **options: P.kwargs) -> R:
            for name in options:
                if name in lacking:
                    raise NotAnOption(f"irls.{fit.__name__} takes no {name}=. {by_keyword[name]}")
            return fit(*args, **options)

        return checked

    return decorate
