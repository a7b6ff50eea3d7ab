"""LaTeX's spelling of the notation, and the way back from it."""

from __future__ import annotations

import re

# LaTeX has no outer joins, so they are put together from amssymb's parts.
COMMANDS = {
    "σ": r"\sigma",
    "π": r"\pi",
    "ρ": r"\rho",
    "γ": r"\gamma",
    "τ": r"\tau",
    "δ": r"\delta",
    "μ": r"\mu",
    "⋈": r"\bowtie",
    "⟕": r"\mathbin{\sqsupset\mkern-8mu\bowtie}",
    "⟖": r"\mathbin{\bowtie\mkern-8mu\sqsubset}",
    "⟗": r"\mathbin{\sqsupset\mkern-8mu\bowtie\mkern-8mu\sqsubset}",
    "⋉": r"\ltimes",
    "⋊": r"\rtimes",
    "▷": r"\triangleright",
    "×": r"\times",
    "÷": r"\div",
    "∪": r"\cup",
    "∩": r"\cap",
    "∧": r"\land",
    "∨": r"\lor",
    "¬": r"\lnot",
    "≠": r"\neq",
    "≤": r"\leq",
    "≥": r"\geq",
    "→": r"\rightarrow",
    "←": r"\leftarrow",
    "||": r"\parallel",
    "%": r"\%",
}
_ESCAPES = {
    **{sign: "\\" + sign for sign in "{}$&#_%"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
_UNESCAPES = {escape: sign for sign, escape in _ESCAPES.items()}
_ESCAPE = re.compile("|".join(map(re.escape, _UNESCAPES)))

_SYMBOLS = {
    **{command: symbol for symbol, command in COMMANDS.items() if symbol != "%"},
    **{
        "\\" + name: symbol
        for symbol, names in {
            "π": "Pi",
            "ρ": "varrho",
            "⋈": "Join",
            "⟕": "leftouterjoin",
            "⟖": "rightouterjoin",
            "⟗": "fullouterjoin",
            "▷": "rhd vartriangleright",
            "∖": "setminus",
            "∧": "wedge",
            "∨": "vee",
            "¬": "neg",
            "≠": "ne",
            "≤": "le",
            "≥": "ge",
            "→": "to",
            "←": "gets",
            "*": "cdot",
        }.items()
        for name in names.split()
    },
}
_SYMBOL = "|".join(
    re.escape(command) + "(?![A-Za-z])" * command[-1].isalpha() for command in _SYMBOLS
)
_FONT = r"\\(?:math(?:it|rm|tt|sf|bf)|text(?:it|rm|tt|sf|bf|sc)?|operatorname|mbox)\{"
_QUOTED = r"'[^']*'|\"[^\"]*\"|/\*.*?(?:\*/|\Z)|(?:--\s|//)[^\r\n]*"
_CLUE = re.compile(rf"{_QUOTED}|({_SYMBOL}|{_FONT}|\\begin\{{|\\left\\\{{)", re.DOTALL)
_PART = re.compile(
    rf"""{_FONT}(?P<text>(?:\\[a-z]+\{{\}}|\\.|[^{{}}\\])*+)\}}
    |(?P<symbol>{_SYMBOL})(?:_(?P<letter>[A-Za-z0-9]))?
    |(?P<quoted>'[^']*')
    |(?P<line>\\\\\s*|\\cr\b)
    |(?P<nothing>\\(?:left|right|bigl|bigr|Bigl|Bigr|big|Big|mathbin)\b)
    |(?P<space>\\begin\{{array\}}\{{[lcr|]*\}}|\\(?:begin|end)\{{[a-z*]+\}}|\\(?:q?quad|hline)\b
        |\\[ ,;:!()\[\]]|[$&~])
    |\\(?P<sign>[{{}}_%\#])""",
    re.VERBOSE | re.DOTALL,
)


def escaped(text: str) -> str:
    return "".join(_ESCAPES.get(sign, sign) for sign in text)


def is_latex(text: str) -> bool:
    return "\\" in text and any(found[1] for found in _CLUE.finditer(text))


def without_latex(text: str) -> tuple[str, list[int]]:
    """The text in plain symbols, and for each of its places the place in the original."""
    parts, origins, end = list[str](), list[int](), 0
    for found in _PART.finditer(text):
        plain = _plain(found)
        parts += [text[end : found.start()], plain]
        origins += [*range(end, found.start()), *[found.start()] * len(plain)]
        end = found.end()
    return "".join([*parts, text[end:]]), [*origins, *range(end, len(text) + 1)]


def _plain(found: re.Match[str]) -> str:
    if found["text"] is not None:
        return _ESCAPE.sub(lambda escape: _UNESCAPES[escape[0]], found["text"])
    if found["symbol"]:
        return _SYMBOLS[found["symbol"]] + (f"_{{{found['letter']}}}" if found["letter"] else "")
    return (
        found["quoted"] or found["sign"] or ("\n" if found["line"] else " " * bool(found["space"]))
    )
