"""A check of each keyword of a fit. Each yields pairs of what is found and expected."""

import contextlib
import io
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from scipy import stats

import irls
from tests.every_model import oracle
from tests.every_model.cases import CROSSED, MODELS
from tests.every_model.compare import differ
from tests.every_model.marginal import Marginal
from tests.every_model.methods import at_optimum, name_of_x, same_fit
from tests.support import refuses

CHECKS = {}


def check(function):
    CHECKS[function.__name__] = function
    return function


def repeated(data):
    return data.loc[data.index.repeat(data["copies"])]


def units(case):
    """The independent units of a sandwich: the groups if the likelihood has any, else the rows."""
    has_groups = case.model.is_conditional or case.model.is_mixed or case.model.is_gee
    return case.data["unit"].to_numpy() if has_groups else np.arange(len(case.data))


def first(fit):
    """The fit itself, or that of the first imputation."""
    return getattr(fit, "fits", [fit])[0]


def within(fit):
    """The errors of one fit, as pooling adds a variance that no option scales."""
    return first(fit).bse


# The model


@check
def family(case):
    """On events, another family than the model's own reaches that family's optimum."""
    if case.model.has_two_parts:
        changed = case.but(case.data.assign(trips=case.data["catch"], catch=case.data["trips"]))
        other = "poisson" if case.fit.family != "poisson" else "negative_binomial"
        yield changed.but(family=other).fit.family, other
        yield at_optimum(changed.but(family=other))
        return
    other = "poisson" if case.fit.family == "binomial" else "binomial"
    unset = dict.fromkeys(case.model.options.keys() & {"link", "power"})
    events = case.data.assign(**{case.model.response: case.data["event"]})
    if case.model.is_reml:  # its events need slopes that differ, and the oracle has only Laplace's
        events = case.data.assign(reading=1 * (case.data["reading"] > 0))
        unset["quadrature"] = 1
    changed = case.but(events, family=other, **unset)
    yield changed.fit.family, other
    yield at_optimum(changed)


@check
def link(case):
    """Another link reaches its own optimum. A family that has only one refuses any other."""
    own = case.fit.link
    other = {"logit": "probit", "identity": "log", "log": "inverse"}.get(own, "logit")
    if case.model.is_reml:
        with refuses("Random terms are for"):
            case.refit(link=other)
        other = own
    elif case.model.ending == CROSSED:  # the oracle's approximation is for the logit alone
        yield (
            case.refit(link=other).predict(),
            stats.norm.cdf(case.refit(link=other).linear_predictor),
        )
        other = own
    elif case.fit.family not in ("binomial", "quasibinomial", "ordinal", "gaussian", "gamma"):
        if case.model.function in (irls.glm, irls.elastic_net):
            with refuses(f"link='{other}' is not known. Use one of '{own}'"):
                case.refit(link=other)
        other = own
    changed = case.but(link=other)
    mean = oracle.means(changed, case.data)(oracle.coefficients(changed.fit))
    yield changed.fit.link, other
    yield changed.fit.fittedvalues.T, mean
    yield at_optimum(changed)


@check
def power(case):
    """Tweedie's variance at a power of 1 is Poisson's."""
    yield case.refit(power=1).params, case.refit(family="quasipoisson", power=None).params


@check
def theta(case):
    yield case.refit(theta=2).theta, 2
    given = case.refit(theta=case.fit.theta)
    yield given.params, case.fit.params
    if case.model.is_mixed:  # its errors allow for θ being estimated
        yield (given.bse < case.fit.bse).all(), True
    else:
        yield given.bse, case.fit.bse


@check
def event(case):
    if case.fit.family == "poisson":
        data = case.data.assign(count=1 * (case.data["count"] > 1))
        yield case.refit(data, event=0).params, case.refit(data.eval("count = 1 - count")).params
    else:
        yield case.refit(event=0).params, -case.fit.params


@check
def order(case):
    fit = case.refit(order=[2, 1, 0])
    yield fit.predict(case.data)[[0, 1, 2]], case.fit.predict(case.data)
    yield fit.params["x"], -case.fit.params["x"]


@check
def nonparallel(case):
    """Reversing the outcomes reverses the thresholds, and the sign of each one's slope."""
    fit = case.refit(nonparallel="g")
    back = case.refit(nonparallel="g", order=[2, 1, 0])
    yield back.params["1|0:g[T.b]"], -fit.params["0|1:g[T.b]"]
    yield fit.df_model, case.fit.df_model + 2


@check
def zeros(case):
    """By default it is the formula's own right side."""
    yield case.refit(zeros=case.terms).params, case.fit.params
    yield case.refit(zeros="z").params.index[-2:].get_level_values(1).tolist(), ["Intercept", "z"]


