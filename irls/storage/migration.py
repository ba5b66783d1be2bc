"""Documents of earlier versions, rewritten as the current one so that there is only one reader.

The values here are what the earlier version meant. They must not follow today's defaults.
"""

import dis
from types import FunctionType
from typing import Any

from irls.storage.fields import Field

_HANDLE_GAPS = set(
    "isna notna isnull notnull isnan isnat isfinite nan_to_num fillna combine_first fmax fmin "
    "shift diff pct_change cumsum cumprod cummax cummin rank ffill bfill interpolate transform "
    "droplevel groupby rolling expanding ewm".split()
)
_CARRY_GAPS = set(
    "np pd log log1p exp sqrt abs mean median min max clip astype int float nan where".split()
)


def from_version_1(root: Field) -> Field:
    """Version 1 had only GLMs. A field that moves is checked here, to be blamed by its old name."""
    family, method, statistics = root["family"], root["method"], root["statistics"]
    firth, ridge = method["firth"].of_type(bool), method["ridge"].number(least=0)
    penalty = {"kind": "ridge", "strength": ridge} if ridge else None
    theta_se = statistics["theta_se"]
    theta_se.number(least=0, finite=False)
    has_theta = bool(family["theta"])
    removals = ("outside_subgroup", "one_outcome", "singletons", "separated")
    document = _extended(
        root,
        version=2,
        model="glm",
        formula=_formula(root["formula"]),
        family=_extended(
            family,
            power=None,
            theta_se=theta_se.value if has_theta else None,
            theta_fixed=False if has_theta else None,
        ),
        penalty={"kind": "firth"} if firth else penalty,
        errors={
            "cov_type": method["cov_type"].text(),
            "information": method["information"].text(),
            "sampling_weights": False,
            "clusters": statistics["clusters"].of_type(list),
            "cluster_df": None,  # clustered tests were z tests
            "design": None,
            "overdispersion": None,
        },
        rows=_extended(root["rows"], **dict.fromkeys(removals, 0), groups=0, groups_removed=0),
        estimate=_extended(root["estimate"], standard_errors=None, blind=None),
        fixed_effects=None,
        random_intercept=None,
        statistics=_statistics(statistics, root["estimate"]),
        from_rows=_extended(
            root["from_rows"],
            indicators={},
            level_weights={},
            absorbed_variables=[],
            sd_interval=None,
        ),
    )
    return Field(document)


def from_version_2(root: Field) -> Field:
    """In version 2 all of a fit's tests had the same degrees of freedom, and none was adjusted."""
    if root["model"].text() == "pooled":
        fits = [_fit_of_version_2(fit) for fit in root["fits"].entries()]
        return Field(_extended(root, version=3, fits=fits))
    return Field(_fit_of_version_2(root) | {"version": 3})


def _fit_of_version_2(fit: Field) -> dict[str, Any]:
    errors, df = fit["errors"], None
    if design := errors["design"]:
        df = design["units"].integer() - design["strata"].integer()
        if design["occupied"]:
            df = max(design["occupied"].integer(least=1) - 1, 1)
    elif fit["formula"]["options"]["cluster"].value:
        df = errors["cluster_df"].integer(least=1) if errors["cluster_df"] else None
    elif groups := errors["clusters"].entries():
        df = groups[0].integer(least=2) - 1
    effects, formula, is_mixed = (
        fit["fixed_effects"],
        fit["formula"],
        fit["model"].text() == "random_intercept",
    )
    groupings = [formula["options"]["group"].of_type(list)] if is_mixed else []
    intercept = {"terms": [{"factors": [], "blocks": [[]]}], "correlated": True, "part": 0}
    return _extended(
        fit,
        model="glm" if is_mixed else fit["model"].value,
        family=_extended(fit["family"], nonparallel=None),
        formula=_extended(
            formula,
            parts=[],
            zeros="",
            random=[intercept | {"grouping": columns} for columns in groupings],
            options=_extended(formula["options"], random=groupings, time=None),
        ),
        random_effects=_random_effects(fit["random_intercept"], *groupings) if is_mixed else None,
        working_correlation=None,
        statistics=_extended(fit["statistics"], qic=None),
        from_rows=_extended(fit["from_rows"], component_intervals=None, unweighted={}),
        errors=_extended(errors, df=df, hotelling=False, own_df=None),
        fixed_effects=_extended(effects, infinite_levels_decide=True) if effects else None,
    )


def _random_effects(intercept: Field, columns: list[str]) -> dict[str, Any]:
    """Version 2 had one random intercept, and kept errors in place of its effects' variances."""
    intercept["levels"].require(columns, "those of the formula's group")
    size = len(intercept["levels"].entries(len(columns))[0].of_type(list))
    values, errors = (intercept[name].numbers(size) for name in ("values", "standard_errors"))
    effects = {
        "columns": columns,
        "whitening": [[1.0]],
        "levels": intercept["levels"].value,
        "values": [values.tolist()],
        "covariances": [(errors**2).tolist()],
        "derivatives": intercept["derivatives"].value,
    }
    theta = [intercept["sd"].number(least=0)]
    return _extended(
        intercept,
        reml=False,
        laplace_bias=0.0,
        takes_estimates_as_known=True,
        theta=theta,
        groupings=[effects],
    )


def _formula(field: Field) -> dict[str, Any]:
    return _extended(
        field,
        response=_extended(field["response"], rules=1),
        outcomes=None,
        factors=[_extended(factor, rules=1) for factor in field["factors"].entries()],
        offsets=[_extended(factor, rules=1) for factor in field["offsets"].entries()],
        options=_extended(field["options"], strata=None, subpop=None, absorbed=[], group=[]),
    )


def _statistics(field: Field, estimate: Field) -> dict[str, Any]:
    at_limit = estimate["limit"]["nobs"].number(least=0) if estimate["limit"] else 0
    return _extended(
        field,
        outcome_weights=None,
        binary_response=False,
        ungrouped_loss=None,
        loss_shift=0.0,
        dispersion_df=field["nobs"].integer() - at_limit - len(estimate["columns"].entries()),
        explained_within=None,
        cells=[_extended(c, exposure=None, outcome_weights=None) for c in field["cells"].entries()],
    )


def _extended(field: Field, **fields: Any) -> dict[str, Any]:
    return field.of_type(dict) | fields


def fills_gaps(function: Any) -> bool:
    """Whether version 2 kept the value that a user's function gives for a missing input.

    Its files do not record that. It did if the code handles missing values and compares nothing.
    """
    if not isinstance(function, FunctionType):
        return False
    operations = " ".join(instruction.opname for instruction in dis.get_instructions(function))
    names = {*function.__code__.co_names}
    return (
        not any(word in operations for word in ("COMPARE", "CONTAINS", "JUMP", "DEREF", "FUNCTION"))
        and bool(names & _HANDLE_GAPS)
        and names <= _HANDLE_GAPS | _CARRY_GAPS
    )
