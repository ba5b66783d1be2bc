"""A check of each public name of a result. Each yields pairs of what is found and expected."""

import io
import pickle
import warnings
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import special, stats
from sklearn.metrics import average_precision_score

import irls
from tests.every_model import oracle
from tests.every_model.cases import MIXED, MODELS
from tests.every_model.marginal import Marginal

CHECKS = {}


def check(function):
    CHECKS[function.__name__] = function
    return function


def equals(name, expected):
    """The check that an attribute equals a function of the fit and its case."""
    CHECKS[name] = lambda case: [(getattr(case.fit, name), expected(case.fit, case))]


def response(case):
    return case.used[case.model.response].to_numpy()


def fitted_means(case):
    return oracle.means(case, case.used)(oracle.coefficients(case.fit))


def n_estimated(case):
    """The coefficients that are not zero, and the fixed effects."""
    return np.count_nonzero(case.fit.params) + case.model.is_absorbed * case.data["unit"].nunique()


def n_parameters(case):
    has_one_more = case.fit.family in ("gaussian", "gamma", "negative_binomial")
    return n_estimated(case) + has_one_more + case.model.n_variances


def same_theta(fit):
    return {"theta": fit.theta} if fit.family == "negative_binomial" else {}


def null_fit(case):
    """The intercept alone, without effects or a penalty. A negative binomial keeps its θ."""
    fit, model = case.fit, case.model
    if model.is_conditional:  # every choice of a group's events is as likely as any other
        groups = case.data.groupby("unit")["event"]
        llf = -np.log(special.comb(groups.size(), groups.sum())).sum()
        return SimpleNamespace(llf=llf, deviance=-2 * llf)
    if hasattr(fit, "outcomes"):
        return irls.multinomial("grade ~ 1", case.data)
    if model.has_two_parts:
        return case.refit(terms="1")
    fixed = {"negative_binomial": same_theta(fit), "tweedie": {"power": 1.5}}
    formula = f"{model.response} ~ 1"
    return irls.glm(formula, case.data, fit.family, fit.link, **fixed.get(fit.family, {}))


def reference_distribution(case):
    fit = case.fit
    if case.model.is_pooled or case.model.is_mixed or case.model.is_gee:
        return stats.t(fit.tidy()["df"].to_numpy())
    return stats.norm() if fit.scale == 1 else stats.t(fit.df_resid)


def name_of_x(fit):
    """The last equation's slope of x: its label in `params`, and its name in an expression."""
    if fit.params.index.nlevels == 1:
        return "x", "x"
    last = fit.params.index[-1][0]
    return (last, "x"), f"{last}:x"


def axes():
    return Figure().add_subplot()


def drawn(ax, values, axis=1):
    """Each value beside the nearest coordinate that is drawn."""
    points = [line.get_xydata() for line in ax.lines] + [c.get_offsets() for c in ax.collections]
    shown, values = np.concatenate(points)[:, axis], np.ravel(values)
    return shown[np.nanargmin(np.abs(shown - values[:, None]), axis=1)], values


# The coefficients


@check
def params(case):
    """The coefficients of x in other units differ by that factor, where no penalty has units."""
    label, factor = name_of_x(case.fit)[0], -1 if "ridge" in case.model.options else -4
    rescaled = case.refit(case.data.assign(x=factor * case.data["x"]))
    yield case.fit.params[label], factor * rescaled.params[label]


equals("bse", lambda fit, case: np.sqrt(np.diag(fit.cov_params())))
equals("tvalues", lambda fit, case: fit.params / fit.bse)


@check
def pvalues(case):
    fit = case.fit
    if "firth" in case.model.options:
        yield fit.pvalues["x"], fit.anova().loc["x", "p_value"]
    else:
        yield fit.pvalues, 2 * reference_distribution(case).sf(abs(fit.tvalues))


@check
def cov_params(case):
    """The slope of z beside x + z is the difference of the two slopes."""
    covariance = case.fit.cov_params()
    if "ridge" in case.model.options:
        x = case.fit.design_matrix().to_numpy()
        information = x.T * oracle.variance(case.fit, fitted_means(case)) @ x
        yield covariance, np.linalg.inv(information + 2 * np.diag(covariance.index != "Intercept"))
        return
    other = case.refit(terms="I(x + z) + z + g").bse
    x = name_of_x(case.fit)[0]
    z = "z" if x == "x" else (x[0], "z")
    yield covariance[x][x] + covariance[z][z] - 2 * covariance[x][z], other[z] ** 2


@check
def conf_int(case):
    fit, bounds = case.fit, case.fit.conf_int(0.1, "wald")
    margin = reference_distribution(case).isf(0.05) * fit.bse
    yield bounds, np.column_stack([fit.params - margin, fit.params + margin])


