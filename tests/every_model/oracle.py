"""What follows from a fit's coefficients and design matrix, by the textbook's formulas."""

import numpy as np
from scipy import special, stats

import irls

_INVERSE_LINKS = {
    "logit": special.expit,
    "probit": special.ndtr,
    "log": np.exp,
    "log_rate": lambda eta: 1 / special.exprel(-np.exp(eta)),
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
    "identity": np.copy,
    "inverse": np.reciprocal,
}
_NODES = np.linspace(-8, 8, 161)  # of a standard normal, for the trapezoid rule
_MASSES = stats.norm.pdf(_NODES) / stats.norm.pdf(_NODES).sum()


def coefficients(fit):
    """With 0 for an aliased one."""
    return np.nan_to_num(fit.params.to_numpy())


def linear(case, rows):
    """Xβ + offset as a function of β, of shape (equations, rows). It has no group's effect."""
    fit, design = case.fit, case.fit.design_matrix(rows)
    terms = fit.params.index.get_level_values(-1)
    x = design[[name for name in design if name in terms]].to_numpy()
    offset = rows[case.options["offset"]].to_numpy() if "offset" in case.options else 0
    if case.model.has_two_parts:
        offset = np.array([[1], [0]]) * offset
    n_equations = len(terms) // len(terms.unique())
    return lambda beta: beta[: n_equations * x.shape[1]].reshape(n_equations, -1) @ x.T + offset


def effects(case, rows):
    """What the fixed or the random effects of its groups add to each row's η."""
    if case.model.is_absorbed:
        found = case.fit.fixed_effects().items()
        return sum(values.reindex(rows[name]).to_numpy() for name, values in found)
    if not case.model.is_mixed:
        return 0
    found = case.fit.group_effects()
    if case.model.n_variances == 1:
        return found[rows["unit"]].to_numpy()
    return sum(
        own.droplevel([0, 1])[rows[name]].to_numpy() * random_column(rows, term)
        for (name, term), own in found.groupby(level=[0, 1])
    )


def random_column(rows, term):
    return np.ones(len(rows)) if term == "Intercept" else rows[term].to_numpy()


def _spread(fit, rows):
    """The standard deviation of what the random effects add to each row's η."""
    variance = 0
    for covariance in fit.group_covariance.values():
        z = np.array([random_column(rows, term) for term in covariance])
        variance += np.sum(z * (covariance.to_numpy() @ z), axis=0)
    return np.sqrt(variance)


def means(case, rows, marginal=False):
    """The predictions as a function of β, of shape (outcomes or 1, rows)."""
    fit, eta, inverse = case.fit, linear(case, rows), _INVERSE_LINKS[case.fit.link]

    def of_choices(beta):
        odds, units = np.exp(eta(beta)), rows["unit"].to_numpy()
        copies = rows["copies"].to_numpy() if "freq_weights" in case.options else 1
        return odds / np.bincount(units, copies * odds[0])[units]

    def of_outcomes(beta):
        place = fit.outcomes.index(fit.baseline)
        return special.softmax(np.insert(eta(beta), place, 0, axis=0), axis=0)

    def given(beta, shift):
        if not hasattr(fit, "outcomes"):
            return inverse(eta(beta) + shift)
        thresholds = beta[1 - len(fit.outcomes) :, None]
        return np.diff(inverse(thresholds - eta(beta) - shift), axis=-2, prepend=0, append=1)

    def of_two_parts(beta):
        count, odds = eta(beta)
        if case.model.function is irls.hurdle:
            return (special.expit(odds) * _INVERSE_LINKS["log_rate"](count))[None]
        return (special.expit(-odds) * np.exp(count))[None]

    if case.model.has_two_parts:
        return of_two_parts
    if case.model.is_conditional:
        return of_choices
    if hasattr(fit, "baseline"):
        return of_outcomes
    if case.model.is_mixed and marginal:
        shifts = _NODES[:, None, None] * _spread(fit, rows)
        return lambda beta: np.tensordot(_MASSES, given(beta, shifts), 1)
    return lambda beta: given(beta, effects(case, rows))


def average(case, rows):
    """The mean prediction of each outcome, as a function of β."""
    each, weights = means(case, rows, marginal=True), case.weights(rows)
    return lambda beta: each(beta) @ weights / weights.sum()


