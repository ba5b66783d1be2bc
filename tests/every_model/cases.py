"""Every kind of model, and one of them set to some data."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

import irls


@dataclass(frozen=True)
class Model:
    """A fitting function with its response, its fixed options and the end of its formula."""

    name: str
    function: object
    response: str
    options: dict = field(default_factory=dict)
    ending: str = ""

    @property
    def is_absorbed(self):
        return self.ending.startswith(ABSORBED)

    @property
    def is_mixed(self):
        return self.ending.startswith(" + (")

    @property
    def n_variances(self):
        """Those of the random effects, with their correlations."""
        return {MIXED: 1, CROSSED: 2, SLOPE: 3}.get(self.ending, 0)

    @property
    def is_reml(self):
        return self.is_mixed and self.options.get("family") == "gaussian"

    @property
    def is_conditional(self):
        return self.function is irls.clogit

    @property
    def is_net(self):
        return self.function is irls.elastic_net

    @property
    def has_two_parts(self):
        return self.function in (irls.hurdle, irls.zero_inflated)

    @property
    def is_gee(self):
        return "correlation" in self.options

    @property
    def is_pooled(self):
        return self.function is pooled_logit


def pooled_logit(formula, data, **options):
    """Two imputations, which differ in `z`."""
    assign = data.with_columns if hasattr(data, "with_columns") else data.assign  # Polars' name
    copies = data, assign(z=data["guess"])
    return irls.pool(irls.logit(formula, copy, **options) for copy in copies)


ABSORBED, MIXED = " | unit", " + (1 | unit)"
SLOPE, CROSSED = " + (x | unit)", " + (1 | unit) + (1 | item)"
_NEGATIVE = {"family": "negative_binomial"}
_POISSON, _NET = {"family": "poisson"}, {"penalty": 0.01}
MODELS = {
    "lo": Model("logit", irls.logit, "event"),
    "pr": Model("probit", irls.probit, "event"),
    "qb": Model("quasibinomial", irls.glm, "event", {"family": "quasibinomial"}),
    "po": Model("Poisson", irls.glm, "count", _POISSON),
    "qp": Model("quasi-Poisson", irls.glm, "spread", {"family": "quasipoisson"}),
    "nb": Model("negative binomial", irls.glm, "spread", _NEGATIVE),
    "tp": Model("truncated Poisson", irls.glm, "positive", {"family": "truncated_poisson"}),
    "ga": Model("gaussian", irls.glm, "amount", {"family": "gaussian"}),
    "gm": Model("gamma", irls.glm, "amount", {"family": "gamma", "link": "log"}),
    "tw": Model("Tweedie", irls.glm, "spread", {"family": "tweedie", "power": 1.5}),
    "fi": Model("Firth", irls.logit, "event", {"firth": True}),
    "ri": Model("ridge", irls.logit, "event", {"ridge": 2.0}),
    "mu": Model("multinomial", irls.multinomial, "grade"),
    "or": Model("ordinal", irls.ordinal, "grade"),
    "Fl": Model("logit with fixed effects", irls.logit, "event", {}, ABSORBED),
    "Fp": Model("Poisson with fixed effects", irls.glm, "count", _POISSON, ABSORBED),
    "Fg": Model("linear with fixed effects", irls.glm, "amount", {"family": "gaussian"}, ABSORBED),
    "cl": Model("conditional logit", irls.clogit, "event", {"group": "unit"}),
    "Rl": Model("logit with a random intercept", irls.logit, "event", {}, MIXED),
    "Rp": Model("Poisson with a random intercept", irls.glm, "count", _POISSON, MIXED),
    "Rn": Model("negative binomial with a random intercept", irls.glm, "visits", _NEGATIVE, MIXED),
    "Ro": Model("ordinal with a random intercept", irls.ordinal, "grade", {}, MIXED),
    "Rg": Model("linear with a random slope", irls.glm, "reading", {"family": "gaussian"}, SLOPE),
    "Rc": Model("logit with crossed intercepts", irls.logit, "event", {}, CROSSED),
    "Nl": Model("logit net", irls.elastic_net, "event", _NET),
    "Np": Model("Poisson net", irls.elastic_net, "count", _NET | _POISSON),
    "Nm": Model("multinomial net", irls.elastic_net, "grade", _NET | {"family": "multinomial"}),
    "MI": Model("pooled logit", pooled_logit, "event"),
    "Hu": Model("hurdle", irls.hurdle, "trips", _POISSON),
    "Zi": Model("zero-inflated", irls.zero_inflated, "catch", _NEGATIVE),
    "GE": Model("GEE", irls.logit, "event", {"cluster": "unit", "correlation": "exchangeable"}),
}


def simulate(rng, n_rows, n_units):
    """A response of each kind, the terms `x`, `z` and `g`, and a column for each option."""
    x, z, noise = rng.normal(size=(3, n_rows)).astype(np.float32).astype(np.float64)
    g, unit = rng.choice([*"abc"], n_rows), rng.integers(n_units, size=n_rows)
    eta = 0.6 * x - 0.4 * z + 0.5 * (g == "b") + 0.9 * rng.normal(size=n_units)[unit]
    mean = np.exp(0.5 + 0.4 * eta)
    responses = {
        "event": 1 * (eta + rng.logistic(size=n_rows) > 0),
        "count": rng.poisson(mean),
        "spread": rng.poisson(mean * rng.gamma(2, 1 / 2, n_rows)),
        "amount": mean * rng.gamma(4, 1 / 4, n_rows),
        "grade": np.digitize(eta + rng.logistic(size=n_rows), [-0.7, 0.7]),
    }
    for_options = {
        "unit": unit,
        "school": unit // 2,
        "weight": rng.uniform(0.5, 2, n_units)[unit],
        "copies": rng.integers(1, 4, n_rows),
        "shift": rng.uniform(-0.3, 0.3, n_rows),
        "fold": np.arange(n_rows) % 3,
        "guess": z + noise / 4,
    }
    responses["positive"] = stats.poisson.ppf(rng.uniform(np.exp(-mean), 1), mean).astype(int)
    responses["reading"] = eta + 0.6 * rng.normal(size=n_units)[unit] * x + rng.normal(size=n_rows)
    responses["visits"] = rng.poisson(mean**2 * rng.gamma(3, 1 / 3, n_rows))
    # Events are commoner in the later items.
    for_options["item"] = rng.binomial(5, 0.4 + 0.2 * responses["event"])
    responses["trips"] = responses["event"] * responses["positive"]
    responses["catch"] = responses["event"] * rng.poisson(4 * mean * rng.gamma(4, 1 / 4, n_rows))
    return pd.DataFrame({"x": x, "z": z, "g": g} | responses | for_options)


@dataclass(frozen=True, eq=False)
class Case:
    """A model with its data, terms and further options. The data's index has no duplicates."""

    model: Model
    data: pd.DataFrame
    terms: str = "x + z + g"
    options: dict = field(default_factory=dict)

    @property
    def formula(self):
        return f"{self.model.response} ~ {self.terms}{self.model.ending}"

    @cached_property
    def fit(self):
        return self.model.function(self.formula, self.data, **self.model.options | self.options)

    def but(self, data=None, terms=None, **options):
        data = self.data if data is None else data
        return replace(self, data=data, terms=terms or self.terms, options=self.options | options)

    def refit(self, data=None, terms=None, **options):
        """The fit with some changes. It is made only once, unless they include data or arrays."""
        if data is not None or not all(np.isscalar(value) for value in options.values()):
            return self.but(data, terms, **options).fit
        key = terms, frozenset(options.items())
        return self._variants.setdefault(key, self.but(None, terms, **options)).fit

    @cached_property
    def _variants(self):
        return {}

    @cached_property
    def with_dummies(self):
        """The same case, with a column for each fixed effect."""
        dummies = [f"C({name})" for name in self.model.ending.split()[1::2]]
        model = replace(self.model, ending="")
        return replace(self, model=model, terms=" + ".join([self.terms, *dummies]))

    @cached_property
    def complete(self):
        """The rows that have no missing value."""
        return self.data.dropna()

    @cached_property
    def used(self):
        """The rows of the fit, which may have removed some that are complete."""
        return self.complete if self.model.is_pooled else self.data.loc[self.fit.fittedvalues.index]

    def weights(self, rows):
        names = [self.options[key] for key in ("weights", "freq_weights") if key in self.options]
        return rows[names].prod(axis=1).to_numpy()
