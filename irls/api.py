"""The public functions that fit or load a model, and the pipeline that they share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, Literal, Unpack, cast, overload

import numpy as np

from irls.blocks.block import Block
from irls.distributions import find_categorical, find_glm, find_ordinal, find_two_part
from irls.distributions.distribution import Distribution
from irls.errors import IrlsError, whole_number
from irls.families import FamilyName, LinkName
from irls.fitting.choice import choose_model
from irls.fitting.conditional.fit import CONDITIONAL_LOGIT
from irls.fitting.model import Model
from irls.fitting.path.fit import RegularizationPath
from irls.fitting.smooths.fit import with_smooths
from irls.formula.bars import split_bars
from irls.formula.names import caller_variables
from irls.inference.choice import choose_covariance
from irls.inference.fitted import FittedModel
from irls.options import (
    ELSEWHERE,
    MAX_ITER,
    TOL,
    Correlation,
    CovType,
    GlmKeywords,
    Information,
    Lonely,
    Missing,
    NetKeywords,
    Options,
    Start,
    Values,
    Zeros,
    check_env,
    explains_other_options,
)
from irls.penalties.elastic_net import ElasticNet
from irls.progress import working
from irls.results.analysis import Analysis
from irls.results.binomial import BinomialResult
from irls.results.categories import MultinomialResult, OrdinalResult
from irls.results.choice import result_of
from irls.results.glm import GlmResult
from irls.results.grouped import ConditionalResult
from irls.results.notes import warn_of_doubts
from irls.results.pooled import pool
from irls.results.result import Result
from irls.results.selecting import (
    ElasticNetBinomialResult,
    ElasticNetGlmResult,
    ElasticNetMultinomialResult,
    ElasticNetResult,
)
from irls.results.two_part import TwoPartResult
from irls.sources.load import load_data
from irls.storage.saving import File, read_file

_OPTIONS = frozenset(field.name for field in fields(Options))


def _fit(formula: str, frame: Any, model: Model, options: Options) -> Any:
    """The pipeline of every model: formula and data → coded rows → estimates → errors → result."""
    with working("Fitting", options.progress):
        data = load_data(formula, frame, model.distribution, model.block.absorbs_intercept, options)
        model = replace(model, distribution=model.distribution.for_spec(data.spec))
        model = with_smooths(model, data.spec)
        data = model.estimator.prepared(model, data)
        covariance = choose_covariance(data, model, options)
        start = None
        if options.start is not None:
            start = options.start_vector(model.distribution.parameters(data.spec).names)
        fit = model.fit(data, start)
        fitted = FittedModel.of(fit, covariance)
        warn_of_doubts(fitted, chose_errors=options.cov_type is not None)
    return result_of(Analysis(fitted, fit, progress=options.progress))


def _estimate(formula: str, frame: Any, distribution: Distribution, options: Options) -> Any:
    return _fit(formula, frame, choose_model(formula, distribution, options), options)


def _options(arguments: dict[str, Any], **others: Any) -> Options:
    """The options among a public function's `arguments`, and some `others`."""
    given = {name: arguments[name] for name in _OPTIONS & arguments.keys()} | others
    if given["env"] is None:
        given["env"] = caller_variables()
    return Options(**given)


def _net_distribution(
    family: str, link: str | None, power: float | None, theta: float | None, options: Options
) -> Distribution:
    if family == "multinomial":
        given = {"power": power, "theta": theta, "event": options.event, "trials": options.trials}
        for name, value in given.items():
            if value is not None:
                raise IrlsError(f"The multinomial family takes no {name}=. {ELSEWHERE[name]}")
        return find_categorical(family, link or "logit")
    if family == "negative_binomial" and theta is None:
        raise IrlsError(
            "Penalties can be compared only at one θ. Pass theta=, such as the theta of a smaller "
            "fit by irls.glm, or use the 'poisson' family, which also models the mean."
        )
    return find_glm(family, link, power, theta)


