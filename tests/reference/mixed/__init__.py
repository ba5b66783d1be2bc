"""Reference values from lmerTest, glmmTMB and clmm for models with random terms.

`cases.py` has the models, `reference.R` fits them, and `values.json` is R's output. After changing
a case, rebuild it with

    python -m tests.reference.mixed.generate

which needs `Rscript` on the PATH (or in $RSCRIPT) and the packages named in `reference.R`.
"""
