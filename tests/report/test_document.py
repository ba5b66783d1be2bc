"""Every output form keeps names as text, and lines up its figures."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import irls
from tests.support import html_texts

AWKWARD = ["<b>5% & $x_1$|", "a\\|b\\", "[x](y)", "*y* _z_ `q` ~~s~~", "1e5", "θ χ² é#{^}", "&lt;"]


def test_long_names_and_formulas_fit_and_points_line_up(data):
    data = data.rename(columns={"x": "household_income_in_thousands", "g": "highest_degree"})
    formula = "y ~ household_income_in_thousands * highest_degree + I(z * 1e9) + I(pos / 1e9) + h"
    lines = str(irls.logit(formula, data).summary()).splitlines()
    assert max(map(len, lines)) <= 80
    assert "household_income_in_thousands:highest_degree[T.b]" in lines
    _, top, bottom = (i for i, line in enumerate(lines) if line[:3] in ("===", "---"))
    points = [[m.start() for m in re.finditer(r"(?<=\d)\.", line)] for line in lines[top:bottom]]
    assert [len(columns) for columns in {tuple(found) for found in points if found}] == [6]


@pytest.fixture
def awkward(data):
    """Documents with awkward levels and headings, and the cells that each must have."""
    data["g"] = np.resize([*AWKWARD, "two\nlines"], len(data))
    fit = irls.logit("y ~ 0 + C(g)", data)
    labels = [f"C(g)[{level}]" for level in [*AWKWARD, "two\\nlines"]]
    effects = fit.marginal_effects().iloc[: len(AWKWARD)].assign(variable=AWKWARD, contrast="dY/dX")
    return [
        (fit.summary(), labels),
        (irls.table([fit] * len(AWKWARD), names=AWKWARD), labels + AWKWARD),
        (irls.table([effects]), AWKWARD),
    ]


def test_names_stay_text_in_text_and_html(awkward):
    for document, cells in awkward:
        assert [cell for cell in cells if cell not in document.as_text()] == []
        assert set(cells) <= set(html_texts(document.as_html()))
        assert document._repr_html_() == document.as_html()


def test_names_stay_text_in_markdown(awkward):
    markdown = pytest.importorskip("markdown")
    for document, cells in awkward:
        html = markdown.markdown(document.as_markdown(), extensions=["tables"])
        assert set(cells) <= set(html_texts(html))


def test_names_stay_text_in_latex(awkward):
    latex = awkward[2][0].as_latex()
    assert r"\textless{}b\textgreater{}5\% \& \$x\_1\$\textbar{} &" in latex
    assert "\n{}[x](y) &" in latex
    assert "\n{}*y*" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(awkward, tmp_path):
    body = "\n".join(document.as_latex() for document, _ in awkward)
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(preamble + body + r"\end{document}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stdout[-2000:]