@check
def group(case):
    """Its labels do not matter, and a net with a fold for each group has the groups for folds."""
    if case.model.is_net:
        whole = case.refit(penalty="cv", group="fold", folds=3)
        yield whole.cv, case.refit(penalty="cv", folds="fold").cv
    else:
        yield case.refit(group=-case.data["unit"]).params, case.fit.params


@check
def quadrature(case):
    yield case.refit(quadrature=40).params, case.fit.params
    if case.model.is_reml:  # its likelihood is exact
        yield case.refit(quadrature=40).quadrature, 1
    else:
        yield differ(case.refit(quadrature=1).group_sd, case.fit.group_sd)


@check
def reml(case):
    """Each kind of fit is at the peak of its own likelihood."""
    for each in (case.but(reml=True), case.but(reml=False)):
        marginal = Marginal(each)
        yield each.fit.llf, marginal(marginal.estimate)
        yield at_optimum(each)
    yield case.refit(reml=True).params, case.fit.params


@check
def reference(case):
    """A ridge shrinks toward the baseline, so its predictions do depend on it."""
    moved = case.refit(reference={"g": "c"})
    if "ridge" in case.model.options:
        yield moved.predict(), case.refit(case.data.replace({"g": {"c": "_"}})).predict()
    else:
        yield moved.predict(case.data), case.fit.predict(case.data)
    levels = [name[-2] for name in moved.design_matrix(case.data) if name.startswith("g[")]
    yield levels, ["a", "b", "c"] if case.model.is_net else ["a", "b"]  # a net keeps every level


@check
def offset(case):
    """An offset of x/2 takes a half from the slope of x, unless a penalty pulls on that."""
    spared = {"unpenalized": "x"} if case.model.is_net else {}
    label, half = "Intercept" if "ridge" in case.model.options else "x", 0.5 * case.data["x"]
    values = half.to_numpy() if label == "x" else np.full(len(half), 0.5)
    moved, expected = case.refit(offset=values, **spared).params, case.refit(**spared).params
    yield moved + 0.5 * np.isin(range(len(moved)), _first_place(moved, label)), expected


def _first_place(params, term):
    return params.index.get_level_values(-1).tolist().index(term)


# The rows


@check
def freq_weights(case):
    counted, rows = case.refit(freq_weights="copies"), case.data.drop(columns="copies")
    yield from same_fit(counted, case.refit(repeated(case.data)), rows)


@check
def weights(case):
    """Whole weights give the estimates of repeated rows, or of repeated groups."""
    errors, data = {} if case.model.is_net else {"cov_type": "nonrobust"}, case.data
    if case.model.is_reml:  # they are precisions, as in lme4
        weighted = case.but(weights="copies", **errors)
        yield weighted.fit.llf, (marginal := Marginal(weighted))(marginal.estimate)
        yield at_optimum(weighted)
        return
    copied = repeated(data)
    if case.model.is_conditional:
        copied = repeated(data := data.assign(copies=1 + data["unit"] % 3))
        copied = copied.assign(unit=copied["unit"] + 100 * copied.groupby(level=0).cumcount())
    yield case.refit(data, weights="copies", **errors).params, case.refit(copied).params


def sampling_weights(case):
    """Their unit changes nothing, but against a penalty it counts as more rows would."""
    doubled = case.refit(weights=2 * case.data["weight"])
    if {*case.model.options} & {"firth", "ridge"}:
        yield (
            doubled.params,
            case.refit(repeated(case.data.assign(copies=2)), weights="weight").params,
        )
    else:
        yield from same_fit(doubled, case.refit(weights="weight"), case.data)


@check
def trials(case):
    data, name = case.data, case.model.response
    grouped = case.refit(data.assign(**{name: data[name] * data["copies"]}), trials="copies")
    if case.model.is_gee:  # the trials of one row are not correlated as rows are
        grouped = case.refit(data.assign(event=3 * data["event"]), trials=np.full(len(data), 3))
        data = data.assign(copies=1)
    yield grouped.params, case.refit(repeated(data)).params


@check
def missing(case):
    holes = case.data.assign(x=case.data["x"].mask(case.data.index < 6))
    yield from same_fit(case.refit(holes, missing="drop"), case.refit(holes.dropna()), holes)
    with refuses("'x' in 6 rows"):
        case.refit(holes, missing="raise")


def polars(case):
    yield from same_fit(case.refit(pl.from_pandas(case.data)), case.fit, case.data)
    yield case.fit.predict(pl.from_pandas(case.data)).to_numpy(), case.fit.predict(case.data)


def dask(case):
    """Each unit lies in one partition."""
    data = case.data.set_index(case.data["unit"].rename(None)).sort_index()
    yield from same_fit(case.refit(dd.from_pandas(data, npartitions=2)), case.fit, case.data)


