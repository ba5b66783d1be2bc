"""The models with random terms that both irls and R fit."""

from typing import NamedTuple

import numpy as np

import irls
from tests.reference.datasets import load

_PREPARE = {
    "lme4/cake": lambda d: d.assign(heat=d.temp.map("t{}".format)),
    "lme4/cbpp": lambda d: d.assign(season=d.period.map("p{}".format), row=d.index),
    "lme4/grouseticks": lambda d: d.assign(year=d.YEAR.map("y{}".format)),
    "lme4/InstEval": lambda d: d[d.dept == 5].head(900),
    "lme4/VerbAgg": lambda d: d[d.id <= 50].assign(yes=lambda d: (d.r2 == "Y").astype(int)),
    "mlmRev/Contraception": lambda d: d.assign(use=(d.use == "Y").astype(int)),
    "mlmRev/egsingle": lambda d: d.head(1500),
    "mlmRev/Mmmec": lambda d: d.assign(exposure=np.log(d.expected)),
    "mlmRev/ScotsSec": lambda d: d.iloc[::2],
    "nlme/Oats": lambda d: d.rename(columns={"yield": "crop"}),
    "ordinal/soup": lambda d: d.iloc[::2],
}


class Case(NamedTuple):
    """`smaller` is the right side of a nested model. If that lacks only a random term, `dropped`
    has the term's grouping and name."""

    data: str
    formula: str
    family: str = "gaussian"
    link: str | None = None
    reml: bool = True
    trials: str | None = None
    weights: str | None = None
    offset: str | None = None
    smaller: str | None = None
    dropped: tuple[str, str | None] | None = None
    profile: bool = False
    singular: bool = False
    overdispersed: bool = False

    @property
    def peer(self):
        return {"gaussian": "lmerTest", "ordinal": "clmm"}.get(self.family, "glmmTMB")

    def table(self):
        """The rows, with made-up weights and an offset."""
        table = _PREPARE.get(self.data, lambda d: d)(load(self.data)).reset_index(drop=True)
        return table.assign(w=0.5 + table.index % 5 / 2, shift=table.index % 7 / 8)

    def fit(self, terms=None):
        formula = f"{self.formula.split(' ~ ')[0]} ~ {terms}" if terms else self.formula
        options = {"weights": self.weights, "offset": self.offset}
        options |= {"reml": self.reml} if self.family == "gaussian" else {"quadrature": 1}
        if self.family == "ordinal":
            return irls.ordinal(formula, self.table(), self.link, **options)
        options["trials"] = self.trials
        return irls.glm(formula, self.table(), self.family, self.link, **options)


_SLEEP = Case("lme4/sleepstudy", "Reaction ~ Days + (Days | Subject)")
_PASTES = Case("lme4/Pastes", "strength ~ 1 + (1 | batch/cask)")
_PENICILLIN = Case("lme4/Penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)")
_CHICKS = Case("datasets/ChickWeight", "weight ~ Time * Diet + (Time | Chick)")
_PUPS = Case("nlme/RatPupWeight", "weight ~ Treatment * sex + Lsize + (1 | Litter)")
_USE = Case("mlmRev/Contraception", "use ~ age + urban + (urban | district)", "binomial", "logit")
_ANGER = Case("lme4/VerbAgg", "yes ~ Anger + btype + (1 | id) + (1 | item)", "binomial", "logit")
_HERDS = Case("lme4/cbpp", "incidence ~ season + (1 | herd) + (1 | row)", "binomial", "logit")
_TICKS = Case("lme4/grouseticks", "TICKS ~ year + cHEIGHT + (1 | LOCATION/BROOD)", "poisson", "log")
_FITS = Case("MASS/epil", "y ~ lbase + trt + period + (period | subject)", "poisson", "log")
_WINE = Case("ordinal/wine", "rating ~ temp + contact + (1 | judge)", "ordinal", "logit")