def profile(case):
    """A slope that is held at its bound raises the deviance by the critical value."""
    fit = case.fit
    low = fit.conf_int(0.1, "profile").loc[name_of_x(fit)[0], "conf_low"]
    if "firth" in case.model.options:  # an offset would change the penalty
        yield 1 + fit.conf_int(fit.pvalues["x"], "profile").loc["x", "conf_low"], 1
    elif case.model.is_mixed:  # REML has no profile in β
        marginal = Marginal(case.but(reml=False) if case.model.is_reml else case)
        best, place = marginal(marginal.estimate), fit.params.index.get_loc("x")
        bounds = fit.conf_int(0.1, "profile").loc["x"]
        rises = [2 * (best - marginal.best({place: bound})) for bound in bounds]
        if case.model.is_reml:  # the slope rests on few groups, so it has lr_test's critical value
            p_value = irls.lr_test(case.refit(terms="z + g"), fit).p_value
            yield 1 + fit.conf_int(p_value, "profile").loc["x", "conf_low"], 1
            yield rises[0], rises[1]
        else:
            yield rises, [stats.chi2.isf(0.1, 1)] * 2
    elif case.model.has_two_parts:
        held = case.refit(zeros=f"z + g + offset({low} * x)")
        yield held.deviance - fit.deviance, stats.chi2.isf(0.1, 1)
    elif hasattr(fit, "baseline"):  # it takes no offset
        swapped = case.refit(reference={"grade": 2}).conf_int(0.1, "profile")
        yield low, -swapped.loc[(0, "x"), "conf_high"]
    else:
        held = case.refit(terms=f"z + g + offset({low} * x)", **same_theta(fit))
        reference = stats.norm() if fit.scale == 1 else stats.t(fit.df_resid)
        yield (held.deviance - fit.deviance) / fit.scale, reference.isf(0.05) ** 2


CHECKS["conf_int profile"] = profile


@check
def tidy(case):
    fit, table = case.fit, case.fit.tidy()
    yield table[["estimate", "std_error", "p_value"]].T, [fit.params, fit.bse, fit.pvalues]
    yield list(table["term"]), list(fit.params.index.get_level_values(-1))


@check
def aliased(case):
    fit = case.refit(terms="x + z + g + I(2 * x)")
    names = {name.rpartition(":")[2] for name in fit.aliased}
    is_penalised = case.model.is_net or "ridge" in case.model.options
    yield sorted(names), [] if is_penalised else ["I(2 * x)"]


@check
def separated(case):
    """A level whose rows all have the lowest outcome."""
    data = case.data.copy()
    data.loc[:5, ["event", "count", "spread", "visits", "grade", "trips", "catch"]] = 0
    data.loc[:5, ["g", "positive"]] = ["d", 1]
    model, names = case.model, case.refit(data).separated
    is_penalised = model.is_net or {*model.options} & {"firth", "ridge"}
    is_finite = is_penalised or model.response in ("amount", "reading")
    yield sorted({name.rpartition(":")[2] for name in names}), [] if is_finite else ["g[T.d]"]


# The fit as a whole

equals("formula", lambda fit, case: case.formula)
equals("nobs", lambda fit, case: len(case.data))
equals("n_iter", lambda fit, case: len(fit.cost_trace[1:]))
equals("llnull", lambda fit, case: null_fit(case).llf)
equals("null_deviance", lambda fit, case: null_fit(case).deviance)
equals("aic", lambda fit, case: -2 * fit.llf + 2 * n_parameters(case))
equals("bic", lambda fit, case: -2 * fit.llf + np.log(fit.nobs) * n_parameters(case))
equals("prsquared", lambda fit, case: 1 - fit.llf / fit.llnull)
equals("event", lambda fit, case: 1 if case.model.response == "event" else None)
equals("edf", lambda fit, case: [])  # no column has a smooth; see fitting/test_smooths.py
equals("outcomes", lambda fit, case: [0, 1, 2])
equals("baseline", lambda fit, case: 0)
equals("n_groups", lambda fit, case: case.data[groupings(case)].nunique().min())
equals("rsquared", lambda fit, case: np.corrcoef(response(case), fit.fittedvalues)[0, 1] ** 2)
equals("rsquared_within", lambda fit, case: 1 - fit.deviance / case.refit(terms="1").deviance)


def groupings(case):
    return ["unit", "item"] if "item" in case.model.ending else ["unit"]


@check
def llf(case):
    if case.model.is_mixed:
        yield case.fit.llf, (marginal := Marginal(case))(marginal.estimate)
    else:
        yield case.fit.llf, oracle.log_likelihood(case)


def at_optimum(case):
    """The oracle's score, beside zeros."""
    if case.model.is_gee:
        score = oracle.exchangeable(case)[0]
    else:
        score = Marginal(case).score() if case.model.is_mixed else oracle.score(case)
    return score, np.zeros_like(score)


@check
def converged(case):
    """A result is at the optimum. The row of `max_iter` shows that any other fit raises."""
    yield case.fit.converged, True
    if case.model.is_pooled:
        case = replace(case, model=MODELS["lo"])  # its first imputation, by the row of `fits`
    yield at_optimum(case)


@check
def family(case):
    default = {irls.multinomial: "multinomial", irls.ordinal: "ordinal"}.get(case.model.function)
    yield case.fit.family, case.model.options.get("family", default or "binomial")