@explains_other_options()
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
    correlation: Correlation | None = None,
    time: Values | None = None,
    strata: Values | None = None,
    subpop: Values | None = None,
    lonely: Lonely = "raise",
    information: Information | None = None,
    firth: bool = False,
    ridge: float | None = None,
    quadrature: int | None = None,
    missing: Missing = "drop",
    start: Start | None = None,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    progress: bool | None = None,
    env: Mapping[str, Any] | None = None,
) -> BinomialResult:
    """Fit a logistic regression.

    Parameters
    ----------
    formula : str
        A patsy formula such as ``"admitted ~ exam1 + exam2"``. ``y ~ .`` uses all other columns.
        ``y ~ x | firm + year`` absorbs a fixed effect for each level of the factors after the bar.
        ``y ~ x + (1 | clinic)`` gives each clinic a random intercept, and ``(1 + x | clinic)`` a
        slope too. Groupings may be nested, ``(1 | a/b)``, or crossed, ``(1 | a) + (1 | b)``.
    data : data frame
        A pandas, Polars or Dask frame, an Arrow table, a dict of columns or a list of dicts as
        rows. It is never changed.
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
    cov_type : {None, "nonrobust", "HC0", "HC1", "HC2", "HC3"}, optional
        Model-based errors, or robust ones as in R's ``sandwich::vcovHC``. By default they are
        model-based, but "HC2" with `cluster`, and "HC0" with sampling weights or for a Poisson
        fit of a 0/1 response. "HC0" and "HC1" reproduce the errors of R, Stata and fixest.
    cluster : column name, Series or array, or a list of up to three, optional
        Clustered errors. By default they are CR2, and each estimate has Satterthwaite's degrees of
        freedom, so that tests hold with few clusters too. ``"a:b"`` combines two columns into one.
    correlation : {None, "exchangeable", "ar1"}
        A working correlation within each `cluster`. The fit then solves the generalised estimating
        equations, as R's ``geepack::geeglm``. It has `working_correlation` and `qic`, and no
        likelihood. Rows may come in any order.
    time : column name, Series or array, optional
        For "ar1", each row's time as a number. Rows that are d apart have the correlation αᵈ.
    strata : column name, Series or array, optional
        A survey's strata, for the design-based errors of ``survey::svyglm``. `cluster` then names
        the sampling units within them, and `weights` the sampling weights.
    subpop : column name, Series or array, optional
        True in the rows of a subgroup to fit. The other rows still count in the design, as do those
        dropped for missing values, so pass all the data.
    lonely : {"raise", "center"}
        What to do with a stratum of one unit: refuse it, or measure it from the overall mean.
    information : {None, "expected", "observed"}
        The matrix that errors are taken from. For the logit the two are the same. By default it is
        the expected one, but the observed one for a gamma, inverse gaussian, Tweedie or negative
        binomial fit with fixed effects.
    firth : bool
        Firth's bias-reduced fit, as in R's ``logistf``. It is finite on separated data.
    ridge : float, optional
        Adds ``ridge/2`` times the sum of the squared coefficients, intercept excluded, to the
        negative log-likelihood.
    quadrature : int, optional
        For one grouping with up to three random effects, the number of adaptive Gauss–Hermite
        points for each. By default there are enough that more change nothing. 1 is Laplace's
        approximation, which larger models always get, and which is the default of R's ``lme4``.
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
    BinomialResult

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
    options = _options(locals())
    return cast(BinomialResult, _estimate(formula, data, find_glm("binomial", "logit"), options))


@explains_other_options()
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
    correlation: Correlation | None = None,
    time: Values | None = None,
    strata: Values | None = None,
    subpop: Values | None = None,
    lonely: Lonely = "raise",
    information: Information | None = None,
    firth: bool = False,
    ridge: float | None = None,
    quadrature: int | None = None,
    missing: Missing = "drop",
    start: Start | None = None,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    progress: bool | None = None,
    env: Mapping[str, Any] | None = None,
) -> BinomialResult:
    """Fit a probit regression. The arguments are those of `logit`.

    Examples
    --------
    >>> doses = {"dose": [1, 2, 3, 4, 5, 6], "cured": [0, 0, 1, 0, 1, 1]}
    >>> irls.probit("cured ~ dose", doses).params.round(2).to_dict()
    {'Intercept': -2.66, 'dose': 0.76}
    """
    options = _options(locals())
    return cast(BinomialResult, _estimate(formula, data, find_glm("binomial", "probit"), options))


@overload
def glm(
    formula: str,
    data: Any,
    family: Literal["binomial", "quasibinomial"],
    link: LinkName | None = None,
    **options: Unpack[GlmKeywords],
) -> BinomialResult: ...
@overload
def glm(
    formula: str,
    data: Any,
    family: FamilyName,
    link: LinkName | None = None,
    **options: Unpack[GlmKeywords],
) -> GlmResult: ...
@explains_other_options()
def glm(
    formula: str,
    data: Any,
    family: FamilyName,
    link: LinkName | None = None,
    *,
    power: float | None = None,
    theta: float | None = None,
    event: Any = None,
    reference: Mapping[str, Any] | None = None,
    trials: Values | None = None,
    weights: Values | None = None,
    freq_weights: Values | None = None,
    offset: Values | None = None,
    cov_type: CovType | None = None,
    cluster: Values | None = None,
    correlation: Correlation | None = None,
    time: Values | None = None,
    strata: Values | None = None,
    subpop: Values | None = None,
    lonely: Lonely = "raise",
    information: Information | None = None,
    firth: bool = False,
    ridge: float | None = None,
    quadrature: int | None = None,
    reml: bool | None = None,
    missing: Missing = "drop",
    start: Start | None = None,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    progress: bool | None = None,
    env: Mapping[str, Any] | None = None,
) -> GlmResult:
    """Fit a generalised linear model. The other arguments are those of `logit`.

    Parameters
    ----------
    family : str
        "binomial", "quasibinomial", "poisson", "quasipoisson", "negative_binomial",
        "truncated_poisson", "gaussian", "gamma", "inverse_gaussian" or "tweedie".
    link : str, optional
        By default R's: "logit", "log", "identity", "inverse" or "inverse_squared". Every family
        but the truncated Poisson takes "log", and the binomial ones also "probit", "cloglog" and
        "cauchit".
    power : float
        For "tweedie", the p of its variance φμᵖ: 1 or more, and below 2 if the response has zeros.
    theta : float, optional
        For "negative_binomial", a fixed θ in its variance μ + μ²/θ. By default θ is estimated.
    reml : bool, optional
        For "gaussian" with random terms, False gives maximum likelihood in place of REML.

    Returns
    -------
    GlmResult
        A `BinomialResult` for the binomial and quasibinomial families. With random terms, it is
        also a `MixedResult`.

    Examples
    --------
    >>> wards = {"new": [0, 0, 1, 1], "falls": [9, 11, 4, 6], "beds": [10, 10, 10, 10]}
    >>> rates = irls.glm("falls ~ new + offset(log(beds))", wards, "poisson")
    >>> round(float(np.exp(rates.params["new"])), 3)
    0.5
    """
    options = _options(locals())
    return cast(GlmResult, _estimate(formula, data, find_glm(family, link, power, theta), options))


@explains_other_options()
def multinomial(
    formula: str,
    data: Any,
    *,
    reference: Mapping[str, Any] | None = None,
    weights: Values | None = None,
    freq_weights: Values | None = None,
    offset: Values | None = None,
    cov_type: CovType | None = None,
    cluster: Values | None = None,
    strata: Values | None = None,
    subpop: Values | None = None,
    lonely: Lonely = "raise",
    ridge: float | None = None,
    missing: Missing = "drop",
    start: Start | None = None,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    progress: bool | None = None,
    env: Mapping[str, Any] | None = None,
) -> MultinomialResult:
    """Fit a multinomial logit, for unordered outcomes. The other arguments are those of `logit`.

    Each outcome but the baseline has an equation: the log of its odds against the baseline.

    Parameters
    ----------
    reference : dict, optional
        ``{response: outcome}`` chooses the baseline, which is otherwise the first declared
        category, else the first in sort order. Other keys choose the baselines of factors.
    offset
        Refused, as one offset for all the equations would depend on the baseline.
    cov_type : str, optional
        "HC2" and "HC3" need a `cluster`.
    ridge : float, optional
        The penalty is on each coefficient's distance from its mean over all the outcomes, as in
        scikit-learn with ``C = 1 / ridge``. No prediction then depends on the baseline.

    Returns
    -------
    MultinomialResult
        Its coefficients are indexed by ``(outcome, term)``.

    Examples
    --------
    >>> trips = {"mode": ["bike", "bus", "car"] * 2, "rain": [0, 0, 0, 1, 1, 1]}
    >>> counts = [20, 10, 10, 5, 10, 20]
    >>> modes = irls.multinomial("mode ~ rain", trips, freq_weights=counts)
    >>> round(float(np.exp(modes.params["car", "rain"])), 3)
    8.0
    """
    options = _options(locals())
    return cast(
        MultinomialResult,
        _estimate(formula, data, find_categorical("multinomial", "logit"), options),
    )


@explains_other_options(
    {"information": "Its errors come from the observed information, as in R's ordinal::clm."}
)
def ordinal(
    formula: str,
    data: Any,
    link: Literal["logit", "probit", "cloglog"] = "logit",
    order: Sequence[Any] | None = None,
    *,
    nonparallel: str | Sequence[str] = (),
    reference: Mapping[str, Any] | None = None,
    weights: Values | None = None,
    freq_weights: Values | None = None,
    offset: Values | None = None,
    cov_type: CovType | None = None,
    cluster: Values | None = None,
    strata: Values | None = None,
    subpop: Values | None = None,
    lonely: Lonely = "raise",
    ridge: float | None = None,
    quadrature: int | None = None,
    missing: Missing = "drop",
    start: Start | None = None,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    progress: bool | None = None,
    env: Mapping[str, Any] | None = None,
) -> OrdinalResult:
    """Fit P(y ≤ j) = F(θⱼ − x′β) to ordered outcomes. The other arguments are those of `logit`.

    A positive slope moves the rows toward the higher outcomes. Errors come from the observed
    information, as in R's ``ordinal::clm``. The formula may have random terms, as in ``clmm``.

    Parameters
    ----------
    link : {"logit", "probit", "cloglog"}
        The logit gives the proportional-odds model.
    order : list, optional
        The outcomes from lowest to highest. It is needed unless the response is numeric or an
        ordered categorical: text is never sorted into an order.
    nonparallel : str or list of str
        Terms that get a slope at each threshold, named as in ``low|high:x``: partial proportional
        odds. They stay in the formula, and have the sign of the other slopes, which is the
        opposite of ``clm(nominal=)``'s. A column stands for the terms made of it alone, so an
        interaction must be named itself.

        Where the curves cross, a row's probabilities are NaN, with a warning. A level that lacks
        the lowest or the highest outcome has an infinite slope there. One that lacks an outcome
        in between, or two at one end, is refused. `ridge` shrinks each slope toward zero.
    cov_type : str, optional
        "HC2" and "HC3" need a `cluster`.

    Returns
    -------
    OrdinalResult
        Its coefficients are the slopes, and then the thresholds θ.

    Examples
    --------
    >>> ward = {"pain": ["none", "mild", "severe"] * 2, "drug": [0, 0, 0, 1, 1, 1]}
    >>> counts = [10, 20, 20, 20, 20, 10]
    >>> order = ["none", "mild", "severe"]
    >>> pain = irls.ordinal("pain ~ drug", ward, order=order, freq_weights=counts)
    >>> pain.params.round(2).to_dict()
    {'drug': -0.98, 'none|mild': -1.39, 'mild|severe': 0.41}
    >>> ward["n"] = [10, 20, 20, 20, 25, 5]
    >>> free = irls.ordinal("pain ~ drug", ward, order=order, freq_weights="n", nonparallel="drug")
    >>> free.params.round(2).head(2).to_dict()
    {'none|mild:drug': -0.98, 'mild|severe:drug': -1.79}
    """
    options = _options(locals(), information="observed")
    return cast(OrdinalResult, _estimate(formula, data, find_ordinal(link, nonparallel), options))


_NOT_FOR_TWO_PARTS = {
    "link": "Its count or amount has the log link, and its zero part the logit.",
    "theta power": "Its θ is estimated.",
    "event trials": "Its response is a count or an amount.",
    "information": "Its errors come from the observed information, as in R's pscl.",
    "firth ridge": "It takes no penalty. Under separation it gives the limit.",
}


@explains_other_options(_NOT_FOR_TWO_PARTS)
def hurdle(
    formula: str,
    data: Any,
    family: Literal["negative_binomial", "poisson", "gamma"] = "negative_binomial",
    *,
    zeros: str | None = None,
    reference: Mapping[str, Any] | None = None,
    weights: Values | None = None,
    freq_weights: Values | None = None,
    offset: Values | None = None,
    cov_type: CovType | None = None,
    cluster: Values | None = None,
    strata: Values | None = None,
    subpop: Values | None = None,
    lonely: Lonely = "raise",
    quadrature: int | None = None,
    missing: Missing = "drop",
    start: Start | None = None,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    progress: bool | None = None,
    env: Mapping[str, Any] | None = None,
) -> TwoPartResult:
    """Fit a logit for whether y is above 0, and another model for how large it then is.

    The parts are called "any" and "positive". It is R's ``pscl::hurdle``, and with the gamma family
    the two-part model of health economics. Both parts take random terms, whose effects are
    independent. The other arguments are those of `logit`.

    If θ is infinite the fit is Poisson's. If it is 0 the fit is the logarithmic series, whose
    intercept is that of log(rate/θ). Both come with a warning.

    Parameters
    ----------
    family : {"negative_binomial", "poisson", "gamma"}
        That of the positive values, with the log link. Counts are truncated at zero. The gamma's
        errors take Pearson's dispersion, and its likelihood the likeliest one.
    zeros : str, optional
        The right side of the logit, such as ``"age + sex"``. By default it is the formula's own,
        without its offset.
    offset : str or array, optional
        That of the positive part. The logit takes one as ``offset(...)`` in `zeros`.
    start : array, optional
        The coefficients, and then any log θ.

    Returns
    -------
    TwoPartResult

    Examples
    --------
    >>> table = {"visits": [0, 1, 2, 3] * 2, "insured": [0] * 4 + [1] * 4}
    >>> people = [60, 20, 12, 8, 30, 25, 25, 20]
    >>> both = irls.hurdle("visits ~ insured", table, "poisson", freq_weights=people)
    >>> both.params.round(2).xs("insured", level="term").to_dict()
    {'positive': 0.24, 'any': 1.25}
    """
    return _two_part("hurdle", locals())


@explains_other_options(_NOT_FOR_TWO_PARTS)
def zero_inflated(
    formula: str,
    data: Any,
    family: Literal["negative_binomial", "poisson"] = "negative_binomial",
    *,
    zeros: str | None = None,
    reference: Mapping[str, Any] | None = None,
    weights: Values | None = None,
    freq_weights: Values | None = None,
    offset: Values | None = None,
    cov_type: CovType | None = None,
    cluster: Values | None = None,
    strata: Values | None = None,
    subpop: Values | None = None,
    lonely: Lonely = "raise",
    quadrature: int | None = None,
    missing: Missing = "drop",
    start: Start | None = None,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    progress: bool | None = None,
    env: Mapping[str, Any] | None = None,
) -> TwoPartResult:
    """Fit a count, mixed with a logit for a structural zero: a row that could have no other value.

    The parts are called "count" and "zero". A positive coefficient in "zero" means more zeros, as
    in R's ``pscl::zeroinfl``. Only the count takes random terms. The other arguments are those of
    `hurdle`.

    If the count explains all the zeros, the fit has no zero part, and a warning says so. If it does
    so in some levels only, their coefficients are infinite.

    Parameters
    ----------
    family : {"negative_binomial", "poisson"}
    zeros : str, optional
        The right side of the logit. By default it is the formula's own, without its offset and its
        random terms.

    Returns
    -------
    TwoPartResult

    Examples
    --------
    >>> table, anglers = {"fish": [0, 1, 2, 3, 4]}, [60, 10, 14, 10, 6]
    >>> catch = irls.zero_inflated("fish ~ 1", table, "poisson", freq_weights=anglers)
    >>> catch.params.round(2).to_dict()
    {('count', 'Intercept'): 0.68, ('zero', 'Intercept'): 0.15}
    """
    return _two_part("zero_inflated", locals())


def _two_part(kind: str, arguments: dict[str, Any]) -> TwoPartResult:
    distribution, text = find_two_part(kind, arguments["family"]), arguments["zeros"]
    if not (
        text is None
        or (isinstance(text, str) and text.strip(" ~") and "~" not in text.lstrip(" ~"))
    ):
        raise IrlsError(
            f"zeros={text!r} must be the right side of a formula, such as 'x + z' or '1'."
        )
    names = tuple(part.name for part in distribution.parts(""))
    information = "expected" if distribution.family.is_gamma else "observed"
    options = _options(
        arguments, zeros=Zeros(text, names, kind == "hurdle"), information=information
    )
    return cast(
        TwoPartResult, _estimate(arguments["formula"], arguments["data"], distribution, options)
    )


@explains_other_options()
def clogit(
    formula: str,
    data: Any,
    *,
    group: Values | Sequence[str] | None = None,
    event: Any = None,
    reference: Mapping[str, Any] | None = None,
    weights: Values | None = None,
    freq_weights: Values | None = None,
    offset: Values | None = None,
    cov_type: CovType | None = None,
    cluster: Values | None = None,
    strata: Values | None = None,
    subpop: Values | None = None,
    lonely: Lonely = "raise",
    ridge: float | None = None,
    missing: Missing = "drop",
    start: Start | None = None,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    progress: bool | None = None,
    env: Mapping[str, Any] | None = None,
) -> ConditionalResult:
    """Fit a conditional logit, exactly. The other arguments are those of `logit`.

    Each group's own intercept is conditioned away, so only rows of one group are compared. It
    serves matched sets, short panels and discrete choice, as R's ``survival::clogit``.

    Parameters
    ----------
    group : column name, list of names, Series or array
        Which rows belong together. They may come in any order, with any number of events. A group
        with only one outcome is removed.
    weights : column name, Series or array, optional
        A weight for each whole group, repeated in its rows.
    cov_type : str, optional
        Robust errors take the groups for the independent units. A `cluster` must hold whole groups.

    Returns
    -------
    ConditionalResult

    Examples
    --------
    >>> pairs = {"pair": [1, 1, 2, 2, 3, 3], "case": [1, 0] * 3, "exposed": [1, 0, 1, 0, 0, 1]}
    >>> matched = irls.clogit("case ~ exposed", pairs, group="pair")
    >>> matched.odds_ratios()["odds_ratio"].round(6).item()
    2.0
    """
    if group is None:
        raise IrlsError(
            "A conditional logit needs its groups. Pass their column as group=, which takes the "
            "place of R's strata() in the formula."
        )
    options = _options(locals())
    return cast(ConditionalResult, _estimate(formula, data, CONDITIONAL_LOGIT, options))


@overload
def elastic_net(
    formula: str,
    data: Any,
    family: Literal["binomial", "quasibinomial"] = "binomial",
    link: LinkName | None = None,
    **options: Unpack[NetKeywords],
) -> ElasticNetBinomialResult: ...
@overload
def elastic_net(
    formula: str,
    data: Any,
    family: Literal["multinomial"],
    link: LinkName | None = None,
    **options: Unpack[NetKeywords],
) -> ElasticNetMultinomialResult: ...
@overload
def elastic_net(
    formula: str,
    data: Any,
    family: FamilyName,
    link: LinkName | None = None,
    **options: Unpack[NetKeywords],
) -> ElasticNetGlmResult: ...
@explains_other_options(
    {
        "cluster": "It has no standard errors. To keep a cluster's rows in one fold, use group=.",
        "cov_type information": "It has no standard errors, as none is valid after selection.",
        "strata lonely": "It has no standard errors. Pass weights=, and the units as group=.",
        "subpop": "It has no standard errors that need the other rows, so filter the data.",
        "ridge": "Use l1_ratio=0, and give the strength as penalty=.",
        "firth": "Its own penalty keeps the estimates finite.",
        "start max_iter tol": "Each fit of its path starts from the last, and runs to the optimum.",
    }
)
def elastic_net(
    formula: str,
    data: Any,
    family: FamilyName | Literal["multinomial"] = "binomial",
    link: LinkName | None = None,
    *,
    l1_ratio: float = 1.0,
    penalty: float | Literal["cv", "1se"] = "cv",
    folds: int | Values = 10,
    group: Values | None = None,
    seed: int = 0,
    standardize: bool = True,
    unpenalized: str | Sequence[str] = (),
    power: float | None = None,
    theta: float | None = None,
    event: Any = None,
    reference: Mapping[str, Any] | None = None,
    trials: Values | None = None,
    weights: Values | None = None,
    freq_weights: Values | None = None,
    offset: Values | None = None,
    missing: Missing = "drop",
    progress: bool | None = None,
    env: Mapping[str, Any] | None = None,
) -> ElasticNetResult:
    """Fit a lasso or an elastic net, for prediction. Undescribed arguments are as in `glm`.

    It minimises glmnet's objective: the mean loss, plus `penalty` times
    ``l1_ratio * sum(abs(b)) + (1 - l1_ratio) / 2 * sum(b**2)``. A penalised factor of three or
    more levels has a column for each level.

    Parameters
    ----------
    family : str
        Any of `glm`'s, or "multinomial".
    l1_ratio : float
        1 is the lasso, and 0 is a ridge.
    penalty : float, "cv" or "1se"
        "cv" takes the least cross-validated deviance. "1se" takes the largest penalty within one
        standard error of that, which selects fewer columns.
    folds : int, column name or array
        The number of folds, which are stratified by the outcome, or each row's fold.
    group : column name or array, optional
        Rows that share a value, such as one patient's visits, stay in one fold.
    seed : int
        The seed of the folds.
    standardize : bool
        Penalise each coefficient per standard deviation of its column. Either way, the
        coefficients are reported in the columns' own units.
    unpenalized : str or list of str
        Terms, or columns of the data, that stay in the model unshrunk.

    Returns
    -------
    ElasticNetResult
        It has `penalty`, `selected`, `path`, `cv`, `plot_path()` and `plot_cv()`, and no errors.

    Examples
    --------
    >>> irls.elastic_net("admitted ~ exam1 + exam2", students).selected
    ['exam1', 'exam2']
    """
    net = ElasticNet.of(penalty, l1_ratio, standardize)
    is_count = np.ndim(folds) == 0 and not isinstance(folds, str)
    if group is not None and not is_count:
        raise IrlsError(
            "folds= gives each row its fold already, so group= would do nothing. Drop one."
        )
    spared = [unpenalized] if isinstance(unpenalized, str) else list(unpenalized or ())
    count = whole_number("folds", folds, 2) if is_count else 0
    options = _options(
        locals(),
        folds=None if is_count else folds,
        fold_groups=group,
        group=None,
        unpenalized=spared,
    )
    distribution = _net_distribution(family, link, power, theta, options)
    distribution.check_options(options)
    bars = split_bars(formula) if isinstance(formula, str) else None
    if bars and bars.columns:
        raise IrlsError("An elastic net takes no bar. Write the factor as a term, C(firm).")
    path = RegularizationPath(
        MAX_ITER, TOL, unpenalized=spared, n_folds=count, seed=whole_number("seed", seed, 0)
    )
    model = Model(distribution, Block(), path, net)
    return cast(ElasticNetResult, _fit(formula, data, model, options))


def load(path: File, env: Mapping[str, Any] | None = None) -> Result:
    """Read a model that `save` wrote. It prints, tests and predicts, but has no rows.

    The formula's code is checked against a list of harmless functions before any of it can run.

    Parameters
    ----------
    path : str, path or open file
        An open file, text or binary, is read to its end and left open.
    env : dict, optional
        Your own functions and modules that the formula uses, by name. The file's code can call
        whatever you pass, so pass only those.

    Returns
    -------
    Result

    Raises
    ------
    IrlsError
        If the file is damaged or of a newer format, or needs a name that `env` lacks.

    Examples
    --------
    >>> def tenths(score):
    ...     return score / 10
    >>> irls.logit("admitted ~ tenths(exam1)", students).save("tenths.json")
    >>> irls.load("tenths.json", env={"tenths": tenths}).nobs
    80
    """
    check_env(env)
    with working("Loading", False):
        saved = read_file(path, env or {})
    fits = [result_of(Analysis(fitted, cached=cached)) for fitted, cached in saved]
    return pool(fits) if fits[1:] else fits[0]