CASES = {
    "sleep": _SLEEP._replace(smaller="1 + (Days | Subject)"),
    "sleep by ML": _SLEEP._replace(
        reml=False, profile=True, smaller="Days + (1 | Subject)", dropped=("Subject", "Days")
    ),
    "sleep uncorrelated": _SLEEP._replace(
        formula="Reaction ~ Days + (Days || Subject)", reml=False, profile=True
    ),
    "sleep slope alone": _SLEEP._replace(formula="Reaction ~ Days + (0 + Days | Subject)"),
    "sleep weighted": _SLEEP._replace(weights="w", smaller="Days + (1 | Subject)"),
    "sleep offset": _SLEEP._replace(offset="shift", weights="w", reml=False),
    "chicks": _CHICKS._replace(smaller="Time + Diet + (Time | Chick)"),
    "chicks by ML": _CHICKS._replace(reml=False),
    "pups": _PUPS._replace(smaller="sex + Lsize + (1 | Litter)"),
    "boys curved": Case("nlme/Oxboys", "height ~ age + I(age**2) + (age + I(age**2) | Subject)"),
    "machines": Case("nlme/Machines", "score ~ Machine + (Machine | Worker)"),
    "machines by level": Case("nlme/Machines", "score ~ Machine + (0 + Machine | Worker)"),
    "pastes": _PASTES,
    "pastes by ML": _PASTES._replace(reml=False, profile=True),
    "oats": Case("nlme/Oats", "crop ~ nitro + Variety + (1 | Block/Variety)"),
    "cake": Case("lme4/cake", "angle ~ recipe * heat + (1 | recipe:replicate)"),
    "pupils": Case("mlmRev/egsingle", "math ~ year + (year | schoolid/childid)"),
    "pixels": Case("nlme/Pixel", "pixel ~ day + I(day**2) + (day | Dog) + (1 | Dog:Side)"),
    "penicillin": _PENICILLIN,
    "penicillin by ML": _PENICILLIN._replace(reml=False, profile=True),
    "schools crossed": Case(
        "mlmRev/ScotsSec", "attain ~ verbal + sex + (1 | primary) + (1 | second)"
    ),
    "states crossed with slopes": Case(
        "AER/Guns", "murder ~ prisoners + law + (law | state) + (prisoners | year)"
    ),
    "states three ways": Case(
        "plm/Produc", "unemp ~ emp + (1 | region) + (1 | state) + (1 | year)"
    ),
    "dye at zero": Case("lme4/Dyestuff2", "Yield ~ 1 + (1 | Batch)", singular=True),
    "oats at one": Case("nlme/Oats", "crop ~ nitro + (nitro | Block)", singular=True),
    "infants at minus one": Case("mlmRev/Early", "cog ~ age * trt + (age | id)", singular=True),
    "logit use": _USE._replace(
        smaller="age + urban + (1 | district)", dropped=("district", "urban")
    ),
    "logit anger": _ANGER._replace(
        smaller="Anger + btype + (1 | id)", dropped=("item", None), profile=True
    ),
    "logit anger uncorrelated": _ANGER._replace(
        formula="yes ~ Anger + btype + (btype || id) + (1 | item)", singular=True
    ),
    "logit herds": _HERDS._replace(
        trials="size", smaller="season + (1 | herd)", dropped=("row", None)
    ),
    "probit use": _USE._replace(link="probit"),
    "probit anger": _ANGER._replace(link="probit", offset="shift"),
    "cloglog use": _USE._replace(link="cloglog"),
    "cloglog herds": _HERDS._replace(link="cloglog", trials="size"),
    "poisson ticks": _TICKS._replace(overdispersed=True),
    "poisson fits": _FITS._replace(
        smaller="lbase + period + (period | subject)", overdispersed=True
    ),
    "poisson melanoma": Case(
        "mlmRev/Mmmec", "deaths ~ uvb + (1 | nation/region)", "poisson", "log", offset="exposure"
    ),
    "negative binomial ticks": _TICKS._replace(
        family="negative_binomial",
        smaller="year + cHEIGHT + (1 | LOCATION:BROOD)",
        dropped=("LOCATION", None),
    ),
    "negative binomial fits": _FITS._replace(family="negative_binomial", offset="shift"),
    "gamma sleep": _SLEEP._replace(family="gamma", link="log", profile=True),
    "gamma penicillin": _PENICILLIN._replace(family="gamma", link="log"),
    "gamma chicks": _CHICKS._replace(family="gamma", link="log"),
    "ordinal wine": _WINE._replace(smaller="temp + (1 | judge)"),
    "ordinal wine cloglog": _WINE._replace(link="cloglog"),
    "ordinal soup": Case(
        "ordinal/soup", "SURENESS ~ PROD + (1 | RESP) + (1 | PRODID)", "ordinal", "probit"
    ),
    "ordinal soup with slopes": Case(
        "ordinal/soup", "SURENESS ~ PROD + (PROD | RESP)", "ordinal", "logit"
    ),
    "ordinal lectures": Case(
        "lme4/InstEval", "y ~ service + (1 | s) + (1 | d)", "ordinal", "logit"
    ),
}
