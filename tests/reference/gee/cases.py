"""The models. R gets each table sorted, as geepack needs it."""

from typing import NamedTuple

from tests.reference.datasets import load


class Case(NamedTuple):
    data: str
    formula: str
    family: str
    link: str
    cluster: str
    time: str | None = None
    trials: str | None = None
    thinned: bool = False

    @property
    def peer(self):
        """geepack has another estimate of α for AR(1), and with trials."""
        return "script" if self.time or self.trials else "geepack"

    def table(self):
        table = load(self.data)
        table = table[table.index % 7 != 3] if self.thinned else table
        return table.sort_values([self.cluster, *filter(None, [self.time])])


OHIO = "geepack/ohio", "resp ~ age * smoke", "binomial"
PIGS = "geepack/dietox", "Weight ~ Time + Cu + Evit"
SEIZURES = "MASS/epil", "y ~ trt + lage + V4 + offset(exposure)", "poisson", "log", "subject"
CHICKS = "datasets/ChickWeight", "weight ~ Time + Diet", "gamma", "log", "Chick"
CASES = {
    "logit": Case(*OHIO, "logit", "id"),
    "probit": Case(*OHIO, "probit", "id", thinned=True),
    "cloglog": Case("MASS/bacteria", "I(y == 'y') ~ trt + week", "binomial", "cloglog", "ID"),
    "poisson": Case(*SEIZURES),
    "gaussian": Case(*PIGS, "gaussian", "identity", "Pig"),
    "gamma": Case(*CHICKS),
    "gamma_inverse": Case(*PIGS, "gamma", "inverse", "Pig"),
    "trials": Case("lme4/cbpp", "incidence ~ period", "binomial", "logit", "herd", trials="size"),
    "ar1": Case(*OHIO, "logit", "id", "age"),
    "ar1_gaps": Case(*SEIZURES, "period", thinned=True),
    "ar1_uneven": Case(*CHICKS, "Time"),
}
