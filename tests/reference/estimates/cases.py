"""The models, and irls's side of each case. A case is named `model/what`, as in reference.R."""

from operator import methodcaller

from tests.reference.cases import model
from tests.reference.datasets import load

BIRTHS = "low ~ smoke * C(race) + ns(lwt, 3) + age"
MODELS = {
    each.name: each
    for each in [
        model("logit", "MASS/birthwt", BIRTHS),
        model("weighted", "MASS/birthwt", BIRTHS, weights="w", cov_type="HC0"),
        model("copies", "MASS/birthwt", BIRTHS, freq_weights="copies"),
        model(
            "curve",
            "causaldata/nhefs",
            "death ~ qsmk * (sex + ns(wt71, 3)) + age + I(age**2) + C(exercise)",
            cov_type="HC1",
        ),
        model(
            "probit",
            "carData/Mroz",
            "lfp ~ wc * hc + k5 + age * inc + I(age**2)",
            link="probit",
            cov_type="HC3",
        ),
        model(
            "poisson",
            "MASS/epil",
            "y ~ trt * np.log(age) + period",
            family="poisson",
            offset="exposure",
            cluster="subject",
            cov_type="HC1",
        ),
        model("negbin", "MASS/quine", "Days ~ Eth * Age + Sex", family="negative_binomial"),
        model(
            "gamma",
            "carData/Prestige",
            "income ~ type * education + bs(women, df=4)",
            family="gamma",
            link="log",
            weights="w",
        ),
        model("inverse", "carData/Prestige", "income ~ type + education", family="gamma"),
        model(
            "trials",
            "lme4/cbpp",
            "incidence ~ C(period)",
            trials="size",
            cluster="herd",
            cov_type="HC1",
        ),
    ]
}


def calls(method):
    """The arguments of `method`, kept until there is a fit to call it on."""
    return lambda *args, **options: methodcaller(method, *args, **options)


margins, effects, ratios, estimate = map(
    calls, ["margins", "marginal_effects", "odds_ratios", "estimate"]
)


def rows(name, query):
    return load(MODELS[name].data).query(query)


def on_births(name):
    """The cases that are run without weights, and with each kind of them."""
    cases = {
        "overall": margins(),
        "risks": margins("smoke"),
        "risks by": margins("smoke", by="race"),
        "risks at": margins("smoke", at={"lwt": [100, 150]}),
        "linear": margins("race", which="linear"),
        "pairwise": margins("race", hypothesis="pairwise", p_adjust="holm"),
        "slopes": effects(variables=["age", "lwt", "race", "smoke"]),
        "slopes by": effects(variables="lwt", by="smoke"),
        "step": effects(variables="lwt", change=10),
        "sd": effects(variables="lwt", change="sd"),
        "ratio": effects(variables=["race", "smoke"], scale="ratio"),
        "odds ratio": effects(variables="smoke", scale="odds_ratio"),
        "elasticity": effects(variables=["age", "lwt"], scale="elasticity"),
        "strata": ratios(variables="smoke", by="race"),
    }
    return {f"{name}/{what}": call for what, call in cases.items()}


