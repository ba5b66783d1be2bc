"""Each model beside its specialist, from data frame to errors (or to a chosen penalty).

    python -m tests.benchmarks.specialists [part of a name ...]

It finds R through RSCRIPT, and needs data.table and the packages named below. glmm is in Python.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

import irls

TERMS = "y ~ x0 + x1 + x2 + x3 + x4 + x5"
R_TIMER = """suppressMessages(library({package}))
d <- data.table::fread("{file}", data.table = FALSE)
times <- c()
while (length(times) < 5 && sum(times) < 4) {{
  start <- Sys.time(); {call}; times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}}
cat(min(times))"""


def table(n_rows, n_columns=6, n_groups=1, outcomes=2, shuffled=False, counts=False):
    """Correlated columns of which at most ten matter, and groups with intercepts of their own."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n_columns, n_rows)) + rng.normal(size=n_rows) / 2
    data = pd.DataFrame(x.T).add_prefix("x")
    eta = np.resize([0.5, -0.3, 0.2], len(x[:10])) @ x[:10]
    labels = {}
    if n_groups > 1:
        labels = {"id": np.arange(n_rows) % n_groups, "year": rng.integers(12, size=n_rows)}
        labels["id"] = rng.permutation(labels["id"]) if shuffled else np.sort(labels["id"])
        eta += rng.normal(size=n_groups)[labels["id"]] + labels["year"] / 20
    latent = eta + rng.logistic(size=n_rows)
    y = rng.poisson(np.exp(eta)) if counts else pd.qcut(latent, outcomes, labels=False)
    return pd.concat([data, pd.DataFrame({"y": y, **labels})], axis=1)


def matched(n_sets, size):
    """One case a set, in shuffled rows."""
    data = table(n_sets * size, n_groups=n_sets, shuffled=True)
    score = data["x0"] / 2 + np.random.default_rng(1).gumbel(size=len(data))
    return data.assign(y=(score == score.groupby(data["id"]).transform("max")) * 1)


