"""The kind of model in a saved file, and its family."""

from dataclasses import replace
from typing import Any

from irls.distributions import CATEGORICAL, find_categorical, find_glm
from irls.distributions.distribution import Distribution
from irls.families import FAMILIES
from irls.fitting.conditional.fit import CONDITIONAL_LOGIT
from irls.formula.spec import Spec
from irls.inference.fitted import FittedModel
from irls.storage.fields import Field, write_numbers

MODELS = ("glm", "conditional", "random_intercept", *CATEGORICAL)


def write_model(fitted: FittedModel) -> dict[str, Any]:
    """The `model` and `family` parts of the document."""
    family, nuisance, block = fitted.family, fitted.nuisance, fitted.block.kind
    has_theta = "theta" in nuisance
    return {
        "model": block if block in MODELS else fitted.distribution.kind,
        "family": {
            "name": family.name,
            "link": family.link.name,
            "power": family.fixed.get("power"),
            "theta": write_numbers(nuisance["theta"]) if has_theta else None,
            "theta_se": write_numbers(nuisance["theta_se"]) if has_theta else None,
            "theta_fixed": "theta" in family.fixed if has_theta else None,
        },
    }


def read_distribution(root: Field, spec: Spec) -> Distribution:
    kind, family = root["model"].choice(MODELS), root["family"]
    distribution: Distribution
    if kind in CATEGORICAL:
        distribution = find_categorical(family["name"].choice([kind]), family["link"].text())
    else:
        distribution = _read_glm(family)
    if kind == "conditional":
        distribution = CONDITIONAL_LOGIT
    root["model"].require(
        distribution.is_categorical == bool(spec.response.outcomes)
        and (kind in ("conditional", "random_intercept")) == bool(spec.inputs.group),
        "that of the formula's outcomes and group",
    )
    return distribution.for_spec(spec)


def _read_glm(field: Field) -> Distribution:
    name = field["name"].choice(FAMILIES)
    link = field["link"].choice([link.name for link in FAMILIES[name].links])
    model = find_glm(name, link, field["power"].number() if field["power"] else None)
    if not model.family.nuisance:
        field["theta"].require(not field["theta"], f"null for the {name} family")
        return model
    field["theta"].require((theta := field["theta"].number(finite=False)) > 0, "positive")
    if field["theta_fixed"].of_type(bool):
        model = find_glm(name, link, theta=theta)
    theta_se = field["theta_se"].number(least=0, finite=False)
    return replace(model, family=model.family.with_nuisance(theta=theta, theta_se=theta_se))
