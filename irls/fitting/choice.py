"""Which block and which estimator a formula and the options call for."""

from typing import Any

from irls.blocks.block import Block
from irls.blocks.fixed_effects import FixedEffects
from irls.blocks.matched_sets import MatchedSets
from irls.blocks.random_effects import RandomEffects
from irls.blocks.working_correlation import WorkingCorrelation
from irls.distributions.distribution import Distribution
from irls.errors import IrlsError
from irls.fitting.absorbed.fit import Absorption
from irls.fitting.conditional.fit import Conditional
from irls.fitting.gee.fit import Gee
from irls.fitting.mixed.fit import MarginalMaximum
from irls.fitting.model import Estimator, Model
from irls.fitting.ordinary import Newton
from irls.fitting.two_part.fit import TwoPartMaximum
from irls.formula.bars import Bars, split_parts
from irls.options import Options
from irls.penalties import choose_penalty


def choose_model(formula: Any, distribution: Distribution, options: Options) -> Model:
    family, bars = distribution.family, Bars("")
    if isinstance(formula, str) and options.group is None:
        bars, _ = split_parts(formula, options.zeros)
    for name, value in (("quadrature", options.quadrature), ("reml", options.reml)):
        if value is not None and not bars.random:
            raise IrlsError(f"{name}= is for a formula with a random term, (1 | group). Drop it.")
    block: Block
    estimator: type[Estimator]
    if options.group is not None:
        block, estimator = MatchedSets(), Conditional
    elif bars.random:
        block = RandomEffects.of(family, options.quadrature, options.reml)
        estimator = MarginalMaximum
    elif bars.absorbed:
        block, estimator = FixedEffects(), Absorption
    else:
        block, estimator = Block(), Newton
    if options.zeros:
        estimator = TwoPartMaximum
    if options.correlation:
        if estimator is not Newton:
            raise IrlsError(
                "correlation= is for a formula of plain terms, without fixed effects or random "
                "terms. Drop those, or correlation= and any time=."
            )
        block, estimator = WorkingCorrelation(options.correlation), Gee
    distribution.check_options(options)
    if options.firth or options.ridge:
        block.require("penalty")
    # The expected information is R's, but effects of few rows each would make it wrong for some
    # families. HC0 and HC1 keep it even then, as they are there to reproduce other tools.
    is_wrong = bars.absorbed and family.observed_under_effects
    needs_observed = is_wrong and options.cov_type not in ("HC0", "HC1")
    information = options.information or ("observed" if needs_observed else "expected")
    return Model(
        distribution,
        block,
        estimator(options.max_iter, options.tol, information),
        choose_penalty(family, options),
    )
