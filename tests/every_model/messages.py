"""The refusal and the warning that each cell must give.

An entry is for some rows, and may end with "in" and the only columns that it is for. A cell takes
the first entry that fits. In a pattern, @ is the row's keyword or name, {function} is the fitting
function and {family} is the model's family.
"""

import re

_EVENTS = (
    "roc, net_benefit, hosmer_lemeshow, confusion_matrix, sensitivity_specificity, boundary, "
    "plot_boundary, plot_roc, precision_recall, plot_precision_recall, plot_net_benefit"
)
_WHOLE = "simulate, predict_distribution, quantile_residuals, plot_quantiles, plot_rootogram"
_GLM = "qb po qp nb tp ga gm tw Fp Fg Rp Rn Rg"
_MIXED = "Rl Rp Rn Ro Rg Rc"
_NO_KEYWORD = r"(irls\.{function}|The {family} family) takes no @=\. "
_NO_ERRORS = "An elastic net has no standard errors"
_BIASED = "is not valid for a ridge fit, whose estimates are biased"
_NO_LEVELS = "A conditional logit does not estimate the groups' own levels, so it has no risks"
_UNKNOWN_EFFECTS = "depends on the fixed effects of single levels, whose errors are not known"
_THROUGH_GROUP = "A row's influence runs through its group's effect"

REFUSED_KEYWORDS = {
    ".": {
        "link in Hu Zi": _NO_KEYWORD + "Its count or amount has the log link",
        "power, theta in Hu Zi": _NO_KEYWORD + "Its θ is estimated",
        "event, trials in Hu Zi": _NO_KEYWORD + "Its response is a count or an amount",
        "firth, ridge in Hu Zi": _NO_KEYWORD + "It takes no penalty",
        "correlation, time": _NO_KEYWORD + "It is for irls.logit, probit and glm",
        "zeros": _NO_KEYWORD + "It is for irls.hurdle and irls.zero_inflated",
        "family, link": _NO_KEYWORD + "Its @ is fixed",
        f"power in {_GLM} Nl Np": "@= is for the tweedie family, not {family}",
        "power": _NO_KEYWORD + "It is for irls.glm with the 'tweedie' family",
        f"theta in {_GLM} Nl Np": "@= is for the negative_binomial family, not {family}",
        "theta": _NO_KEYWORD + "It is for irls.glm with the 'negative_binomial' family",
        f"event in {_GLM}": "@= is for binomial and Poisson models, not {family}",
        "event": _NO_KEYWORD + "Every outcome is modelled",
        f"trials in {_GLM} Np": "@= is for binomial models, not {family}",
        "trials": _NO_KEYWORD + "Give each outcome a row",
        "order, nonparallel": _NO_KEYWORD + "It is for irls.ordinal",
        "group": _NO_KEYWORD + "For errors that allow for groups, use cluster=",
        "quadrature in mu cl Nl Np Nm": _NO_KEYWORD + "It is for random terms",
        "quadrature in Rc": "Quadrature is for one grouping with up to three random effects.* @=",
        "quadrature": "@= is for a formula with a random term",
        "reml in Rp Rn": "REML is for the family 'gaussian'. Drop @=",
        f"reml in {_GLM}": "@= is for a formula with a random term",
        "reml": _NO_KEYWORD + "It is for random terms.* with the family 'gaussian'",
        "information in or Ro Hu Zi": _NO_KEYWORD + "Its errors come from the observed information",
        "information": _NO_KEYWORD + "The expected and the observed information are the same",
        "firth in Nl Np Nm": _NO_KEYWORD + "Its own penalty keeps the estimates finite",
        "firth in mu or Ro cl": _NO_KEYWORD + "It is for irls.logit",
        "firth": "@=True is for the binomial logit only",
        "ridge": _NO_KEYWORD + "Use l1_ratio=0",
        "penalty, unpenalized, l1_ratio, standardize, folds, seed": (
            _NO_KEYWORD + "It is for irls.elastic_net"
        ),
        "start, max_iter, tol": _NO_KEYWORD + "Each fit of its path starts from the last",
    },
    "p": {
        "firth, ridge in fi ri": "firth and ridge are two different penalties",
        f"firth, ridge in {_MIXED}": "Random terms take no penalty.* @=",
        "ridge in MI": f"Pooling {_BIASED}",
        "lonely": "Robust and clustered errors are not valid for a penalised fit.*strata",
        "*": "Robust and clustered errors are not valid for a penalised fit.*@",
    },
    "s": {"*": _NO_KEYWORD + "It has no standard errors"},
    "g": {
        "firth, ridge": "A penalty needs a column for each effect, so .*@=",
        "weights sampling": "sampling @ would change the estimate of the groups' spread",
        "* in Rc": "errors need independent groups of rows, and crossed random effects tie",
    },
    "h": {
        "cov_type HC2": "@='HC2' needs one leverage",
        "cov_type HC3": "@='HC3' needs one leverage",
    },
    "d": {"data Dask": "all the rows at once, and irls does not collect them from Dask"},
    "w": {
        "correlation, time in nb": "correlation= has no likelihood to estimate θ from",
        "correlation, time in fi ri": "correlation= has no likelihood to penalise",
        "correlation, time": "correlation= is for a formula of plain terms",
        "firth, ridge": "correlation= has no likelihood to penalise.*@",
        "strata, subpop, lonely": "A survey's design has no working correlation",
        "*": "(working correlation|correlation=).* @=",
    },
    "o": {"offset": "one @ for them all would depend on the baseline"},
}

