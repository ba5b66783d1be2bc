"""Every output form keeps names as text, and lines up its figures."""

import html
import re
import shutil
import subprocess
import unicodedata

import markdown
import numpy as np
import pytest
from markdown_it import MarkdownIt

import irls
from irls.report.document import Document
from irls.report.parts import Facts, Grid, Notes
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
    for document, cells in awkward:
        page = markdown.markdown(document.as_markdown(), extensions=["tables"])
        assert set(cells) <= set(html_texts(page))


def test_names_stay_text_in_latex(awkward):
    latex = awkward[2][0].as_latex()
    assert r"\textless{}b\textgreater{}5\% \& \$x\_1\$\textbar{} &" in latex
    assert "\n{}[x](y) &" in latex
    assert "\n{}*y*" in latex


BLOCK_MARKERS = (
    "#|# of visits|###### x|- x|+ x|* x|> x|1. x|12) x|1.|---|___|===|```|~~~|<div>|[a]: b"
)


@pytest.mark.parametrize("note", [*BLOCK_MARKERS.split("|"), "    code", " # x", ": x", "!!! note"])
def test_a_note_that_opens_with_a_block_marker_stays_a_paragraph(note):
    text = Document("", [Notes(["First.", note])]).as_markdown()
    extensions = ["fenced_code", "def_list", "admonition"]
    for page in (markdown.markdown(text, extensions=extensions), MarkdownIt().render(text)):
        assert html.unescape(page).strip() == f"<p>First.</p>\n<p>{note}</p>"


def test_an_ordinary_note_is_left_as_it_is():
    notes = ["3 rows were dropped.", "95% intervals (Wald).", "0.5 is added."]
    assert Document("", [Notes(notes)]).as_markdown() == "\n\n".join(notes)


def compiled(engine, documents, folder):
    """The log of a run with the manual's preamble."""
    if not shutil.which(engine):
        pytest.skip(f"needs {engine}")
    body = "\n".join(document.as_latex() for document in documents)
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (folder / "paper.tex").write_text(preamble + body + r"\end{document}", encoding="utf-8")
    command = [engine, "-interaction=nonstopmode", "paper.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True)
    assert run.returncode == 0, run.stdout[-2000:]
    return (folder / "paper.log").read_text(errors="replace")


def everywhere(text):
    return Document(text, [Facts({text: text}), Grid([text] * 2, [[[text] * 2]]), Notes([text])])


@pytest.mark.parametrize("engine", ["pdflatex", "lualatex", "xelatex"])
def test_the_latex_compiles_and_loses_no_letter(awkward, engine, tmp_path):
    names = (
        "Śląskie Łódź Đắk Lắk Thừa Thiên Huế Quảng Ngãi Þórshöfn Ħamrun Hawaiʻi Timiș Ọ̀yọ́ Αττική"
    )
    names += " Ήπειρος ΐ Ἀθῆναι ϕ µg θ̂ x̄ CO₂ 10⁻⁴ m³ «a» „b“ ≥5 €3 ₹2 ‰ → √ …"
    texts = names, unicodedata.normalize("NFD", names)
    documents = [*(document for document, _ in awkward), *map(everywhere, texts)]
    assert "Missing character" not in compiled(engine, documents, tmp_path)


def test_pdflatex_takes_whole_alphabets(tmp_path):
    latin, vietnamese, greek = range(0xA1, 0x17F), range(0x1EA0, 0x1EFA), range(0x386, 0x3CF)
    letters = [c for c in map(chr, [*latin, *vietnamese, *greek]) if c not in "ĸĿŀŉ"]
    documents = [everywhere(" ".join(letters[i : i + 20])) for i in range(0, len(letters), 20)]
    assert "Missing character" not in compiled("pdflatex", documents, tmp_path)
