"""A fitted model as the JSON document that docs/saved-format.md describes.

Every release must open all earlier versions, so fields are written by name, and never follow from
the classes that hold them. A change of meaning needs a new version, and a step in `migration.py`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from irls.coefficients.estimate import SavedCovariance
from irls.errors import IrlsError
from irls.inference.fitted import CachedInference, FittedModel
from irls.storage import effects, statistics
from irls.storage.estimate import read_estimate, write_estimate
from irls.storage.fields import Field
from irls.storage.migration import from_version_1, from_version_2
from irls.storage.model import read_distribution, write_model
from irls.storage.penalty import read_penalty, write_penalty
from irls.storage.spec import read_spec, write_spec
from irls.storage.standard_errors import read_errors, write_errors
from irls.storage.trace import read_trace, write_trace

FORMAT, VERSION = "irls model", 3

Unsaved: TypeAlias = tuple[FittedModel, Callable[[], CachedInference]]
"""A fit, and a function that works out what its file must keep from the rows."""

Loaded: TypeAlias = tuple[FittedModel, CachedInference]


def write_document(fits: Sequence[Unsaved], covariance: bool) -> dict[str, Any]:
    """The document of one fit, or of several that are pooled."""
    parts = [_write_fit(fitted, covariance) for fitted, _ in fits]
    for part, (_, cached) in zip(parts, fits, strict=True):  # last, as it can take refits
        part["from_rows"] = statistics.write_cached(cached())
    body = {"model": "pooled", "fits": parts} if parts[1:] else parts[0]
    return {"format": FORMAT, "version": VERSION, **body}


def _write_fit(fitted: FittedModel, covariance: bool) -> dict[str, Any]:
    errors = fitted.covariance
    return {
        **write_model(fitted),
        "formula": write_spec(fitted.spec),
        "penalty": write_penalty(fitted.penalty),
        "errors": write_errors(fitted),
        "rows": statistics.write_row_counts(fitted.row_counts),
        "estimate": write_estimate(fitted.estimate, covariance, errors.trusts_likelihood),
        **effects.write_block(fitted.block),
        "statistics": statistics.write_statistics(fitted.statistics),
        "trace": write_trace(fitted.trace),
    }


def read_document(document: Any, env: Mapping[str, Any]) -> list[Loaded]:
    """The fit, or the fits to pool. The message of a refusal continues "Cannot load the file: "."""
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise IrlsError("it is not a model saved by irls. Pass a file that save() wrote")
    root = Field(document)
    if (version := root["version"].integer(least=1)) > VERSION:
        raise IrlsError(
            f"it is in version {version} of the format, which is newer than this release of irls "
            f"reads (version {VERSION}). Upgrade irls"
        )
    if version == 1:
        root = from_version_1(root)
    if version <= 2:
        root = from_version_2(root)
    if root["model"].text() != "pooled":
        return [_read_fit(root, env)]
    root["fits"].require(len(root["fits"].entries()) > 1, "two or more")
    return [_read_fit(fit, env) for fit in root["fits"].entries()]


def _read_fit(root: Field, env: Mapping[str, Any]) -> Loaded:
    spec = read_spec(root["formula"], env)
    distribution = read_distribution(root, spec)
    block = effects.read_block(root, distribution.family, spec)
    n_columns = len(block.parameters(distribution.parameters(spec)))
    estimate = read_estimate(root["estimate"], n_columns)
    penalty = read_penalty(root["penalty"], n_columns)
    if reason := penalty.without_errors:
        estimate = replace(estimate, stored_covariance=SavedCovariance.absent(n_columns, reason))
    fitted = FittedModel(
        spec,
        distribution,
        effects.with_effects(block, root, spec, estimate),
        penalty,
        read_errors(root["errors"], spec.inputs, estimate),
        statistics.read_row_counts(root["rows"]),
        estimate,
        statistics.read_statistics(root["statistics"], spec, distribution.family),
        read_trace(root["trace"], n_columns),
    )
    return fitted, statistics.read_cached(root["from_rows"], n_columns, len(spec.response.outcomes))