REFUSED_NAMES = {
    ".": {
        _EVENTS: r"@\(\) is about the probability of an event, .* for the {family} family",
        "event": "@ is for a model of one event",
        "edf in MI": "@ is not pooled",
        "edf": "@ is for a GLM whose formula has a smooth",
        "outcomes": "@ is for irls.multinomial and irls.ordinal",
        "baseline": r"@ is for irls.multinomial\.",
        "proportional_odds_test": "@ is for irls.ordinal",
        "n_groups": "@ is for irls.clogit and random terms",
        "rsquared, rsquared_within": "@ is for a linear model",
        f"theta_se in {_MIXED} Hu": "@ is for irls.glm with the 'negative_binomial' family",
        "theta, theta_se": "theta is for irls.glm with the 'negative_binomial' family",
        "working_correlation, qic": "@ is for irls.logit, probit or glm with correlation=",
        "vif": "@ is for a GLM",
        "fixed_effects in mu or Ro cl Nm Hu Zi": "@ is for a GLM whose formula has a bar",
        "fixed_effects": "The model has no fixed effects",
        "group_sd, icc, quadrature, group_test, group_sd_interval, group_effects, "
        "group_covariance, variance_components, plot_group_effects": "@ is for random terms",
        "penalty, selected, path, cv, plot_path, plot_cv": "@ is for irls.elastic_net",
        "fits, df, fmi": "@ is for the result of irls.pool",
        "predict_distribution, plot_rootogram": r"@\(\) is for a response of counts",
        "irls.compare_auc": "@ takes two fitted models of events",
    },
    "p": {
        "influence, dfbetas": r"@\(\) approximates leaving a row out of an unpenalised fit",
        "conf_int profile": f"A profile interval {_BIASED}",
        "wald_test": f"A Wald test {_BIASED}",
        "irls.pool": f"Pooling {_BIASED}",
        "irls.lr_test in fi": "Two Firth fits have different penalties, so @ cannot",
        "anova, irls.lr_test": f"@ {_BIASED}",
    },
    "s": {
        "cov_params, conf_int, conf_int profile, predict_interval, vif": f"^{_NO_ERRORS}",
        "wald_test": f"A Wald test is not valid here. {_NO_ERRORS}",
        "irls.pool": f"Pooling is not valid here. {_NO_ERRORS}",
        "anova, irls.lr_test": f"@ is not valid here. {_NO_ERRORS}",
        "irls.table crude": "chosen for all its terms together, so it has no crude estimates",
    },
    "m": {
        "conf_int profile": "A profile interval .* needs one data set",
        "separated": r"g\[T.d\] has no finite estimate, so it cannot be averaged",
        "theta_se": "theta is not pooled",
        "fittedvalues, linear_predictor": "A pooled result averages the .* means of new rows",
        "predict_interval": "For a pooled prediction with its interval, use margins",
        "score": "Scores are not pooled",
        "validate": r"@\(\) needs one data set",
        "plot_cost": "A pooled result has no descent of its own",
        "plot_effect": "A pooled result draws comparisons with a reference=",
        "irls.pool": "Fit 1 is pooled already",
        "irls.lr_test": "@ rests on the likelihood, and a pooled result has none",
        _WHOLE: r"@\(\) is not pooled",
        "*": "@ is not pooled",
    },
    "g": {
        "predict_interval": f"An interval for one row's prediction {_UNKNOWN_EFFECTS}",
        "influence, dfbetas": _THROUGH_GROUP,
        f"validate in {_MIXED}": r"@\(\) does not refit random terms",
        "validate": r"@\(\) cannot predict a held-out group",
        "boundary, plot_boundary in Rl Ro Rc": "Each group has a boundary of its own",
        "proportional_odds_test": "Brant's test has no form with random terms",
        "boundary, plot_boundary": f"The prediction at a typical row {_UNKNOWN_EFFECTS}",
    },
    "c": {
        "margins, marginal_effects, plot_effect": f"{_NO_LEVELS} to average or to draw",
        "validate": r"@\(\) scores each row on its own, but a conditional logit",
        _WHOLE: r"@\(\) needs each row's own risk, which a conditional logit does not estimate",
        "*": "@ needs each row's own risk, which a conditional logit does not estimate",
    },
    "r": {"odds_ratios": "Under the {link} link, exponentiated coefficients are no ratio"},
    "o": {
        _WHOLE: r"@\(\) needs outcomes that have an order",
        "*": "@ is for a model with one prediction a row, and this one has one for each outcome",
    },
    "2": {
        "validate": r"@\(\) does not refit a two-part model",
        "irls.table crude": "crude=True is not for two parts",
        "*": "@ is for a model with one linear predictor, and this one has two",
    },
    "w": {
        _WHOLE: r"@\(\) needs the response's whole distribution, and a fit with correlation=",
        "influence, dfbetas": "Under a working correlation no row has its own leverage",
        "validate": r"@\(\) does not refit a working correlation",
        "hosmer_lemeshow, irls.compare_auc": "needs (counts of )?independent (trials|rows)",
        "separated": r"no finite estimate for g\[T.d\], and a working correlation has no such",
        "*": "rests on the likelihood, and a fit with correlation= has none",
    },
    "v": {"*": r"@\(\) needs the response's whole distribution, and the {family} family fits only"},
}

