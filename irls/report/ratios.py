"""Exponentiated coefficients, laid out as epidemiologists report them."""

import numpy as np
import pandas as pd

from irls.errors import IrlsError
from irls.model.record import Record


def ratio_name(record: Record) -> str:
    """What the fit's exponentiated coefficients are: 'odds ratio', 'rate ratio', ..."""
    if record.family.ratio_name is None:
        raise IrlsError(
            f"Under the {record.family.link.name} link, exponentiated coefficients are no ratio "
            "of anything. Use marginal_effects(), or a logit or log link."
        )
    return record.family.ratio_name


def ratio_table(record: Record, tidy: pd.DataFrame) -> pd.DataFrame:
    """The ratios without the intercept, and with a row of 1 for each factor's reference level."""
    spec, name = record.spec, ratio_name(record).replace(" ", "_")
    with np.errstate(over="ignore"):
        ratios = np.exp(tidy[["estimate", "conf_low", "conf_high"]].to_numpy())
    tallies = dict(zip(spec.factor_terms, record.statistics.tallies, strict=True))
    p_values, rows = tidy["p_value"].to_numpy(), []
    for term in spec.terms[spec.has_intercept :]:
        columns = spec.term_columns[term]
        lines = [[spec.column_names[j], *ratios[j], p_values[j]] for j in columns]
        counts = np.full((len(lines), 2), np.nan)
        levels = spec.factors[term.factors[0]].levels if len(term.factors) == 1 else None
        if levels is not None and levels.reference is not None:
            if len(lines) < len(levels.values):
                label = f"{term.name}[{levels.values[levels.reference]}] (reference)"
                lines.insert(levels.reference, [label, 1.0, np.nan, np.nan, np.nan])
            counts = tallies[term].T
        rows += [[*line, *count] for line, count in zip(lines, counts, strict=True)]
    header = ["term", name, "conf_low", "conf_high", "p_value", "events", "total"]
    return pd.DataFrame(rows, columns=header)
