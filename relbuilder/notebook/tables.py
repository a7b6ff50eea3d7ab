"""Rows as an HTML table, in which every value is text."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from relbuilder.row_formats import change_count, is_number, row_count, shortened, shown

if TYPE_CHECKING:
    from relbuilder.connection import Cursor

SHOWN_ROWS = 50
_CELL_CHARACTERS = 2000
# Jupyter would typeset whatever stands between two dollar signs.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


def text_html(text: str, tag: str = "div", style: str = "") -> str:
    return f'<{tag} class="{_NO_MATHS}" style="{style}">{html.escape(text)}</{tag}>'


def note_html(text: str) -> str:
    return text_html(text, style="opacity:0.7;font-size:smaller")


def code_html(text: str) -> str:
    return text_html(text.rstrip(), "pre", "text-align:left;white-space:pre-wrap")


def table_html(names: Sequence[str], rows: Sequence[Sequence[Any]], note: str = "") -> str:
    """The notebook's own style sheet gives the colours, so that it suits any theme."""
    sides = ["right" if any(is_number(r[i]) for r in rows) else "left" for i in range(len(names))]
    header = "".join(_cell("th", name, side) for name, side in zip(names, sides, strict=True))
    body = "".join(
        f"<tr>{''.join(_cell('td', x, side) for x, side in zip(row, sides, strict=True))}</tr>"
        for row in rows
    )
    return (
        f'<div class="{_NO_MATHS}" style="overflow-x:auto"><table style="margin:0 0 0.3em">'
        f"<thead><tr>{header}</tr></thead><tbody>{body}</tbody></table></div>"
        + (note and note_html(note))
    )


def _cell(tag: str, value: Any, side: str) -> str:
    text = shortened(shown(value), _CELL_CHARACTERS)
    style = f"text-align:{side};white-space:pre-wrap"
    if value is None:
        style += ";opacity:0.55;font-style:italic"
    return f'<{tag} style="{style}">{html.escape(text)}</{tag}>'


def cursor_html(cursor: Cursor) -> str:
    """The next rows, which can still be fetched."""
    if cursor.description is None:
        return note_html(change_count(cursor.rowcount))
    names = [column.name for column in cursor.description]
    if cursor.is_stream:
        return table_html(names, [], "A stream: loop over the cursor for its rows")
    rows = cursor.peek(SHOWN_ROWS + 1)
    if names == ["PLAN"] and len(rows) == 1 and isinstance(rows[0][0], str):
        return code_html(rows[0][0])
    note = f"The first {SHOWN_ROWS} rows" if len(rows) > SHOWN_ROWS else row_count(len(rows))
    return table_html(names, rows[:SHOWN_ROWS], note)
