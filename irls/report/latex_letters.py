"""Letters and signs beyond ASCII, made from the fonts that every LaTeX has with no package."""

import re
import unicodedata


def _commands(pairs: str) -> dict[str, str]:
    """Each word is a character, and then the name of its command."""
    return {pair[0]: "\\" + pair[1:] for pair in pairs.split()}


_MATHEMATICS = {"ο": "o", "−": "-", "′": "'", "″": "''"} | _commands(
    "αalpha βbeta γgamma δdelta εepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi "
    "ρrho ςvarsigma σsigma τtau υupsilon φphi χchi ψpsi ωomega ϑvartheta ϖvarpi ϱvarrho "
    "ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΥUpsilon ΦPhi ΨPsi ΩOmega "
    "×times ≤leq ≥geq ⩽leq ⩾geq ≠neq ≈approx ≡equiv ∼sim ∝propto ≪ll ≫gg ∞infty √surd ✓surd "
    "∑Sigma ∏Pi ∆Delta ∇nabla ∂partial ∈in ∉notin ∩cap ∪cup ∅emptyset ⋅cdot ∘circ ∗ast ∓mp ℓell "
    "↔leftrightarrow ⇒Rightarrow"
)
_EVERYWHERE = {
    **{letter: f"${code}$" for letter, code in _MATHEMATICS.items()},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)),
    **{"₹": "INR", "₽": "RUB", "₺": "TRY", "₪": "ILS", "₴": "UAH", "₸": "KZT"},
    **{"ʻ": r"\textquoteleft{}", "ʼ": r"\textquoteright{}", "–": r"\textendash{}"},
}
"""What the default fonts lack under any engine."""

_IN_T1 = {
    letter: rf"\UseTextSymbol{{T1}}{{{command}}}"
    for letter, command in _commands(
        "đdj ĐDJ ðdh ÐDH þth ÞTH ŋng ŊNG «guillemotleft »guillemotright ‹guilsinglleft "
        "›guilsinglright ‚quotesinglbase „quotedblbase"
    ).items()
}
_STRUCK = {
    letter: rf"\leavevmode\rlap{{\raise{height}ex\hbox{{-}}}}{base}"
    for letter, base, height in [("ħ", "h", 0.7), ("Ħ", "H", 0.7), ("ŧ", "t", 0), ("Ŧ", "T", 0.3)]
}
_FOR_PDFLATEX = _IN_T1 | _STRUCK

# By combining mark: the accent for a letter, and the one for anything else, as a second accent.
_ACCENTS = {
    "\u0300": ("`", "grave"),
    "\u0301": ("'", "acute"),
    "\u0302": ("^", "hat"),
    "\u0303": ("~", "tilde"),
    "\u0304": ("=", "bar"),
    "\u0306": ("u", "breve"),
    "\u0307": (".", "dot"),
    "\u0308": ('"', "ddot"),
    "\u030a": ("r", "mathring"),
    "\u030b": ("H", "ddot"),
    "\u030c": ("v", "check"),
    "\u0342": ("~", "tilde"),
}
_OVER = r"\leavevmode{\setbox0\hbox{@}\rlap{\raise\ht0\hbox to\wd0{\hss %s\hss}}\box0}"
_OTHER_MARKS = {  # @ is the letter
    "\u0309": _OVER % r"\lower.4ex\hbox{$\rhook$}",
    "\u0313": _OVER % r"\lower.8ex\hbox{\textquoteright}",
    "\u0314": _OVER % r"\lower.8ex\hbox{\textquoteleft}",
    "\u031b": r"\leavevmode{\setbox0\hbox{@}\copy0\kern-.16em\lower.3ex\hbox{\textquoteright}}",
    "\u0323": r"\d{@}",
    "\u0326": r"\textcommabelow{@}",
    "\u0327": r"\c{@}",
    "\u0328": r"\UseTextAccent{T1}{\k}{@}",
    "\u0331": r"\b{@}",
    "\u0345": r"@$_\iota$",
}
_ABOVE = 230  # the combining class
_WITH_MARKS = re.compile(r"[^\W\d_][\u0300-\u036f]+|[^\x00-\x7f]")


def spelt(text: str) -> str:
    """The text with commands for Greek, for signs, and for accents that make no one character."""
    return _WITH_MARKS.sub(lambda found: _spelt(found[0]), unicodedata.normalize("NFC", text))


def definitions(text: str) -> list[str]:
    """Lines that teach pdfLaTeX the text's other Latin letters.

    The text stays legible, and LuaLaTeX and XeLaTeX, whose fonts have these letters, ignore them.
    """
    codes = {letter: _definition(letter) for letter in sorted({*text})}
    return [
        rf"\expandafter\def\csname u8:\detokenize{{{letter}}}\endcsname{{{code}}}"
        for letter, code in codes.items()
        if code
    ]


def _spelt(letter: str) -> str:
    if letter in _EVERYWHERE:
        return _EVERYWHERE[letter]
    kind = unicodedata.decomposition(letter[0])
    if kind.startswith("<") and letter > "ÿ" and letter not in "…™№":  # a variant, as ₂ or ϕ is
        plain = unicodedata.normalize("NFKC", letter)
        if all(part.isalnum() or part in "+−=()" for part in plain):
            script = {"<sub": r"\textsubscript{%s}", "<sup": r"\textsuperscript{%s}"}
            return script.get(kind[:4], "%s") % spelt(plain)
    base, *marks = list(unicodedata.normalize("NFD", letter))
    return (_accented(base, marks) or letter) if letter[1:] or base in _EVERYWHERE else letter


def _definition(letter: str) -> str | None:
    base, *marks = list(unicodedata.normalize("NFD", letter))
    is_known = letter <= "ž" and "\u0328" not in marks
    return _FOR_PDFLATEX.get(letter) if is_known or not marks else _accented(base, marks)


def _accented(base: str, marks: list[str]) -> str | None:
    """None if the letter is of another script, or a mark is not known."""
    if not ((base <= "ž" or base in _EVERYWHERE) and {*marks} <= {*_ACCENTS, *_OTHER_MARKS}):
        return None
    above = [mark for mark in marks if unicodedata.combining(mark) == _ABOVE]
    code = "\\" + base if above and base in "ij" else _EVERYWHERE.get(base, base)
    is_letter = not code.startswith("$")
    for mark in [*above, *(mark for mark in marks if mark not in above)]:
        if mark in _OTHER_MARKS:
            code = _OTHER_MARKS[mark].replace("@", code)
        elif is_letter:
            code = rf"\{_ACCENTS[mark][0]}{{{code}}}"
        else:
            code = rf"$\{_ACCENTS[mark][1]}{{\hbox{{{code}}}}}$"
        is_letter = False
    return code
