"""How often the default 5% test rejects the truth, and how often it finds a real effect.

    python -m tests.studies.error_rates [--repeats 1000] [--before PATH] [--models ...] [WORD ...]

Every design is fitted by every model that can take it. `--before` is a checkout of another version,
whose defaults are tried on the same samples. The words choose among the designs.

A design gives each row a linear predictor `eta` and a uniform `u`, from which a model takes its
response. Ties between the `u` make rows dependent, and leave each one's distribution exact.
"""

import argparse
import json
import os
import subprocess
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, ndtr, ndtri
from tabulate import tabulate

import irls


class Sample(NamedTuple):
    """The tested coefficients are those of `a1`, `a2` and so on, and each is `effect`."""

    frames: list
    effect: float
    options: dict
    bar: str = ""


def rows(rng, arms, effect, shared=0.0, level=0.0, **columns):
    """`arms` is 0 in the control rows. `shared` is the dependent part of a normal score."""
    frame = pd.DataFrame({f"a{k}": 1.0 * (arms == k) for k in range(1, arms.max() + 1)})
    x, own = rng.normal(size=(2, len(arms)))
    u = ndtr(shared + np.sqrt(1 - 0.15 * np.any(shared)) * own)
    return frame.assign(x=x, u=u, eta=level + effect * (arms > 0) + 0.3 * x, **columns)


def shock(rng, codes, variance=0.15):
    return np.sqrt(variance) * rng.normal(size=codes.max() + 1)[codes]


def independent(count, rng, weighted=False):
    effect, weights = 4 / count**0.5, rng.uniform(1, 4, count)
    frame = rows(rng, np.arange(count) % 2, effect, level=-effect / 2, w=weights)
    return Sample([frame], effect, {"weights": "w", "cov_type": "HC0"} if weighted else {})


def clustered(count, treated, rng, sizes=(10, 60)):
    g = np.repeat(np.arange(count), rng.integers(*sizes, count))
    effect = 1.5 * (1 / treated + 1 / (count - treated)) ** 0.5
    frame = rows(rng, 1 * (g < treated), effect, shock(rng, g), -effect / 2, g=g)
    return Sample([frame], effect, {"cluster": "g"})


