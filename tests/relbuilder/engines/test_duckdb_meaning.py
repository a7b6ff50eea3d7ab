"""DuckDB gives each cast and core operator the value, or the error, that Python gives it."""

from __future__ import annotations

import datetime as dt
import functools
import itertools
import math
import os
import random
import uuid
from decimal import Decimal

import pytest

from planner.nodes import Aggregate, Filter, Project, TableScan
from planner.tables import TableDescription
from relbuilder.adapters.memory import MemoryTable
from relbuilder.engines.duckdb import DuckDBEngine
from relbuilder.engines.execution import Run
from rex import RexCall, RexInputRef, RexLiteral, aggregate_call, call, literal, types
from rex.compiler import Compiler, data_errors, new_context
from rex.conversions import converter
from rex.errors import DataError, ProgrammingError
from rex.functions.conversion import CAST, TRY_CAST
from rex.search import between, in_list
from rex.type_system import CALCITE, DEFAULT
from rex.types import decimal, sized
from rex.values import Months, row_maker

#: For a longer search, set this variable to 5 or more.
THOROUGHNESS = int(os.environ.get("RELBUILDER_THOROUGHNESS", "1"))
POINT = types.row_of(["x", "y"], [types.INTEGER.with_nullable(True)] * 2)
NUMBER_TEXTS = """
    0 -0 1 -1 2 7 -7 127 128 -128 -129 0.5 -0.5 2.5 2.675 1.005 15.6 -15.69 99.99 99.999 999.5
    32767 2147483647 -2147483648 2147483648 9223372036854775807 -9223372036854775808 0.00001
    0.000049999 0.1 1e16 1.5e20 9999999999999.99 1234567.125 1e-7 2e38 1e308 2e28 -1e37
    99999999999999999999999999999999999999 0.99999999999999999999999999 nan inf -inf
""".split()  # noqa: SIM905
TEXTS = [
    *NUMBER_TEXTS,
    *("", " ", " 12 ", "\t12\n", "\u00a012\u3000", "+5", "1_000", "0x10", "1e2", ".5", "5.", "1 2"),
    *("true", " YES", "f", "on", "ab ", "é😀z", "it's", "a\\b", "a\0b", "Infinity", "-NaN", "info"),
    *("2024-02-29", "2023-02-29", "2024-1-2 3:4", "2024-01-02T03:04:05.6789019Z", "0000-01-01"),
    *("2024-01-02 00:30:00+01:30", "2024-01-02 23:00 -02", "2024-01-02 24:00:00", "epoch"),
    *("2024/01/02", "10:30:15.25", "2024-01-02 10:00:60", "2024-13-01", "9999-12-31 23:59:59."),
]
MOMENTS = [
    dt.datetime(2024, 2, 29, 23, 59, 59, 999_999),
    dt.datetime(1969, 12, 31, 0, 0, 1, 120_500),
    dt.datetime(1, 1, 1),
    dt.datetime(1582, 10, 10, 12),
]
NUMBER_TYPES = [
    *(types.TINYINT, types.INTEGER, types.BIGINT, types.REAL, types.DOUBLE),
    *(decimal(2, 2), decimal(4, 2), decimal(15, 2), decimal(19, 5), decimal(38), decimal(38, 10)),
]
TEXT_TYPES = [types.VARCHAR, sized("VARCHAR", 3), sized("CHAR", 4)]
MOMENT_TYPES = [
    *(types.DATE, types.TIME, sized("TIME", 0), types.TIMESTAMP, sized("TIMESTAMP", 3)),
    *(types.TIMESTAMP_TZ, sized(types.ZONED, 0)),
]
OTHER_VALUES = {
    types.BOOLEAN: [True, False],
    types.VARBINARY: [b"", b"ab", b"\xff\0'", "é".encode(), b"0123456789abcdef"],
    sized("BINARY", 3): [b"ab\0", b"abc"],
    types.UUID: [uuid.UUID(int=1), uuid.UUID(int=2**127 + 5)],
    types.MONTHS: [Months(0), Months(-14), Months(150)],
    types.DURATION: [dt.timedelta(0), dt.timedelta(-1, 5, 250), dt.timedelta(45)],
    types.array_of(types.DOUBLE.with_nullable(True)): [[], [1.5, None], [1.5, 2.0], [math.nan]],
    types.array_of(types.INTEGER): [[], [1], [1, 300]],
    types.array_of(sized("CHAR", 2)): [["1 "], ["ab", "2 "]],
    types.map_of(types.VARCHAR, types.DOUBLE): [{}, {"a": 1.5, "b": 1e20}],
    types.map_of(types.VARCHAR, types.INTEGER): [{"b": 2, "a": 1}, {"a": 1, "b": 2}],
    POINT: [row_maker(POINT.names)(*pair) for pair in [(1, None), (1, 2), (None, None)]],
    types.row_of(["y", "x"], [types.VARCHAR, types.TINYINT]): [row_maker(("y", "x"))("5", 6)],
}
ALL_TYPES = [*NUMBER_TYPES, *TEXT_TYPES, *MOMENT_TYPES, *OTHER_VALUES]


