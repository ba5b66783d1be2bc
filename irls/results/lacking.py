"""What to tell someone who asks a result for a name that it lacks."""

from irls.errors import IrlsError


class NotHere(IrlsError, AttributeError):
    """A name that this result lacks, with the reason or with our name for it."""


_FROM_STATSMODELS = {
    "fit": "irls.logit and its relatives return the fitted result already: drop .fit()",
    "get_margeff": "Use marginal_effects()",
    "pred_table": "Use confusion_matrix()",
    "get_influence": "Use influence() and dfbetas()",
    "get_prediction": "Use predict_interval()",
    "resid_dev": "Use resid_deviance",
    "summary2": "Use summary(), or tidy() for a frame",
    "t_test": "Use estimate(), or wald_test()",
    "f_test": "Use wald_test()",
    "wald_test_terms": "Use anova()",
}
_OWNERS = {
    "event": "a model of one event, such as irls.logit",
    "theta theta_se": "irls.glm with the 'negative_binomial' family. The coefficients are params",
    "rsquared rsquared_within": "a linear model. Use prsquared",
    "fixed_effects": "a GLM whose formula has a bar, 'y ~ x | firm'",
    "vif": "a GLM. To check these terms, fit them by irls.logit or irls.glm",
    "edf": "a GLM whose formula has a smooth, s(x)",
    "working_correlation qic": "irls.logit, probit or glm with correlation=",
    "baseline": "irls.multinomial",
    "outcomes": "irls.multinomial and irls.ordinal",
    "proportional_odds_test": "irls.ordinal",
    "n_groups": "irls.clogit and random terms, (1 | group)",
    "group_sd group_sd_interval group_covariance group_test group_effects plot_group_effects icc "
    "variance_components quadrature": ("random terms, as in 'y ~ x + (1 | group)'"),
    "penalty selected path cv plot_path plot_cv": "irls.elastic_net",
    "fits fmi": "the result of irls.pool",
    "df": "the result of irls.pool. Use df_model or df_resid",
}


def where_to_find(name: str) -> str | None:
    """Our name for one of statsmodels', or the kind of model that has this one."""
    if name in _FROM_STATSMODELS:
        return f"{name} is statsmodels' name. {_FROM_STATSMODELS[name]}."
    owners = (owner for names, owner in _OWNERS.items() if name in names.split())
    return next((f"{name} is for {owner}." for owner in owners), None)