# Every other cell must be silent.
WARNINGS = {
    "weights sampling in fi": "Firth's fit takes each weight for a number of rows",
    "irls.table crude in MI": "Fits 1 and 2 have identical estimates",  # x is not imputed
    "firth in MI": "Fits 1 and 2 have identical estimates",  # its formula has nothing imputed
    f"aliased in {_GLM} lo pr fi mu or Fl cl Rl Ro Rc MI GE": (
        r"Aliased, so reported as NaN: I\(2 \* x\)\."
    ),
    "aliased in Hu Zi": r"Aliased, so reported as NaN: \w+:I\(2 \* x\), \w+:I",
    "separated in Hu Zi": r"Separation: .* for \w+:g\[T\.d\]|Aliased, .* NaN: positive:g",
    "separated in lo pr qb po qp nb tp tw mu or Fl Fp cl Rl Rp Rn Ro Rc MI": (
        r"Separation: .* no finite estimate for (1:)?g\[T\.d\]"
    ),
}


def pattern_for(entries, row, column, case):
    """The regular expression of the first entry that covers a cell, or None."""
    for cells, pattern in entries.items():
        rows, _, columns = cells.partition(" in ")
        if {row, "*"} & {*rows.split(", ")} and (not columns or column in columns.split()):
            name = row.split()[0].removeprefix("irls.")
            function = "logit" if case.model.is_pooled else case.model.function.__name__
            words = {"function": function, "family": case.fit.family, "link": case.fit.link}
            return pattern.replace("@", rf"\b{re.escape(name)}\b").format(**words)
    return None
