"""A penalty in a saved file. An elastic net's comes with its path."""

from typing import Any

import numpy as np

from irls.penalties.elastic_net import RULES, ElasticNet, Path
from irls.penalties.firth import Firth
from irls.penalties.penalty import Penalty
from irls.penalties.ridge import Ridge
from irls.storage.fields import Field, write_numbers, write_row

_MOST_STEPS = 101


def write_penalty(penalty: Penalty) -> dict[str, Any] | None:
    """The `penalty` part of the document."""
    if isinstance(penalty, ElasticNet):
        return _write_net(penalty)
    if isinstance(penalty, Ridge):
        return {"kind": "ridge", "strength": penalty.strength}
    return {"kind": "firth"} if isinstance(penalty, Firth) else None


def read_penalty(field: Field, n_columns: int) -> Penalty:
    if not field:
        return Penalty()
    kind = field["kind"].choice(("firth", "ridge", "elastic_net"))
    if kind == "firth":
        return Firth()
    field["strength"].require((strength := field["strength"].number()) > 0, "positive")
    return Ridge(float(strength)) if kind == "ridge" else _read_net(field, strength, n_columns)


def _write_net(net: ElasticNet) -> dict[str, Any]:
    path, validation = net.path, None
    assert path is not None
    if path.deviances is not None:
        validation = {
            "rule": net.rule,
            "folds": path.n_folds,
            "deviances": write_numbers(path.deviances[0]),
            "standard_errors": write_numbers(path.deviances[1]),
        }
    return {
        "kind": "elastic_net",
        "strength": net.strength,
        "l1_ratio": float(net.l1_ratio),
        "standardize": net.standardize,
        "path": {
            "strengths": write_numbers(path.penalties),
            "columns": path.columns.tolist(),
            "column_sds": write_numbers(path.sds),
            "coefficients": [write_row(row) for row in path.coefficients],
        },
        "cross_validation": validation,
    }


def _read_net(field: Field, strength: float, n_columns: int) -> ElasticNet:
    saved, validation = field["path"], field["cross_validation"]
    strengths, columns = saved["strengths"].numbers(None), saved["columns"].indexes(n_columns)
    count = len(strengths)
    saved["strengths"].require(
        count <= _MOST_STEPS and strength in strengths and strengths.min() > 0,
        f"at most {_MOST_STEPS} positive numbers, with the strength among them",
    )
    rule: Any = None
    deviances, n_folds = None, 0
    if validation:
        rule, n_folds = validation["rule"].choice(RULES), validation["folds"].integer(least=2)
        deviances = np.array(
            [validation[k].numbers(count, finite=False) for k in ("deviances", "standard_errors")]
        )
    coefficients = saved["coefficients"].numbers(count, len(columns))
    sds = saved["column_sds"].numbers(len(columns))
    path = Path(strengths, columns, coefficients, sds, deviances, n_folds)
    l1_ratio = field["l1_ratio"].number(least=0)
    return ElasticNet(strength, rule, l1_ratio, field["standardize"].of_type(bool), path)
