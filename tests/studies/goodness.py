"""How often the Q–Q plot and the rootogram show something outside their bands."""

import warnings

from tests.diagnostics.test_goodness import alarms

DESIGNS = {
    "true Poisson": ("plain ~ x", "poisson"),
    "true negative binomial": ("spread ~ x", "negative_binomial"),
    "true mixed Poisson": ("grouped ~ x + (1 | g)", "poisson"),
    "overdispersed, as Poisson": ("spread ~ x", "poisson"),
    "excess zeros, as negative binomial": ("zeros ~ x", "negative_binomial"),
    "no random intercept, as Poisson": ("grouped ~ x", "poisson"),
    "excess zeros, as mixed Poisson": ("grouped_zeros ~ x + (1 | g)", "poisson"),
    "overdispersed, as mixed Poisson": ("grouped_spread ~ x + (1 | g)", "poisson"),
    "no covariate of the groups, as mixed Poisson": ("by_z ~ x + (1 | g)", "poisson"),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, design in DESIGNS.items():
        seeds = 400 if name == "true Poisson" else 50
        found = [alarms(*design, plot, seeds) for plot in ("plot_quantiles", "plot_rootogram")]
        print(f"{name}: {found[0]} and {found[1]} of {seeds}", flush=True)
