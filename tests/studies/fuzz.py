"""What follows a fit, on awkward tables: python -m tests.studies.fuzz [count] [first seed].

Each seed draws a model, a table, terms and options. The fit is checked against the formulas of
`tests/every_model/`, and every figure of it against other routes that must give the same.
"""

import sys
import traceback
import warnings
from collections import Counter
from dataclasses import replace
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl

import irls
from tests.every_model import methods
from tests.every_model.cases import MODELS, Case, simulate
from tests.every_model.compare import assert_agree
from tests.every_model.options import repeated

TERMS = [
    "x + z + g",
    "x + z * g",
    "x + z * flag + g",
    "x + z + I(z**2) + g + flag",
    "x + bs(z, knots=[0], lower_bound=-7, upper_bound=7, degree=2) + g",
    "x + np.exp(z / 3) + g * flag",
    "x + z + g + flag + I(2 * flag)",
    "x + z + g + C(band)",
]
NEWER = [key for key in MODELS if key[0] in "FRNM" or key in ("mu", "or", "cl", "tw")]
RESPONSES = ["event", "count", "spread", "visits", "grade"]
LARGE = 21_000
SLOW = "table", "forest", "effect plot", "bootstrap"  # asked of one route only
BY_FORMULA = """predict fittedvalues linear_predictor predict_interval margins marginal_effects
odds_ratios estimate wald_test score validate confusion_matrix""".split()