@check
def link(case):
    of_events = "probit" if case.model.function is irls.probit else "logit"
    links = {"event": of_events, "grade": "logit", "positive": "log_rate"}
    of_amounts = "identity" if case.fit.family == "gaussian" else "log"
    yield case.fit.link, links.get(case.model.response, of_amounts)


@check
def df_model(case):
    fit, model = case.fit, case.model
    constants = 2 if hasattr(fit, "outcomes") or model.has_two_parts else not model.is_conditional
    yield fit.df_model, n_estimated(case) - constants


@check
def df_resid(case):
    """With random terms it counts the variances and any dispersion, as lme4 does."""
    count = (
        n_parameters(case) if case.model.is_mixed or case.model.has_two_parts else n_estimated(case)
    )
    yield case.fit.df_resid, case.fit.nobs - count


@check
def deviance(case):
    fit, y = case.fit, response(case)
    if case.model.has_two_parts:  # it has no saturated model
        yield fit.deviance, -2 * fit.llf
    elif case.model.is_mixed or case.model.is_conditional:
        saturated = stats.poisson.logpmf(y, y).sum() if fit.family == "poisson" else 0
        if fit.family == "negative_binomial":
            saturated = stats.nbinom.logpmf(y, fit.theta, fit.theta / (fit.theta + y)).sum()
        yield fit.deviance, 2 * (saturated - fit.llf)
    else:
        yield fit.deviance, oracle.deviances(fit, y, fitted_means(case)).sum()


@check
def scale(case):
    fit = case.fit
    if case.model.is_reml:  # the score of the residual SD is 0 there
        yield Marginal(case).score()[-1], 0
        return
    is_estimated = fit.family.startswith(("quasi", "ga", "tweedie"))
    yield fit.scale, np.sum(fit.resid_pearson**2) / fit.df_resid if is_estimated else 1


@check
def llr(case):
    fit, model = case.fit, case.model
    if model.is_absorbed or model.is_mixed or model.is_pooled or model.is_gee:
        yield fit.llr, fit.wald_test("x, z, g").chi_squared
    elif "firth" in model.options:  # the penalty keeps all the columns
        columns = {"columns": fit.design_matrix().to_numpy()[:, 1:]}
        yield fit.llr, case.refit(terms="columns", env=columns).anova()["statistic"].item()
    else:
        yield fit.llr, (fit.null_deviance - fit.deviance) / fit.scale


@check
def llr_pvalue(case):
    fit, df = case.fit, 4 * case.fit.params.index.nlevels
    if case.model.is_pooled or case.model.is_mixed or case.model.is_gee:
        yield np.log(fit.llr_pvalue), np.log(fit.wald_test("x, z, g").p_value)
    else:
        test = stats.chi2(df) if fit.scale == 1 else stats.f(df, fit.df_resid, scale=df)
        yield np.log(fit.llr_pvalue), test.logsf(fit.llr)


@check
def cost_trace(case):
    fit, options = case.fit, case.model.options
    loss, slopes = -fit.llf if fit.scale == 1 else fit.deviance / 2, fit.params.to_numpy()[1:]
    if "firth" in options:
        loss -= np.log(np.linalg.svd(_weighted_design(case), compute_uv=False)).sum()
    yield fit.cost_trace[-1] * fit.nobs, loss + options.get("ridge", 0) / 2 * slopes @ slopes


@check
def param_trace(case):
    yield case.fit.param_trace.iloc[-1], case.fit.params


@check
def glance(case):
    names = ["nobs", "llf", "aic", "deviance", "llr"]
    yield case.fit.glance()[names].iloc[0], [getattr(case.fit, name) for name in names]


@check
def theta(case):
    """The likelihood has no slope in θ."""
    if case.fit.theta and case.model.is_mixed:
        yield Marginal(case).score()[-1], 0
    else:
        low, _, high = _likelihood_near_theta(case)
        yield low, high


@check
def theta_se(case):
    if case.model.is_mixed:
        yield case.fit.theta_se, Marginal(case).errors()[-1]
    elif case.model.has_two_parts:  # it allows for the coefficients being estimated
        yield case.fit.theta_se, oracle.two_part_errors(case)[-1]
    else:
        low, middle, high = _likelihood_near_theta(case)
        yield case.fit.theta_se, 1e-3 / np.sqrt(2 * middle - low - high)


@check
def working_correlation(case):
    found, unit = case.fit.working_correlation, case.data["unit"].to_numpy()
    products = np.outer(*[case.fit.resid_pearson] * 2)
    yield found, products[np.triu(unit == unit[:, None], 1)].mean() / products.diagonal().mean()


@check
def qic(case):
    found, independent = case.fit.qic, replace(case, model=MODELS["lo"]).fit
    sandwich = case.refit(cov_type="HC0").cov_params() * (1 - 1 / case.data["unit"].nunique())
    deviance = oracle.deviances(case.fit, response(case), fitted_means(case)).sum()
    yield found, deviance + 2 * np.trace(np.linalg.solve(independent.cov_params(), sandwich))


