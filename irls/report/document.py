"""A summary or a table of models: one structure, with several output forms."""

from dataclasses import dataclass
from itertools import chain

import pandas as pd

from irls.report.as_html import as_html
from irls.report.as_latex import as_latex
from irls.report.as_text import as_markdown, as_text
from irls.report.parts import Grid, Nested, Notes, Part


@dataclass(frozen=True, repr=False)
class Document:
    """What `summary()` and `irls.table` return. It prints as text, and renders in a notebook."""

    title: str
    parts: list[Part]

    def as_text(self) -> str:
        """Plain text, which is also what `print` shows.

        Examples
        --------
        >>> fit.summary().as_text().splitlines()[0]
        'Logistic regression'
        """
        return as_text(self.title, self.parts)

    def as_html(self) -> str:
        """An HTML fragment that carries its own styles.

        Examples
        --------
        >>> fit.summary().as_html().count("<table")
        3
        """
        return as_html(self.title, self.parts)

    def as_latex(self) -> str:
        r"""A LaTeX fragment, for a document with ``\usepackage{booktabs}``.

        Examples
        --------
        >>> r"\toprule" in fit.summary().as_latex()
        True
        """
        return as_latex(self.title, self.parts)

    def as_markdown(self) -> str:
        """Markdown, with pipe tables.

        Examples
        --------
        >>> fit.summary().as_markdown().splitlines()[0]
        '**Logistic regression**'
        """
        return as_markdown(self.title, self.parts)

    def as_frame(self) -> pd.DataFrame:
        """The table's cells as text, for Excel or Word, with the rows' labels as the index.

        Of a summary it gives the coefficients. The notes are in ``attrs["notes"]``. Where outcomes
        are stacked, each one's title and headings are a row.

        Examples
        --------
        >>> list(irls.table([fit], drop="Intercept", stats=["nobs"]).as_frame().index)
        ['exam1', '', 'exam2', '', 'Rows']
        """
        grids = [part for part in self.parts if isinstance(part, Grid)]
        rows = [
            row
            for grid in grids
            for row in ([grid.title, *grid.header[1:]], *chain(*grid.sections))
        ]
        width = max(map(len, rows))
        header, *body = (
            ["  " * isinstance(text, Nested) + text for text in row] + [""] * (width - len(row))
            for row in rows
        )
        frame = pd.DataFrame([row[1:] for row in body], [row[0] for row in body], header[1:])
        notes = (part.paragraphs for part in self.parts if isinstance(part, Notes))
        frame.attrs["notes"] = [*chain(*notes)]
        return frame.rename_axis(header[0] or None)

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()
