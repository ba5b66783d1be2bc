"""A fitted model as the JSON document that docs/saved-format.md describes.

Every release must open all earlier versions, so each field is declared under its name in the file,
as `codecs.py` explains. A change of meaning needs a new version, and a step in `migration.py`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from irls.blocks.block import Block
from irls.blocks.random_effects import RandomEffects
from irls.coefficients.estimate import Estimate
from irls.distributions import TWO_PART
from irls.distributions.distribution import Distribution
from irls.errors import IrlsError
from irls.fitting.conditional.fit import CONDITIONAL_LOGIT
from irls.inference.fitted import CachedInference, FittedModel
from irls.storage.blocks import BLOCKS
from irls.storage.codecs import (
    Codec,
    Computed,
    Context,
    Entry,
    choice,
    record,
)
from irls.storage.estimate import ESTIMATE, with_saved_covariance
from irls.storage.fields import Field
from irls.storage.formula import FORMULA
from irls.storage.migration import from_version_1, from_version_2
from irls.storage.model import DISTRIBUTIONS, ERRORS, FAMILY, PENALTY, with_saved_degrees
from irls.storage.statistics import FROM_ROWS, ROWS, STATISTICS, TRACE

FORMAT, VERSION = "irls model", 3
MODELS = (*DISTRIBUTIONS, "conditional")

Unsaved: TypeAlias = tuple[FittedModel, Callable[[], CachedInference]]
"""A fit, and a function that works out what its file must keep from the rows."""

Loaded: TypeAlias = tuple[FittedModel, CachedInference]


class _Saving(NamedTuple):
    fitted: FittedModel
    cached: Callable[[], CachedInference]
    keeps_covariance: bool

    @property
    def model(self) -> str:
        is_conditional = self.fitted.block.kind == "conditional"
        return "conditional" if is_conditional else self.fitted.distribution.kind

    @property
    def estimate(self) -> Estimate:
        model_based = self.fitted.covariance.trusts_likelihood
        return with_saved_covariance(self.fitted.estimate, self.keeps_covariance, model_based)


def _distribution(c: Context) -> Distribution:
    distribution: Distribution = CONDITIONAL_LOGIT if c.model == "conditional" else c.family
    inputs = c.formula.inputs
    c.field["model"].require(
        distribution.is_categorical == bool(c.n_outcomes)
        and (c.model in TWO_PART) == bool(c.formula.parts)
        and (c.model == "conditional") == bool(inputs.group and not inputs.random)
        and (not inputs.random or inputs.group in ((), *inputs.random)),
        "that of the formula's outcomes and group",
    )
    return distribution.for_spec(c.formula)


def _empty_block(c: Context) -> Block:
    """The block without its estimates, which says how many coefficients there are."""
    if c.formula.inputs.random:
        return RandomEffects.of(c.distribution.family, None, None)
    plain = "working_correlation" if c.field["working_correlation"] else "terms"
    ungrouped = "fixed_effects" if c.formula.inputs.absorbed else plain
    return BLOCKS[c.model if c.model == "conditional" else ungrouped][0]()


def _block_part(kind: str, codec: Codec) -> Entry:
    return (
        lambda saving: saving.fitted.block if saving.fitted.block.kind == kind else None,
        codec.when(lambda c: c.block.kind == kind),
    )


def _fit(c: Context) -> Loaded:
    block = getattr(c, c.block.kind) if BLOCKS[c.block.kind][1] else c.block
    model = c.formula, c.distribution, block, c.penalty, c.errors
    return FittedModel(*model, c.rows, c.estimate, c.statistics, c.trace), c.from_rows


_FIT = record(
    _fit,
    model=choice(MODELS),
    family=("fitted.distribution", FAMILY),
    formula=("fitted.spec", FORMULA),
    distribution=Computed(_distribution),
    block=Computed(_empty_block),
    n_outcomes=Computed(lambda c: len(c.formula.response.outcomes)),
    n_columns=Computed(lambda c: len(c.block.parameters(c.distribution.parameters(c.formula)))),
    n_coordinates=Computed(lambda c: len(c.estimate.gamma)),
    penalty=("fitted.penalty", PENALTY),
    errors=(lambda saving: with_saved_degrees(saving.fitted), ERRORS),
    rows=("fitted.row_counts", ROWS),
    estimate=ESTIMATE,
    **{kind: _block_part(kind, codec) for kind, (_, codec) in BLOCKS.items() if codec},
    statistics=("fitted.statistics", STATISTICS),
    trace=("fitted.trace", TRACE),
    from_rows=(lambda saving: saving.cached(), FROM_ROWS),  # last, as it can take refits
)


def write_document(fits: Sequence[Unsaved], covariance: bool) -> dict[str, Any]:
    """The document of one fit, or of several that are pooled."""
    parts = [_FIT.write(_Saving(*fit, covariance)) for fit in fits]
    body = {"model": "pooled", "fits": parts} if parts[1:] else parts[0]
    return {"format": FORMAT, "version": VERSION, **body}


def read_document(document: Any, env: Mapping[str, Any]) -> list[Loaded]:
    """The fit, or the fits to pool. The message of a refusal continues "Cannot load the file: "."""
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise IrlsError("it is not a model saved by irls. Pass a file that save() wrote")
    root = Field(document)
    version = root["version"].integer(least=1)
    if version > VERSION:
        raise IrlsError(
            f"it is in version {version} of the format, which is newer than this release of irls "
            f"reads (version {VERSION}). Upgrade irls"
        )
    if version == 1:
        root = from_version_1(root)
    if version <= 2:
        root = from_version_2(root)
    context = Context(root, None, {}, env=env)
    if root["model"].text() != "pooled":
        return [_FIT.read(root, context)]
    root["fits"].require(len(root["fits"].entries()) > 1, "two or more")
    return [_FIT.read(fit, context) for fit in root["fits"].entries()]