def _likelihood_near_theta(case):
    thetas = case.fit.theta + 1e-3 * np.array([[-1], [0], [1]])
    if case.model.has_two_parts:
        beta = oracle.coefficients(case.fit)
        return [oracle.two_parts(case, case.used, beta, t).sum() for t in thetas.ravel()]
    shares = thetas / (thetas + fitted_means(case))
    return stats.nbinom.logpmf(response(case), thetas, shares).sum(axis=1)


# Each row


@check
def design_matrix(case):
    design, data = case.fit.design_matrix(case.data), case.data
    (of_b,) = (name for name in design if name.endswith("b]"))
    yield design[["x", "z", of_b]].T, [data["x"], data["z"], data["g"] == "b"]


@check
def predict(case):
    rows, fit = case.used[::2], case.fit
    if case.model.is_pooled:
        yield fit.predict(rows), np.mean([each.predict(rows) for each in fit.fits], axis=0)
    else:
        yield fit.predict(rows).T, oracle.means(case, rows)(oracle.coefficients(fit))


equals("fittedvalues", lambda fit, case: fitted_means(case).T)


@check
def linear_predictor(case):
    found, rows = case.fit.linear_predictor, case.used
    eta = oracle.linear(case, rows)(oracle.coefficients(case.fit))
    yield found.T, eta + oracle.effects(case, rows)


@check
def predict_interval(case):
    fit, rows = case.fit, case.used[:100]
    table = fit.predict_interval(rows)
    yield table["estimate"], fit.predict(rows)
    if case.model.is_mixed:  # the oracle lacks the covariance of σ
        one, figures = rows[:1], ["estimate", "std_error", "conf_low", "conf_high"]
        yield fit.predict_interval(one, marginal=True)[figures], fit.margins(data=one)[figures]
    else:
        means = oracle.means(case, rows)
        yield table["std_error"], oracle.delta_method(fit, lambda beta: means(beta).T)


equals("resid_response", lambda fit, case: response(case) - fitted_means(case))


@check
def resid_pearson(case):
    fit = case.fit
    yield fit.resid_pearson, fit.resid_response / oracle.variance(fit, fitted_means(case)[0]) ** 0.5


@check
def resid_deviance(case):
    fit, found = case.fit, case.fit.resid_deviance
    squares = oracle.deviances(fit, response(case), fitted_means(case))
    yield found, np.sign(fit.resid_response) * np.sqrt(squares)


def _marginal_means(case):
    return oracle.means(case, case.used, marginal=True)(oracle.coefficients(case.fit))


@check
def simulate(case):
    """Each row's draws have its mean, or its chance of the first outcome, within 5 errors."""
    draws = case.fit.simulate(400)
    yield case.fit.simulate(400, data=case.used), draws
    draws = draws == case.fit.outcomes[0] if hasattr(case.fit, "outcomes") else draws
    mean = _marginal_means(case)[0]
    variance = mean * (1 - mean) if draws.max(axis=None) == 1 else draws.var(axis=1)
    yield (abs(draws.mean(axis=1) - mean) < 5 * (variance / 400) ** 0.5).all(), True


@check
def predict_distribution(case):
    for new in (None, case.used):
        found = case.fit.predict_distribution(new, up_to=800)
        yield found @ np.arange(801), fitted_means(case)[0]
        yield found.sum(axis=1), np.ones(len(found))


@check
def quantile_residuals(case):
    found = case.fit.quantile_residuals()
    yield case.fit.quantile_residuals(data=case.used), found
    yield abs(found.mean()) < 0.3 and 0.8 < found.std() < 1.2, True


def _weighted_design(case):
    """W^½X."""
    fit, eta = case.fit, case.fit.linear_predictor.to_numpy()
    slopes = {"logit": stats.logistic.pdf, "probit": stats.norm.pdf, "log": np.exp}
    slopes["log_rate"] = lambda eta: oracle.variance(fit, fitted_means(case))  # it is canonical
    roots = (
        slopes.get(fit.link, np.ones_like)(eta) / oracle.variance(fit, fitted_means(case)) ** 0.5
    )
    return fit.design_matrix().to_numpy() * roots.T


@check
def influence(case):
    table, x = case.fit.influence(), _weighted_design(case)
    yield table["leverage"], np.diag(x @ np.linalg.pinv(x))


@check
def dfbetas(case):
    """A row's pulls are in proportion to its column of the pseudo-inverse, over the errors."""
    found = case.fit.dfbetas().to_numpy()
    pulls = np.linalg.pinv(_weighted_design(case)).T / case.fit.bse.to_numpy()
    pulls *= case.fit.resid_response.to_numpy()[:, None]
    yield tuple(each / np.linalg.norm(each, axis=1, keepdims=True) for each in (found, pulls))


@check
def vif(case):
    found = case.fit.vif().loc["x", "gvif"]
    slopes = case.fit.cov_params().drop(index="Intercept", columns="Intercept", errors="ignore")
    if case.model.is_gee:  # it is that of the information, and not of the sandwich
        slopes[:] = np.linalg.inv(oracle.exchangeable(case)[1])[1:, 1:]
    place = slopes.index.get_loc("x")
    yield found, slopes["x"]["x"] * np.linalg.inv(slopes)[place, place]


