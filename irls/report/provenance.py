"""What a frame of estimates must say of its fit, for the foot of a table."""

from dataclasses import asdict, dataclass

import pandas as pd


@dataclass(frozen=True)
class Provenance:
    """Lines for a table's foot by label, and the cautions that go with the fit's errors.

    It travels as plain text in the frame's `attrs`, which is the one place where pandas keeps
    anything through a user's filtering and sorting.
    """

    footer: dict[str, str]
    cautions: list[str]

    def attach(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame.attrs["irls"] = asdict(self)
        return frame

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Provenance":
        return cls(**frame.attrs["irls"]) if "irls" in frame.attrs else cls({}, [])
