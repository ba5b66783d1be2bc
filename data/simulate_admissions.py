"""Write admissions.csv: 80 simulated students, two exam scores each, 40 of them admitted."""

from pathlib import Path

import numpy as np
import pandas as pd


def simulate(seed: int = 4) -> pd.DataFrame:
    """Scores in half points, normal within each group, so that a logit is the true model."""
    rng = np.random.default_rng(seed)
    admitted = np.repeat([1, 0], 40)
    exam1 = rng.normal(32 + 11 * admitted, 8.5)
    exam2 = rng.normal(62 + 11 * admitted, 8.5)
    scores = {"exam1": np.round(2 * exam1) / 2, "exam2": np.round(2 * exam2) / 2}
    return pd.DataFrame({**scores, "admitted": admitted})


if __name__ == "__main__":
    simulate().to_csv(Path(__file__).with_name("admissions.csv"), index=False)
