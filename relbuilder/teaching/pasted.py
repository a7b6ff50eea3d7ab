"""What comes with a query that was typed in a word processor, or for another system."""

from __future__ import annotations

import re

_SIGNS = {"≥": ">=", "≤": "<=", "≠": "<>", "；": ";", "，": ",", "（": "(", "）": ")"}
_SIGNS |= dict.fromkeys("\xa0\u200b\u202f\u3000\ufeff", " ")
_COMMENT = r"--.*|/\*(?s:.*?)(?:\*/|\Z)|^[ \t]*(?:#|//).*|(?<=[\s;])(?:#|//)(?![ \t]*\d|>).*"
_PIECE = re.compile(
    rf"""(?P<quoted>'[^'\n]*'|"[^"\n]*")|(?P<comment>{_COMMENT})"""
    r"|[‘’](?P<single>[^‘’'\n]*)[’']|[“”„](?P<double>[^“”„\n\"]*)[”“\"]"
    rf"|(?P<sign>[{''.join(_SIGNS)}])",
    re.MULTILINE,
)
# Further down, these could be a remainder or a difference. A word processor makes a dash of `--`.
_HEADING = re.compile(r"(?:\s*+(?:[%–—]|[\w .]++: ).*+\n)*+")
_MATHEMATICS = re.compile(r"\A\s*+\$+(?=\s*\\)|(?<![\w$])\$++(?=\s*+\Z)")


def tidied(text: str) -> str:
    """With plain quotes and signs, and no comments or heading. Each line stays in its place.

    >>> tidied("Name: Ada\\nprice ≥ 5 AND genre = ‘a # b’ # dear").strip()
    "price >= 5 AND genre = 'a # b'"
    """
    text = re.sub(r"\r(?!\n)", "\n", text)
    text = _HEADING.sub(_blank, _PIECE.sub(_plain, text), count=1)
    return _MATHEMATICS.sub(_blank, text)


def _plain(piece: re.Match[str]) -> str:
    match piece.lastgroup:
        case "comment":
            return _blank(piece)
        case "single":
            return f"'{piece['single']}'"
        case "double":
            return f'"{piece["double"]}"'
    return _SIGNS.get(piece[0], piece[0])


def _blank(piece: re.Match[str]) -> str:
    return re.sub(".", " ", piece[0])
