"""What may be added to a model's loss, and which inference stays valid if it is."""

from irls.errors import IrlsError
from irls.families.family import Family
from irls.options import Options
from irls.penalties.firth import Firth
from irls.penalties.penalty import Penalty
from irls.penalties.ridge import Ridge


def choose_penalty(family: Family, options: Options) -> Penalty:
    """The penalty that the options ask for, if it has a sound meaning beside the others."""
    if options.firth and not family.takes_firth:
        raise IrlsError("firth=True is for the binomial logit only. Use irls.logit, or ridge=.")
    if options.firth and options.ridge:
        raise IrlsError("firth and ridge are two different penalties. Choose one.")
    if (options.firth or options.ridge) and options.asks_for_sandwich:
        raise IrlsError(
            "Robust and clustered errors are not valid for a penalised fit. "
            "Drop cov_type and cluster (and strata and subpop), or firth and ridge."
        )
    if options.firth:
        return Firth()
    return Ridge(float(options.ridge)) if options.ridge else Penalty()
