"""Coefficients and terms in the text of a hypothesis, however the user spaces and quotes them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irls import formatting
from irls.distributions.parameters import Parameters
from irls.errors import IrlsError, listing

_TOKEN = re.compile(r"\w+(?:\.\d*)?|\S")
_WORD = re.compile(r"(?<![\w.])[^\W\d][\w.]*")


@dataclass(frozen=True)
class Names:
    """For each name, the places that it stands for. `known` tells a user what the names are."""

    places: Mapping[str, Sequence[int]]
    known: str

    @classmethod
    def of(cls, parameters: Parameters) -> "Names":
        """A model's coefficients, its terms, and its variables for all the terms that use them."""
        spec, of_term = parameters.spec, parameters.of_term
        places: dict[str, Sequence[int]] = {}
        for name, terms in spec.terms_using.items():
            if terms:  # a random slope's variable may have none
                places[name] = [int(j) for term in terms for j in of_term[term]]
        places |= {term.name: columns.tolist() for term, columns in of_term.items()}
        if parameters.outcomes:  # a column's name alone stands for it in every outcome's equation
            for name, own in zip(spec.column_names, parameters.positions.T.tolist(), strict=True):
                places[name] = [j for j in own if j >= 0]
            # Only the baseline's names keep these empty lists, which let `split` refuse them.
            for outcome in spec.response.outcomes:
                places |= {f"{formatting.level(outcome)}:{name}": [] for name in spec.column_names}
        for j in np.flatnonzero(parameters.nonparallel):
            places[spec.column_names[j]] = parameters.positions[:, j].tolist()
        for outcome, own in zip(parameters.headings, parameters.positions, strict=False):
            for term, columns in spec.term_columns.items():
                if own[columns].min(initial=0) >= 0:
                    places[f"{formatting.level(outcome)}:{term.name}"] = own[columns].tolist()
        places |= {name: [j] for j, name in enumerate(parameters.names[parameters.reported])}
        shown = listing(map(formatting.readable, parameters.names[parameters.reported]), 12)
        return cls(places, f"The coefficients are {shown}.")

    @cached_property
    def _spellings(self) -> dict[tuple[str, ...], list[str]]:
        spellings: dict[tuple[str, ...], list[str]] = {}
        for name in self.places:
            tokens = _TOKEN.findall(formatting.plain_bins(name).replace('"', "'"))
            spellings.setdefault(tuple(tokens), []).append(name)
        return spellings

    def split(self, text: str) -> tuple[list[str], list[str]]:
        """The names in a text, each the longest that fits, and the stretches around them."""
        text = formatting.plain_bins(text)
        found = list(_TOKEN.finditer(text))
        tokens = [token[0].replace('"', "'") for token in found]
        lengths = sorted({len(spelling) for spelling in self._spellings}, reverse=True)
        names, around, start, done = [], [], 0, 0
        while start < len(tokens):
            for end in (start + n for n in lengths if start + n <= len(tokens)):
                # A name followed by a bracket or a colon is a function, or part of a longer name.
                is_whole = tokens[end : end + 1] not in (["("], ["["], [":"])
                alike = self._spellings.get(tuple(tokens[start:end]))
                if is_whole and alike:
                    typed = text[found[start].start() : found[end - 1].end()]
                    names.append(self._chosen(typed, alike))
                    if not self.places[names[-1]] and ":" in typed:
                        raise self.refusal(text, f"{typed} is of the baseline, which has none")
                    around.append(text[done : found[start].start()])
                    start, done = end, found[end - 1].end()
                    break
            else:
                start += 1
        return names, [*around, text[done:]]

    def _chosen(self, typed: str, alike: list[str]) -> str:
        exact = [name for name in alike if formatting.plain_bins(name) == typed]
        if len(exact or alike) > 1:
            raise IrlsError(f"{typed!r} could be any of {listing(alike)}. Spell it as one of them.")
        return (exact or alike)[0]

    def refusal(self, text: str, reason: str) -> IrlsError:
        return IrlsError(f"Cannot read {text!r}: {reason}. {self.known}")

    def require_known(self, text: str, around: list[str], functions: Sequence[str] = ()) -> None:
        """Refuse any word between the names, other than these functions."""
        for stretch in around:
            for word in _WORD.finditer(stretch):
                if word[0].removeprefix("np.") not in functions:
                    unknown = re.split(r" [-+*/=] |, ", stretch[word.start() :])[0].strip()
                    raise self.refusal(text, f"the name {unknown!r} is not known")
