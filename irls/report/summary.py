"""The summary of one fit, and the shorter overview that is its `repr`."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from irls.errors import counted
from irls.inference.distributions import Test
from irls.model.record import Record
from irls.report import description, numbers
from irls.report.blocks import Facts, Grid, Notes
from irls.report.document import Document
from irls.report.notes import (
    aliasing_note,
    baseline_note,
    blindness_note,
    cautions,
    ratio_notes,
    separation_note,
)
from irls.report.ratios import curve_columns, ratio_name

OVERVIEW_ROWS = 20

_FIRTH = (
    "Firth's method: the likelihood is penalised by Jeffreys' prior, which reduces bias and keeps "
    "the estimates finite. The p-values are from penalised likelihood-ratio tests. The "
    "log-likelihood and deviance are unpenalised."
)
_PROFILE = "The intervals are from the profile likelihood."
_WALD_FOR_FIRTH = "The intervals are Wald's, so they may disagree with the p-values."


def summarise(
    record: Record,
    tidy: pd.DataFrame,
    glance: Mapping[str, float],
    overall: Test,
    alpha: float,
    profiled: bool,
    exponentiate: bool,
) -> Document:
    """The whole summary. `tidy` has 1 − `alpha` intervals, Wald's unless `profiled`."""
    notes = [
        *cautions(record),
        _FIRTH if record.method.firth else None,
        _PROFILE if profiled else _WALD_FOR_FIRTH if record.method.firth else None,
        *([baseline_note(record), *ratio_notes(record)] if exponentiate else []),
    ]
    return Document(
        description.title(record),
        [
            Facts(description.model_facts(record)),
            _coefficients(record, tidy, alpha, exponentiate),
            Facts(_fit_facts(record, glance, overall)),
            Notes([note for note in notes if note]),
        ],
    )


def overview(record: Record) -> Document:
    """The first coefficients and what they are of. It reads the record, and computes no test."""
    estimate, names = record.estimate, record.spec.column_names
    values, errors = estimate.coefficients(), estimate.standard_errors()
    rows = [
        [name, numbers.number(value, error=error), numbers.number(error) if finite else ""]
        for name, value, error, finite in zip(
            names[:OVERVIEW_ROWS], values, errors, estimate.finite, strict=False
        )
    ]
    facts = description.model_facts(record)
    facts = {label: facts[label] for label in ("Formula", "Modelled", "Family", "Rows", "Errors")}
    hidden = len(names) - len(rows)
    more = counted(hidden, "more coefficient") + " and " if hidden else ""
    notes = [aliasing_note(record), separation_note(record), blindness_note(record)]
    notes.append(f"summary() has {more}the details.")
    return Document(
        description.title(record),
        [Facts(facts), Grid(["", "estimate", "std err"], [rows]), Notes([n for n in notes if n])],
    )


def _coefficients(record: Record, tidy: pd.DataFrame, alpha: float, exponentiate: bool) -> Grid:
    on_scale = numbers.ratio if exponentiate else numbers.number
    errors, finite = tidy["std_error"].to_numpy(), record.estimate.finite
    no_ratio = curve_columns(record.spec) & exponentiate

    def column(name: str, show: Callable[[float, float], str]) -> list[str]:
        """Beside a coefficient with no finite estimate, what does not exist is left blank."""
        values = tidy[name].to_numpy()
        blank = np.isnan(values) & ~finite & (name != "estimate") | no_ratio
        return ["" if b else show(v, e) for v, e, b in zip(values, errors, blank, strict=True)]

    heading = ratio_name(record) if exponentiate else "estimate"
    columns = [(heading, column("estimate", lambda value, error: on_scale(value, error=error)))]
    if not exponentiate:
        columns.append(("std err", column("std_error", lambda value, _: numbers.number(value))))
    if not (record.method.ridge or record.method.firth):  # Firth's p-values are not from z
        letter = "z" if record.df_inference == math.inf else "t"
        columns.append((letter, column("statistic", lambda value, _: numbers.statistic(value))))
    if not record.method.ridge:
        columns.append(("p-value", column("p_value", lambda value, _: numbers.p_value(value))))
    for name, share in (("conf_low", alpha / 2), ("conf_high", 1 - alpha / 2)):
        bounds = column(name, lambda value, error: on_scale(value, digits=3, error=error))
        columns.append((numbers.percent(share), bounds))
    header, cells = zip(*columns, strict=True)
    return Grid(["", *header], [[list(row) for row in zip(tidy["term"], *cells, strict=True)]])


def _fit_facts(record: Record, glance: Mapping[str, float], overall: Test) -> dict[str, str]:
    def figure(name: str, df: int | None = None) -> str:
        counts_df = df is not None and not record.method.ridge
        return numbers.likelihood(glance[name]) + (f" on {df:,} df" if counts_df else "")

    df, facts = record.df_resid, {}
    if not math.isnan(glance["llf"]):
        facts["Log-likelihood"] = figure("llf") + _null(figure("llnull"))
    facts["Deviance"] = figure("deviance", df) + _null(
        figure("null_deviance", df + record.df_model)
    )
    facts |= {name.upper(): figure(name) for name in ("aic", "bic") if not math.isnan(glance[name])}
    if not math.isnan(glance["prsquared"]):
        facts["Pseudo R-squared"] = f"{glance['prsquared']:z.4f} (McFadden)"
    if record.family.estimates_dispersion:
        facts["Dispersion"] = f"{numbers.number(glance['scale'])} (Pearson)"
    if "theta" in glance:
        error = glance["theta_se"]
        facts["Theta"] = numbers.number(glance["theta"]) + (
            f" (std err {numbers.number(error)})" if math.isfinite(error) else ""
        )
    if not math.isnan(overall.statistic):
        p_value = numbers.p_value(overall.p_value)
        p_value = p_value.replace("<", "< ") if "<" in p_value else f"= {p_value}"
        outcome = f"{overall.label} = {numbers.likelihood(overall.statistic)}, p {p_value}"
        is_f = overall.df_denominator < math.inf
        facts["Overall test"] = outcome if is_f else f"{overall.name} {outcome}"
    return facts


def _null(figure: str) -> str:
    return "" if figure.startswith("NaN") else f" (null model: {figure})"
