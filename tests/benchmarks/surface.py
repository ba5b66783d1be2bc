"""Time every public function and method, as a multiple of a plain logit and beside statsmodels.

The pattern selects features, and "growth" the table of costs at ten times the size. Results
remember what they compute, so each timing gets a new one. Exits with 1 if a feature fails.
"""

import io
import pickle
import re
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from statsmodels.iolib.summary2 import summary_col

import irls
from tests.benchmarks import harness
from tests.benchmarks.harness import best_time, duration, judged
from tests.benchmarks.workloads import MILLION, simulate

SIZES, BUDGET_ROWS = (100, 400_000, MILLION), 400_000
NUMBERS, LEVELS = 7, (3, 8)
N_TERMS = NUMBERS + len(LEVELS)
STATISTICS = "llf llnull llr llr_pvalue prsquared aic bic nobs df_model df_resid"
RESIDUALS = "fittedvalues resid_response resid_pearson"


class Case:
    """A data set, and the ways to fit it."""

    def __init__(self, folder, rows, numbers=NUMBERS, levels=LEVELS):
        data = simulate(rows, numbers, levels, intercept=0.0)
        terms = list(data.columns.drop("y"))
        self.formula, self.shorter = (f"y ~ {' + '.join(t)}" for t in (terms, terms[1:]))
        counts = np.random.default_rng(2).negative_binomial(2, 0.5, rows)
        self.data = data.assign(school=np.arange(rows) % max(rows // 100, 40), visits=counts)
        self.row, self.path = data.iloc[0].to_dict(), Path(folder) / "model.json"

    def logit(self, **options):
        return read(irls.logit(self.formula, self.data, **options), "params bse")

    def counts(self, family):
        return irls.glm(self.formula.replace("y ~", "visits ~"), self.data, family).bse

    def peer(self, model=smf.logit, **options):
        return read(model(self.formula, self.data).fit(disp=False, **options), "params bse")

    @cached_property
    def polars(self):
        return polars.from_pandas(self.data)

    @cached_property
    def peer_fit(self):
        return self.peer()

    def fresh_peer(self):
        self.peer_fit._cache.clear()
        return self.peer_fit

    def saved(self):
        self.logit().save(self.path)
        return self.path


def read(result, attributes):
    for name in attributes.split():
        getattr(result, name)
    return result


def method(name, *arguments, **options):
    return lambda fit, case: getattr(fit, name)(*arguments, **options)


def plot(name, *arguments, **options):
    """Drawing is included, as most of a plot's cost can lie there."""

    def call(fit, case):
        figure = Figure()
        getattr(fit, name)(*arguments, ax=figure.subplots(), **options)
        figure.savefig(io.BytesIO(), format="png")

    return call


def fitting(**options):
    return lambda _, case: case.logit(**options)


def unfitted(case):
    return None


class Feature(NamedTuple):
    """`ours` is called with what `given` makes of the case, and with the case.

    `theirs` is called with a statsmodels result and the case, on up to `peer_rows` rows.
    `budget` is in plain fits.
    """

    ours: Callable
    theirs: Callable | None = None
    budget: float | None = None
    given: Callable = Case.logit
    peer_rows: int = MILLION


def shared(call, **details):
    """A feature that both libraries spell alike."""
    return Feature(call, call, **details)


Fit = partial(Feature, given=unfitted)
FEATURES = {
    "logit": Fit(fitting(), lambda _, c: c.peer()),
    "logit, Polars": Fit(lambda _, c: irls.logit(c.formula, c.polars).bse),
    "probit": Fit(
        lambda _, c: irls.probit(c.formula, c.data).bse, lambda _, c: c.peer(smf.probit), 3
    ),
    "glm, Poisson": Fit(lambda _, c: c.counts("poisson")),
    "glm, negative binomial": Fit(lambda _, c: c.counts("negative_binomial")),
    "HC3": Fit(fitting(cov_type="HC3"), lambda _, c: c.peer(cov_type="HC3"), 2),
    "cluster": Fit(
        fitting(cluster="school"),
        lambda _, c: c.peer(cov_type="cluster", cov_kwds={"groups": c.data.school}),
        2,
    ),
    "Firth": Fit(fitting(firth=True), budget=10),
    "ridge": Fit(fitting(ridge=1.0)),
    "pvalues": shared(lambda fit, _: read(fit, "tvalues pvalues")),
    "cov_params": shared(method("cov_params")),
    "conf_int": shared(method("conf_int")),
    "conf_int, profile": Feature(method("conf_int", method="profile")),
    "model statistics": shared(lambda fit, _: read(fit, STATISTICS)),
    "traces": Feature(lambda fit, _: read(fit, "cost_trace param_trace")),
    "fitted values, residuals": shared(lambda fit, _: read(fit, RESIDUALS)),
    "resid_deviance": Feature(lambda fit, _: fit.resid_deviance, lambda fit, _: fit.resid_dev),
    "summary": shared(lambda fit, _: str(fit.summary())),
    "summary, HTML": shared(lambda fit, _: fit.summary().as_html()),
    "summary, LaTeX": shared(lambda fit, _: fit.summary().as_latex()),
    "summary, Markdown": Feature(lambda fit, _: fit.summary().as_markdown()),
    "table": Feature(
        lambda fit, _: str(irls.table([fit, fit])), lambda fit, _: str(summary_col([fit, fit]))
    ),
    **{name: Feature(method(name)) for name in ("tidy", "glance", "odds_ratios")},
    "predict": shared(lambda fit, c: fit.predict(c.data), budget=1),
    "predict, Polars": Feature(lambda fit, c: fit.predict(c.polars), budget=1),
    "predict, one row": shared(lambda fit, c: fit.predict(c.row)),
    "predict_interval": Feature(
        lambda fit, c: fit.predict_interval(c.data),
        lambda fit, c: fit.get_prediction(c.data).summary_frame(),
        2,
    ),
    "anova": Feature(method("anova"), budget=N_TERMS),
    "wald_test": Feature(method("wald_test", "x0 = x1"), method("wald_test", "x0 = x1")),
    "lr_test": Feature(
        lambda fits, _: irls.lr_test(*fits),
        given=lambda c: (irls.logit(c.shorter, c.data), c.logit()),
    ),
    "marginal_effects": Feature(
        method("marginal_effects"), method("get_margeff"), 5, peer_rows=BUDGET_ROWS
    ),
    "influence": Feature(method("influence"), lambda fit, _: fit.get_influence().cooks_distance, 2),
    "dfbetas": Feature(method("dfbetas"), lambda fit, _: fit.get_influence().dfbetas),
    "roc": Feature(lambda fit, _: read(fit.roc(), "auc auc_ci curve"), budget=2),
    **{name: Feature(method(name)) for name in ("vif", "calibration", "hosmer_lemeshow")},
    "confusion_matrix": Feature(method("confusion_matrix", 0.5), method("pred_table")),
    "boundary": Feature(method("boundary", x="x0", y="x1")),
    "plot_boundary": Feature(plot("plot_boundary", x="x0", y="x1")),
    "plot_effect": Feature(plot("plot_effect", "x0")),
    **{
        f"plot_{name}": Feature(plot(f"plot_{name}"))
        for name in ("cost", "coefficients", "roc", "calibration", "residuals")
    },
    "save": Feature(lambda fit, c: fit.save(c.path), lambda fit, c: fit.save(c.path)),
    "load": Feature(lambda path, _: irls.load(path), given=Case.saved),
    "pickle": shared(lambda fit, _: pickle.dumps(fit)),
}

# The case to start from, and that with ten times as much of one thing.
GROWTH = {
    "rows": ((100_000, 7, (3, 8)), (MILLION, 7, (3, 8))),
    "levels": ((100_000, 7, (3, 20)), (100_000, 7, (3, 200))),
    "terms": ((100_000, 7, (3,)), (100_000, 79, (3,))),
}
GROWING = "logit HC3 cluster summary predict anova marginal_effects influence vif roc save".split()


def time_ours(feature, case, seconds):
    return best_time(feature.ours, seconds, lambda: (feature.given(case), case))[0]


def compare(feature, case, size, plain, seconds):
    ours = time_ours(feature, case, seconds)
    budget = feature.budget if size == BUDGET_ROWS else None
    row = {
        "irls": duration(ours),
        "plain fits": judged(f"{ours / plain:.2f}", not budget or ours / plain <= budget),
        "budget": budget or "",
    }
    if feature.theirs and size <= feature.peer_rows:
        theirs = best_time(feature.theirs, seconds, lambda: (case.fresh_peer(), case))[0]
        row["statsmodels"] = duration(theirs)
        row["speed-up"] = judged(f"{theirs / ours:.1f}×", theirs >= ours)
    return row


def growth(feature, pairs, seconds):
    row = {}
    for what, cases in pairs.items():
        before, after = (time_ours(feature, case, seconds) for case in cases)
        row[f"10× {what}"] = f"{after / before:.1f}× ({duration(after)})"
    return row


def print_features(features, measure):
    """Print a row for each feature, and return how many failed."""
    rows = []
    for name, feature in features.items():
        try:
            rows.append({"feature": name} | measure(feature))
        except Exception as error:
            rows.append({"feature": name, "failed": f"{error!r:.100}"})
    harness.print_table(rows)
    return sum("failed" in row for row in rows)


def main(folder):
    parser = harness.option_parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=SIZES, help="the sizes to run")
    parser.add_argument("--seconds", type=float, default=0.2, help="time to spend on repeats")
    options, failures = parser.parse_args(), 0

    def case_of(rows, *shape):
        return Case(folder, harness.scaled(rows, options.scale), *shape)

    features = harness.matching(options.pattern, FEATURES)
    for size in options.rows if features else ():
        case = case_of(size)
        case.polars  # noqa: B018 (the conversion is not to be timed)
        plain = best_time(case.logit, options.seconds, at_least=5)[0]
        print(f"{len(case.data):,} rows, on which a plain fit takes {duration(plain)}:\n")
        measure = partial(compare, case=case, size=size, plain=plain, seconds=options.seconds)
        failures += print_features(features, measure)
    if re.search(options.pattern, "growth"):
        pairs = {what: [case_of(*shape) for shape in shapes] for what, shapes in GROWTH.items()}
        measure = partial(growth, pairs=pairs, seconds=options.seconds)
        failures += print_features({name: FEATURES[name] for name in GROWING}, measure)
    harness.print_machine("polars", "statsmodels")
    return int(failures > 0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(temporary))
