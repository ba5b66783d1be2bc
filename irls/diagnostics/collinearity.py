"""Generalised variance inflation factors (Fox and Monette, 1992), as in R's `car::vif`."""

import numpy as np
import pandas as pd

from irls.arrays import Floats, triangle
from irls.errors import IrlsError, listing
from irls.formatting import readable
from irls.inference.fitted import FittedModel


def vif(fitted: FittedModel, inverse_information: Floats) -> pd.DataFrame:
    """For each term, det(V_term)·det(V_others)/det(V), where V leaves out the intercept."""
    spec, basis = fitted.spec, fitted.estimate.basis
    bad = np.flatnonzero(~fitted.estimate.finite)
    if len(bad):
        names = listing((spec.column_names[j] for j in bad), show=readable)
        raise IrlsError(
            f"Variance inflation is infinite: {names} has no finite estimate. "
            "Drop the aliased terms or merge the levels that have one outcome."
        )
    if not (spec.has_intercept or fitted.block.absorbs_intercept):
        raise IrlsError("Variance inflation is defined for a model with an intercept. Keep it.")
    # With V = LL′, the ratio is det(V_term)·det((V⁻¹)_term); QR gives both without forming them.
    root = basis.expand(np.linalg.cholesky(inverse_information))[fitted.parameters.slopes]
    root = triangle((root / np.linalg.norm(root, axis=1, keepdims=True)).T)
    inverse = np.linalg.inv(root).T
    rows = {}
    for term in spec.terms[spec.has_intercept :]:
        columns = spec.term_columns[term] - spec.has_intercept
        if len(columns):
            gvif = np.exp(_log_volume(root[:, columns]) + _log_volume(inverse[:, columns]))
            rows[term.name] = gvif, len(columns), gvif ** (0.5 / len(columns))
    index = pd.Index(list(rows), name="term")
    return pd.DataFrame(list(rows.values()), index, ["gvif", "df", "gvif_adjusted"])


def _log_volume(columns: Floats) -> float:
    """log det(A′A)."""
    return 2 * float(np.log(np.abs(triangle(columns).diagonal())).sum())