# Tests and estimates


@check
def wald_test(case):
    fit, found = case.fit, case.fit.wald_test("x")
    is_x = fit.params.index.get_level_values(-1) == "x"
    beta, covariance = fit.params[is_x], fit.cov_params().loc[is_x, is_x]
    yield found.chi_squared, beta @ np.linalg.solve(covariance, beta)


@check
def anova(case):
    fit, found = case.fit, case.fit.anova().loc["x"]
    if case.model.is_pooled or case.model.is_gee:
        yield found["p_value"], fit.pvalues["x"]
    elif case.model.is_reml or case.model.function is irls.zero_inflated:
        yield found["statistic"], fit.wald_test("x").statistic
    elif (
        case.model.is_mixed and hasattr(fit, "theta")
    ) or case.model.has_two_parts:  # θ is estimated again
        smaller = case.refit(case.used, case.terms.replace("x + ", "", 1))
        yield found["statistic"], 2 * (fit.llf - smaller.llf)
    elif "firth" in case.model.options:
        yield 1 + fit.conf_int(found["p_value"]).loc["x", "conf_low"], 1
    else:
        smaller = case.refit(case.used, case.terms.replace("x + ", "", 1), **same_theta(fit))
        yield found["statistic"], (smaller.deviance - fit.deviance) / fit.scale


@check
def estimate(case):
    fit, (label, name) = case.fit, name_of_x(case.fit)
    row, value = fit.estimate(f"exp({name})").iloc[0], np.exp(fit.params[label])
    yield row[["estimate", "std_error"]], [value, value * fit.bse[label]]


@check
def odds_ratios(case):
    """A ratio through all the terms is that of two predictions."""
    fit, table = case.fit, case.fit.odds_ratios()
    (column,) = (name for name in table if name.endswith("ratio"))
    yield table[table["term"] == "x"][column].iloc[-1], np.exp(fit.params[name_of_x(fit)[0]])
    pair = case.used.iloc[[0, 0]].assign(z=[-1, 1])
    held = {name: pair[name].iloc[0] for name in ("g", "flag") if name in case.terms}
    table = fit.odds_ratios(variables="z", at={"z": [1], **held}, reference={"z": -1})
    eta = oracle.linear(case, pair)
    yield table[column], np.exp(np.diff(eta(oracle.coefficients(fit))))


@check
def margins(case):
    def expected(case):
        averages = [oracle.average(case, case.complete.assign(z=z)) for z in (-1, 0.5)]
        return lambda beta: np.array([average(beta) for average in averages])

    yield from _estimates(case, lambda fit: fit.margins(at={"z": [-1, 0.5]}), expected, "z")


@check
def marginal_effects(case):
    def expected(case):
        rows = case.complete
        low, high = (oracle.average(case, rows.assign(z=rows["z"] + h)) for h in (-1e-4, 1e-4))
        return lambda beta: (high(beta) - low(beta)) / 2e-4

    yield from _estimates(case, lambda fit: fit.marginal_effects(variables="z"), expected)


def _estimates(case, call, expected, *labels):
    """A frame of estimates beside a function of β. Its rows go by `labels`, then by outcome."""
    fit, model, table = case.fit, case.model, call(case.fit)
    order = [*labels, *["outcome"] * ("outcome" in table)]
    table = table.sort_values(order) if order else table
    if model.is_pooled:
        each = [call(member) for member in fit.fits]
        values, errors = (np.array([one[k] for one in each]) for k in ("estimate", "std_error"))
        yield table["estimate"], values.mean(axis=0)
        yield table["std_error"] ** 2, (errors**2).mean(axis=0) + 1.5 * values.var(axis=0, ddof=1)
        return
    yield table["estimate"], expected(case)(oracle.coefficients(fit))
    if model.is_absorbed:
        yield table["std_error"], call(case.with_dummies.fit)["std_error"]
    elif not (model.is_mixed or model.is_net):
        yield table["std_error"], oracle.delta_method(fit, expected(case))


# Checks of predictions


@check
def score(case):
    fit, rows = case.fit, case.used[::2]
    found, mean = fit.score(rows), oracle.means(case, rows)(oracle.coefficients(fit))
    if case.model.has_two_parts:
        each = -2 * oracle.two_parts(case, rows, oracle.coefficients(fit))
    else:
        each = oracle.deviances(fit, rows[case.model.response].to_numpy(), mean)
    yield found["deviance"], np.average(each, weights=case.weights(rows))


@check
def validate(case):
    rows, found = case.complete, case.fit.validate(folds=case.data["fold"])
    yield found.loc["deviance", "apparent"], case.fit.score()["deviance"]
    if any(found.attrs[trouble] for trouble in ("separated", "failed", "undetermined")):
        return  # it then predicts where a plain refit cannot
    total = 0
    for fold, held in rows.groupby("fold"):
        deviance = case.refit(rows[rows["fold"] != fold]).score(held)["deviance"]
        total += deviance * case.weights(held).sum()
    yield found.loc["deviance", "validated"], total / case.weights(rows).sum()


