"""Whether predicted counts and amounts come true, and how well they rank the rows."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.diagnostics.bins import bin_starts, sort_into_ties
from irls.diagnostics.discrimination import placements
from irls.diagnostics.outcomes import Checked, Coverage
from irls.diagnostics.totals import ratio_of_totals, shown
from irls.errors import whole_number


@dataclass(frozen=True, eq=False)
class MeanCalibration(Coverage):
    """How predicted counts or amounts compare with what happened.

    Attributes
    ----------
    observed_to_expected : float
        The observed total over the predicted one. Above 1, the predictions are too low. NaN if
        a response is negative.
    observed_to_expected_ci : tuple
        Its 95% interval. NaN for a clustered fit.
    gini : float
        One less twice the area under the Lorenz curve: the share of the response against the share
        of the exposure, by rising prediction. It is 0 for a model that cannot rank the rows, and
        NaN if a response is negative or all are zero.
    table : DataFrame
        For each bin: the `predicted` and the `observed` response per unit of exposure, the
        latter's 95% interval (`conf_low`, `conf_high`), and the `exposure`.
    has_exposure : bool
        Whether an offset gives the exposure. If not, each row is one unit, times its weight.
    """

    observed_to_expected: float
    observed_to_expected_ci: tuple[float, float]
    gini: float
    table: pd.DataFrame
    has_exposure: bool

    def __repr__(self) -> str:
        ratio = shown(self.observed_to_expected, *self.observed_to_expected_ci)
        figures = f"observed/expected = {ratio}, Gini = {self.gini:z.4f}"
        unit = " per unit of exposure" * self.has_exposure
        return f"Calibration{unit}: {figures}{self.remark}\n{self.table}"


def mean_calibration(rows: Checked, bins: int) -> MeanCalibration:
    """Rows are ranked by their predicted rate, so a long exposure is not taken for a high risk."""
    bins, batch = whole_number("bins", bins, 1), rows.batch
    mean, exposure = rows.fitted.distribution.mean(rows.eta), _exposure(rows)
    units = np.ones(len(batch)) if exposure is None else exposure
    order, runs = sort_into_ties(mean / units, floor=0)
    copies = np.ones(len(batch)) if batch.freq_weights is None else batch.freq_weights[order]
    observed, expected, units = (batch.weighted(v)[order] / copies for v in (batch.y, mean, units))
    is_clustered = bool(rows.fitted.spec.inputs.cluster)

    amounts, sizes = (np.add.reduceat(copies * values, runs) for values in (observed, units))
    gini = 2 * placements(amounts, sizes).auc - 1
    ratio, interval = ratio_of_totals(observed, expected, copies, is_clustered)
    if observed.min() < 0:  # shares of a total mean nothing where its parts cancel
        gini, ratio, interval = math.nan, math.nan, (math.nan, math.nan)

    table = []
    starts = runs[bin_starts(sizes / sizes.sum() * batch.nobs, len(batch), bins)]
    for part in map(slice, starts, [*starts[1:], None]):
        rate, bounds = ratio_of_totals(observed[part], units[part], copies[part], is_clustered)
        size = copies[part] @ units[part]
        table.append([copies[part] @ expected[part] / size, rate, *bounds, size])
    return MeanCalibration(
        ratio,
        interval,
        gini,
        pd.DataFrame(table, columns=["predicted", "observed", "conf_low", "conf_high", "exposure"]),
        exposure is not None,
        **vars(rows.coverage),
    )


def _exposure(rows: Checked) -> Floats | None:
    """exp(offset) under the log link. With nothing estimated, the offset is a score to check."""
    fitted, offsets = rows.fitted, rows.batch.first_offsets
    is_rate = fitted.family.link.name in ("log", "log_rate") and offsets.any()
    is_estimated = len(fitted.parameters) or fitted.block.n_levels
    return np.exp(offsets) if is_rate and is_estimated else None
