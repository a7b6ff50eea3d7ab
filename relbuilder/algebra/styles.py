"""The three ways to spell a script, each made from the writer's one form, token by token."""

from __future__ import annotations

import re

from relbuilder.algebra.latex import COMMANDS, escaped
from relbuilder.algebra.parsing import is_keyword, phrase_words
from relbuilder.algebra.symbols import WORDS
from relbuilder.algebra.tables import ONE_ROW
from relbuilder.algebra.tokens import QUOTED, STRING, TOKEN, WORD
from rex.errors import unknown_name

STYLES = ("unicode", "words", "latex")
_NAME = re.compile(f"{QUOTED}|{WORD}")
_CELL = re.compile(rf"(?:{STRING}|{QUOTED}|\([^)]*\)|[^\s,])+")
# LaTeX spaces signs by itself, and runs these together.
_WORDY = ("name", "string", "number", "position", "star", "parameter", "flag")


def styled(text: str, style: str) -> str:
    if style not in STYLES:
        raise unknown_name("style", str(style), STYLES)
    tokens = [(str(found.lastgroup), found[0]) for found in TOKEN.finditer(text)]
    if style == "latex":
        return _latex(tokens)
    spelled = {"_{": " ", "}": ""} | (WORDS if style == "words" else {})
    return "".join(spelled.get(token, token) if kind == "sign" else token for kind, token in tokens)


def _latex(tokens: list[tuple[str, str]]) -> str:
    parts, padded = [], [("", ""), *tokens, ("", "")]
    for before, (kind, token), after in zip(padded, tokens, padded[2:], strict=False):
        if kind == "space" and "\n" in token:
            parts.append(" \\\\\n")
        elif kind == "space":
            touches = (before[0] in _WORDY or before[1] == ")") and after[0] in _WORDY
            opens = before[0] == "name" and after[1] == "("
            parts.append(
                r" \; " if touches or opens else "" if before[1] == "}" and after[1] == "(" else " "
            )
        elif kind == "sign":
            command = COMMANDS.get(token, token.replace("−", "-"))
            parts.append(
                command + " " * (command[-1].isalpha() and after[0] not in ("space", "sign"))
            )
        elif kind == "table":
            parts.append(_table(token))
        elif kind == "name" and (after[1] == "(" or is_keyword(token) or token in phrase_words()):
            parts.append(rf"\text{{{escaped(token)}}}")
        elif kind == "name":
            parts.append(_NAME.sub(_name, token))
        else:
            parts.append(rf"\text{{{escaped(token)}}}" if kind in ("string", "flag") else token)
    text = "".join(parts)
    return f"\\begin{{array}}{{l}}\n{text}\n\\end{{array}}" if "\n" in text else text


def _name(found: re.Match[str]) -> str:
    font = "mathit" if found[0].isascii() and found[0].isidentifier() else "text"
    return rf"\{font}{{{escaped(found[0])}}}"


def _table(text: str) -> str:
    if text == ONE_ROW:
        return r"\left\{()\right\}"
    rows = [_CELL.findall(line) for line in text[1:-1].strip().split("\n")]
    lines = [" & ".join(rf"\text{{{escaped(cell)}}}" for cell in row) for row in rows]
    body = f"{lines[0]} \\\\ \\hline " + " \\\\ ".join(lines[1:])
    return rf"\left\{{\begin{{array}}{{{'l' * len(rows[0])}}} {body} \end{{array}}\right\}}"