def _events(case):
    """The probabilities and the outcomes of the fitted rows."""
    return case.fit.fittedvalues.to_numpy(), response(case)


@check
def roc(case):
    found, (p, y) = case.fit.roc(), _events(case)
    yield found.auc, stats.mannwhitneyu(p[y == 1], p[y == 0]).statistic / (y.sum() * (1 - y).sum())


@check
def precision_recall(case):
    found, (p, y) = case.fit.precision_recall(), _events(case)
    yield found.average_precision, average_precision_score(y, p)


@check
def net_benefit(case):
    found, (p, y) = case.fit.net_benefit(thresholds=0.4), _events(case)
    yield found["model"].item(), np.mean((p >= 0.4) * (y - (1 - y) * 0.4 / 0.6))


@check
def calibration(case):
    if not hasattr(case.fit, "roc"):
        found, y = case.fit.calibration(case.data), case.data[case.model.response]
        mean = case.fit.predict(case.data)
        yield found.observed_to_expected, y.sum() / mean.sum() if y.min() >= 0 else np.nan
        yield (
            found.table["observed"].to_numpy(),
            y.groupby(pd.qcut(mean, 10, False)).mean().to_numpy(),
        )
        return
    found, (p, y) = case.fit.calibration(case.data), _events(case)
    line = irls.logit("y ~ eta", {"y": y, "eta": special.logit(p)})
    yield [found.slope, found.brier], [line.params["eta"], np.mean((y - p) ** 2)]


@check
def hosmer_lemeshow(case):
    found, (p, y) = case.fit.hosmer_lemeshow(case.data, 5), _events(case)
    sums = pd.DataFrame({"y": y, "p": p, "n": 1}).groupby(pd.qcut(p, 5, labels=False)).sum()
    yield found.statistic, np.sum((sums.y - sums.p) ** 2 / (sums.p * (1 - sums.p / sums.n)))


@check
def confusion_matrix(case):
    found, mean = case.fit.confusion_matrix(), fitted_means(case)
    called = mean.argmax(axis=0) if len(mean) > 1 else 1 * (mean[0] >= 0.5)
    expected = np.zeros(found.shape)
    np.add.at(expected, (response(case).astype(int), called), case.weights(case.used))
    yield found, expected


@check
def sensitivity_specificity(case):
    found, (p, y) = case.fit.sensitivity_specificity(0.4)["estimate"], _events(case)
    yield found[:2], [np.mean(p[y == 1] >= 0.4), np.mean(p[y == 0] < 0.4)]


@check
def boundary(case):
    points = case.fit.boundary(threshold=0.6)
    yield case.fit.predict(points), np.full(len(points), 0.6)


# What one kind of model has


@check
def fixed_effects(case):
    found, dummies = case.fit.fixed_effects()["unit"], case.with_dummies.fit.params
    yield found, dummies["Intercept"] + np.append(0, dummies.filter(like="unit"))


@check
def proportional_odds_test(case):
    """Brant's test is the same with the outcomes in the opposite order."""
    yield case.fit.proportional_odds_test(), case.refit(order=[2, 1, 0]).proportional_odds_test()


@check
def group_covariance(case):
    """The likelihood has no slope in the variances and correlations."""
    found, marginal = case.fit.group_covariance, Marginal(case)
    terms = ["Intercept", "x"] if "(x |" in case.model.ending else ["Intercept"]
    yield list(found), groupings(case)
    for each in found.values():
        yield [*each.index, *each.columns], 2 * terms
        yield each, each.T
    yield (score := marginal.score()[marginal.n_fixed :]), 0 * score


def _variances(fit):
    return np.concatenate([np.diag(each) for each in fit.group_covariance.values()])


equals("group_sd", lambda fit, case: np.sqrt(_variances(fit)))


@check
def icc(case):
    fit, found = case.fit, case.fit.icc
    within = np.pi**2 / 3 if fit.link == "logit" else fit.scale
    if fit.link == "log":
        within = np.log1p(1 / response(case).mean() + 1 / getattr(fit, "theta", np.inf))
    between = np.array([each.iloc[0, 0] for each in fit.group_covariance.values()])
    yield found, between / (between.sum() + within)


@check
def variance_components(case):
    """A parameter that is held at a bound raises the deviance by the critical value."""
    table, marginal = case.fit.variance_components(0.1), Marginal(case)
    by_kind = {kind: rows.iloc[:, 3:] for kind, rows in table.groupby("statistic")}
    yield by_kind["variance"], by_kind["sd"] ** 2
    yield by_kind["icc"]["estimate"], case.fit.icc
    own = table[~table["statistic"].isin(["variance", "icc"])]
    yield own["estimate"], marginal.estimate[marginal.n_fixed :]
    for k, row in enumerate(own.itertuples(), marginal.n_fixed):
        held = marginal.best({k: row.conf_low if k % 2 and row.conf_low else row.conf_high})
        yield 2 * (case.fit.llf - held), stats.chi2.isf(0.1, 1)


