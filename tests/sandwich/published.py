"""CR2 and its tests as Pustejovsky and Tipton (2018) print them, with n × n matrices."""

import numpy as np
import pandas as pd
import scipy


class Cr2:
    """Of least squares of y on x, whose first columns are the ones reported. Any rank will do."""

    def __init__(self, x, y, clusters):
        x, y = np.asarray(x, float), np.asarray(y, float)
        self.solver = np.linalg.pinv(x, 1e-11)
        self.residuals = np.eye(len(y)) - x @ self.solver
        self.beta, self.adjusted, totals = self.solver @ y, [], []
        for rows in pd.Series(np.asarray(clusters)).groupby(np.asarray(clusters)).indices.values():
            values, axes = np.linalg.eigh(self.residuals[np.ix_(rows, rows)])
            adjustment = axes * ((values > 1e-9) / np.sqrt(values.clip(1e-9))) @ axes.T
            self.adjusted.append(self.solver[:, rows] @ adjustment @ self.residuals[rows])
            totals.append(self.adjusted[-1] @ y)
        self.adjusted, self.covariance = np.array(self.adjusted), np.transpose(totals) @ totals

    def padded(self, contrasts):
        contrasts = np.atleast_2d(contrasts)
        return np.pad(contrasts, ((0, 0), (0, len(self.beta) - contrasts.shape[1])))

    def error(self, contrast):
        (contrast,) = self.padded(contrast)
        return np.sqrt(contrast @ self.covariance @ contrast)

    def df(self, contrast):
        """Satterthwaite's, by their equation 13."""
        p = (self.padded(contrast) @ self.adjusted)[:, 0]
        return np.sum(p**2) ** 2 / np.sum((p @ p.T) ** 2)

    def test(self, contrasts):
        """F, its denominator's degrees of freedom and the p-value, by their equation 14."""
        contrasts = self.padded(contrasts)
        q, p = len(contrasts), contrasts @ self.adjusted
        p = np.linalg.inv(scipy.linalg.sqrtm(np.einsum("gsi,gti->st", p, p)).real) @ p
        products = np.einsum("gsi,hti->gsht", p, p, optimize=True)
        total = np.einsum("gsht,gths->", products, products)
        eta = q * (q + 1) / (total + np.einsum("gshs,gtht->", products, products))
        gaps = contrasts @ self.beta
        wald = gaps @ np.linalg.solve(contrasts @ self.covariance @ contrasts.T, gaps)
        f = (eta - q + 1) / (eta * q) * wald
        return f, eta - q + 1, scipy.stats.f.sf(f, q, eta - q + 1)