# The errors


def nonrobust(case):
    """It overrides the sandwich that weights bring."""
    weights = None if case.model.is_gee else np.ones(len(case.data))  # cluster= overrides it
    yield case.refit(cov_type="nonrobust", weights=weights).bse, case.fit.bse


def hc0(case):
    """Clusters of single units give HC0 times G/(G − 1)."""
    robust, count = case.refit(cov_type="HC0"), len({*units(case)})
    yield (
        within(robust) ** 2 * (1 if case.model.is_gee else count / (count - 1)),  # it has clusters
        within(case.refit(cluster=units(case), cov_type="HC0")) ** 2,
    )


def hc1(case):
    """It is HC0 times n/(n − k), or G/(G − 1) where the units are groups."""
    fit, count = case.refit(cov_type="HC1"), len({*units(case)})
    factor = count / (fit.df_resid if count == fit.nobs else count - 1)
    if case.model.is_gee:  # its HC0 is clustered, and has G/(G − 1) already
        factor = (fit.nobs - 1) / fit.df_resid
    yield within(fit) ** 2, within(case.refit(cov_type="HC0")) ** 2 * factor


def with_leverage(cov_type):
    def checked(case):
        robust = case.refit(cov_type=cov_type)
        yield within(robust), within(case.refit(cov_type=cov_type, cluster=units(case)))
        yield differ(robust.bse, case.refit(cov_type="HC0").bse)

    return checked


@check
def cluster(case):
    """A second way that is nested in the first adds nothing."""
    if not case.model.is_gee:  # it takes one way
        yield case.refit(cluster="school").bse, case.refit(cluster=["school", "unit"]).bse
    yield differ(case.refit(cluster="school").bse, case.fit.bse)


def few_clusters(case):
    """The order of the rows and the clusters' names do not matter."""
    fit = case.refit(cluster="school", cov_type="HC3")
    yield fit.bse, case.refit(case.data[::-1], cluster=-case.data["school"], cov_type="HC3").bse
    yield differ(fit.bse, case.refit(cluster="school").bse)


