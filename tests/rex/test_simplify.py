"""Simplifying makes an expression plainer, and never changes its value or brings in an error."""

from __future__ import annotations

import datetime
import random
from decimal import Decimal

import pytest

from rex import RexInputRef, call, evaluate, literal, types
from rex.calls import and_, not_, or_
from rex.casts import cast, cast_exactly
from rex.errors import DataError
from rex.functions.comparison import COMPARISONS
from rex.guards import unguarded
from rex.literals import null
from rex.search import between, in_list
from rex.simplify import Simplifier, simplify
from rex.simplify.padding import is_null_without, is_untrue_without
from rex.simplify.reduction import Reducer

DECIMAL, CHAR = types.decimal(4, 1), types.sized("CHAR", 2)
VALUES = {
    types.INTEGER: [0, 1, 2, -1, 3, 2**31 - 1, -(2**31)],
    types.BOOLEAN: [False, True],
    types.BIGINT: [0, 1, 2**40],
    types.DOUBLE: [0.0, -0.0, 1.0, 1.5, float("inf"), float("nan")],
    DECIMAL: [Decimal("0.0"), Decimal("1.0"), Decimal("1.5"), Decimal("999.9")],
    types.VARCHAR: ["", "1", "a", "a ", "%"],
    CHAR: ["a ", "1 ", "ab"],
    types.DATE: [datetime.date(2020, 2, 29), datetime.date(2021, 1, 1)],
}
NUMBERS = [types.INTEGER, types.INTEGER, types.INTEGER, types.BIGINT, types.DOUBLE, DECIMAL]
FAMILIES = [NUMBERS, NUMBERS, NUMBERS, [types.VARCHAR, CHAR], [types.BOOLEAN], [types.DATE]]
TESTS = [f"IS {negated}{value}" for negated in ("", "NOT ") for value in ("TRUE", "FALSE")]
#: Two nullable fields of each type, and one that is NOT NULL.
FIELDS = [
    RexInputRef(i, type)
    for i, type in enumerate(t.with_nullable(n) for t in VALUES for n in (True, True, False))
]
x, y, n, p, q, _ = FIELDS[:6]
text = FIELDS[15]


def f(name, *operands):
    return call(name, *(o if hasattr(o, "refs") else literal(o) for o in operands))


@pytest.mark.parametrize(
    ("expr", "exactly", "in_a_filter"),
    [
        (not_(not_(p)), "$3", "$3"),
        (not_(and_([f("<", x, y), p])), "OR(>=($0, $1), NOT($3))", "OR(>=($0, $1), NOT($3))"),
        (and_([f(">", x, 1), f("<=", x, 5)]), *["SEARCH($0, Sarg[(1..5]])"] * 2),
        (and_([f("=", x, 1), f("=", x, 2)]), "AND(null, IS NULL($0))", "false"),
        (or_([f("<>", x, 1), f("<>", x, 2)]), "OR(null, IS NOT NULL($0))", "IS NOT NULL($0)"),
        (f("=", n, n), "true", "true"),
        (or_([p, and_([p, q])]), "$3", "$3"),
        (or_([f("=", n, 0), and_([f("<>", n, 0), p])]), *["OR(=($2, 0), $3)"] * 2),
        (f("IS TRUE", p), "IS TRUE($3)", "$3"),
        (f("IS NULL", f("+", x, n)), "IS NULL($0)", "IS NULL($0)"),
        (f("CASE", p, True, False), "IS TRUE($3)", "$3"),
        (not_(f("CASE", p, False, q)), "OR(IS TRUE($3), AND(IS NOT TRUE($3), NOT($4)))", None),
        (f("LIKE", text, "%%"), "OR(null, IS NOT NULL($15))", "IS NOT NULL($15)"),
        (f("COALESCE", x, n, y), "COALESCE($0, $2)", None),
        (f("ABS", f("ABS", f("+", x, 0))), "ABS($0)", None),
        # The division stays behind its guard.
        (f("CASE", f("=", n, 0), False, f(">", f("/", 6, n), 1)), None, None),
    ],
    ids=str,
)
def test_plainer(expr, exactly, in_a_filter):
    assert str(simplify(expr)) == (exactly or str(expr))
    if in_a_filter:
        assert str(simplify(expr, unknown_as=False)) == in_a_filter


@pytest.mark.parametrize(
    ("known", "expr", "reduced"),
    [
        ([f(">", x, 10)], and_([f(">", x, 5), p]), "$3"),
        ([f("=", x, 10)], f("+", f("*", x, 2), y), "+(20, $1)"),
        ([f("IS NULL", x)], f("COALESCE", x, y), "$1"),
        ([], f("=", f("CASE", f("=", n, 7), 1, 2), 1), "=($2, 7)"),
        ([], f("SPLIT", "a,b", ","), "ARRAY('a':VARCHAR, 'b':VARCHAR)"),
        # The error waits for a row that reaches it.
        ([f("=", x, 0)], f("CASE", p, f("/", 1, x), 2), "CASE($3, /(1, 0), 2)"),
    ],
    ids=str,
)
def test_reduced(known, expr, reduced):
    assert str(Reducer(known).reduce(expr)) == reduced


