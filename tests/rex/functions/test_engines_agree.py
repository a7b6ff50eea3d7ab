"""Every function, called with awkward values, keeps its declaration and agrees on both engines.

For a longer search, set RELBUILDER_FUNCTION_TRIALS to the number of calls to try of each.
"""

import math
import os
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from planner import construct
from relbuilder import DataError, NotSupportedError, ProgrammingError, RelBuilder, connect
from relbuilder.adapters.memory import MemoryTable
from relbuilder.engines.duckdb import DuckDBEngine
from rex import RexInputRef, RexLiteral, aggregate_call, call, literal, types
from rex.compiler import Compiler, data_errors, new_context
from rex.conversions import converter
from rex.functions.parameters import element_of
from rex.functions.table import FUNCTIONS, AggregateFunction, Macro, Operator
from rex.functions.time_units import SPANS
from rex.literals import flag
from rex.nodes import DYNAMIC, FALLIBLE, VOLATILE, RexLambda, RexLambdaRef, SortKey
from rex.type_system import CALCITE, DEFAULT
from rex.values import Months

TRIALS = int(os.environ.get("RELBUILDER_FUNCTION_TRIALS", "3"))
ROWS = 60

TEXTS = [
    *(
        "",
        " ",
        "a",
        "b",
        "ab",
        "abcab",
        " a b ",
        "A,b,,c",
        ",",
        "it's {0}",
        "a\nb",
        "12",
        "-1.5",
        "61ff",
    ),
    *(
        "é",
        "e\u0301x",
        "ßİΣς ǆᾳﬁ",
        "😀a",
        "\xa0a\t",
        "a\0b",
        "\\",
        "%",
        "_",
        "a%",
        "%b%",
        "_b%b",
        "a\\%",
    ),
    *("a*", "(a)(b)?", "[a-c]+$", "^.", "\\w\\b", "[[:upper:]]|,", "(", "\\1\\0", "i", "g"),
    *(
        "%Y-%m-%d %H:%M:%S.%f",
        "%a %b %-d %j %I%p %y %g",
        "YYYY Mon DD",
        "2024-02-29",
        "Asia/Tokyo",
        "ASCII",
        "hex",
    ),
    *('{"a": [1, {"b": null}], "c": "é"}', "[1.50, true]", "$", "$.a[1]", "strict $.*", "$[last]"),
]
MOMENTS = [
    datetime(2024, 2, 29, 13, 45, 30, 123456),
    datetime(2024, 1, 31),
    datetime(2023, 2, 28, 23, 59, 59, 999999),
    datetime(2023, 12, 31, 12),
    datetime(2021, 1, 3, 0, 0, 1),
    datetime(2000, 1, 1),
    datetime(1969, 12, 31, 23, 59, 59, 500000),
    datetime(1582, 10, 10, 1, 2, 3),
    datetime.min,
    datetime.max,
]
SMALL = [0, 1, 2, 3, 7, 20, 64, -1, -2, -5]
FLOATS = [0.0, -0.0, 0.5, 1.0, -1.0, 2.5, -0.29, 3.0, 1000.0, 1e300, math.inf, -math.inf, math.nan]


def nullable(type):
    return type.with_nullable(True)


