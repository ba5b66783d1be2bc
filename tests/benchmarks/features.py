"""Every public function and method, with the call that gives the same output in a peer.

The peer is statsmodels where it has the feature, and otherwise R.
"""

import inspect
import io
import pickle
from collections.abc import Callable
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from statsmodels.iolib.summary2 import summary_col

import irls
from tests.benchmarks.workloads import choices, panel, ratings, simulate

NUMBERS, LEVELS, BUDGET_ROWS = 7, (3, 8), 400_000
STATISTICS = "llf llnull llr llr_pvalue prsquared aic bic nobs df_model df_resid converged"
DESCRIPTION = (
    "formula family link event aliased separated deviance null_deviance scale theta theta_se "
    "rsquared rsquared_within n_iter cost_trace param_trace"
)
FOOTER = {name: attrgetter(name) for name in ("nobs", "llf", "aic", "bic", "prsquared")}


class Case:
    """A data set, and the ways to fit it. Peers get `data`, and irls gets `frame`."""

    def __init__(
        self, folder, rows, numbers=NUMBERS, levels=LEVELS, outcomes=4, size=10, in_polars=False
    ):
        data = simulate(rows, numbers, levels, intercept=0.0, seed=9)
        terms = list(data.columns.drop("y"))
        self.formula, self.shorter = (f"y ~ {' + '.join(t)}" for t in (terms, terms[1:]))
        self.terms = " + ".join(terms)
        self.counts = self.formula.replace("y ~", "visits ~")
        visits = np.random.default_rng(2).negative_binomial(2, 0.5, rows)
        self.data = data.assign(school=np.arange(rows) % max(rows // 100, 40), visits=visits)
        self.data = self.data.assign(region=self.data.school // 4, sampled=0.5 + visits)
        self.chosen = self.formula.replace("y ~", "choice ~")
        self.rated = self.formula.replace("y ~", "rating ~")
        self.data = self.data.assign(
            choice=choices(outcomes, data).y, rating=ratings(outcomes, data).y
        )
        grouped = panel(size, [], data)
        self.data = self.data.assign(passed=grouped.y, pupil=grouped.id)
        self.data["dose"] = data.y * (np.arange(rows) % 10 == 0) * data.x0.abs()
        self.grouped = self.formula.replace("y ~", "passed ~")
        self.polars, self.row = polars.from_pandas(self.data), data.iloc[0].to_dict()
        self.frame = self.polars if in_polars else self.data
        self.path, self.peer_path = Path(folder, "model.json"), Path(folder, "model.pickle")

    def logit(self, **options):
        return read(irls.logit(self.formula, self.frame, **options), "params bse")

    def peer(self, model=smf.logit, formula=None, **options):
        fit = model(formula or self.formula, self.data).fit(disp=False, **options)
        return read(fit, "params bse")

    def multinomial(self):
        return read(irls.multinomial(self.chosen, self.frame), "params bse")

    def ordinal(self):
        return read(irls.ordinal(self.rated, self.frame), "params bse")

    def absorbed(self, **options):
        return read(irls.logit(f"{self.grouped} | pupil", self.frame, **options), "params bse")

    def clogit(self):
        return read(irls.clogit(self.grouped, self.frame, group="pupil"), "params bse")

    @cached_property
    def net(self):
        return self.elastic_net()

    def elastic_net(self):
        return irls.elastic_net(self.grouped, self.frame)

    def mixed(self):
        return read(irls.logit(f"{self.grouped} + (1 | pupil)", self.frame), "params bse")

    @cached_property
    def imputed(self):
        """Five fits, in each of which a tenth of x0 has been drawn anew."""
        is_drawn = np.arange(len(self.data)) % 10 == 0
        draws = np.random.default_rng(3).normal(size=(5, len(self.data)))
        tables = (self.data.assign(x0=self.data.x0.mask(is_drawn, draw)) for draw in draws)
        return [irls.logit(self.formula, table) for table in tables]

    def pooled(self):
        return irls.pool(self.imputed)

    @cached_property
    def _fits(self):
        fit, self.smaller = self.logit(), irls.logit(self.shorter, self.frame)
        fit.save(self.path)
        return fit, self.smaller

    @cached_property
    def _peer_fits(self):
        fit, self.peer_smaller = self.peer(), self.peer(formula=self.shorter)
        fit.save(self.peer_path)
        return fit, self.peer_smaller

    def fresh(self):
        """Our result, which has forgotten all that it computed after the fit."""
        for fit in self._fits:
            fit._analysis._memo.clear()
        return self._fits[0], self

    def fresh_peer(self):
        """The same for statsmodels."""
        for fit in self._peer_fits:
            fit._cache.clear()
        return self._peer_fits[0], self


def read(result, attributes):
    for name in attributes.split():
        getattr(result, name, None)  # only a negative binomial has a theta
    return result


def reading(attributes):
    return lambda fit, _: read(fit, attributes)


def method(name, *arguments, **options):
    return lambda fit, _: getattr(fit, name)(*arguments, **options)


def plot(name, *arguments, **options):
    """Drawing is included, as most of a plot's cost can lie there."""

    def call(fit, _):
        figure = Figure()
        getattr(fit, name)(*arguments, ax=figure.subplots(), **options)
        figure.savefig(io.BytesIO(), format="png")

    return call


def plot_estimates(fit, _):
    figure = Figure()
    irls.plot_estimates(fit.tidy(), ax=figure.subplots())
    figure.savefig(io.BytesIO(), format="png")


class Feature(NamedTuple):
    """`ours` and `theirs` are called with a result and the case. `in_r` is code for surface.R.

    `budget` is in plain fits, on `BUDGET_ROWS` rows.
    """

    ours: Callable
    theirs: Callable | None = None
    in_r: str | None = None
    budget: float | None = None


def shared(call, **details):
    """A feature that both libraries spell alike."""
    return Feature(call, call, **details)


def peer_ridge(_, case):
    model = smf.glm(case.formula, case.data, family=sm.families.Binomial())
    return model.fit_regularized(alpha=1 / len(case.data), L1_wt=0)


def peer_glm(case, family):
    return read(smf.glm(case.counts, case.data, family=family).fit(), "params bse")


def estimate(estimator, case, response):
    columns = case.data.drop(columns=response)
    return estimator.fit(columns, case.data[response]).predict(columns)


def peer_influence(fit, _):
    return read(fit.get_influence(), "hat_matrix_diag cooks_distance resid_studentized")


FITS = {
    "logit": Feature(lambda _, c: c.logit(), lambda _, c: c.peer()),
    "logit, Polars": Feature(
        lambda _, c: irls.logit(c.formula, c.polars).bse, lambda _, c: c.peer()
    ),
    "probit": Feature(
        lambda _, c: irls.probit(c.formula, c.frame).bse, lambda _, c: c.peer(smf.probit), budget=3
    ),
    "glm, Poisson": Feature(
        lambda _, c: irls.glm(c.counts, c.frame, "poisson").bse,
        lambda _, c: c.peer(smf.poisson, c.counts),
    ),
    "glm, negative binomial": Feature(
        lambda _, c: irls.glm(c.counts, c.frame, "negative_binomial").bse,
        lambda _, c: c.peer(smf.negativebinomial, c.counts),
    ),
    "glm, fixed theta": Feature(
        lambda _, c: irls.glm(c.counts, c.frame, "negative_binomial", theta=2).bse,
        lambda _, c: peer_glm(c, sm.families.NegativeBinomial(alpha=0.5)),
    ),
    "glm, Tweedie": Feature(
        lambda _, c: irls.glm(c.counts, c.frame, "tweedie", power=1.5).bse,
        lambda _, c: peer_glm(c, sm.families.Tweedie(var_power=1.5)),
    ),
    "sklearn.Classifier": Feature(
        lambda _, c: estimate(irls.sklearn.Classifier(c.terms), c, "y"),
        lambda _, c: c.peer().predict(c.data),
    ),
    "sklearn.Regressor": Feature(
        lambda _, c: estimate(irls.sklearn.Regressor(c.terms, "gaussian"), c, "visits"),
        lambda _, c: peer_glm(c, sm.families.Gaussian()).predict(c.data),
    ),
    "HC3": Feature(
        lambda _, c: c.logit(cov_type="HC3"), lambda _, c: c.peer(cov_type="HC3"), budget=2
    ),
    "cluster": Feature(
        lambda _, c: c.logit(cluster="school"),
        lambda _, c: c.peer(cov_type="cluster", cov_kwds={"groups": c.data.school}),
        budget=2,
    ),
    "cluster, HC3": Feature(
        lambda _, c: c.logit(cluster="school", cov_type="HC3"),
        in_r="sandwich::vcovCL(glm(model, binomial, data), data$school, type = 'HC3')",
        budget=4,
    ),
    "survey design": Feature(
        lambda _, c: c.logit(weights="sampled", strata="region", cluster="school"),
        in_r="survey::svyglm(model, survey::svydesign(~school, strata = ~region, "
        "weights = ~sampled, data = data), family = quasibinomial)",
        budget=2,
    ),
    "Firth": Feature(
        lambda _, c: c.logit(firth=True),
        in_r="logistf::logistf(model, data, pl = FALSE)",
        budget=10,
    ),
    "Firth, with tests and intervals": Feature(
        lambda _, c: c.logit(firth=True).tidy(), in_r="logistf::logistf(model, data)"
    ),
    "separation by a number": Feature(lambda _, c: irls.logit(f"{c.formula} + dose", c.frame).bse),
    "ridge": Feature(lambda _, c: c.logit(ridge=1.0), peer_ridge),
}
INFERENCE = {
    "params, bse": shared(reading("params bse")),
    "tvalues, pvalues": shared(reading("tvalues pvalues")),
    "cov_params": shared(method("cov_params")),
    "conf_int": shared(method("conf_int")),
    "conf_int, profile": Feature(method("conf_int", method="profile"), in_r="confint(fit)"),
    "model statistics": shared(reading(STATISTICS)),
    "other attributes": Feature(reading(DESCRIPTION)),
    "tidy": Feature(method("tidy"), in_r="broom::tidy(fit)"),
    "glance": Feature(method("glance"), in_r="broom::glance(fit)"),
    "odds_ratios": Feature(method("odds_ratios"), in_r="broom::tidy(fit, exponentiate = TRUE)"),
    "anova": Feature(method("anova"), in_r="car::Anova(fit)", budget=NUMBERS + len(LEVELS)),
    "wald_test": shared(method("wald_test", "x0 = x1")),
    "lr_test": Feature(lambda fit, c: irls.lr_test(c.smaller, fit), in_r="anova(smaller, fit)"),
    "pool, fits, df, fmi": Feature(
        lambda _, c: read(c.pooled(), "fits df fmi").tidy(),
        in_r="summary(mice::pool(rep(list(fit), 5)))",
    ),
    "pool, and its margins": Feature(lambda _, c: c.pooled().margins("g1")),
    "marginal_effects": Feature(
        method("marginal_effects"),
        lambda fit, _: fit.get_margeff(dummy=True).summary_frame(),
        budget=5,
    ),
}


def effect(function, arguments, **options):
    """One variable's marginal effect, beside the same call of R's marginaleffects."""
    in_r = f"marginaleffects::{function}(fit, {arguments})"
    return Feature(method("marginal_effects", **options), in_r=in_r, budget=2)


ESTIMATES = {
    "margins": Feature(
        method("margins", "g1"),
        in_r="marginaleffects::avg_predictions(fit, variables = 'g1')",
        budget=2,
    ),
    "marginal_effects, a slope": effect("avg_slopes", "variables = 'x0'", variables="x0"),
    "marginal_effects, a factor": effect("avg_comparisons", "variables = 'g1'", variables="g1"),
    "marginal_effects, a ratio": effect(
        "avg_comparisons",
        "variables = 'x0', comparison = 'lnratioavg'",
        variables="x0",
        scale="ratio",
    ),
    "marginal_effects, by group": effect(
        "avg_slopes", "variables = 'x0', by = 'g1'", variables="x0", by="g1"
    ),
    "odds_ratios, pairwise": Feature(
        method("odds_ratios", variables="g1", hypothesis="pairwise"),
        in_r="confint(pairs(emmeans::emmeans(fit, 'g1')))",
        budget=2,
    ),
    "estimate": Feature(method("estimate", "x0 / x1"), in_r="car::deltaMethod(fit, 'x0 / x1')"),
    "design_matrix": Feature(method("design_matrix"), in_r="model.matrix(fit)"),
}
ROWS = {
    "fittedvalues": Feature(reading("fittedvalues"), lambda fit, _: fit.predict()),
    "linear_predictor": Feature(reading("linear_predictor"), reading("fittedvalues")),
    "resid_response": shared(reading("resid_response")),
    "resid_pearson": shared(reading("resid_pearson")),
    "resid_deviance": Feature(reading("resid_deviance"), reading("resid_dev")),
    "predict": shared(lambda fit, c: fit.predict(c.data), budget=1),
    "predict, Polars": Feature(
        lambda fit, c: fit.predict(c.polars), lambda fit, c: fit.predict(c.data), budget=1
    ),
    "predict, unseen levels averaged": Feature(
        lambda fit, c: fit.predict(c.data.assign(g1="new"), unseen="average")
    ),
    "predict, one row": shared(lambda fit, c: fit.predict(c.row)),
    "predict, a list of rows": Feature(lambda fit, c: fit.predict([c.row] * 100)),
    "predict_interval": Feature(
        lambda fit, c: fit.predict_interval(c.data),
        lambda fit, c: fit.get_prediction(c.data).summary_frame(),
        budget=2,
    ),
}
DIAGNOSTICS = {
    "influence": Feature(method("influence"), peer_influence, budget=2),
    "dfbetas": Feature(method("dfbetas"), lambda fit, _: fit.get_influence().dfbetas),
    "vif": Feature(method("vif"), in_r="car::vif(fit)"),
    "roc": Feature(
        lambda fit, _: read(fit.roc(), "auc auc_ci curve"),
        in_r="pROC::roc(data$y, fitted(fit), ci = TRUE, quiet = TRUE)",
        budget=2,
    ),
    "roc, held out in Polars": Feature(
        lambda fit, c: fit.roc(c.polars),
        in_r="pROC::roc(data$y, predict(fit, data), ci = TRUE, quiet = TRUE)",
    ),
    "calibration": Feature(
        method("calibration"),
        in_r="{eta <- predict(fit); glm(data$y ~ eta, binomial); "
        "glm(data$y ~ offset(eta), binomial)}",
    ),
    "calibration, smooth curve": Feature(
        lambda fit, _: fit.calibration().curve,
        in_r="glm(data$y ~ splines::ns(predict(fit), df = 3), binomial)",
    ),
    "score": Feature(lambda fit, c: fit.score(c.frame)),
    "compare_auc": Feature(
        lambda fit, c: irls.compare_auc(fit, c.smaller),
        in_r="pROC::roc.test(data$y, fitted(fit), data$x0, quiet = TRUE)",
    ),
    "sensitivity_specificity": Feature(method("sensitivity_specificity")),
    "hosmer_lemeshow": Feature(
        method("hosmer_lemeshow"),
        in_r="{p <- fitted(fit); "
        "rowsum(cbind(1, data$y, p), cut(p, quantile(p, 0:10 / 10), include.lowest = TRUE))}",
    ),
    "confusion_matrix": Feature(method("confusion_matrix", 0.5), method("pred_table")),
    "boundary": Feature(method("boundary", x="x0", y="x1")),
}
OUTPUT = {
    "summary": shared(lambda fit, _: str(fit.summary())),
    "summary, HTML": shared(lambda fit, _: fit.summary().as_html()),
    "summary, LaTeX": shared(lambda fit, _: fit.summary().as_latex()),
    "summary, Markdown": Feature(lambda fit, _: fit.summary().as_markdown()),
    "table": Feature(
        lambda fit, c: str(irls.table([c.smaller, fit])),
        lambda fit, c: str(summary_col([c.peer_smaller, fit], info_dict=FOOTER)),
    ),
    "table, crude and adjusted": Feature(
        lambda fit, _: str(irls.table([fit], layout="clinical", crude=True))
    ),
    "plot_boundary": Feature(plot("plot_boundary", x="x0", y="x1")),
    "plot_effect": Feature(
        plot("plot_effect", "x0"),
        in_r="drawn(print(marginaleffects::plot_predictions(fit, condition = 'x0')))",
    ),
    "plot_effect, averaged": Feature(plot("plot_effect", "x0", average=True)),
    "plot_estimates": Feature(plot_estimates),
    "plot_roc": Feature(
        plot("plot_roc"),
        in_r="drawn(plot(pROC::roc(data$y, fitted(fit), quiet = TRUE)))",
    ),
    **{
        f"plot_{name}": Feature(plot(f"plot_{name}"))
        for name in ("cost", "coefficients", "calibration", "residuals")
    },
    "save": Feature(lambda fit, c: fit.save(c.path), lambda fit, c: fit.save(c.peer_path)),
    "load": Feature(lambda _, c: irls.load(c.path), lambda _, c: sm.load(c.peer_path)),
    "pickle": shared(lambda fit, _: pickle.dumps(fit)),
}

# Each of these includes its fit, since the result that a feature is given is the logit's.
CLM = "ordinal::clm(model, data = transform(data, y = ordered(rating)))"
CATEGORIES = {
    "multinomial, outcomes, baseline": Feature(
        lambda _, c: read(c.multinomial(), "outcomes baseline"),
        lambda _, c: c.peer(smf.mnlogit, c.chosen),
    ),
    "multinomial, and its predictions": Feature(
        lambda _, c: c.multinomial().predict(c.frame),
        lambda _, c: c.peer(smf.mnlogit, c.chosen).predict(c.data),
    ),
    "multinomial, and its effects": Feature(lambda _, c: c.multinomial().marginal_effects()),
    "ordinal": Feature(lambda _, c: c.ordinal(), in_r=CLM),
    "ordinal, and its intervals": Feature(
        lambda _, c: c.ordinal().predict_interval(c.frame),
        in_r=f"predict({CLM}, data[all.vars(model)[-1]], interval = TRUE)",
    ),
    "ordinal, and its effects": Feature(lambda _, c: c.ordinal().marginal_effects()),
    "ordinal, proportional_odds_test": Feature(lambda _, c: c.ordinal().proportional_odds_test()),
}
FEGLM = (
    "fixest::feglm(as.formula(paste('passed ~', deparse1(model[[3]]), '| pupil')), data, binomial)"
)
GLMER = "lme4::glmer(update(model, passed ~ . + (1 | pupil)), data, binomial)"
GROUPS = {
    "absorbed": Feature(lambda _, c: c.absorbed(), in_r=FEGLM),
    "absorbed, fixed_effects": Feature(
        lambda _, c: c.absorbed().fixed_effects(), in_r=f"fixest::fixef({FEGLM})"
    ),
    "absorbed, and its effects": Feature(lambda _, c: c.absorbed().marginal_effects()),
    "absorbed, three-way clusters": Feature(
        lambda _, c: c.absorbed(cluster=["pupil", "school", "g1"]),
        in_r=f"vcov({FEGLM}, cluster = ~ pupil + school + g1)",
    ),
    "clogit, n_groups": Feature(
        lambda _, c: read(c.clogit(), "n_groups"),
        in_r="{library(survival); clogit(update(model, passed ~ . + strata(pupil)), data)}",
    ),
    "clogit, and its predictions": Feature(lambda _, c: c.clogit().predict(c.frame)),
    "random intercept, group_sd, icc, quadrature": Feature(
        lambda _, c: read(c.mixed(), "group_sd icc quadrature"), in_r=GLMER
    ),
    "random intercept, group_effects": Feature(
        lambda _, c: c.mixed().group_effects(alpha=0.05), in_r=f"lme4::ranef({GLMER})"
    ),
    "random intercept, group_test": Feature(lambda _, c: c.mixed().group_test()),
    "random intercept, group_sd_interval": Feature(lambda _, c: c.mixed().group_sd_interval()),
    "random intercept, and its effects": Feature(lambda _, c: c.mixed().marginal_effects()),
}
GLMNET = 'glmnet::cv.glmnet(model.matrix(model, data)[, -1], data$passed, family = "binomial")'
PREDICTION = {
    "elastic_net": Feature(lambda _, c: c.elastic_net(), in_r=GLMNET),
    "penalty, selected, path, cv": Feature(lambda _, c: read(c.net, "penalty selected path cv")),
    "plot_path": Feature(lambda _, c: plot("plot_path")(c.net, c)),
    "plot_cv": Feature(lambda _, c: plot("plot_cv")(c.net, c)),
    "validate": Feature(lambda fit, _: fit.validate()),
    "validate, bootstrap": Feature(lambda fit, _: fit.validate("bootstrap")),
}
FEATURES = (
    PREDICTION | FITS | INFERENCE | ESTIMATES | ROWS | DIAGNOSTICS | OUTPUT | CATEGORIES | GROUPS
)


def untimed_names():
    """The public functions, and the members of each kind of result, that no feature covers."""
    public = {name for name in irls.__all__ if inspect.isfunction(getattr(irls, name))}
    for kind in (getattr(irls, name) for name in irls.__all__):
        if inspect.isclass(kind) and issubclass(kind, irls.Result):
            public |= {name for name in dir(kind) if not name.startswith("_")}
    timed = {word for name in FEATURES for word in name.split(", ")}
    return sorted(public - timed - {*STATISTICS.split(), *DESCRIPTION.split()})