@check
def quadrature(case):
    found = case.fit.quadrature
    yield found == 1, case.model.ending != MIXED
    yield case.refit(quadrature=found).params, case.fit.params
    yield case.refit(quadrature=1).quadrature, 1


@check
def group_test(case):
    """It is against no random effects, or else without the last: a slope, or a second grouping."""
    fit, found, marginal = case.fit, case.fit.group_test(), Marginal(case)
    first, count = marginal.n_fixed, case.model.n_variances
    plain = marginal.best(dict.fromkeys(range(first, first + count), 0))
    yield [found.statistic, found.df], [2 * (fit.llf - plain), count]
    if count > 1:
        found = fit.group_test(*fit.group_sd.index[-1])
        smaller = marginal.best(dict.fromkeys(range(first + 1, first + count), 0))
        yield [found.statistic, found.df], [2 * (fit.llf - smaller), count - 1]
    halves = [stats.chi2.sf(found.statistic, df) / 2 for df in (found.df, found.df - 1) if df]
    yield np.log(found.p_value), np.log(sum(halves))


@check
def group_sd_interval(case):
    """One intercept's interval just reaches 0 at the level of the test, whose p-value is halved."""
    interval, table = case.fit.group_sd_interval, case.fit.variance_components(0.1)
    sds = table[(table["statistic"] == "sd") & (table["grouping"] != "Residual")]
    yield interval(0.1), sds[["conf_low", "conf_high"]]
    if case.model.ending == MIXED:
        p_value = case.fit.group_test().p_value
        yield [interval(p_value)[0] == 0, interval(4 * p_value)[0] > 0], [True, True]


@check
def group_effects(case):
    found = case.fit.group_effects()
    if case.model.ending != MIXED:
        found = np.concatenate([found.xs(key).sort_index() for key in case.fit.group_sd.index])
    yield found, Marginal(case).modes()


@check
def plot_group_effects(case):
    """The last of the effects: a slope, a second grouping, or the only one."""
    fit, draw = case.fit, case.fit.plot_group_effects
    name, covariance = [*fit.group_covariance.items()][-1]
    ax = draw(name, covariance.index[-1], ax=axes())
    yield drawn(ax, Marginal(case).modes()[-case.data[name].nunique() :], axis=0)
    yield ax.get_ylabel(), name


equals("penalty", lambda fit, case: case.model.options["penalty"])


@check
def selected(case):
    found, params = case.fit.selected, case.fit.params
    yield sorted(found), sorted({*params[params != 0].index.get_level_values(-1)} - {"Intercept"})