VALUES = {
    types.BOOLEAN: [True, False],
    types.TINYINT: [*SMALL, 127, -128],
    types.INTEGER: [*SMALL, 2024, 2**31 - 1, -(2**31)],
    types.BIGINT: [*SMALL, 2**53 + 1, 2**63 - 1, -(2**63)],
    types.decimal(5, 2): list(
        map(Decimal, ["0.00", "0.25", "0.50", "1.00", "-1.55", "2.50", "999.99", "-999.99"])
    ),
    types.REAL: [0.0, 0.5, -2.5, 16777216.0, math.inf, math.nan],
    types.DOUBLE: FLOATS,
    types.VARCHAR: TEXTS,
    types.sized("CHAR", 3): ["   ", "a  ", "ab ", " é,", "a% "],
    types.VARBINARY: [b"", b"a", b"ab", b"\0\xff", b"abcab"],
    types.DATE: [moment.date() for moment in MOMENTS],
    types.TIME: [moment.time() for moment in MOMENTS],
    types.TIMESTAMP: MOMENTS,
    types.TIMESTAMP_TZ: [moment.replace(tzinfo=UTC) for moment in MOMENTS],
    types.MONTHS: list(map(Months, (0, 1, -1, 12, 25, -14, 120_000))),
    types.interval("DAY"): list(map(timedelta, (0, 1, -1, 45, 90_000))),
    types.DURATION: list(map(timedelta, (0, 1, -1.5, 0.01, 1e-10, -33.3333))),
    types.array_of(nullable(types.INTEGER)): [[], [None], [1], [3, 1, None, 3], [2, 1, 0, -1]],
    types.array_of(nullable(types.DOUBLE)): [[], [math.nan, 1.0, None], [0.5, math.inf, 0.5]],
    types.array_of(types.VARCHAR): [[], ["a"], ["b", "é", "", "a", "b"]],
    types.array_of(nullable(types.array_of(nullable(types.INTEGER)))): [[], [[1, None], None, []]],
    types.multiset_of(nullable(types.INTEGER)): [[], [1, 1, None], [2, 1]],
    types.map_of(types.VARCHAR, nullable(types.INTEGER)): [{}, {"b": 1, "a": None}],
}
KEYWORDS = [
    *SPANS,
    *("DOW", "DOY", "ISODOW", "ISOYEAR", "EPOCH", "EPOCH_MS", "TIMEZONE_HOUR", "WEEK_SUNDAY"),
    *("BOTH", "LEADING", "TRAILING", "YEAR_MONTH", "DAY_TIME", "NULL_ON_NULL", "ABSENT_ON_NULL"),
    *("NULL", "ERROR", "WITHOUT_ARRAY", "WITH_CONDITIONAL_ARRAY"),
]
# The engines treat these themselves, and have their own tests of them.
CORE = (
    "logic",
    "comparison",
    "arithmetic",
    "conversion",
    "nested",
    "aggregates",
    "ranking",
    "collecting",
)
LIBRARY = [
    function
    for function in dict.fromkeys(f for overloads in FUNCTIONS.values() for f in overloads)
    if function.definition.__module__.rpartition(".")[2] not in CORE
]


def some_operand(rng, parameter, earlier, position, may_be_constant):
    if parameter.accepts == {"SYMBOL"}:
        return flag(rng.choice(KEYWORDS))
    if parameter.accepts == {"FUNCTION"}:
        element = RexLambdaRef("x", element_of(earlier[0].type))
        body = rng.choice([call("=", element, element), call("IS NULL", element)])
        return RexLambda((element,), body)
    if rng.random() < 0.06:
        return literal(None)
    type = rng.choice([t for t in VALUES if t.name in (parameter.accepts or [t.name])])
    if may_be_constant and not type.types and rng.random() < 0.4:
        return RexLiteral(rng.choice(VALUES[type]), type)
    return RexInputRef(position, nullable(type))


