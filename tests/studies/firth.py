"""How often Firth's estimate, tests and bounds miss the lowest minimum of the penalised loss.

The samples are tiny and mostly separated, and two in three have heavy tails. One in five has
frequency weights. The judge is an independent descent from 80 random starts.
"""

import sys
import warnings
from multiprocessing import Pool

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import chi2

import irls


def sample(seed):
    """6 to 39 rows of 1 to 3 columns with strong effects, the response `y` and weights `w`."""
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.integers(6, 40), rng.integers(1, 4)
    x = rng.standard_t([1, 2, 30][seed % 3], (n_rows, n_columns))
    if seed % 4 == 0:
        x[:, 0] = rng.random(n_rows) < 0.25
    y = rng.random(n_rows) < expit(x @ rng.normal(0, 3, n_columns))
    w = rng.integers(1, 100, n_rows) if seed % 5 == 4 else 1
    return pd.DataFrame(x, columns=list("abc")[:n_columns]).assign(y=y * 1, w=w)


def penalised(x, y, copies, betas):
    """The loss, its gradient and a positive curvature, at each row of `betas`."""
    eta = betas @ x.T
    p, w = expit(eta), copies * expit(eta) * expit(-eta)
    information = (x.T * w[:, None]) @ x
    sign, log_det = np.linalg.slogdet(information)
    singular = ~((sign > 0) & (log_det - np.log(information.diagonal(0, 1, 2)).sum(1) > -25))
    information[singular] = np.eye(x.shape[1])
    h = w * (x @ np.linalg.inv(information) * x).sum(-1)
    loss = np.where(singular, np.inf, (np.logaddexp(0, eta) - y * eta) @ copies - log_det / 2)
    return loss, (copies * (p - y) - h * (0.5 - p)) @ x, information + (x.T * (w * h)[:, None]) @ x


def least_loss(x, y, copies, estimate, held=None, value=0.0, n_starts=80):
    """Starts lie around the estimate, or put a random subset of the rows near p = ½."""
    rng, free = np.random.default_rng(1), [j for j in range(x.shape[1]) if j != held]
    betas = estimate * np.exp(rng.normal(0, 1, (n_starts, 1)) + rng.normal(0, 0.3, estimate.shape))
    if held is not None:
        betas[:, held] = value
    for beta in betas[n_starts // 4 :]:
        rows = rng.choice(len(y), len(free), replace=False)
        gap = rng.normal(2 * y[rows] - 1) - x[rows] @ beta
        beta[free] += np.linalg.lstsq(x[rows][:, free], gap, None)[0]
    state, length = penalised(x, y, copies, betas), np.ones((n_starts, 1))
    for _ in range(60):
        loss, gradient, curvature = state
        step = np.linalg.solve(curvature[:, free][:, :, free], gradient[:, free, None])[..., 0]
        trial = betas.copy()
        trial[:, free] -= length * step
        reached = penalised(x, y, copies, trial)
        better = reached[0] <= loss
        for old, new in zip((betas, *state), (trial, *reached), strict=True):
            old[better] = new[better]
        length = np.where(better[:, None], np.minimum(2 * length, 1), length / 4)
    return state[0].min()


def gaps(data):
    """For each figure, how far the loss that irls implies is above the judge's."""
    x = np.column_stack([np.ones(len(data)), data.drop(columns=["y", "w"])])
    y, copies = data.y.to_numpy(), data.w.to_numpy()
    if len({*y}) < 2 or np.linalg.matrix_rank(x) < x.shape[1]:
        return []
    try:
        table = irls.logit("y ~ .", data, firth=True, freq_weights="w").tidy()
    except irls.ConvergenceError:
        return [("refused sample", np.inf)]
    estimate = table.estimate.to_numpy()
    with np.errstate(all="ignore"):
        best = penalised(x, y, copies, estimate[None])[0][0]
        found = [("estimate", best - least_loss(x, y, copies, estimate))]
        for j, row in table.iterrows():
            claims = [("p-value", 0, row.p_value)] if row.p_value > 1e-300 else []
            claims += [("bound", bound, 0.05) for bound in (row.conf_low, row.conf_high)]
            for figure, value, p_value in claims:
                implied = best + chi2.isf(p_value, 1) / 2
                found.append((figure, implied - least_loss(x, y, copies, estimate, j, value)))
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    first = int(sys.argv[1]) if sys.argv[1:] else 2000
    count = int(sys.argv[2]) if sys.argv[2:] else 600
    samples = [sample(seed) for seed in range(first, first + count)]
    with Pool() as pool:
        rows = [row for found in pool.map(gaps, samples) for row in found]
    missed = pd.DataFrame(rows, columns=["figure", "gap"]).set_index("figure").gap > 1e-3
    print(missed.groupby("figure").agg(missed="sum", of="size"))
