"""`logit`, `probit` and `glm`: formula and data → coded rows → Newton → result."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, TypeAlias

from numpy.typing import ArrayLike

from irls import options as checks
from irls.families import find_family
from irls.families.family import Family
from irls.formula.names import caller_variables
from irls.inference.fit import fit_model
from irls.inference.weights import default_cov_type
from irls.report.notes import warn_of_doubts
from irls.results.result import Result
from irls.sources.load import load_data
from irls.work import working

Values: TypeAlias = str | ArrayLike
CovType: TypeAlias = Literal["nonrobust", "HC0", "HC1", "HC2", "HC3"]

MAX_ITER = 200
TOL = 1e-10


def _fit(family: Family, options: Mapping[str, Any]) -> Result:
    """The whole pipeline. `options` are the arguments of the public function that calls this."""
    method, reading = checks.check_method(options, family), checks.check_reading(options, family)
    checks.check_solver(options["max_iter"], options["tol"])
    inputs = {name: options[name] for name in checks.COLUMN_OPTIONS}
    env = caller_variables(depth=2) if options["env"] is None else options["env"]

    with working("Fitting", options["progress"]):
        data = load_data(options["formula"], options["data"], family, reading, inputs, env)
        if options["cov_type"] is None and options["cluster"] is None:
            cov_type = default_cov_type(data, family, method.firth, bool(method.ridge))
            method = replace(method, cov_type=cov_type)
        start = checks.start_vector(options["start"], data.spec.column_names)
        fit = fit_model(data, family, method, start, options["max_iter"], options["tol"])
        warn_of_doubts(fit.record, chose_errors=options["cov_type"] is not None)
    return Result(fit.record, fit, progress=options["progress"])


def logit(
    formula: str,
    data: Any,
    *,
    event: Any = None,
    reference: Mapping[str, Any] | None = None,
    trials: Values | None = None,
    weights: Values | None = None,
    freq_weights: Values | None = None,
    offset: Values | None = None,
    cov_type: CovType | None = None,
    cluster: Values | None = None,
    information: Literal["expected", "observed"] = "expected",
    firth: bool = False,
    ridge: float | None = None,
    missing: Literal["drop", "raise"] = "drop",
    start: ArrayLike | Mapping[str, float] | None = None,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    progress: bool | None = None,
    env: Mapping[str, Any] | None = None,
) -> Result:
    """Fit a logistic regression.

    Parameters
    ----------
    formula : str
        A patsy formula such as ``"admitted ~ exam1 + exam2"``. ``y ~ .`` uses all other columns.
    data : data frame
        A pandas, Polars or Dask frame, an Arrow table, or a dict of columns. It is never changed.
    event : optional
        The response value whose probability is modelled. By default 1, True or yes; any other
        pair of values needs it.
    reference : dict, optional
        ``{column: level}``, the baseline of a factor. By default the first declared category,
        else the first in sort order.
    trials : column name, Series or array, optional
        The response counts successes out of this many. Like the other column options, a Series
        is aligned by index and an array by position.
    weights : column name, Series or array, optional
        Sampling weights, or the totals behind a response of proportions. Whole weights on a 0/1
        response could also be frequencies, so they need a `cov_type`.
    freq_weights : column name, Series or array, optional
        Each row stands for this many identical rows.
    offset : column name, Series or array, optional
        Added to the linear predictor, as is ``offset(...)`` in the formula.
    cov_type : {"nonrobust", "HC0", "HC1", "HC2", "HC3"}, optional
        Model-based errors, or robust ones as in R's ``sandwich::vcovHC``. By default they are
        model-based, but "HC0" with `cluster` or with sampling weights.
    cluster : column name, Series or array, or a list of two, optional
        Clustered errors, as in ``sandwich::vcovCL``.
    information : {"expected", "observed"}
        The matrix that errors are taken from. For the logit the two are the same.
    firth : bool
        Firth's bias-reduced fit, as in R's ``logistf``. It is finite on separated data.
    ridge : float, optional
        Adds ``ridge/2`` times the sum of the squared coefficients, intercept excluded, to the
        negative log-likelihood.
    missing : {"drop", "raise"}
        What to do with rows in which a term has no value.
    start : float, array or dict, optional
        Starting coefficients. By default, those of the intercept-only model.
    max_iter : int
        The most Newton steps to take.
    tol : float
        Stop when the next step would move the linear predictor by less than this, as a root mean
        square weighted by the information.
    progress : bool, optional
        Whether to show a progress bar. By default only after seconds, in a terminal or notebook.
    env : dict, optional
        Names for the formula, in place of the caller's variables.

    Returns
    -------
    Result

    Raises
    ------
    SeparationError
        If the model predicts every row perfectly.
    ConvergenceError
        If the solver does not reach the optimum.
    IrlsError
        For any other input that has no right answer. The message names the cause and the fix.

    Examples
    --------
    >>> doses = {"dose": [1, 2, 3, 4, 5, 6], "cured": [0, 0, 1, 0, 1, 1]}
    >>> irls.logit("cured ~ dose", doses).params.round(3).to_dict()
    {'Intercept': -4.249, 'dose': 1.214}
    """
    return _fit(find_family("binomial", "logit"), locals())


def probit(
    formula: str,
    data: Any,
    *,
    event: Any = None,
    reference: Mapping[str, Any] | None = None,
    trials: Values | None = None,
    weights: Values | None = None,
    freq_weights: Values | None = None,
    offset: Values | None = None,
    cov_type: CovType | None = None,
    cluster: Values | None = None,
    information: Literal["expected", "observed"] = "expected",
    firth: bool = False,
    ridge: float | None = None,
    missing: Literal["drop", "raise"] = "drop",
    start: ArrayLike | Mapping[str, float] | None = None,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    progress: bool | None = None,
    env: Mapping[str, Any] | None = None,
) -> Result:
    """Fit a probit regression. The arguments are those of `logit`.

    Examples
    --------
    >>> doses = {"dose": [1, 2, 3, 4, 5, 6], "cured": [0, 0, 1, 0, 1, 1]}
    >>> irls.probit("cured ~ dose", doses).params.round(2).to_dict()
    {'Intercept': -2.66, 'dose': 0.76}
    """
    return _fit(find_family("binomial", "probit"), locals())


def glm(
    formula: str,
    data: Any,
    family: str,
    link: str | None = None,
    *,
    event: Any = None,
    reference: Mapping[str, Any] | None = None,
    trials: Values | None = None,
    weights: Values | None = None,
    freq_weights: Values | None = None,
    offset: Values | None = None,
    cov_type: CovType | None = None,
    cluster: Values | None = None,
    information: Literal["expected", "observed"] = "expected",
    firth: bool = False,
    ridge: float | None = None,
    missing: Literal["drop", "raise"] = "drop",
    start: ArrayLike | Mapping[str, float] | None = None,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    progress: bool | None = None,
    env: Mapping[str, Any] | None = None,
) -> Result:
    """Fit a generalised linear model. The other arguments are those of `logit`.

    Parameters
    ----------
    family : str
        "binomial", "quasibinomial", "poisson", "quasipoisson", "negative_binomial", "gaussian",
        "gamma" or "inverse_gaussian".
    link : str, optional
        By default R's: "logit", "log", "identity", "inverse" or "inverse_squared". Every family
        takes "log", and the binomial ones also "probit", "cloglog" and "cauchit".

    Examples
    --------
    >>> wards = {"new": [0, 0, 1, 1], "falls": [9, 11, 4, 6], "beds": [10, 10, 10, 10]}
    >>> rates = irls.glm("falls ~ new + offset(log(beds))", wards, "poisson")
    >>> round(float(np.exp(rates.params["new"])), 3)
    0.5
    """
    return _fit(find_family(family, link), locals())
