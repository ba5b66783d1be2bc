"""A summary or a table of models: one structure, with four output forms."""

from dataclasses import dataclass

from irls.report.as_html import as_html
from irls.report.as_latex import as_latex
from irls.report.as_text import as_markdown, as_text
from irls.report.parts import Part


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

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()