def test_what_padding_does():
    assert is_null_without(f("CASE", p, f("-", x), x), x.refs)
    assert not is_null_without(f("COALESCE", x, 0), x.refs)
    assert is_untrue_without(f(">", f("COALESCE", x, 0), 1), x.refs)
    assert not is_untrue_without(or_([f(">", x, 1), p]), x.refs)


def test_guards():
    first, later = f("/", 1, x), f("/", 1, y)
    always = unguarded([f("COALESCE", first, later)])
    assert first in always and later not in always


class Writer:
    """Random expressions over a few fields. Parts recur, which is when rewrites have work."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.made = {type: [] for type in VALUES}
        # With one type, terms bear on each other more often.
        self.families = self.pick([FAMILIES, [[types.INTEGER]]])

    def row(self):
        return [self.value(ref.type) for ref in FIELDS]

    def value(self, type):
        is_null = type.nullable and self.random.random() < 0.3
        return None if is_null else self.pick(VALUES[type.with_nullable(False)])

    def constant(self, type):
        value = self.value(type.with_nullable(self.random.random() < 0.3))
        return null(type) if value is None else cast(literal(value), type)

    def of(self, type, depth):
        made = self.made[type]
        if made and self.random.random() < 0.25:
            return self.pick(made)
        if depth <= 0:
            fields = [ref for ref in FIELDS if ref.type.is_like(type)]
            return self.pick([*fields, self.constant(type)])
        options = [self.choice, *[self.test if type is types.BOOLEAN else self.computed] * 4]
        made.append(cast(self.pick(options)(type, depth - self.pick([1, 1, 2])), type))
        return made[-1]

    def choice(self, type, depth):
        a, b, c = (self.of(type, depth) for _ in range(3))
        when, other = (self.of(types.BOOLEAN, depth) for _ in range(2))
        cases = [f("CASE", when, a, b), f("CASE", when, a, other, b, c)]
        return self.pick([*cases, f("COALESCE", a, b, c), f("NULLIF", a, b)])

    def computed(self, type, depth):
        a, b = self.of(type, depth), self.pick([self.of(type, depth), self.constant(type)])
        if type is types.DATE:
            return a
        if self.families is FAMILIES and self.random.random() < 0.3:
            source = self.of(self.pick([*NUMBERS, types.VARCHAR, CHAR]), depth)
            return cast_exactly(source, type.with_nullable(self.random.random() < 0.9))
        if type.family == "STRING":
            return self.pick([f("||", a, b), f("UPPER", a)])
        return self.pick([*(f(op, a, b) for op in "+-*//"), f("-", a), f("+", a), f("ABS", a)])

    def test(self, _, depth):
        if self.random.random() < 0.55:
            terms = [self.of(types.BOOLEAN, depth) for _ in range(self.pick([2, 2, 3]))]
            logic = [and_(terms), or_(terms)] * 2
            return self.pick([*logic, not_(terms[0]), f(self.pick(TESTS), terms[0])])
        family = self.pick(self.families)
        a, b = (self.of(self.pick(family), self.pick([0, depth])) for _ in range(2))
        low, high = (self.constant(self.pick(family)) for _ in range(2))
        compare = self.pick([*COMPARISONS, "IS DISTINCT FROM", "IS NOT DISTINCT FROM"])
        options = [f(compare, a, b), f(compare, a, low), f(compare, low, a), f(compare, a, high)]
        options += [in_list(a, [low, high]), between(a, low, high)]
        options += [f("LIKE", a, b)] if CHAR in family else []
        return self.pick([*options, f("IS NULL", a), f("IS NOT NULL", a)])


def outcome(expr, row):
    try:
        return evaluate(expr, row)
    except DataError as error:
        return error


def check(seed):
    writer = Writer(seed)
    type = writer.pick([*[types.BOOLEAN] * 12, *VALUES])
    expr, rows = writer.of(type, writer.pick([2, 3, 4])), [writer.row() for _ in range(24)]
    fact = writer.of(types.BOOLEAN, 1)
    for known in ([], [fact]):
        seen = [row for row in rows if all(outcome(term, row) is True for term in known)]
        ways = [Simplifier(known).simplify, Simplifier(known, fold=True).simplify]
        for unknown_as in (None, False, True) if type is types.BOOLEAN else (None,):
            for simple in {way(expr, unknown_as) for way in (*ways, Reducer(known).reduce)}:
                assert unknown_as is not None or expr.type.admits(simple.type), (expr, simple)
                for row in seen if simple is not expr else ():
                    want, got = outcome(expr, row), outcome(simple, row)
                    want, got = (unknown_as if v is None else v for v in (want, got))
                    is_same = isinstance(want, DataError) or repr(want) == repr(got)
                    assert is_same, (known, unknown_as, expr, simple, row, want, got)


@pytest.mark.parametrize("first", range(0, 500, 100))
def test_random_expressions_keep_their_values(first):
    for seed in range(first, first + 100):
        check(seed)
