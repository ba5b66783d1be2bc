"""What a frame of estimates must say of its fit, for the foot of a table."""

from dataclasses import asdict, dataclass, field

import pandas as pd


@dataclass(frozen=True)
class Provenance:
    """Lines for a table's foot by label, and the cautions that go with the fit's errors.

    `kind` says what the estimates are, in the plural, and `null` is their value under no effect:
    0 for differences, 1 for ratios, and None for levels such as risks. The intervals of ratios are
    built on the log scale, at the confidence level 1 − `alpha`.

    It travels as plain text in the frame's `attrs`, which is the one place where pandas keeps
    anything through a user's filtering and sorting.
    """

    footer: dict[str, str]
    cautions: list[str]
    kind: str = "marginal effects"
    null: float | None = 0.0
    alpha: float = 0.05
    absorbed: list[list[str]] = field(default_factory=list)
    """The columns of each of the fit's absorbed factors."""
    quantity: str = ""
    """What the estimates are of, for an axis: 'E(visits)', or 'E(visits) on the log scale'."""
    totals: str = "total"
    """What the frame's `total` is, for a heading."""
    shows_intervals: bool = False
    """Whether a table must show the intervals, as they do not follow from the errors."""

    def attach(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame.attrs["irls"] = asdict(self)
        return frame

    @staticmethod
    def is_attached(frame: pd.DataFrame) -> bool:
        return "irls" in frame.attrs

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Provenance":
        return cls(**frame.attrs["irls"]) if cls.is_attached(frame) else cls({}, [])