@check
def path(case):
    steps = case.fit.path
    yield steps.iloc[len(steps) // 2], case.refit(penalty=steps.index[len(steps) // 2]).params


def cross_validated(case):
    return case.refit(penalty="cv", folds="fold") if case.model.is_net else case.fit


@check
def cv(case):
    table = cross_validated(case).cv
    given = case.refit(penalty=table.index[5]).validate(folds=case.data["fold"])
    yield table["deviance"].iloc[5], given.loc["deviance", "validated"]


@check
def fits(case):
    yield case.fit.fits[0].params, replace(case, model=MODELS["lo"]).fit.params


def _missing_share(fit):
    """Rubin's λ, for two imputations."""
    return 1.5 * np.var([each.params for each in fit.fits], axis=0, ddof=1) / fit.bse**2


@check
def df(case):
    found, share, complete = case.fit.df, _missing_share(case.fit), case.fit.df_resid
    observed = (complete + 1) / (complete + 3) * complete * (1 - share)
    yield found, 1 / (share**2 + 1 / observed)


@check
def fmi(case):
    found, share = case.fit.fmi, _missing_share(case.fit)
    yield found, share + (1 - share) * 2 / (case.fit.df + 3)


# Printing and plotting


def _printed_x(document, fit):
    """The slope in the last line for x, and the fit's own, to as many digits."""
    line = [line for line in str(document).splitlines() if line.lstrip().startswith("x ")][-1]
    text = line.split()[1].rstrip("*")
    return float(text), round(fit.params[name_of_x(fit)[0]], len(text.partition(".")[2]))


@check
def summary(case):
    yield _printed_x(case.fit.summary(), case.fit)
    yield _printed_x(repr(case.fit), case.fit)


@check
def plot_cost(case):
    yield drawn(case.fit.plot_cost(ax=axes()), case.fit.cost_trace)


@check
def plot_coefficients(case):
    fit, slope = case.fit, case.fit.params[name_of_x(case.fit)[0]]
    is_ratio = fit.link in ("logit", "log", "log_rate") and not case.model.is_net
    shown = np.exp(slope) if is_ratio else slope
    yield drawn(fit.plot_coefficients(ax=axes()), shown, axis=0)


@check
def plot_effect(case):
    ax = case.fit.plot_effect("g", average=True, ax=axes())
    yield drawn(ax, case.fit.margins("g")["estimate"])


@check
def plot_residuals(case):
    ax = case.fit.plot_residuals("g", ax=axes())
    yield drawn(ax, case.data.groupby("g")[case.model.response].mean())


@check
def plot_quantiles(case):
    yield drawn(case.fit.plot_quantiles(ax=axes()), case.fit.quantile_residuals())


@check
def plot_rootogram(case):
    bars = sorted(case.fit.plot_rootogram(up_to=3, ax=axes()).patches, key=lambda bar: bar.get_x())
    yield (
        [bar.get_height() ** 2 for bar in bars],
        np.unique(response(case).clip(max=4), return_counts=True)[1],
    )


@check
def plot_boundary(case):
    ax = case.fit.plot_boundary(ax=axes())
    yield drawn(ax, case.data["z"])
    if not hasattr(case.fit, "outcomes"):
        yield drawn(ax, case.fit.boundary()["z"])


@check
def plot_roc(case):
    yield drawn(case.fit.plot_roc(ax=axes()), case.fit.roc().curve["true_positive_rate"])


@check
def plot_precision_recall(case):
    ax = case.fit.plot_precision_recall(ax=axes())
    yield drawn(ax, case.fit.precision_recall().curve["precision"])


@check
def plot_net_benefit(case):
    yield drawn(case.fit.plot_net_benefit(ax=axes()), case.fit.net_benefit()["model"])


@check
def plot_calibration(case):
    ax = case.fit.plot_calibration(case.data, ax=axes())
    yield drawn(ax, case.fit.calibration(case.data).table["observed"])


@check
def plot_path(case):
    ax = case.fit.plot_path(ax=axes())
    yield drawn(ax, case.fit.params[name_of_x(case.fit)[0]] * case.data["x"].std(ddof=0))


@check
def plot_cv(case):
    fit = cross_validated(case)
    yield drawn(fit.plot_cv(ax=axes()), fit.cv["deviance"])


# Functions of results


def same_fit(fit, other, rows):
    yield fit.params, other.params
    yield fit.bse, other.bse
    yield fit.predict(rows), other.predict(rows)


def reloaded(fit):
    fit.save(file := io.StringIO())
    return irls.load(io.StringIO(file.getvalue()))


@check
def save(case):
    loaded = reloaded(case.fit)
    yield from same_fit(loaded, case.fit, case.data)
    yield str(loaded.summary()), str(case.fit.summary())


def pickled(case):
    copy = pickle.loads(pickle.dumps(case.fit))
    yield from same_fit(copy, case.fit, case.data)


def table(case):
    fit, printed = case.fit, str(irls.table(case.fit, digits=6, stars=False))
    yield f"{fit.params[name_of_x(fit)[0]]:.6f}" in printed, True


def crude_table(case):
    printed = str(irls.table(case.fit, digits=6, stars=False, crude=True))
    alone = case.refit(terms="x")
    yield f"{alone.params[name_of_x(alone)[0]]:.6f}" in printed, True


def pool(case):
    both = case.fit, case.refit(case.data.assign(z=2 * case.data["guess"] - case.data["z"]))
    pooled, between = irls.pool(both), (both[0].params - both[1].params) ** 2 / 2
    yield pooled.params, (both[0].params + both[1].params) / 2
    yield pooled.bse**2, (both[0].bse ** 2 + both[1].bse ** 2) / 2 + 1.5 * between
    yield _printed_x(pooled.summary(), pooled)


def lr_test(case):
    fit, smaller = case.fit, case.refit(terms="z + g")
    found = irls.lr_test(smaller, fit).statistic
    if case.model.is_reml:  # both are fitted again by maximum likelihood
        yield found, 2 * (case.refit(reml=False).llf - case.refit(terms="z + g", reml=False).llf)
    elif fit.scale == 1:
        yield found, 2 * (fit.llf - smaller.llf)
    else:
        yield found, (smaller.deviance - fit.deviance) / fit.scale


def compare_auc(case):
    smaller = case.refit(terms="z + g")
    yield irls.compare_auc(case.fit, smaller).difference, case.fit.roc().auc - smaller.roc().auc


def bootstrap(case):
    """The function sees the data, two resamples, and the data with `unit` renumbered."""
    seen = []

    def slope(rows):
        seen.append(case.refit(rows).params[name_of_x(case.fit)[0]])
        return seen[-1]

    with warnings.catch_warnings(action="ignore"):  # of few clusters, and of singular fits
        found = irls.bootstrap(slope, case.data, repeats=2, cluster="unit").iloc[0]
    yield [found["estimate"], seen[-1]], [case.fit.params[name_of_x(case.fit)[0]]] * 2
    yield [found["conf_low"], found["conf_high"], found["failed"]], [*sorted(seen[1:3]), 0]


def plot_estimates(case):
    frame = case.fit.estimate(name_of_x(case.fit)[1])
    yield drawn(irls.plot_estimates(frame, ax=axes()), frame["estimate"], axis=0)


CHECKS |= {
    "pickle": pickled,
    "irls.table crude": crude_table,
    **{
        f"irls.{f.__name__}": f
        for f in (table, pool, lr_test, compare_auc, bootstrap, plot_estimates)
    },
}
