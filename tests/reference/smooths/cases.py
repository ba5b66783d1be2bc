"""The models, each with mgcv's formula where that differs by more than `bs="cr"`."""

from typing import NamedTuple

from tests.reference.datasets import load


class Case(NamedTuple):
    data: str
    family: str
    formula: str
    link: str | None = None
    in_r: str | None = None
    trials: str | None = None
    theta: float | None = None

    peer = "mgcv"

    def table(self):
        table = load(self.data).rename(columns=lambda name: name.replace(".", "_"))
        used = [name for name in table if name in self.formula or name == self.trials]
        return table[used].dropna().head(2500)


CASES = {
    "motorcycle": Case("MASS/mcycle", "gaussian", "accel ~ s(times, k=20)"),
    "ozone": Case("datasets/airquality", "gamma", "Ozone ~ s(Temp) + s(Wind) + s(Solar_R)", "log"),
    "trees": Case("datasets/trees", "gamma", "Volume ~ s(Girth) + s(Height)"),
    "skewed": Case("MASS/Boston", "gaussian", "medv ~ s(crim) + s(zn) + s(lstat) + chas"),
    "few values": Case(
        "datasets/mtcars",
        "gaussian",
        "mpg ~ s(carb) + s(hp)",
        in_r="mpg ~ s(carb, k=6) + s(hp)",
    ),
    "by sex": Case(
        "carData/SLID",
        "gaussian",
        "log(wages) ~ s(age, by=sex) + s(education)",
        in_r="log(wages) ~ sex + s(age, by=sex) + s(education)",
    ),
    "births": Case("MASS/birthwt", "binomial", "low ~ s(age) + s(lwt) + smoke"),
    "diabetes": Case("MASS/Pima.te", "binomial", "type ~ s(glu) + s(age) + s(ped) + bmi"),
    "work": Case("carData/Mroz", "binomial", "lfp ~ s(age) + s(inc) + s(lwg) + k5", "probit"),
    "menarche": Case(
        "MASS/menarche",
        "binomial",
        "Menarche ~ s(Age)",
        "cloglog",
        in_r="cbind(Menarche, Total - Menarche) ~ s(Age)",
        trials="Total",
    ),
    "melanoma": Case("mlmRev/Mmmec", "poisson", "deaths ~ s(uvb) + offset(log(expected))"),
    "articles": Case("pscl/bioChemists", "quasipoisson", "art ~ s(ment) + s(phd) + fem"),
    "visits": Case("AER/NMES1988", "negative_binomial", "visits ~ s(age) + s(income)", theta=1.0),
    "chicks": Case(
        "datasets/ChickWeight",
        "gaussian",
        "log(weight) ~ s(Time) + (1 | Chick)",
        in_r="log(weight) ~ s(Time) + s(Chick, bs='re')",
    ),
}