def draw(rng):
    model = MODELS[rng.choice(NEWER if rng.random() < 0.85 else list(MODELS))]
    n_rows = rng.choice([50, 120, 400, 1500, LARGE], p=[0.2, 0.35, 0.3, 0.11, 0.04])
    data = simulate(rng, n_rows, max(6, n_rows // rng.choice([4, 12, 30])))
    data["flag"] = rng.random(n_rows) < rng.choice([0.1, 0.5])
    data["band"] = rng.integers(12, size=n_rows)
    if rng.random() < 0.25:
        data.loc[rng.choice(n_rows, 4), "g"] = "rare"
    if rng.random() < 0.2:
        data.loc[data["g"] == "c" if rng.random() < 0.5 else data["flag"], RESPONSES] = 0
    if rng.random() < 0.1:  # a level that z separates
        own = data["z"][data["g"] == "b"]
        data.loc[own.index[own < own.max()], RESPONSES] = 0
    if rng.random() < 0.4:
        for name in ("x", "g", model.response):
            data[name] = data[name].mask(rng.random(n_rows) < 0.03)
    options = {}
    if rng.random() < 0.3 and model.name not in ("multinomial", "multinomial net"):
        options["offset"] = "shift"
    if rng.random() < 0.25 and not model.is_mixed:
        options["weights"] = "weight"
    if rng.random() < 0.2:
        options["freq_weights"] = "copies"
    if model.function is irls.ordinal:
        options["link"] = str(rng.choice(["logit", "probit", "cloglog"]))
    if model.is_absorbed and rng.random() < 0.4:
        model = replace(model, ending=" | unit + band")
    if rng.random() < 0.3 and not (model.is_net or {*model.options} & {"firth", "ridge"}):
        errors = [
            {"cluster": "school"},
            {"cov_type": "HC1"},
            {"cluster": "school", "strata": "area"},
        ]
        data["area"] = 1 * (data["school"] >= data["school"].median())
        options |= errors[rng.integers(len(errors))]
    return Case(model, data, str(rng.choice(TERMS)), options)


def by_formula(case):
    """The names of the checks whose formulas hold for this case."""
    fit, options = case.fit, case.options
    if fit.separated or (case.model.is_absorbed and len(case.used) < len(case.complete)):
        return ["save", "pickle"]
    names = [*BY_FORMULA, "save", "pickle", "irls.table"]
    if case.model.is_net and "rare" in {*case.data["g"]}:  # a fold's lasso may not be unique
        names.remove("validate")
    # The formulas need every coefficient's covariance, which a sandwich may not give.
    is_blind = (fit.bse.isna() & fit.params.notna()).any() and not case.model.is_net
    if is_blind or (case.model.is_absorbed and "cluster" in options):
        names = [name for name in names if not name.startswith("margin")]
    if not options.keys() & {"weights", "cluster", "cov_type"}:
        names.append("anova")
    if not options.keys() & {"weights", "freq_weights"} and np.isfinite(fit.llf):
        names += ["llf"] * (len(case.data) < LARGE)
    return names


def averages_of_predictions(case):
    """These hold at a limit too, where there is no formula in the coefficients."""
    fit, rows, marginal = case.fit, case.complete, {"marginal": True} if case.model.is_mixed else {}

    def average(**values):
        each = fit.predict(rows.assign(**values), **marginal).to_numpy()
        with np.errstate(invalid="ignore"):
            return case.weights(rows) @ each / case.weights(rows).sum()

    if not case.model.is_pooled:
        yield fit.margins(at={"g": "b"})["estimate"], average(g="b")
        yield fit.margins(at={"z": 1, "g": "a"}, data=rows)["estimate"], average(z=1, g="a")
        change = fit.marginal_effects(variables="z", change=(-1, 2))["estimate"]
        if np.isfinite([average(z=2), average(z=-1)]).all():
            yield change, average(z=2) - average(z=-1)


def own_rows(fit, data):
    """What a fit gives for its own rows is what it gives for them as new ones, in their order."""
    own, new = fit.fittedvalues, fit.predict(data)
    if fit.nobs >= len(data) == len(own):
        yield own.index, data.index
        yield own, new
        yield fit.score().drop("n_dropped"), fit.score(data).drop("n_dropped")
        yield fit.predict_interval()["std_error"], fit.predict_interval(data)["std_error"]


def figures(fit, rows):
    """What can be asked of a fit, by name. None of it depends on the order of the fitted rows."""

    def estimates(frame):
        labels = [name for name in ("g", "z", "outcome") if name in frame]
        frame = frame.astype({"g": str}) if "g" in labels else frame
        frame = frame.sort_values(labels, kind="stable") if labels else frame
        return frame[["estimate", "std_error", "conf_low", "conf_high"]]

    def own(rows):
        """With the events as this fit's data spells them."""
        is_text = getattr(fit, "event", None) == "yes"
        return rows.assign(event=rows["event"].map({0: "no", 1: "yes"})) if is_text else rows

    def effects(**options):
        return estimates(fit.marginal_effects(**options))

    return {
        "params": lambda: fit.params.sort_index(),
        "bse": lambda: fit.bse.sort_index(),
        "glance": lambda: fit.glance().drop(columns="n_iter"),
        "profile": lambda: fit.conf_int(method="profile").filter(regex="x'?[)]?$", axis=0),
        "anova": lambda: fit.anova("variable").loc[["x", "z", "g"]],
        "wald_test": lambda: fit.wald_test("x").p_value,
        "predict": lambda: fit.predict(rows),
        "predict unseen": lambda: fit.predict(rows.assign(g="new"), unseen="average"),
        "predict_interval": lambda: estimates(fit.predict_interval(rows)),
        "margins": lambda: estimates(fit.margins("g")),
        "margins by": lambda: estimates(fit.margins(at={"z": [0, 1]}, by="g")),
        "margin of data": lambda: fit.margins(data=rows)["estimate"],
        "pairs of data": lambda: estimates(fit.margins("g", data=rows, hypothesis="pairwise")),
        "slopes": lambda: effects(variables=["x", "z"]),
        "slopes at the mean": lambda: effects(variables="z", at="mean"),
        "contrasts": lambda: effects(variables="g", scale="ratio"),
        "changes of data": lambda: effects(variables="z", change=0.5, data=rows),
        "odds_ratios": lambda: fit.odds_ratios().select_dtypes("number"),
        "ratio curve": lambda: fit.odds_ratios(
            variables="z", at={"z": [-1, 1], "g": "a"}, reference={"z": 0}
        ).select_dtypes("number"),
        "score": lambda: fit.score().drop("n_dropped"),
        "score of data": lambda: fit.score(own(rows)),
        "auc": lambda: fit.roc().auc,
        "calibration": lambda: fit.calibration(own(rows)).slope,
        "confusion_matrix": lambda: fit.confusion_matrix(),
        "group_effects": lambda: fit.group_effects(alpha=0.05),
        "fixed_effects": lambda: fit.fixed_effects()["unit"],
        "brant": lambda: fit.proportional_odds_test(),
        "residuals": lambda: np.quantile(fit.resid_deviance, [0, 1]),
        "pooled": lambda: estimates(irls.pool([fit, fit]).margins("g", data=rows)),
        "bootstrap": lambda: fit.validate("bootstrap", repeats=3)["apparent"],
        "effect plot": lambda: bool(fit.plot_effect("z", average=True, ax=methods.axes())),
        "summary": lambda: bool(str(fit.summary())),
        "table": lambda: bool(str(irls.table(fit, layout="clinical", crude=True))),
        "forest": lambda: bool(fit.plot_coefficients(ax=methods.axes())),
    }


def disguised(case, rng):
    """Other types, another order, and an index with duplicates."""
    data, name = case.data.sample(frac=1, random_state=rng), case.model.response
    levels = sorted({*data["g"].dropna(), "bb unused"})
    types = {
        "x": rng.choice(["float32", "Float64", "Float32"]),
        "z": rng.choice(["float32", "Float64"]),
        "g": [pd.CategoricalDtype(levels), "string", object][rng.integers(3)],
        "flag": rng.choice(["bool", "boolean"]),
        "unit": rng.choice(["category", "Int16", "float64"]),
        "school": rng.choice(["category", "str"]),
        "band": rng.choice(["uint8", "Int64", "category"]),
        name: "Float64" if name in ("amount", "reading") else "Int32",
    }
    data = data.astype(types).set_axis(rng.integers(9, size=len(data)))
    if name == "event":
        data[name] = data[name].map({0: "no", 1: "yes"}) if rng.random() < 0.5 else data[name] == 1
    if name == "grade" and rng.random() < 0.5:
        data[name] = pd.Categorical(data[name], [0, 1, 7, 2], ordered=True)
    return case.but(data)


def on_dask(case):
    data = case.data.set_index(case.data["unit"].rename(None)).sort_index()
    return case.refit(dd.from_pandas(data, npartitions=2))


def routes(case, disguise, rng):
    """Pairs of fits that must agree, each with a name and the figures to compare."""
    model, same = case.model, lambda: case.fit
    names = list(figures(None, None))

    def but(*exempt):
        return [name for name in names if name not in (*exempt, *SLOW)]

    yield "disguised", same, lambda: disguise.fit, names
    if rng.random() < 0.3:
        yield "Polars", same, lambda: case.refit(pl.from_pandas(case.data)), but()
    without_errors = ["pairs of data", "changes of data", "pooled"] * model.is_absorbed
    yield "loaded", same, lambda: methods.reloaded(case.fit), but(*without_errors)
    if len(case.complete) < len(case.data) and "strata" not in case.options:
        yield "complete rows", same, lambda: case.refit(case.complete), but()
    if len(case.data) < LARGE:
        # Many copies take the paths of large data, and their counts those of small data.
        times = LARGE // len(case.data) if rng.random() < 0.1 and not model.is_conditional else 1
        counted = case.but(
            case.data.assign(copies=times * case.data["copies"]), freq_weights="copies"
        )
        ones = repeated(counted.data).assign(copies=1)
        slow = ["profile"] * (times > 1 and model.is_mixed)  # it can take minutes if σ is huge
        yield "copies", lambda: counted.fit, lambda: counted.refit(ones), but(*slow)
    if "ridge" not in model.options:
        coded = "params", "bse", "contrasts", "pairs of data", "odds_ratios", "fixed_effects"
        coded += ("brant",)  # beside an interaction, a term is tested at the reference level
        if model.is_mixed and case.fit.family == "gaussian":  # as in lmerTest, joint df vary too
            coded += "anova", "glance"
        yield "reference", same, lambda: case.refit(reference={"g": "b"}), but(*coded)
    is_model_based = not case.options.keys() & {"cov_type", "cluster", "weights"}
    if model.is_absorbed and is_model_based and len(case.data) <= 400 and not case.fit.separated:
        shared = ["margins", "margins by", "slopes", "contrasts", "wald_test", "predict"]
        yield "dummies", same, lambda: case.with_dummies.fit, shared
    if rng.random() < 0.03:
        yield "Dask", same, partial(on_dask, case), but()


def answer(ask):
    try:
        return ask()
    except irls.IrlsError as error:
        return error


class Tally(Counter):
    """How many fits there were, and how many checks ended in each way."""

    def attempt(self, title, check):
        """Run a check, and count how it ends. Its value, or None if it has none."""
        try:
            value = check()
            self["agreed"] += 1
            return value
        except irls.IrlsError:
            self["refused"] += 1
        except Exception as error:
            self["differed" if isinstance(error, AssertionError) else "crashed"] += 1
            frame = traceback.extract_tb(error.__traceback__)[-1]
            words = " ".join(str(error).split()).rpartition("among violations")[2][:200]
            print(f"{title}: {type(error).__name__} in {frame.name}: {words}", flush=True)
        return None


def agree(pairs):
    for found, expected in pairs:
        assert_agree(found, expected, rtol=1e-4)


def agree_by_formula(case, name):
    for pair in methods.CHECKS[name](case):
        if name in BY_FORMULA:  # a figure that the data do not determine is rightly NaN
            found, expected = (np.asarray(side, np.float64).ravel() for side in pair)
            pair = found[~np.isnan(found)], expected[~np.isnan(found)]
        assert_agree(*pair, rtol=1e-4)


def agree_by_route(ask, ask_again, may_refuse):
    """Both routes give the same figure, or both refuse it. One without rows `may_refuse` alone."""
    first, second = ask(), answer(ask_again)
    if may_refuse and isinstance(second, Exception):
        raise second
    refusals = [each for each in (first, second) if isinstance(each, Exception)]
    assert len(refusals) != 1, f"only one route is refused: {refusals}"
    if refusals:
        raise refusals[0]
    assert_agree(first, second, rtol=1e-4)


def run(seed, tally):
    case = draw(rng := np.random.default_rng(seed))
    title = f"{seed} {case.model.name}, {len(case.data)} rows"
    if tally.attempt(f"{title}, fit", lambda: case.fit) is None:
        return
    tally["fits"] += 1
    tally["large fits"] += len(case.data) >= LARGE
    tally["separated fits"] += bool(case.fit.separated)
    for name in by_formula(case):
        tally.attempt(f"{title}, {name}", partial(agree_by_formula, case, name))
    disguise = disguised(case, rng)
    tally.attempt(f"{title}, averages", lambda: agree(averages_of_predictions(case)))
    whole = disguise.but(disguise.data.dropna())
    tally.attempt(f"{title}, own rows", lambda: agree(own_rows(whole.fit, whole.data)))
    rows, known = case.complete[:60], {}

    def once(fit, name):
        if (fit, name) not in known:
            known[fit, name] = answer(figures(fit, rows)[name])
        return known[fit, name]

    for route, first, second, names in routes(case, disguise, rng):
        fits = tally.attempt(f"{title}, {route}", partial(both, first, second))
        for name in names if fits else ():
            asks = partial(once, fits[0], name), figures(fits[1], rows)[name]
            check = partial(agree_by_route, *asks, route in ("loaded", "Dask"))
            tally.attempt(f"{title}, {route}, {name}", check)


def both(first, second):
    return first(), second()


def main(count=100, first=0):
    warnings.simplefilter("ignore", irls.IrlsWarning)
    warnings.filterwarnings("error", category=RuntimeWarning, module="irls")
    tally = Tally()
    for seed in range(first, first + count):
        run(seed, tally)
    print(", ".join(f"{count:,} {name}" for name, count in tally.items()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