def delta_method(fit, function):
    """The errors of a function of β, by central differences."""
    beta, covariance = coefficients(fit), np.nan_to_num(fit.cov_params().to_numpy())
    steps = 1e-4 * np.eye(len(beta))
    jacobian = np.array([np.ravel(function(beta + h) - function(beta - h)) / 2e-4 for h in steps])
    return np.sqrt(np.sum(jacobian * (covariance @ jacobian), axis=0))


def rate(mean):
    """The λ of a Poisson whose positive counts have this mean."""
    return mean + special.lambertw(-mean * np.exp(-mean)).real


def variance(fit, mean):
    if fit.family == "truncated_poisson":
        return mean * (1 + rate(mean) - mean)
    if fit.family in ("binomial", "quasibinomial"):
        return mean * (1 - mean)
    if fit.family == "negative_binomial":
        return mean + mean**2 / fit.theta
    return mean ** {"gaussian": 0, "gamma": 2, "tweedie": 1.5}.get(fit.family, 1)


def deviances(fit, y, mean):
    """Each row's 2∫(y − t)/V(t) dt from its mean to y. `mean` is (outcomes or 1, rows)."""
    if len(mean) > 1:
        return -2 * np.log(mean[[fit.outcomes.index(value) for value in y], np.arange(len(y))])
    if fit.family in ("binomial", "quasibinomial"):
        return -2 * stats.bernoulli.logpmf(y, mean[0])
    if fit.family == "truncated_poisson":  # a count of 1 is certain at a rate of 0
        best = np.where(y > 1, _log_density(fit, y, np.maximum(y, 2)), 0)
        return 2 * (best - _log_density(fit, y, mean[0]))
    nodes, masses = np.polynomial.legendre.leggauss(60)
    root = (nodes[:, None] + 1) / 2  # t − y is a square, which removes the pole at y = 0
    t = y + (mean - y) * root**2
    return 2 * masses @ ((mean - y) ** 2 * root**3 / variance(fit, t))


def estimating_equations(case, alpha, lags):
    """Σ D′V⁻¹(y − μ) and Σ D′V⁻¹D over the units, where R is α to the power of `lags`."""
    fit, rows = case.fit, case.used
    each, beta = means(case, rows), coefficients(fit)
    slopes = np.vstack([each(beta + h) - each(beta - h) for h in 1e-5 * np.eye(len(beta))]) / 2e-5
    (mean,), unit = each(beta), rows["unit"].to_numpy()
    sds = variance(fit, mean) ** 0.5
    weighted = slopes @ np.linalg.inv(np.outer(sds, sds) * alpha**lags * (unit == unit[:, None]))
    return weighted @ (rows[case.model.response] - mean), weighted @ slopes.T


def exchangeable(case):
    return estimating_equations(case, case.fit.working_correlation, 1 - np.eye(len(case.used)))


def two_parts(case, rows, beta, theta=None):
    """Each row's log-likelihood in a hurdle or a zero-inflated model."""
    y, (count, odds) = rows[case.model.response].to_numpy(), linear(case, rows)(beta)
    law, share = stats.poisson(np.exp(count)), special.expit(odds)
    if case.fit.family == "negative_binomial":
        theta = theta or case.fit.theta
        law = stats.nbinom(theta, theta / (theta + np.exp(count)))
    if case.model.function is irls.hurdle:
        return np.log(np.where(y > 0, share * law.pmf(y) / law.sf(0), 1 - share))
    return np.log(share * (y == 0) + (1 - share) * law.pmf(y))


def two_part_errors(case):
    """Those of β and then θ, by second differences of the likelihood."""
    estimate = np.append(coefficients(case.fit), case.fit.theta)
    steps = 1e-3 * np.eye(len(estimate))

    def at(step):
        *beta, theta = estimate + step
        return two_parts(case, case.used, np.array(beta), theta).sum()

    sums = [[at(a + b) - at(a - b) - at(b - a) + at(-a - b) for a in steps] for b in steps]
    return np.sqrt(np.diag(np.linalg.inv(np.array(sums) / -4e-6)))


