"""Typed literals and intervals, which are read from the tokens."""

from __future__ import annotations

import re
from decimal import Decimal

from sqlglot.tokenizer_core import Token

from relbuilder.sql import tokens
from relbuilder.sql.dialect_casts import local_time
from relbuilder.sql.source import Source
from relbuilder.sql.tokens import Item, T, at, kind_at, word
from rex import intervals, types
from rex.calls import call
from rex.errors import DataError
from rex.literals import converted, literal
from rex.nodes import RexLiteral, RexNode

Rewritten = tuple[list[Item], int] | None

# Each unit as a multiple of one of the standard's.
_UNITS = {
    **{name: (name, Decimal(1)) for name in intervals.SIZES},
    "MILLENNIUM": ("YEAR", Decimal(1000)),
    "CENTURY": ("YEAR", Decimal(100)),
    "DECADE": ("YEAR", Decimal(10)),
    "QUARTER": ("MONTH", Decimal(3)),
    "MON": ("MONTH", Decimal(1)),
    "WEEK": ("DAY", Decimal(7)),
    "MIN": ("MINUTE", Decimal(1)),
    "SEC": ("SECOND", Decimal(1)),
    "MILLISECOND": ("SECOND", Decimal("0.001")),
    "MICROSECOND": ("SECOND", Decimal("0.000001")),
}
_AMOUNT = re.compile(r"\s*([-+]?\d{1,12}(?:\.\d*)?)\s*([A-Za-z]+)|\s*([-+]?\d+:[\d:.]+)")


def typed_literal(source: Source, items: list[Item], position: int) -> Rewritten:
    """`DATE '2024-02-29'`, and the like."""
    following = word(at(items, position + 1))
    if kind_at(items, position + 1) is not T.STRING and following not in ("WITH", "WITHOUT"):
        return None
    if following and word(at(items, position + 2)) not in ("TIME", "LOCAL"):
        return None
    if not following and word(items[position]) == "DATE":
        type, end = types.DATE, position + 1
    else:
        type, end = source.read_type(items, position)
    text = at(items, end)
    if not isinstance(text, Token) or text.token_type is not T.STRING:
        return None
    if type.name in types.DATETIMES and type.name != "DATE":
        fraction = re.search(r"\.(\d*)", text.text)
        type = types.sized(type.name, min(len(fraction[1]), 6) if fraction else 0)
    constant = converted(literal(local_time(text.text, type, source.dialect.name)), type)
    if constant is None:
        raise source.error(f"{text.text!r} is not a valid {type.name}", text)
    return [source.noted(constant, items[position])], end + 1


def qualifier(source: Source, items: list[Item], position: int) -> tuple[str, Decimal, int] | None:
    """The qualifier that starts there, how many of its units one stands for, and where it ends."""
    name = word(at(items, position)).removesuffix("S")
    if name not in _UNITS:
        return None
    if name not in intervals.SIZES:
        return *_UNITS[name], position + 1
    marker = tokens.token(T.VAR, "INTERVAL", items[position])
    type, end = source.read_type([marker, *items[position : position + 6]], 0)
    if not type.unit:
        raise source.error(f"a literal cannot have the type {type}", items[position])
    return type.unit, Decimal(1), position + end - 1


def interval(source: Source, items: list[Item], position: int) -> Rewritten:
    """`INTERVAL '1-2' YEAR TO MONTH`, `INTERVAL '3 days'`, `INTERVAL 3 DAY`, `INTERVAL (n) DAY`."""
    first, sign = items[position], word(at(items, position + 1))
    position += 2 if sign in ("-", "+") else 1
    value = at(items, position)
    if value is None:
        return None
    end = position + 1
    while kind_at(items, end) is T.DOT or (
        kind_at(items, end) is T.L_PAREN and word(items[end - 1])
    ):
        end += 2 if kind_at(items, end) is T.DOT else 1
    found = qualifier(source, items, end)
    if isinstance(value, Token) and value.token_type in (T.STRING, T.NUMBER):
        if found is None and value.token_type is T.NUMBER:
            return None
        try:
            parts = (
                _read(value.text, sign == "-", *found[:2])
                if found
                else _read_words(value.text, sign == "-")
            )
        except DataError:
            parts = []
        if not parts:
            raise source.error(f"{value.text!r} is not a valid interval", value)
        # Months and days have no common unit, so the two parts are added one after the other.
        note = parts[0] if len(parts) == 1 else MixedInterval(parts)
        return [source.noted(note, first)], found[2] if found else end
    if found is None:
        return None
    (one,) = _read("1", sign == "-", re.split("[ (]", found[0])[0], found[1])
    product = [*items[position:end], tokens.token(T.STAR, "*", first), source.noted(one, first)]
    return [tokens.group([product], first)], found[2]


class MixedInterval(list[RexLiteral]):
    """An interval with both months and days, such as '1 month 2 days'."""

    def applied_to(self, operator: str, moment: RexNode) -> RexNode:
        for part in self:
            moment = call(operator, moment, part)
        return moment


def _read(text: str, negated: bool, unit: str, multiple: Decimal) -> list[RexLiteral]:
    type, text = types.interval(unit), text.strip()
    value = intervals.parse(text, type) if multiple == 1 else None
    if value is None and " TO " not in unit and re.fullmatch(r"[-+]?\d{1,12}(\.\d*)?", text):
        count = Decimal(text) * multiple
        if type.name == types.DAY_TIME or count * intervals.SIZES[unit.partition("(")[0]] % 1 == 0:
            value = intervals.of_units(count, type)
    if value is None:
        return []
    return [
        RexLiteral(intervals.of_ticks(intervals.ticks(value) * (-1 if negated else 1), type), type)
    ]


def _read_words(text: str, negated: bool) -> list[RexLiteral]:
    amounts = _AMOUNT.findall(text)
    if _AMOUNT.sub("", text).strip():
        return []
    totals: dict[str, RexLiteral] = {}
    for count, name, clock in amounts:
        if clock:
            parts = _read(
                clock,
                negated,
                f"HOUR TO {'SECOND' if clock.count(':') > 1 else 'MINUTE'}",
                Decimal(1),
            )
        else:
            unit = _UNITS.get(name.upper().removesuffix("S"))
            parts = _read(count, negated, *unit) if unit else []
        if not parts:
            return []
        (part,) = parts
        if earlier := totals.get(part.type.name):
            part = literal(
                intervals.of_ticks(intervals.ticks(earlier.value + part.value), part.type)
            )
        totals[part.type.name] = part
    return [totals[name] for name in (types.YEAR_MONTH, types.DAY_TIME) if name in totals]