def values_of(type):
    if type in OTHER_VALUES:
        return [*OTHER_VALUES[type], None]
    source, given = (types.TIMESTAMP, MOMENTS) if type in MOMENT_TYPES else (types.VARCHAR, TEXTS)
    found = {}
    for each in NUMBER_TEXTS if type in NUMBER_TYPES else given:
        if (value := outcome(converter(source, type), each)) is not DataError:
            found[repr(value)] = value
    return [*found.values(), None]


def outcome(function, *arguments):
    try:
        with data_errors():
            return function(*arguments)
    except DataError:
        return DataError


def columns(*column_types):
    return [RexInputRef(i, type.with_nullable(True)) for i, type in enumerate(column_types)]


def agree(ours, theirs):
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-15) or (ours != ours and theirs != theirs)
    return repr(ours) == repr(theirs)


class Comparer:
    def __init__(self):
        self.engine = DuckDBEngine()

    def run(self, make_plan, fields, rows):
        """The first column, DataError, or None if DuckDB declines."""
        row_type = types.row_of([f"c{x.index}" for x in fields], [x.type for x in fields])
        plan, table = (
            make_plan(TableScan(TableDescription(("t",), row_type))),
            MemoryTable(row_type, rows),
        )
        if not self.engine.supports(plan, lambda _: table):
            return None
        result = self.engine.prepare(plan, None)(Run(new_context(), lambda _: table))
        return outcome(lambda: [row[0] for row in result.rows()])

    def differences(self, expr, fields, rows, failures=3):
        """Rows that fail need a query each, so only a sample of those is tried."""

        def run(rows):
            return self.run(lambda scan: Project(scan, (expr,), ("result",)), fields, rows)

        compute = compiled(expr, len(fields))
        expected = [(row, outcome(compute, row)) for row in rows]
        good = [pair for pair in expected if pair[1] is not DataError]
        bad = [pair for pair in expected if pair[1] is DataError]
        found = run([row for row, _ in good])
        if found is None:
            return []
        if found is DataError:
            while len(good) > 1:
                half = good[: len(good) // 2]
                good = half if run([row for row, _ in half]) is DataError else good[len(half) :]
            found = [DataError]
        bad = random.Random(len(bad)).sample(bad, min(len(bad), failures))
        pairs = zip([*good, *bad], [*found, *(run([row]) for row, _ in bad)], strict=True)
        kinds = [str(x.type) for x in fields]
        return [
            f"{expr} as {expr.type} of {kinds} {row}: {ours!r}, but DuckDB gave {theirs!r}"
            for (row, ours), theirs in pairs
            if not agree(ours, theirs)
        ][:3]


def compiled(expr, width):
    compiler = Compiler()
    code = compiler.value(expr, [f"row[{i}]" for i in range(width)])
    return compiler.run(f"compute = lambda row: {code}")["compute"]


@pytest.fixture(scope="module")
def comparer():
    comparer = Comparer()
    yield comparer
    comparer.engine.close()


def pairs_of(a, b, count=250):
    rows = list(itertools.product(values_of(a), values_of(b)))
    return random.Random(1).sample(rows, min(len(rows), count * THOROUGHNESS))


def some(cases, count):
    cases = list(cases)
    return random.Random(2).sample(cases, min(len(cases), count * THOROUGHNESS))


@pytest.mark.parametrize("source", ALL_TYPES, ids=str)
def test_casts(comparer, source):
    fields, rows = columns(source), [(value,) for value in values_of(source)]
    problems = []
    for target in ALL_TYPES:
        for op in (CAST, TRY_CAST) if converter(source, target) else ():
            expr = RexCall(op, tuple(fields), target.with_nullable(True))
            problems += comparer.differences(expr, fields, rows, THOROUGHNESS)
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize("type", ALL_TYPES, ids=str)
def test_null_cast_to_not_null_is_an_error(comparer, type):
    fields, rows = columns(type), [(value,) for value in values_of(type)]
    assert comparer.differences(RexCall(CAST, tuple(fields), type), fields, rows) == []


@pytest.mark.parametrize("type", [t for t in ALL_TYPES if not t.types], ids=str)
def test_literals(comparer, type):
    values = values_of(type)
    row = call("ROW", *(RexLiteral(value, type.with_nullable(True)) for value in values))
    assert comparer.differences(row, columns(types.INTEGER), [(1,)]) == []


@pytest.mark.parametrize("system", [DEFAULT, CALCITE], ids=["default", "calcite"])
@pytest.mark.parametrize("operator", ["+", "-", "*", "/", "MOD"])
def test_arithmetic(comparer, operator, system):
    problems = []
    for a, b in some(itertools.product(NUMBER_TYPES, repeat=2), 25):
        fields = columns(a, b)
        expr = call(operator, *fields, system=system)
        problems += comparer.differences(expr, fields, pairs_of(a, b))
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize("type", NUMBER_TYPES, ids=str)
def test_arithmetic_with_constants(comparer, type):
    (x,) = fields = columns(type)
    exprs = [call("-", x), call("+", x, literal(100)), call("*", literal(-2), x)]
    exprs += [call("/", x, literal(-1)), call("-", literal(Decimal("0.5")), x), call("ROUND", x)]
    exprs += [
        call("ROUND", x, literal(places), system=system)
        for places in (-2, 1, 2, 7)
        for system in (DEFAULT, CALCITE)
    ]
    constants = [literal(n) for n in (1, 300, Decimal("2.5"), Decimal("0.001"), 2**40)]
    exprs += [in_list(x, constants), in_list(x, constants[:2]), between(x, *constants[:2])]
    exprs += [call("<", x, constant) for constant in constants]
    rows = [(value,) for value in values_of(type)]
    problems = [line for expr in exprs for line in comparer.differences(expr, fields, rows)]
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize("operator", ["=", "<>", "<", ">=", "IS NOT DISTINCT FROM"])
def test_comparisons(comparer, operator):
    groups = (NUMBER_TYPES, TEXT_TYPES, MOMENT_TYPES)
    mixed = [pair for group in groups for pair in itertools.permutations(group, 2)]
    problems = []
    for a, b in [*((type, type) for type in ALL_TYPES), *some(mixed, 30)]:
        fields = columns(a, b)
        try:
            expr = call(operator, *fields)
        except ProgrammingError:
            continue
        problems += comparer.differences(expr, fields, pairs_of(a, b))
    assert not problems, "\n".join(problems)


def test_nested_values(comparer):
    number, text = fields = columns(types.INTEGER, sized("CHAR", 4))
    array = call("ARRAY", number, literal(Decimal("2.5")))
    mapping = call("MAP", literal("ab"), number, literal("1"), literal(5), system=CALCITE)
    row = call("ROW", number, text)
    exprs = [array, mapping, row, call("MULTISET", text, literal("x")), call("ARRAY")]
    exprs += [call("ITEM", array, number), call("ITEM", mapping, text)]
    exprs += [call("ITEM", row, literal(2)), call("$SINGLE", text, number)]
    exprs += [in_list(text, [literal("ab"), literal("1")])]
    rows = pairs_of(types.INTEGER, sized("CHAR", 4))
    assert [line for expr in exprs for line in comparer.differences(expr, fields, rows)] == []


@pytest.mark.parametrize("system", [DEFAULT, CALCITE], ids=["default", "calcite"])
@pytest.mark.parametrize("name", ["SUM", "$SUM0", "AVG", "MIN", "MAX", "SINGLE_VALUE"])
def test_aggregates(comparer, name, system):
    choose = random.Random(3)
    for type in [*NUMBER_TYPES, types.MONTHS, types.DURATION] if system is CALCITE else ALL_TYPES:
        fields = columns(type)
        try:
            each = aggregate_call(name, *fields, system=system)
        except ProgrammingError:
            continue
        if each.arguments != tuple(fields):
            continue
        for count in (0, 1, 3):
            values = choose.choices(values_of(type), k=count)
            found = comparer.run(
                lambda scan, each=each: Aggregate(scan, (), (each,), (None,)),
                fields,
                [(value,) for value in values],
            )
            if found is not None:
                theirs = found if found is DataError else found[0]
                assert agree(outcome(folded, each, values), theirs), (type, values, theirs)


def folded(call, values):
    start, add, finish = call.function.accumulator(call)
    values = [x for x in values if x is not None or not call.function.ignores_nulls]
    if not start and not values:
        return None
    state = functools.reduce(add, values, start()) if start else functools.reduce(add, values)
    return finish(state) if finish else state


@pytest.mark.parametrize("type", [t for t in ALL_TYPES if not t.types], ids=str)
def test_filters_that_are_pushed_into_the_scan(comparer, type):
    (x,) = fields = columns(type)
    values = values_of(type)
    constants = [RexLiteral(value, type) for value in some(values[:-1], 2) + values[-4:-1]]
    conditions = [call(op, x, constant) for op in ("=", "<>", ">", "<=") for constant in constants]
    for condition in [*conditions, in_list(x, constants), call("NOT", in_list(x, constants))]:
        found = comparer.run(functools.partial(Filter, condition=condition), fields, zip(values))
        holds = compiled(condition, 1)
        assert repr(found) == repr([value for value in values if holds((value,))]), condition


def test_everyday_casts_and_arithmetic_are_not_declined(comparer):
    """The tests above pass over what DuckDB declines."""
    numbers = [types.INTEGER, types.BIGINT, types.DOUBLE, decimal(4, 2), decimal(15, 2)]
    everyday = [*numbers, *TEXT_TYPES, types.BOOLEAN, types.DATE, types.TIMESTAMP]
    for a, b in itertools.product(everyday, repeat=2):
        fields = columns(a, b)
        exprs = [RexCall(CAST, (fields[0],), fields[1].type)] if converter(a, b) else []
        if a in numbers and b in numbers:
            operations = itertools.product(("+", "*", "/", "MOD", "<"), (DEFAULT, CALCITE))
            exprs += [call(name, *fields, system=system) for name, system in operations]
        for expr in exprs:
            plan = functools.partial(Project, exprs=(expr,), names=("result",))
            assert comparer.run(plan, fields, [(None, None)]) == [None], (expr, a, b)
