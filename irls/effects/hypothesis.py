"""Comparisons among the rows of a table of estimates."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from irls import formatting
from irls.effects.estimand import Estimand, Label, Scale, require_few
from irls.effects.expression import Expression, named_expressions
from irls.errors import IrlsError
from irls.inference.names import Names


def compared(rows: Estimand, hypothesis: Any, per_stratum: int = 1) -> Estimand:
    """The comparisons that `hypothesis` asks for; without one, the rows themselves.

    With several rows `per_stratum`, each one's reference is the same row of the first stratum.
    """
    if hypothesis is None:
        return rows
    if is_expression(hypothesis):
        return _functions(rows, named_expressions("hypothesis", hypothesis))
    count = len(rows.values)
    if count < 2:
        raise IrlsError(
            f"hypothesis={hypothesis!r} compares rows, but there is only one. Make more with "
            "variables=, at= or by=."
        )
    # The outcome varies fastest. Rows are compared within it, unless nothing else tells them apart.
    outcomes = {row.get("outcome") for row in rows.labels}
    width = len(outcomes) if rows.fitted.spec.response.outcomes and len(outcomes) < count else 1
    later = np.arange(per_stratum, count // width)
    earlier = later % per_stratum
    if hypothesis == "pairwise":
        require_few(count * (count // width - 1) // 2, "hypothesis='pairwise'")
        earlier, later = np.triu_indices(count // width, 1)
    names, sign = _row_names(rows.labels[::width]), "/" if rows.scale is Scale.LOG else "-"
    within = [{"outcome": row["outcome"]} for row in rows.labels[:width]] if width > 1 else [{}]
    pairs = zip(later, earlier, strict=True)
    labels = [
        {"hypothesis": f"({names[i]}) {sign} ({names[j]})"} | k for i, j in pairs for k in within
    ]
    places = np.arange(count // width * width).reshape(-1, width)
    return rows.differences(places[later].ravel(), places[earlier].ravel(), labels)


def is_expression(hypothesis: Any) -> bool:
    return not (isinstance(hypothesis, str) and hypothesis in ("pairwise", "reference"))


def _row_names(labels: list[Label]) -> list[str]:
    """Each row in the words of those labels that differ between the rows."""
    varying = [key for key in labels[0] if any(row[key] != labels[0][key] for row in labels)]

    def show(key: str, value: Any) -> str:
        is_text = key in ("variable", "contrast", "term")
        return str(value) if is_text else f"{key} = {formatting.value(value)}"

    return [", ".join(show(key, row[key]) for key in varying or row) for row in labels]


def _functions(rows: Estimand, texts: Mapping[str, str]) -> Estimand:
    """Expressions in b0, b1, ..., which are the estimates as the table shows them."""
    if rows.scale is Scale.LOG:
        rows = rows.mapped(np.exp(rows.values), np.exp(rows.values), Scale.PLAIN)
    known = (
        f"The rows are b0 to b{len(rows.values) - 1}, in the order of the same call without "
        "hypothesis=. It also takes 'pairwise' and 'reference'."
    )
    names = Names({f"b{row}": [row] for row in range(len(rows.values))}, known)
    expressions = [Expression.read(text, names) for text in texts.values()]
    gradients = scipy.sparse.csr_array(np.array([e.gradient(rows.values) for e in expressions]))
    combined = rows.combined(gradients, [{"hypothesis": name} for name in texts])
    values = np.array([expression.value(rows.values) for expression in expressions])
    is_zero = (combined.values == 0) & np.isclose(values, 0, atol=1e-9 * np.abs(rows.values).max())
    return replace(combined, values=np.where(is_zero & ~combined.jacobian.any(axis=1), 0, values))