def survey():
    data = table(400_000, n_groups=200, shuffled=True)
    return data.assign(stratum=data["id"] // 2, w=1000.5 + 300 * data["year"])


def clogit(method):
    call = f"clogit({TERMS} + strata(id), d, method = '{method}')"
    return partial(irls.clogit, TERMS, group="id"), "survival", call


def mixed(family):
    call = f"glmmTMB({TERMS} + (1 | id), d, {family})"
    return partial(irls.glm, f"{TERMS} + (1 | id)", family=family), "glmmTMB", call


def random_terms(terms, family="binomial"):
    """Both use Laplace's approximation, or for a linear model REML."""
    formula = f"{TERMS} + {terms}"
    ours = partial(irls.glm, formula, family=family, quadrature=1)
    return ours, "glmm", (formula, family)


def with_items(n_rows, n_groups, n_items, is_nested=False, **options):
    """Groups that differ in the slope of x0, crossed with items or nested in them."""
    data, rng = table(n_rows, n_groups=n_groups, **options), np.random.default_rng(1)
    data["item"] = data["id"] % n_items if is_nested else rng.integers(n_items, size=n_rows)
    eta = data["x1"] / 2 + rng.normal(0, 0.8, n_groups)[data["id"]]
    eta += rng.normal(0, 0.4, n_groups)[data["id"]] * data["x0"]
    eta += rng.normal(0, 0.5, n_items)[data["item"]]
    y = rng.poisson(np.exp(eta / 2)) if options.get("counts") else eta > rng.logistic(size=n_rows)
    return data.assign(y=1 * y)


def absorbed(family):
    formula = f"{TERMS} | id + year"
    call = f"feglm({formula}, d, '{family}', cluster = ~id, nthreads = 2, notes = FALSE)"
    return partial(irls.glm, formula, family=family, cluster="id"), "fixest", call


def net(family, l1_ratio=1.0):
    call = f"cv.glmnet(as.matrix(d[-ncol(d)]), d$y, family = '{family}', alpha = {l1_ratio})"
    return partial(irls.elastic_net, "y ~ .", family=family, l1_ratio=l1_ratio), "glmnet", call


def with_zeros(n_rows):
    data, rng = table(n_rows, counts=True), np.random.default_rng(1)
    counts = rng.poisson(np.exp(1 + data["x0"] / 3) * rng.gamma(2, 0.5, n_rows))
    return data.assign(y=counts * (data["x1"] + 1 > rng.logistic(size=n_rows)))


def curved(n_rows):
    data, noise = table(n_rows), np.random.default_rng(1).logistic(size=n_rows)
    return data.assign(y=1 * (np.sin(2 * data["x0"]) + data["x1"].abs() + data["x2"] > 1 + noise))


def smooths(function, options):
    formula = "y ~ s(x0) + s(x1) + s(x2) + x3"
    in_r = formula.replace(")", ", bs = 'cr')")
    return partial(irls.logit, formula), "mgcv", f"{function}({in_r}, binomial, d, {options})"


HURDLE = partial(irls.hurdle, TERMS), "pscl", f"hurdle({TERMS}, d, dist = 'negbin')"
INFLATED = partial(irls.zero_inflated, TERMS), "pscl", f"zeroinfl({TERMS}, d, dist = 'negbin')"
GEE = (
    partial(irls.logit, TERMS, cluster="id", correlation="exchangeable"),
    "geepack",
    f"geeglm({TERMS}, binomial, d, id = id, corstr = 'exchangeable')",
)
MULTINOMIAL = partial(irls.multinomial, TERMS), "nnet", f"vcov(multinom({TERMS}, d, trace = FALSE))"
ORDINAL = partial(irls.ordinal, TERMS), "ordinal", f"clm(ordered(y) {TERMS[2:]}, data = d)"
SURVEY = (
    partial(irls.logit, TERMS, weights="w", strata="stratum", cluster="id"),
    "survey",
    f"svyglm({TERMS}, svydesign(~id, strata = ~stratum, weights = ~I(w / mean(w)), data = d), "
    "family = quasibinomial)",
)
WORKLOADS = {
    "multinomial, 4 outcomes": (partial(table, 100_000, outcomes=4), MULTINOMIAL),
    "ordinal, 5 outcomes": (partial(table, 200_000, outcomes=5), ORDINAL),
    "fixed effects, logit": (
        partial(table, 500_000, 6, 40_000, shuffled=True),
        absorbed("binomial"),
    ),
    "fixed effects, Poisson": (
        partial(table, 500_000, 6, 40_000, counts=True),
        absorbed("poisson"),
    ),
    "clogit, shuffled sets of 5": (partial(matched, 40_000, 5), clogit("breslow")),
    "clogit, sets of 100": (partial(matched, 2_000, 100), clogit("breslow")),
    "clogit, panel of 6": (partial(table, 240_000, 6, 40_000, shuffled=True), clogit("exact")),
    "clogit, panel of 200": (partial(table, 100_000, 6, 500), clogit("exact")),
    "random intercept, pairs": (partial(table, 20_000, 6, 10_000), mixed("binomial")),
    "random intercept, 40 centres": (
        partial(table, 40_000, 6, 40, shuffled=True),
        mixed("binomial"),
    ),
    "random intercept, counts": (partial(table, 30_000, 6, 3_000, counts=True), mixed("poisson")),
    "random slope": (
        partial(with_items, 60_000, 6_000, 50, shuffled=True),
        random_terms("(x0 | id)"),
    ),
    "random slope, counts": (
        partial(with_items, 30_000, 300, 50, counts=True),
        random_terms("(x0 | id)", "poisson"),
    ),
    "random slope, linear": (
        partial(with_items, 50_000, 5_000, 50, counts=True),
        random_terms("(x0 | id)", "gaussian"),
    ),
    "random, nested": (
        partial(with_items, 80_000, 8_000, 100, True, shuffled=True),
        random_terms("(1 | id) + (1 | item)"),
    ),
    "random, crossed": (
        partial(with_items, 50_000, 1_000, 500),
        random_terms("(1 | id) + (1 | item)"),
    ),
    "random, crossed with a slope": (
        partial(with_items, 6_000, 100, 60),
        random_terms("(x0 | id) + (1 | item)"),
    ),
    "hurdle": (partial(with_zeros, 100_000), HURDLE),
    "hurdle, few rows": (partial(with_zeros, 500), HURDLE),
    "zero-inflated": (partial(with_zeros, 100_000), INFLATED),
    "zero-inflated, few rows": (partial(with_zeros, 500), INFLATED),
    "smooths": (partial(curved, 300_000), smooths("bam", "discrete = TRUE, nthreads = 2")),
    "smooths, few rows": (partial(curved, 1_000), smooths("gam", "method = 'REML'")),
    "GEE, clusters of 10": (partial(table, 100_000, 6, 10_000), GEE),
    "survey design": (survey, SURVEY),
    "lasso, 50 columns": (partial(table, 50_000, 50), net("binomial")),
    "lasso, 3,000 columns": (partial(table, 600, 3_000), net("binomial")),
    "lasso, 50,000 columns": (partial(table, 200, 50_000), net("binomial")),
    "lasso, 20 columns": (partial(table, 500, 20), net("binomial")),
    "lasso, linear": (partial(table, 50_000, 50, counts=True), net("gaussian")),
    "lasso, multinomial": (partial(table, 10_000, 30, outcomes=3), net("multinomial")),
    "elastic net, 2,000 columns": (partial(table, 300, 2_000), net("binomial", 0.1)),
}


def least_time(call):
    times = []
    while len(times) < 5 and sum(times) < 4:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def time_glmm(formula, family, data):
    import glmm

    labelled = data.astype({"id": str, "item": str})
    return least_time(lambda: glmm.fit(labelled, formula, family))


def time_r(package, call, data):
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(file := Path(folder, "data.csv"), index=False)
        code = R_TIMER.format(package=package, file=file, call=call)
        command = [os.environ.get("RSCRIPT", "Rscript"), "-e", code]
        return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def main(words):
    warnings.simplefilter("ignore", irls.IrlsWarning)
    rows = []
    for name, (make, (fit, package, call)) in WORKLOADS.items():
        if not words or any(word in name for word in words):
            data = make()
            ours = least_time(lambda: fit(data).pvalues)  # noqa: B023
            theirs = time_glmm(*call, data) if package == "glmm" else time_r(package, call, data)
            times = f"{ours:.3g} s", f"{package} {theirs:.3g} s", f"{theirs / ours:.1f}×"
            rows.append([name, f"{len(data):,}", *times])
    print(tabulate(rows, ["Workload", "Rows", "irls", "Peer", "Speed-up"], "github"))


if __name__ == "__main__":
    main(sys.argv[1:])