RERI = "exp(qsmk + sex + qsmk:sex) - exp(qsmk) - exp(sex) + 1"
BIRTH_RERI = "exp(smoke + C(race)[T.2] + smoke:C(race)[T.2]) - exp(smoke) - exp(C(race)[T.2]) + 1"
ESTIMATES = {
    **on_births("logit"),
    **on_births("weighted"),
    **on_births("copies"),
    "logit/other rows": margins("smoke", data=rows("logit", "age > 25")),
    "logit/by another column": margins("smoke", data=load("MASS/birthwt"), by="ui"),
    "logit/reference": margins("race", hypothesis="reference", p_adjust="bonferroni"),
    "logit/expressions": margins("smoke", hypothesis=["b1 / b0", "1 / (b1 - b0)"]),
    "logit/on the exposed": effects(variables="smoke", data=rows("logit", "smoke == 1")),
    "logit/pair": effects(variables="lwt", change=(110, 160), alpha=0.1),
    "logit/unit ratio": effects(variables="age", scale="ratio"),
    "logit/ratios of ratios": effects(
        variables="smoke", by="race", scale="ratio", hypothesis="pairwise", p_adjust="holm"
    ),
    "logit/difference of ratios": effects(
        variables="smoke", by="race", scale="ratio", hypothesis="b1 - b0"
    ),
    "logit/every pair": ratios(variables="race", by="smoke", hypothesis="pairwise"),
    "logit/between strata": ratios(variables="smoke", by="race", hypothesis="pairwise"),
    "logit/curve": ratios(variables="lwt", at={"lwt": [90, 150, 260]}, reference=120),
    "logit/reri": estimate(BIRTH_RERI),
    "logit/spline coefficients": estimate("ns(lwt,3)[0] - ns(lwt,3)[2]"),
    "curve/risks": margins(["qsmk", "sex"]),
    "curve/dose": margins(at={"wt71": [50, 70, 110]}),
    "curve/ratio": effects(variables="qsmk", scale="ratio"),
    "curve/odds ratio of a pair": effects(variables="wt71", change=(60, 90), scale="odds_ratio"),
    "curve/slopes": effects(variables=["age", "wt71"]),
    "curve/curves": ratios(variables="wt71", by="qsmk", at={"wt71": [50, 100]}, reference=70),
    "curve/strata": ratios(variables="qsmk", by="sex", at={"wt71": [60, 90]}),
    "curve/at the mean": ratios(variables="qsmk", by="sex"),
    "curve/square": ratios(variables="age", at={"age": [30, 70]}, reference=50),
    "curve/reri": estimate(RERI),
    "probit/risks": margins(["wc", "hc"]),
    "probit/second difference": margins(["wc", "hc"], hypothesis="(b3 - b1) - (b2 - b0)"),
    "probit/second difference of effects": effects(
        variables="wc", at={"hc": ["no", "yes"]}, hypothesis="pairwise"
    ),
    "probit/slopes": effects(variables=["age", "inc", "k5", "wc"], p_adjust="holm"),
    "probit/slopes at": effects(variables="inc", at={"age": [35, 45, 55]}),
    "probit/at the mean": effects(variables=["age", "inc"], at="mean"),
    "probit/step down": effects(variables="age", change=-5),
    "probit/sd": effects(variables=["age", "inc"], change="sd"),
    "probit/odds ratio": effects(variables="wc", by="hc", scale="odds_ratio"),
    "probit/turning point": estimate("-(age + 20 * age:inc) / (2 * I(age**2))"),
    "poisson/counts": margins("trt"),
    "poisson/linear": margins("trt", which="linear"),
    "poisson/other rows": margins("trt", data=rows("poisson", "base > 20")),
    "poisson/slopes": effects(variables=["age", "period", "trt"]),
    "poisson/ratio": effects(variables="trt", scale="ratio"),
    "poisson/elasticity": effects(variables="age", by="trt", scale="elasticity"),
    "poisson/strata": ratios(variables="trt", at={"age": [20, 35]}),
    "poisson/percent": estimate("100 * (exp(period) - 1)"),
    "negbin/counts": margins("Age", by="Eth"),
    "negbin/pairwise": margins("Age", hypothesis="pairwise", p_adjust="holm"),
    "negbin/contrasts": effects(variables=["Age", "Eth", "Sex"]),
    "negbin/ratio": effects(variables="Eth", scale="ratio"),
    "negbin/every pair": ratios(variables="Age", by="Eth", hypothesis="pairwise"),
    "negbin/against the first stratum": ratios(variables="Eth", by="Age", hypothesis="reference"),
    "gamma/means": margins("type"),
    "gamma/groups": margins(by="type", hypothesis="reference"),
    "gamma/slopes": effects(variables=["education", "type", "women"]),
    "gamma/ratio": effects(variables="education", change=2, scale="ratio"),
    "gamma/elasticity": effects(variables=["education", "women"], scale="elasticity"),
    "gamma/strata": ratios(variables="education", by="type"),
    "gamma/curve": ratios(variables="women", at={"women": [5, 80]}, reference=30),
    "inverse/means": margins(by="type"),
    "inverse/slopes": effects(variables="education"),
    "trials/overall": margins(),
    "trials/risks": margins("period"),
    "trials/ratio": effects(variables="period", scale="ratio"),
    "trials/every pair": ratios(variables="period", hypothesis="pairwise"),
}

WALD_TESTS = {
    "logit/spline": "ns(lwt,3)",
    "logit/interaction": "smoke:C(race)",
    "weighted/variable": "race",
    "curve/interaction": "qsmk:ns(wt71, 3)",
    "probit/terms": "age, age:inc, I(age**2)",
    "poisson/terms": ["trt", "trt:np.log(age)"],
    "negbin/interaction": "Eth:Age",
    "gamma/spline": "bs(women, df=4)",
    "trials/factor": "C(period)",
}
