site_name: irls
theme:
  name: readthedocs
nav:
  - Start:
      - index.md
      - tutorial.md
      - formulas.md
  - From a fit to a paper:
      - estimates.md
      - inference.md
      - diagnostics.md
      - reporting.md
      - recipes.md
  - Other outcomes:
      - families.md
      - zeros.md
      - categories.md
  - Other designs:
      - groups.md
      - mixed.md
      - panels.md
      - weights.md
      - imputation.md
  - Prediction and scale:
      - prediction.md
      - scikit-learn.md
      - large-data.md
  - From another tool:
      - from-r.md
      - from-stata.md
      - from-statsmodels.md
  - Reference:
      - refusals.md
      - limits.md
      - sources.md
      - performance.md
      - saved-format.md
      - reference.md
      - architecture.md
hooks:
  - docs/hooks.py
exclude_docs: hooks.py
markdown_extensions:
  - tables
  - fenced_code
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options:
              warn_unknown_params: false
            show_root_heading: true
            show_source: false
            show_bases: false
            show_overloads: false
