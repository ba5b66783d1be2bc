"""The likelihood of a model with random terms, with dense matrices or on a grid."""

import numpy as np
from scipy import linalg, optimize, special, stats

from tests.every_model import oracle

_NODES = np.linspace(-8, 8, 101)
_MASSES = stats.norm.pdf(_NODES) / stats.norm.pdf(_NODES).sum()


class Marginal:
    """A fit's log-likelihood, as a function of one vector. Only a linear one may have weights.

    The vector has β, the standard deviations, any correlation, and last any residual SD or θ.
    """

    def __init__(self, case):
        fit, rows = case.fit, case.used
        self.fit = fit
        self.y, self.eta = rows[case.model.response].to_numpy(), oracle.linear(case, rows)
        self.is_linear, self.weights = fit.family == "gaussian", case.weights(rows)
        self.is_reml = self.is_linear and case.options.get("reml", True)
        self.n_fixed, covariances = len(fit.params), fit.group_covariance
        self.members = [rows[[name]].to_numpy() == np.unique(rows[name]) for name in covariances]
        self.z = np.hstack(
            [
                members * oracle.random_column(rows, term)[:, None]
                for members, each in zip(self.members, covariances.values(), strict=True)
                for term in each
            ]
        )
        self.widths = [len(each) for each in covariances.values()]
        whole = linalg.block_diag(*covariances.values())
        sds = np.sqrt(whole.diagonal())
        correlation = np.clip(whole[0, 1 : self.widths[0]] / (sds.prod() or 1), -1, 1)
        own = [fit.scale**0.5] if self.is_linear else [fit.theta] if hasattr(fit, "theta") else []
        self.estimate = np.concatenate([oracle.coefficients(fit), sds, correlation, own])

    def __call__(self, vector):
        beta, rest = np.split(vector, [self.n_fixed])
        if self.is_linear:
            return self._normal(beta, rest)
        return self._on_a_grid(beta, rest) if self.widths == [1] else self._laplace(beta, rest)[0]

    def _factor(self, rest):
        """L, for which the effects are Lu and u is standard normal."""
        if self.widths == [2]:
            own = [[rest[0], 0], [rest[1] * rest[2], rest[1] * np.sqrt(1 - rest[2] ** 2)]]
            return np.kron(own, np.eye(self.members[0].shape[1]))
        counts = [members.shape[1] for members in self.members]
        return np.diag(rest[: len(counts)].repeat(counts))

    def _precision(self, rest):
        """V⁻¹ and log |V|, by Woodbury's identity."""
        scaled = self.z @ self._factor(rest) / rest[-1]
        weighted = scaled.T * self.weights
        inner = weighted @ scaled + np.eye(scaled.shape[1])
        inverse = np.diag(self.weights) - weighted.T @ np.linalg.solve(inner, weighted)
        size = np.linalg.slogdet(inner)[1] + np.log(rest[-1] ** 2 / self.weights).sum()
        return inverse / rest[-1] ** 2, size

    def _information(self, precision):
        units = np.eye(self.n_fixed)[self.fit.params.notna()]
        x = np.vstack([self.eta(unit) - self.eta(0 * unit) for unit in units])
        return x @ precision @ x.T

    def _normal(self, beta, rest):
        (precision, size), residuals = self._precision(rest), self.y - self.eta(beta)[0]
        total = residuals @ precision @ residuals + size + len(self.y) * np.log(2 * np.pi)
        if self.is_reml:
            total += np.linalg.slogdet(self._information(precision) / (2 * np.pi))[1]
        return -total / 2

    def _on_a_grid(self, beta, rest):
        eta = self.eta(beta) + rest[0] * _NODES[:, None]
        each = oracle.given_eta(self.fit, self.y, eta, beta, rest[-1]) @ self.members[0]
        return special.logsumexp(each, axis=0, b=_MASSES[:, None]).sum()

    def _laplace(self, beta, rest):
        """For a logit: the approximation, and the modes."""
        factor, fixed = self._factor(rest), self.eta(beta)[0]
        scaled, u = self.z @ factor, np.zeros(len(factor))
        for _ in range(50):
            p = special.expit(eta := fixed + scaled @ u)
            curvature = scaled.T * (p * (1 - p)) @ scaled + np.eye(len(u))
            step = np.linalg.solve(curvature, scaled.T @ (self.y - p) - u)
            if np.abs(step).max() < 1e-12:
                break
            u += step
        value = special.log_expit((2 * self.y - 1) * eta).sum() - u @ u / 2
        return value - np.linalg.slogdet(curvature)[1] / 2, factor @ u

    def modes(self):
        """The likeliest effects, by grouping, term and group."""
        beta, rest = np.split(self.estimate, [self.n_fixed])
        factor = self._factor(rest)
        if self.is_linear:
            residuals = self.y - self.eta(beta)[0]
            return factor @ factor.T @ self.z.T @ self._precision(rest)[0] @ residuals
        if self.widths != [1]:
            return self._laplace(beta, rest)[1]

        def loss(u, own):
            eta = self.eta(beta)[:, own] + rest[0] * u
            return u**2 / 2 - oracle.given_eta(self.fit, self.y[own], eta, beta, rest[-1]).sum()

        def slope(u, own):
            return loss(u + 1e-4, own) - loss(u - 1e-4, own)

        return factor @ [optimize.brentq(slope, -5, 5, (own,)) for own in self.members[0].T]

    def score(self):
        """The gradient at the estimate, per row."""
        steps, at = 1e-5 * np.eye(len(self.estimate)), self.estimate
        return np.array([self(at + h) - self(at - h) for h in steps]) / 2e-5 / len(self.y)

    def errors(self):
        """Those of the whole vector, from the curvature. A linear model's β takes V as known."""
        steps, at = 5e-4 * np.eye(len(self.estimate)), self.estimate
        if self.is_linear:
            information = self._information(self._precision(at[self.n_fixed :])[0])
            return np.sqrt(np.linalg.inv(information).diagonal())
        sums = [[self(at + a + b) - self(at + a - b) for a in steps] for b in steps]
        sums = np.subtract(
            sums, [[self(at - a + b) - self(at - a - b) for a in steps] for b in steps]
        )
        return np.sqrt(np.linalg.inv(-sums / 1e-6).diagonal())

    def best(self, held=None):
        """The highest value, with some entries `held`, as a dict by position."""
        start, held = self.estimate.copy(), held or {}
        start[[*held]] = [*held.values()]
        free = np.setdiff1d(np.arange(len(start)), [*held])
        bounds = np.full((len(start), 2), [-np.inf, np.inf])
        if self.widths == [2]:
            bounds[self.n_fixed + 2] = -1, 1
        if hasattr(self.fit, "theta"):
            bounds[-1, 0] = 0.1

        def loss(values):
            start[free] = values
            return -self(start) / len(self.y)

        found = optimize.minimize(loss, start[free], method="SLSQP", bounds=bounds[free], tol=1e-13)
        return -found.fun * len(self.y)