@check
def strata(case):
    """One stratum leaves only the clusters, and two do not."""
    design = case.refit(strata=np.zeros(len(case.data)), cluster="school")
    yield within(design), within(case.refit(cluster="school", cov_type="HC0"))
    yield differ(case.refit(strata=case.data["school"] // 3, cluster="school").bse, design.bse)


@check
def subpop(case):
    """A subgroup that has rows in every cluster loses nothing to filtering."""
    inside = case.data["fold"] > 0
    fit = case.refit(subpop=inside, cluster="school")
    yield within(fit), within(case.refit(case.data[inside], cluster="school", cov_type="HC0"))


@check
def lonely(case):
    """A stratum of one unit is refused unless it is centred, and then its name does not matter."""
    school = case.data["school"]
    design = {"cluster": "school", "strata": school.clip(upper=2)}
    renamed = design | {"strata": -design["strata"]}
    yield case.refit(lonely="center", **design).bse, case.refit(lonely="center", **renamed).bse
    with refuses("lonely="):
        case.refit(**design)


def _solves_equations(case, lags, **options):
    changed = case.but(**options, cluster="unit")
    alpha = first(changed.fit).working_correlation
    if case.model.is_pooled:
        changed = replace(changed, model=MODELS["lo"])
    score, information = oracle.estimating_equations(changed, alpha, lags)
    yield changed.fit.params + np.linalg.solve(information, score), changed.fit.params
    yield abs(alpha) > 1e-3, True  # or the equations would be the GLM's


@check
def correlation(case):
    yield from _solves_equations(case, 1 - np.eye(len(case.data)), correlation="exchangeable")


@check
def time(case):
    """The rows are out of order, and every third time is skipped."""
    times = case.data.groupby("unit").cumcount(ascending=False).to_numpy() * 3 // 2
    yield from _solves_equations(case, abs(times - times[:, None]), time=times, correlation="ar1")


@check
def information(case):
    """For the canonical links the two are the same."""
    fit, observed = case.fit, case.refit(information="observed")
    if case.model.is_mixed:  # it has only the observed one
        exact = case.but(information="observed", quadrature=40 if fit.quadrature > 1 else None)
        yield exact.fit.bse, Marginal(exact).errors()[: len(fit.params)]
        yield observed.bse, fit.bse
    elif fit.link == "probit" or fit.family in ("gamma", "tweedie", "negative_binomial"):
        y, mean = case.data[case.model.response].to_numpy(), oracle.means(case, case.data)
        steps, beta = 1e-3 * np.eye(len(fit.params)), fit.params.to_numpy()

        def loss(step):
            return oracle.deviances(fit, y, mean(beta + step)).sum() / 2

        sums = [
            [loss(a + b) - loss(a - b) - loss(b - a) + loss(-a - b) for a in steps] for b in steps
        ]
        yield observed.bse**2, fit.scale * np.diag(np.linalg.inv(np.array(sums) / 4e-6))
    else:
        yield observed.bse, fit.bse


# Penalties


@check
def firth(case):
    """In a table of levels, it adds half an event and half a non-event to each."""
    fit, levels = case.refit(terms="g", firth=True), case.data.groupby("g")[case.model.response]
    yield fit.predict(case.data), (levels.transform("sum") + 0.5) / (levels.transform("size") + 1)


@check
def ridge(case):
    """Doubling the rows halves the pull of the penalty, which does shrink the slope."""
    fit, label = case.refit(ridge=4), name_of_x(case.fit)[0]
    doubled = case.but(ridge=8, weights=np.full(len(case.data), 2), cov_type="nonrobust")
    yield fit.params, doubled.fit.params
    yield abs(fit.params[label]) < abs(case.fit.params[label]), True


def _unpenalised(case):
    model = case.model
    if model.response == "grade":
        return irls.multinomial(case.formula, case.data)
    return irls.glm(case.formula, case.data, model.options.get("family", "binomial"))


@check
def penalty(case):
    yield case.refit(penalty=1e-9).predict(), _unpenalised(case).predict()


@check
def unpenalized(case):
    fit = case.refit(unpenalized="x", penalty=10)
    yield fit.predict(), _unpenalised(case.but(terms="x")).predict()


@check
def l1_ratio(case):
    """At 0 it is a ridge."""
    numbers = case.but(terms="x + z")
    net = numbers.refit(l1_ratio=0, standardize=False)
    function = irls.multinomial if case.model.response == "grade" else irls.glm
    family = {} if function is irls.multinomial else {"family": net.family}
    ridged = replace(case.model, function=function, options=family | {"ridge": 0.01 * net.nobs})
    yield net.params, replace(numbers, model=ridged).fit.params


@check
def standardize(case):
    raw = case.refit(terms="I(x / x_sd) + I(z / z_sd)", standardize=False, env=_spreads(case))
    yield raw.predict(), case.refit(terms="x + z").predict()


def _spreads(case):
    return {f"{name}_sd": case.data[name].std(ddof=0) for name in "xz"}


@check
def folds(case):
    by_name = case.refit(folds="fold", penalty="cv")
    yield by_name.cv, case.refit(folds=5 - case.data["fold"].to_numpy(), penalty="cv").cv


@check
def seed(case):
    once, again, other = (case.but(seed=s, penalty="cv", folds=2).fit.cv for s in (1, 1, 2))
    yield [once.equals(again), once.equals(other)], [True, False]


# The solver


@check
def start(case):
    given = 0.9 * case.fit.params
    fit = case.refit(start=given)
    yield fit.params, case.fit.params
    if case.model.is_mixed:  # its trace may begin after a first, rougher fit
        yield fit.param_trace.iloc[0].equals(case.fit.param_trace.iloc[0]), False
    else:
        yield first(fit).param_trace.iloc[0], given


@check
def max_iter(case):
    """A fit that runs out of steps has no result."""
    yield case.refit(max_iter=50).params, case.fit.params
    if case.fit.link == "identity" and not case.model.is_mixed:  # least squares takes one step
        case = case.but(link="log")
    with pytest.raises(irls.ConvergenceError, match="max_iter"):
        case.refit(max_iter=1)


@check
def tol(case):
    """From just beside the optimum, a loose one takes fewer steps than a tight one."""
    if case.fit.link == "identity" and not case.model.is_mixed:  # least squares takes one step
        case = case.but(link="log")
    near = first(case.fit).params + 1e-5
    if case.model.function is irls.zero_inflated:
        near = np.append(near, np.log(case.fit.theta))
    loose, tight = (case.refit(tol=each, start=near) for each in (0.1, 1e-14))
    yield tight.params, case.fit.params
    yield first(loose).n_iter < first(tight).n_iter, True


@check
def progress(case):
    with contextlib.redirect_stderr(io.StringIO()) as shown:
        yield case.refit(progress=True).params, case.fit.params
    yield "Fitting" in shown.getvalue(), True


@check
def env(case):
    fit = case.refit(terms="I(sign * x) + z + g", env={"sign": -1})
    yield fit.predict(case.data), case.fit.predict(case.data)


CHECKS |= {
    "weights sampling": sampling_weights,
    "cov_type nonrobust": nonrobust,
    "cov_type HC0": hc0,
    "cov_type HC1": hc1,
    "cov_type HC2": with_leverage("HC2"),
    "cov_type HC3": with_leverage("HC3"),
    "cluster HC3": few_clusters,
    "data Polars": polars,
    "data Dask": dask,
}
