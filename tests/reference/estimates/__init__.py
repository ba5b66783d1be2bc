"""Reference values from R for margins, effects, ratios and functions of coefficients.

`cases.py` has irls's calls, `reference.R` has R's under the same names, and `values.json` is R's
output. After changing a case, rebuild it with

    python -m tests.reference.estimates.generate

which needs `Rscript` on the PATH (or in $RSCRIPT) and the packages named in `reference.R`.
"""
