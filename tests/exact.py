"""Reference fits in 200-digit arithmetic."""

import mpmath
import numpy as np

INVERSE_LINKS = {
    "logit": lambda eta: 1 / (1 + mpmath.exp(-eta)),
    "probit": mpmath.ncdf,
    "cloglog": lambda eta: -mpmath.expm1(-mpmath.exp(eta)),
    "cauchit": lambda eta: mpmath.mpf(0.5) + mpmath.atan(eta) / mpmath.pi,
}


def polish_logit(columns, y, start):
    """The logit's coefficients and errors, by Newton steps from a start that is nearly there."""
    with mpmath.workdps(200):
        x = np.array([[mpmath.mpf(float(v)) for v in row] for row in np.column_stack(columns)])
        beta = np.array([mpmath.mpf(float(v)) for v in start])
        for _ in range(8):
            p = np.array([INVERSE_LINKS["logit"](eta) for eta in x @ beta])
            inverse = np.array((mpmath.matrix((x.T * (p * (1 - p))) @ x) ** -1).tolist())
            step = inverse @ (x.T @ (np.asarray(y, dtype=object) - p))
            beta = beta + step
        assert max(abs(step / beta)) < 1e-25
        return beta.astype(float), np.sqrt(inverse.diagonal().astype(float))
