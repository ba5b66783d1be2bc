"""Which class of result has the methods of a fitted model."""

from irls.results.analysis import Analysis
from irls.results.binomial import BinomialResult
from irls.results.categories import MultinomialResult, OrdinalResult
from irls.results.glm import GlmResult
from irls.results.grouped import ConditionalResult
from irls.results.mixed import (
    MixedBinomialResult,
    MixedGlmResult,
    MixedOrdinalResult,
    MixedTwoPartResult,
)
from irls.results.result import Result
from irls.results.selecting import (
    ElasticNetBinomialResult,
    ElasticNetGlmResult,
    ElasticNetMultinomialResult,
)
from irls.results.two_part import TwoPartResult

# By the kind of response, and then for each block or penalty that has methods of its own.
_RESULTS: dict[str, dict[str | None, type[Result]]] = {
    "amounts": {None: GlmResult, "random_effects": MixedGlmResult, "path": ElasticNetGlmResult},
    "events": {
        None: BinomialResult,
        "random_effects": MixedBinomialResult,
        "conditional": ConditionalResult,
        "path": ElasticNetBinomialResult,
    },
    "multinomial": {None: MultinomialResult, "path": ElasticNetMultinomialResult},
    "hurdle": {None: TwoPartResult, "random_effects": MixedTwoPartResult},
    "zero_inflated": {None: TwoPartResult, "random_effects": MixedTwoPartResult},
    "ordinal": {None: OrdinalResult, "random_effects": MixedOrdinalResult},
}


def result_of(analysis: Analysis) -> Result:
    fitted, response = analysis.fitted, analysis.fitted.distribution.kind
    if response == "glm":
        response = "events" if fitted.family.is_probability else "amounts"
    classes = _RESULTS[response]
    special = "path" if fitted.penalty.without_errors else fitted.block.kind
    return classes.get(special, classes[None])(analysis)