def log_likelihood(case):
    """Of an unweighted fit without random terms."""
    fit, rows = case.fit, case.used
    y, beta = rows[case.model.response].to_numpy(), coefficients(fit)
    if case.model.has_two_parts:
        return two_parts(case, rows, beta).sum()
    if case.model.is_conditional:
        eta = linear(case, rows)(beta)[0]
        return sum(_conditional(y[own], eta[own]) for own in _units(rows))
    mean = means(case, rows)(beta)
    if len(mean) > 1:
        return -deviances(fit, y, mean).sum() / 2
    return _log_density(fit, y, mean).sum()


def score(case):
    """The gradient in β of an unweighted fit's objective, per row. It is 0 at the optimum.

    The lasso's corner at 0 takes up any slope that is within the penalty.
    """
    beta, objective = coefficients(case.fit), _objective(case)
    steps = 1e-5 * np.eye(len(beta))
    slopes = np.array([objective(beta + h) - objective(beta - h) for h in steps]) / 2e-5
    slopes /= len(case.used)
    if not case.model.is_net:
        return slopes
    pull = case.model.options["penalty"] * case.fit.design_matrix().std(ddof=0).to_numpy()
    beta, slopes = beta.reshape(-1, len(pull)), slopes.reshape(-1, len(pull))
    if len(beta) > 1:  # the baseline is penalised too, and the least penalty centres on the median
        beta, slopes = np.insert(beta, 0, 0, axis=0), np.vstack([-slopes.sum(axis=0), slopes])
        beta -= np.median(beta, axis=0)
    return slopes - np.where(beta == 0, np.clip(slopes, -pull, pull), pull * np.sign(beta))


def _objective(case):
    """The log-likelihood at dispersion 1 as a function of β, with Firth's or a ridge's penalty."""
    fit, rows, options = case.fit, case.used, case.model.options
    y, eta, mean = rows[case.model.response].to_numpy(), linear(case, rows), means(case, rows)
    if case.model.has_two_parts:
        return lambda beta: two_parts(case, rows, beta).sum()
    if case.model.is_conditional:
        return lambda beta: sum(_conditional(y[own], eta(beta)[0, own]) for own in _units(rows))

    def penalised(beta):
        fitted = mean(beta)
        value = -deviances(fit, y, fitted).sum() / 2
        if "firth" in options:
            x = fit.design_matrix().to_numpy()
            value += np.linalg.slogdet(x.T * variance(fit, fitted) @ x)[1] / 2
        return value - options.get("ridge", 0) / 2 * beta[1:] @ beta[1:]

    return penalised


def _units(rows):
    return rows.groupby("unit").indices.values()


def given_eta(fit, y, eta, beta, theta):
    """Each row's log-likelihood in a mixed model that is not linear. The rows are η's last axis."""
    inverse = _INVERSE_LINKS[fit.link]
    if hasattr(fit, "outcomes"):
        ends = np.concatenate([[-np.inf], beta[1 - len(fit.outcomes) :], [np.inf]])
        place = np.searchsorted(fit.outcomes, y)
        with np.errstate(divide="ignore"):
            return np.log(inverse(ends[place + 1] - eta) - inverse(ends[place] - eta))
    mean = inverse(eta)
    if fit.family == "binomial":
        return special.xlogy(y, mean) + special.xlog1py(1 - y, -mean)
    if fit.family == "poisson" or theta == np.inf:
        return y * eta - mean - special.gammaln(y + 1)
    ways = special.gammaln(y + theta) - special.gammaln(theta) - special.gammaln(y + 1)
    return ways + y * np.log(mean / theta) - (y + theta) * np.log1p(mean / theta)


def _conditional(y, eta):
    """The coefficient of tᵏ in Π(1 + t·exp η) sums over the ways to choose k events."""
    return y @ eta - np.log(np.poly(-np.exp(eta))[int(y.sum())])


def _log_density(fit, y, mean):
    if fit.family == "binomial":
        return stats.bernoulli.logpmf(y, mean)
    if fit.family == "poisson":
        return stats.poisson.logpmf(y, mean)
    if fit.family == "truncated_poisson":
        return stats.poisson.logpmf(y, rate(mean)) - stats.poisson.logsf(0, rate(mean))
    if fit.family == "negative_binomial":
        return stats.nbinom.logpmf(y, fit.theta, fit.theta / (fit.theta + mean))
    scale = deviances(fit, y, mean).mean()  # as in R
    if fit.family == "gaussian":
        return stats.norm.logpdf(y, mean, np.sqrt(scale))
    return stats.gamma.logpdf(y, 1 / scale, scale=mean * scale)
