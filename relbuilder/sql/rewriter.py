"""Walks a statement's tokens, and rewrites them into ones that sqlglot reads as we mean them."""

from __future__ import annotations

from sqlglot.tokenizer_core import Token

from relbuilder.sql import rewrites
from relbuilder.sql.source import Source
from relbuilder.sql.tokens import Group, Item, T, at, word


def rewrite(source: Source, items: list[Item]) -> list[Token]:
    """The tokens of a statement, or of a part of one, for sqlglot's parser."""
    if word(at(items, 0)) == "CREATE":
        items = rewrites.column_types_noted(source, items)
    output: list[Token] = []
    _rewrite_level(source, items, output, "")
    return output


def _rewrite_level(source: Source, items: list[Item], output: list[Token], callee: str) -> None:
    if source.mentions_patterns:
        items = rewrites.patterns_as_calls(source, items)
    done = 0
    for position in _notable(items):
        if position >= done:
            output += items[done:position]  # type: ignore[arg-type]
            found = rewrites.rewritten(source, items, position, callee)
            replacement, done = found or ([items[position]], position + 1)
            for each in replacement:
                if isinstance(each, Group):
                    _add_group(source, each, output)
                else:
                    output.append(each)
    output += items[done:]  # type: ignore[arg-type]


def _notable(items: list[Item]) -> list[int]:
    """Where a rewrite may start: at brackets, at the name before them, or at a word of ours."""
    found: list[int] = []
    for position, item in enumerate(items):
        if isinstance(item, Group):
            found += position - 1, position
        elif item.text.upper() in rewrites.TRIGGERS:
            found.append(position)
    return found


def _add_group(source: Source, group: Group, output: list[Token]) -> None:
    if group.token_type is T.L_BRACKET and output:
        output[-1:] = rewrites.not_a_type(output[-1], source.dialect)
    is_named = output and output[-1].token_type is not T.STRING
    callee = output[-1].text.upper().rstrip() if is_named else ""
    output.append(group.open)
    _rewrite_level(source, group.items, output, callee)
    group.close.comments = ["sqlglot.anonymous"] if callee.isidentifier() else []
    output.append(group.close)
