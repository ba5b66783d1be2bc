"""Reference values from R, and the cases that R and irls both compute.

`cases.py` lists the cases, `reference.R` computes them, and `values.json` is its output. The
tests read that file and need no R. After changing a case, rebuild it with

    python -m tests.reference.generate

which needs `Rscript` on the PATH (or in $RSCRIPT) and the packages named in `reference.R`.
"""