def factor(count, rng, is_survey=False):
    g, effect = np.repeat(np.arange(count), 25), 3 / count**0.5
    columns = {"g": g, "s": g // 2, "w": rng.uniform(1, 3, len(g))}
    frame = rows(rng, rng.integers(6, size=len(g)), effect, shock(rng, g), -effect, **columns)
    design = {"strata": "s", "weights": "w"} if is_survey else {}
    return Sample([frame], effect, {"cluster": "g", **design})


def two_ways(count, rng):
    (g, h), effect = np.divmod(np.arange(2 * count**2) // 2, count), 2 / count**0.5
    arms = 1 * (shock(rng, g, 1) + shock(rng, h, 1) + rng.normal(size=len(g)) > 0)
    frame = rows(rng, arms, effect, shock(rng, g, 0.075) + shock(rng, h, 0.075), -effect / 2)
    return Sample([frame.assign(g=g, h=h)], effect, {"cluster": ["g", "h"]})


def repeated(count, correlation, rng, sizes=(5, 20)):
    """The rows of a cluster are exchangeable in truth, so AR(1) is the wrong working model."""
    (frame,), effect, options, _ = clustered(count, count // 2, rng, sizes)
    options |= {"correlation": correlation, "time": "t" if correlation == "ar1" else None}
    return Sample([frame.assign(t=frame.index)], effect, options)


def short_panel(length, rng):
    g = np.arange(400) // length
    frame = rows(rng, np.arange(400) % 2, 0.2, level=1 + shock(rng, g, 0.25), g=g)
    return Sample([frame], 0.2, {}, " | g")


def policy(treated, rng):
    """It starts half way through eight years, in some of 40 units. Shocks last for two years."""
    g, t = np.divmod(np.arange(320), 8)
    arms, effect = 1 * ((g < treated) & (t >= 4)), 1.5 / treated**0.5
    level = 1 + shock(rng, g, 0.25) + shock(rng, t, 0.05)
    frame = rows(rng, arms, effect, shock(rng, 4 * g + t // 2), level, g=g, t=t)
    return Sample([frame], effect, {"cluster": "g"}, " | g + t")


def groups(count, rng, size=30):
    """Each row becomes a group."""
    return independent(count, rng)._replace(options={"size": size})


def between(count, n_arms, rng, variance=0.4):
    g, effect = np.repeat(np.arange(count), rng.integers(8, 30, count)), 3.5 / count**0.5
    frame = rows(rng, g % n_arms, effect, level=shock(rng, g, variance) - effect / 2, g=g)
    return Sample([frame], effect, {}, " + (1 | g)")


def slopes(count, rng, variance=0.4):
    g, arms, effect = np.arange(30 * count) // 30, np.arange(30 * count) % 2, 2 / count**0.5
    level = shock(rng, g, 0.4) + shock(rng, g, variance) * (arms - 0.5) - effect / 2
    return Sample([rows(rng, arms, effect, level=level, g=g)], effect, {}, " + (a1 | g)")


def trial(count, rng):
    """The effect is that of treatment by time. A patient has from three to eight visits."""
    g, t = np.divmod(np.arange(8 * count), 8)
    time, treated, effect = t / 7, g % 2, 6 / count**0.5
    level = shock(rng, g, 0.4) + (shock(rng, g, 0.6) + effect * (treated - 0.5)) * time
    frame = rows(rng, treated, 0, level=level, g=g, time=time, treated=treated)
    frame = frame.assign(a1=treated * time)[t < rng.integers(3, 14, count)[g]]
    return Sample([frame], effect, {}, " + time + treated + (time | g)")


def three_levels(count, rng):
    g, effect = np.arange(40 * count) // 5, 3 / count**0.5
    level = shock(rng, g, 0.3) + shock(rng, g // 8, 0.3) - effect / 2
    frame = rows(rng, g // 8 % 2, effect, level=level, g=g, h=g // 8)
    return Sample([frame], effect, {}, " + (1 | h/g)")


def items(count, rng, has_slopes=False):
    """20 subjects see every item. With slopes they see it in both arms."""
    g, h, side = np.indices((20, count, 1 + has_slopes)).reshape(3, -1)
    arms, effect = side if has_slopes else h % 2, (2 if has_slopes else 3) / count**0.5
    level = shock(rng, g, 0.4) + shock(rng, h, 0.3) - effect / 2
    level += has_slopes * (shock(rng, g, 0.2) + shock(rng, h, 0.3)) * (arms - 0.5)
    bar = " + (a1 | g) + (a1 | h)" if has_slopes else " + (1 | g) + (1 | h)"
    return Sample([rows(rng, arms, effect, level=level, g=g, h=h)], effect, {}, bar)


def imputed(count, rng):
    """A third of the responses are missing, and are drawn by the approximate Bayesian bootstrap."""
    arms, frames = np.arange(150) % 3, []
    frame = rows(rng, arms, 0.8, level=-0.4).eval("eta = eta - 0.3 * x")
    u = frame.u.to_numpy().reshape(50, 3)
    for _ in range(count):
        pool = np.take_along_axis(u, rng.integers(33, size=(33, 3)), 0)
        drawn = np.take_along_axis(pool, rng.integers(33, size=(17, 3)), 0)
        frames.append(frame.assign(u=np.vstack([u[:33], drawn]).ravel()))
    return Sample(frames, 0.8, {})


def glm(draw, family, link=None):
    def fit(terms, frame, **options):
        data = frame.assign(y=draw(frame.u.to_numpy(), frame.eta.to_numpy()))
        return irls.glm(f"y ~ {terms}", data, family, link, **options)

    return fit


def multinomial(terms, frame, **options):
    """Only the first outcome's odds depend on the terms."""
    first = np.exp(frame.eta) / (np.exp(frame.eta) + 2)
    y = np.select([frame.u < first, frame.u < (1 + first) / 2], [1, 0], 2)
    return irls.multinomial(f"y ~ {terms}", frame.assign(y=y), **options)


def ordinal(terms, frame, **options):
    y = np.digitize(frame.eta + stats.logistic.ppf(frame.u), [-1, 0, 1])
    return irls.ordinal(f"y ~ {terms}", frame.assign(y=y), **options)


def nonparallel(terms, frame, **options):
    """The tested terms have a slope at each threshold, and the middle one's are tested."""
    return ordinal(terms, frame, nonparallel=[name for name in frame if name[0] == "a"], **options)


def conditional(terms, frame, **options):
    """Each row becomes a choice among itself and two rivals whose terms are zero."""
    data, place = frame.loc[frame.index.repeat(3)].copy(), np.tile([0, 1, 2], len(frame))
    data = data.assign(one=1.0, set=data.index).reset_index(drop=True)
    data.loc[place > 0, ["one", *terms.split(" + ")]] = 0.0
    first = np.exp(data.eta) / (np.exp(data.eta) + 2)
    y = place == np.select([data.u < first, data.u < (1 + first) / 2], [0, 1], 2)
    return irls.clogit(f"y ~ one + {terms}", data.assign(y=y), group="set", **options)


def mixed(terms, frame, size=4, **options):
    """Each row becomes a group of binomial trials, whose intercept comes from its `u`."""
    rng = np.random.default_rng(int(frame.u.iloc[0] * 2**40))
    events = rng.binomial(size, expit(frame.eta + 0.8 * ndtri(frame.u)))
    data = frame.assign(y=events, n=size, unit=np.arange(len(frame)))
    return irls.logit(f"y ~ {terms} + (1 | unit)", data, trials="n", **options)


def hurdle(terms, frame, **options):
    """Both parts depend on the terms, and the positive one is tested."""
    share, eta = expit(frame.eta + 0.5), frame.eta + 1
    zero = stats.nbinom.pmf(0, 2, 2 / (2 + np.exp(eta)))
    above = ((frame.u - 1) / share + 1).clip(lower=1e-9)
    y = (frame.u > 1 - share) * _count(zero + above * (1 - zero), eta, theta=2)
    return irls.hurdle(f"y ~ {terms}", frame.assign(y=y), **options)


def zero_inflated(terms, frame, **options):
    """The zero part is fitted with all the terms, though it needs none. The count is tested."""
    above = ((frame.u - 0.3) / 0.7).clip(lower=1e-12)
    y = _count(above, frame.eta + 1.5, theta=2)
    return irls.zero_inflated(f"y ~ {terms}", frame.assign(y=y), **options)


def _count(u, eta, theta=np.inf):
    if theta == np.inf:
        return stats.poisson.ppf(u, np.exp(eta))
    return stats.nbinom.ppf(u, theta, theta / (theta + np.exp(eta)))


def _positive_count(u, eta):
    zero = np.exp(-np.exp(eta))
    return _count(zero + u * (1 - zero), eta)


def _inverse_gaussian(u, eta):
    """Of dispersion 0.05, by Michael, Schucany and Haas's (1976) roots of a χ²."""
    mean, chance = np.exp(eta), (1e6 * u) % 1
    half = 0.025 * mean * ndtri(u) ** 2
    root = 1 + half - np.sqrt(half**2 + 2 * half)
    return mean * np.where(chance < 1 / (1 + root), root, 1 / root)


MODELS = {
    "Linear": glm(lambda u, eta: eta + ndtri(u), "gaussian"),
    "Logit": glm(lambda u, eta: 1 * (u < expit(eta)), "binomial"),
    "Risk ratio": glm(lambda u, eta: 1 * (u < np.exp(eta / 2 - 1.3)), "poisson"),
    "Poisson": glm(_count, "poisson"),
    "Neg. bin.": glm(partial(_count, theta=2), "negative_binomial"),
    "Trunc. Poisson": glm(_positive_count, "truncated_poisson"),
    "Gamma": glm(lambda u, eta: np.exp(eta) * stats.gamma.ppf(u, 2) / 2, "gamma", "log"),
    "Inv. gauss.": glm(_inverse_gaussian, "inverse_gaussian", "log"),
    "Multinom.": multinomial,
    "Ordinal": ordinal,
    "Nonparallel": nonparallel,
    "Cond.": conditional,
    "Mixed": mixed,
    "Hurdle": hurdle,
    "Zero-infl.": zero_inflated,
}
PREFIXES = {"Multinom.": "1:", "Nonparallel": "1|2:", "Hurdle": "positive:", "Zero-infl.": "count:"}
ABSORBING = ["Linear", "Poisson", "Neg. bin.", "Trunc. Poisson", "Gamma", "Inv. gauss."]
WEIGHTED = [name for name in MODELS if name != "Mixed"]
RANDOM = ["Linear", "Logit", "Poisson", "Neg. bin.", "Gamma", "Ordinal", "Hurdle", "Zero-infl."]
GEE = ["Linear", "Logit", "Risk ratio", "Poisson", "Trunc. Poisson", "Gamma", "Inv. gauss."]
DESIGNS = {
    "60 rows": (partial(independent, 60), MODELS),
    "400 rows": (partial(independent, 400), MODELS),
    "Weights, 60 rows": (partial(independent, 60, weighted=True), WEIGHTED),
    "Weights, 400 rows": (partial(independent, 400, weighted=True), WEIGHTED),
    "8 clusters": (partial(clustered, 8, 4), MODELS),
    "40 clusters": (partial(clustered, 40, 20, sizes=(5, 20)), MODELS),
    "6 treated of 300 clusters": (partial(clustered, 300, 6, sizes=(4, 8)), WEIGHTED),
    "5 restrictions, 16 clusters": (partial(factor, 16), MODELS),
    "GEE, exchangeable, 8 clusters": (partial(repeated, 8, "exchangeable", sizes=(10, 60)), GEE),
    "GEE, exchangeable, 40 clusters": (partial(repeated, 40, "exchangeable"), GEE),
    "GEE, AR(1), 12 clusters": (partial(repeated, 12, "ar1"), GEE),
    "Two ways, 10 by 10": (partial(two_ways, 10), MODELS),
    "Two ways, 25 by 25": (partial(two_ways, 25), WEIGHTED),
    "Survey, 5 restrictions, 10 strata": (partial(factor, 20, is_survey=True), WEIGHTED),
    "Survey, 5 restrictions, 30 strata": (partial(factor, 60, is_survey=True), WEIGHTED),
    "Effects, 2 rows a level": (partial(short_panel, 2), ABSORBING),
    "Effects, 8 rows a level": (partial(short_panel, 8), ABSORBING),
    "Effects, 3 treated of 40 clusters": (partial(policy, 3), ABSORBING),
    "Effects, 20 treated of 40 clusters": (partial(policy, 20), ABSORBING),
    "Random intercept, 8 groups": (partial(groups, 8), ["Mixed"]),
    "Random intercept, 30 groups": (partial(groups, 30), ["Mixed"]),
    "Random intercept, 2 large of 16": (partial(groups, 16, size=[200] * 2 + [6] * 14), ["Mixed"]),
    "Random intercept, 3 arms in 9 groups": (partial(between, 9, 3), RANDOM),
    "Random intercept, small, 6 groups": (partial(between, 6, 2, variance=0.05), RANDOM),
    "Random slope, 6 groups": (partial(slopes, 6), RANDOM),
    "Random slope, small, 10 groups": (partial(slopes, 10, variance=0.05), RANDOM),
    "Random slope, trial of 20": (partial(trial, 20), RANDOM),
    "Random, nested in 6 groups": (partial(three_levels, 6), RANDOM),
    "Random, crossed with 6 items": (partial(items, 6), RANDOM),
    "Random slopes, crossed with 6 items": (partial(items, 6, has_slopes=True), RANDOM),
    "3 imputations, 2 restrictions": (partial(imputed, 3), WEIGHTED),
}


def rejections(model, sample):
    """Whether the test rejects the truth, and whether it rejects zero."""
    arms = [name for name in sample.frames[0] if name[0] == "a"]
    terms = " + ".join([*arms, "x"]) + sample.bar
    fits = [MODELS[model](terms, frame, **sample.options) for frame in sample.frames]
    fit = irls.pool(fits) if fits[1:] else fits[0]
    names = [PREFIXES.get(model, "") + name for name in arms]
    truth = sample.effect / (2 if model == "Risk ratio" else 1)
    tests = (fit.wald_test([f"{name} = {value:f}" for name in names]) for value in (truth, 0))
    return [test.p_value < 0.05 for test in tests]


def rates(repeats, cell):
    """The size and the power, in percent of the samples that have a test, and the others."""
    warnings.simplefilter("ignore")
    design, model = cell
    rng, found = np.random.default_rng(0), []
    for _ in range(repeats):
        try:
            found.append(rejections(model, DESIGNS[design][0](rng)))
        except irls.IrlsError:
            continue
    return [*(100 * np.mean(found or [[np.nan] * 2], axis=0)), 100 - 100 * len(found) / repeats]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--models", nargs="*", default=list(MODELS))
    parser.add_argument("--before")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    designs = [d for d in DESIGNS if any(word in d for word in given.words or [""])]
    cells = [(d, model) for d in designs for model in DESIGNS[d][1] if model in given.models]
    with ProcessPoolExecutor() as workers:
        found = list(workers.map(partial(rates, given.repeats), cells))
    if given.json:
        print(json.dumps(found))
        return
    index = pd.MultiIndex.from_tuples(cells)
    now = pd.DataFrame(found, index, ["size", "power", "none"])
    table = now["size"].unstack().reindex(index=designs, columns=given.models)
    table = table.map(lambda size: "" if np.isnan(size) else f"{size:.1f}")
    now_and_before = ~index.get_level_values(1).str.startswith("Trunc.")
    table["Power"] = now["power"][now_and_before].groupby(level=0).mean().map("{:.0f}".format)
    if given.before:
        again = [sys.executable, "-P", __file__, *sys.argv[1:], "--json"]
        text = subprocess.check_output(again, env=os.environ | {"PYTHONPATH": given.before})
        before = pd.DataFrame(json.loads(text), index, now.columns)[now_and_before].groupby(level=0)
        table["Before"] = before["size"].agg(lambda s: f"{s.min():.0f} to {s.max():.0f}")
        table["Power before"] = before["power"].mean().map("{:.0f}".format)
    print(tabulate(table, ["Design", *table], "github", disable_numparse=True))
    print("No test in:", now["none"][now["none"] > 1].round(1).to_dict())


if __name__ == "__main__":
    main()