def some_calls(rng, function):
    """Calls that pass the type check, each with its operands. Column `i` is operand `i`."""
    counts = [count for count in range(7) if function.parameters(count) is not None][:4]
    found, wanted = {}, max(1, TRIALS // 3) if isinstance(function, Macro) else TRIALS
    for attempt in range(20 * wanted + (5000 if isinstance(function, Operator) else 0)):
        operands, system = [], rng.choice([DEFAULT, DEFAULT, CALCITE])
        is_aggregate = isinstance(function, AggregateFunction)
        for i, parameter in enumerate(function.parameters(rng.choice(counts))):
            operands.append(some_operand(rng, parameter, operands, i, i > 0))
        try:
            if not is_aggregate:
                found[call(function, *operands, system=system)] = operands
            elif function.order:
                type = rng.choice(list(VALUES)) if function.order == "argument" else types.INTEGER
                key = RexInputRef(len(operands), nullable(type))
                order = [SortKey(key, rng.random() < 0.5, False)]
                if function.order == "matters":
                    order += [SortKey(x) for x in operands if isinstance(x, RexInputRef)]
                found[aggregate_call(function, *operands, order=order, system=system)] = [
                    *operands,
                    key,
                ]
            else:
                found[aggregate_call(function, *operands, system=system)] = operands
        except (ProgrammingError, NotSupportedError):
            continue
        if len(found) == wanted or (found and attempt > 50 * wanted):
            break
    return found.items()


def some_rows(rng, operands, count):
    def value(operand):
        if not isinstance(operand, RexInputRef) or rng.random() < 0.08:
            return None
        return rng.choice(VALUES[operand.type.with_nullable(False)])

    return [(*map(value, operands), i) for i in range(count)]


def scan(db, operands, rows):
    """A table with a column for each operand, and then the row's number."""
    columns = [x.type if isinstance(x, RexInputRef) else nullable(types.BOOLEAN) for x in operands]
    names = [f"c{i}" for i in range(len(operands) + 1)]
    db.register("t", MemoryTable(types.row_of(names, [*columns, types.INTEGER]), rows))
    return RelBuilder(db).scan("t").build()


def same(a, b):
    if isinstance(a, float) and isinstance(b, float):
        return a == pytest.approx(b, rel=1e-9, abs=1e-12, nan_ok=True)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return a == b and type(a) is type(b)


CLASSES = {type.name: values[0].__class__ for type, values in VALUES.items()}


def is_of_type(value, type):
    if value is None or type.name == "ROW":
        return type.nullable or value is not None
    if value.__class__ is not CLASSES.get(type.name, value.__class__):
        return False
    if type.name in types.LISTS:
        return all(is_of_type(element, type.element) for element in value)
    if type.family == "STRING":
        return len(value) <= (type.precision or len(value))
    if type.name == "DECIMAL" and value.as_tuple().exponent != -type.scale:
        return False
    widest = types.TIMESTAMP_TZ if type.family == "DATE" else types.decimal(38, 19)
    if type.name in types.EXACT | types.TIMESTAMPS:
        return converter(widest, type)(value) == value
    return True


@pytest.fixture(scope="module")
def python():
    with connect(engine="python") as db:
        yield db


@pytest.fixture(scope="module")
def duckdb():
    with connect(engine="duckdb") as db:
        yield db


def each(is_wanted):
    wanted = [function for function in LIBRARY if is_wanted(function)]
    return pytest.mark.parametrize("function", wanted, ids=lambda function: function.usage)


def evaluated(expr, rows):
    """The rows for which Python gives a value, with that value; and those for which it fails."""
    compiler = Compiler()
    code = compiler.value(expr, [f"row[{i}]" for i in range(len(rows[0]))])
    compute = compiler.run(f"compute = lambda row, context: {code}")["compute"]
    good, bad = [], []
    for row in rows:
        try:
            with data_errors():
                good.append((row, compute(row, new_context())))
        except DataError:
            bad.append(row)
    return good, bad


@each(lambda function: not isinstance(function, AggregateFunction))
def test_scalar_function(function, duckdb, monkeypatch):
    monkeypatch.setattr("rex.functions.series.MAX_ELEMENTS", 20)
    rng = random.Random(function.usage)
    calls = some_calls(rng, function)
    assert calls or isinstance(function, Macro)
    for expr, operands in calls:
        good, bad = evaluated(expr, some_rows(rng, operands, ROWS))
        assert not bad or expr.flags & FALLIBLE, f"{expr} fails for {bad[0]}"
        for row, value in good:
            assert is_of_type(value, expr.type), f"{expr} is {value!r} for {row}, not {expr.type!r}"

        def plan(rows, expr=expr, operands=operands):
            number = RexInputRef(len(operands), types.INTEGER)
            return construct.project(scan(duckdb, operands, rows), [number, expr])

        if bad and (isinstance(function, Macro) or all(value is None for _, value in good)):
            # Beside an operand that is NULL, an engine need not evaluate one that fails.
            good = [(row, value) for row, value in good if value is not None]
        query = plan([row for row, _ in good])
        if expr.flags & (VOLATILE | DYNAMIC) or not DuckDBEngine().supports(
            query, duckdb.catalog.table
        ):
            continue
        try:
            found = dict(duckdb.execute(query, optimize=False).fetchall())
        except DataError as error:
            pytest.fail(f"{expr} of {[x.type for x in operands]} fails only in DuckDB: {error}")
        for row, value in good:
            assert same(found[row[-1]], value), f"{expr} for {row}: {found[row[-1]]!r} or {value!r}"
        for row in bad[:2] if literal(None) not in operands else ():
            with pytest.raises(DataError):
                result = duckdb.execute(plan([row]), optimize=False).fetchall()
                pytest.fail(f"{expr} for {row} fails only in Python, and is {result} in DuckDB")


@each(lambda function: isinstance(function, AggregateFunction))
def test_aggregate_function(function, python, duckdb):
    rng = random.Random(function.usage)
    calls = some_calls(rng, function)
    assert calls
    for aggregate, operands in calls:
        for count in (0, 1, 2, 4, 12):
            rows = some_rows(rng, operands, count)
            if "PERCENTILE" in function.name or "QUANTILE" in function.name:
                rows = with_one_fraction(rows, operands, int("QUANTILE" in function.name))

            def result(db, rows=rows, aggregate=aggregate, operands=operands):
                try:
                    plan = construct.group(scan(db, operands, rows), [], [aggregate])[0]
                    return db.execute(plan, optimize=False).fetchall()[0][0]
                except DataError:
                    return DataError

            expected, found = result(python), result(duckdb)
            if aggregate.type.name == "MULTISET":
                expected, found = (sorted(x or (), key=repr) for x in (expected, found))
            assert same(found, expected), f"{aggregate} for {rows}: {found!r} or {expected!r}"
            assert expected is DataError or is_of_type(expected, aggregate.type)


def with_one_fraction(rows, operands, position):
    """A percentile's fraction is the same throughout a group."""
    return [(*row[:position], rows[0][position], *row[position + 1 :]) for row in rows]
