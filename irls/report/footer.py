"""What a table says of each model below its estimates: in a row, or in the note if all share it."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from irls.errors import IrlsError, listing
from irls.report.model_column import ModelColumn
from irls.report.names import Labels, selectors

_DESCRIPTION = "Modelled Family Link Method Penalty Estimates Errors Clusters Groups".split()
_COUNTS = "clusters", "groups"
_USUAL_STATISTICS = (
    "nobs llf aic bic qic prsquared rsquared rsquared_within scale theta group_sd "
    "working_correlation"
).split()
STATISTICS = {
    "nobs": "Rows",
    "mean": "Mean of response",
    "df_model": "Model df",
    "df_resid": "Residual df",
    "llf": "Log-likelihood",
    "llnull": "Null log-likelihood",
    "llr": "Overall chi2",
    "llr_pvalue": "Overall p-value",
    "prsquared": "Pseudo R-squared",
    "rsquared": "R-squared",
    "rsquared_adj": "Adjusted R-squared",
    "rsquared_within": "Within R-squared",
    "aic": "AIC",
    "bic": "BIC",
    "qic": "QIC",
    "deviance": "Deviance",
    "null_deviance": "Null deviance",
    "scale": "Dispersion",
    "n_iter": "Iterations",
    "theta": "Theta",
    "group_sd": "Group SD",
    "theta_se": "Theta's std err",
    "working_correlation": "Working correlation",
}


class Line(NamedTuple):
    """A `label` and a cell for each column, under the `name` by which `stats=` asks for it."""

    name: str
    label: str
    cells: list[str]


def footer(
    columns: list[ModelColumn], stats: str | Sequence[str] | None, labels: Labels, is_clinical: bool
) -> tuple[list[Line], list[Line]]:
    """The lines that get a row, and those left to the note, which no choice of `stats` loses."""
    has_random_rows = any(
        c.random and c.source == "fit" and (is_clinical or "Group SD" not in c.footer)
        for c in columns
    )
    random = _random_lines(columns, labels)
    groups = [line for line in random if line.name == "groups" and has_random_rows]
    footers = [
        c.footer | {"Groups": "", "Group SD": ""} if c.random and has_random_rows else c.footer
        for c in columns
    ]

    def lines(named: dict[str, str]) -> list[Line]:
        found = (
            Line(
                name,
                labels.get(name, label) if name in STATISTICS else label,
                [own.get(label, "") for own in footers],
            )
            for name, label in named.items()
        )
        return [line for line in found if any(line.cells)]

    of_frames = (label for c in columns if c.source == "frame" for label in c.footer)
    described = lines({t.lower(): t for t in [*_DESCRIPTION, *of_frames] if t != "Rows"})
    kinds = {column.footer["Estimates"] for column in columns}
    obvious = {"estimates"} if kinds == {"coefficients"} else set()
    if is_clinical and all(kind.endswith(" ratios") for kind in kinds):
        obvious = {"family", "link", "estimates"}
    needed = [line for line in described if line.name not in obvious]
    if stats is not None:
        offered = [*described, *groups, *(line for line in random if line.name == "variances")]
        rows = [
            line for name in selectors(stats) for line in _asked(name, columns, offered, labels)
        ]
        return rows, [line for line in needed + groups if line not in rows]
    usual = {name: STATISTICS[name] for name in (["nobs"] if is_clinical else _USUAL_STATISTICS)}
    usual |= {} if is_clinical else {"residual_sd": "Residual SD"}
    shared = [line for line in needed if line.name not in _COUNTS and _is_shared(line)]
    rows = [line for line in needed if line not in shared] + lines(usual)
    return rows + (random if has_random_rows else []), shared


def _is_shared(line: Line) -> bool:
    """Frames of estimates name no family or link, and so agree with any."""
    return len({*line.cells} - ({""} if line.name in ("family", "link") else set())) == 1


def _asked(
    name: object, columns: list[ModelColumn], offered: list[Line], labels: Labels
) -> list[Line]:
    figures = dict.fromkeys(known for column in columns for known in column.statistics)
    if isinstance(name, str) and name in figures:
        label = labels.get(name, STATISTICS.get(name, name))
        return [Line(name, label, [column.statistics.get(name, "") for column in columns])]
    if found := [line for line in offered if line.name == name]:
        return found
    known = figures | dict.fromkeys(line.name for line in offered)
    raise IrlsError(
        f"stats has {name!r}, which these fits lack. Choose among {listing(known, 40)}."
    )


def _random_lines(columns: list[ModelColumn], labels: Labels) -> list[Line]:
    """Each grouping's variances, and then its count."""
    kinds = ["SD", "Corr", "ICC", "Variance share", "Groups"]
    found = dict.fromkeys(line for c in columns for line in c.random if line.kind in kinds)
    return [
        Line(
            "groups" if line.kind == "Groups" else "variances",
            line.label(labels),
            [column.random.get(line, "") for column in columns],
        )
        for line in sorted(found, key=lambda line: kinds.index(line.kind))
    ]


def sentences(lines: list[Line], whose: Callable[[list[int]], str]) -> Iterator[str]:
    """'Link: logit.', or 'Link: logit for (1); probit for (2).' `whose` names some columns."""
    for line in lines:
        texts = dict.fromkeys(filter(None, line.cells))
        places = ([i for i, cell in enumerate(line.cells) if cell == text] for text in texts)
        each = (f"{text} for {whose(own)}" for text, own in zip(texts, places, strict=True))
        yield f"{line.label}: {'; '.join(texts if _is_shared(line) else each)}."
