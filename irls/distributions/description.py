"""A fit's words, as plain data. Its distribution writes them, and its block amends them."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Description:
    title: str
    family: str
    quantity: str
    """What is predicted: 'P(admitted = 1)', 'E(visits)'."""
    ratio_name: str | None
    """What an exponentiated coefficient is, if it is anything."""
    response_facts: dict[str, str]
    """A summary's line on the response: its mean, or its events."""
    weights_meaning: str
    """What model-based errors take the weights for."""
    parameter_facts: dict[str, tuple[float, str]] = field(default_factory=dict)
    """The parameters besides β by label, each with a remark for the summary."""
    notes: list[str] = field(default_factory=list)
    link: str = ""
    """That of the predictor that is described, if the family's is another's."""
    method: str = ""
    """How the estimates are found, if no likelihood is maximised."""
    warnings: list[str] = field(default_factory=list)
    """The notes that a user must have even without reading the summary."""

    # Advice
    finite_alternatives: str = "ridge="
    """The options that keep the estimates finite under separation."""
    separation: str = ""
    """What the model does at its limit, if that is not to predict some rows perfectly."""
    separation_advice: str = ""
    undetermined_advice: str = ""
    """What to do about a prediction that the fit does not determine, if not to use a penalty."""
    overdispersion: str = ""
    """The note on overdispersed counts, with blanks for their `dispersion` and its `root`."""
    small_groups_advice: str = ""
    """What to do if a parameter for each small group would bias the other estimates."""

    # The block
    grouping: str = ""
    """What stands beside the terms: 'fixed effects' or 'groups'."""
    grouping_facts: dict[str, str] = field(default_factory=dict)
    """A summary's lines on those."""
    absorbed: list[list[str]] = field(default_factory=list)
    """The columns of each factor whose levels have effects of their own, but no coefficients."""
    absorber: str = ""
    """What those effects are called."""
    absorbed_within: str = ""
    """Where a term must vary, for them not to absorb it."""
