"""Operands go into templates with the parentheses that they need, and modifiers onto calls."""

from __future__ import annotations

import pytest

from relbuilder.sql_writer.fragments import Sql
from relbuilder.sql_writer.templates import Modifiers, parse, with_modifiers
from rex.errors import NotSupportedError


@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [
        ("{0} - b", "x - y", "x - y - b"),
        ("a - {0}", "x - y", "a - (x - y)"),
        ("a - {0}", "x // y", "a - x // y"),
        ("a-{0}", "-x * y", "a-(-x * y)"),
        ("-{0}", "-x", "-(-x)"),
        ("{0} IS NULL", "x = y", "(x = y) IS NULL"),
        ("{0} NOT LIKE b", "NOT x", "(NOT x) NOT LIKE b"),
        ("NOT {0}", "x IS DISTINCT FROM y", "NOT x IS DISTINCT FROM y"),
        ("a AND {0}", "x OR y", "a AND (x OR y)"),
        ("a BETWEEN b AND {0}", "x = y", "a BETWEEN b AND (x = y)"),
        ("{0}[1]", "x || y", "(x || y)[1]"),
        ("{0} + 1", "x AT TIME ZONE y", "(x AT TIME ZONE y) + 1"),
        ("{0} + 1", "x << y", "(x << y) + 1"),
        ("{0} * 2", "CASE WHEN x THEN y + 1 END", "CASE WHEN x THEN y + 1 END * 2"),
        ("log({0}, 'a{0}''{*}')", "x OR y", "log(x OR y, 'a{0}''{*}')"),
        ("{'k': [{*}]}", "x + y", "{'k': [x + y]}"),
    ],
)
def test_filling(outer, inner, expected):
    assert parse(outer).fill([parse(inner).fill([])]).text == expected


def test_repetition_is_declined_before_it_explodes():
    sql = Sql("x")
    with pytest.raises(NotSupportedError):
        for _ in range(12):
            sql = parse("{0} * {0}").fill([sql])


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("ln(sum({0}))", "ln(sum(DISTINCT {0} ORDER BY k) FILTER (WHERE p) OVER w)"),
        (
            "sum({0} ORDER BY {0}) FILTER (WHERE a OR b)",
            "sum(DISTINCT {0} ORDER BY {0}) FILTER (WHERE p AND ( a OR b)) OVER w",
        ),
    ],
)
def test_modifiers(template, expected):
    modifiers = Modifiers(distinct="DISTINCT", order="k", filter="p", over="w")
    assert with_modifiers(template, modifiers, frozenset({"SUM"})) == expected
