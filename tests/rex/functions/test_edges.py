"""Mistakes, limits, and values that are easy to get wrong."""

import random
import re
from datetime import date, datetime
from decimal import Decimal

import pytest

from relbuilder import DataError, ProgrammingError, connect


@pytest.fixture(scope="module", params=["python", "duckdb"])
def db(request):
    with connect(engine=request.param) as connection:
        connection.register("t", [{"k": k, "x": x} for k, x in enumerate((4, None, 1, 4, 9))])
        yield connection


def row(db, expressions):
    return db.execute(f"SELECT {expressions}").fetchall()[0]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("EXTRACT(YAER FROM DATE '2024-01-01')", 'did you mean "YEAR"'),
        ("DATE_TRUNC('fortnight', DATE '2024-01-01')", 'no unit "FORTNIGHT"'),
        ("EXTRACT(DAY FROM TIME '12:00:00')", "a TIME has no DAY"),
        ("EXTRACT(DAY FROM INTERVAL '1' MONTH)", 'no unit "DAY"'),
        ("TIME '12:00:00' + INTERVAL '1' MONTH", "cannot move by years or months"),
        ("TIME '12:00:00' - DATE '2024-01-01'", "no distance between"),
        ("INTERVAL '1' MONTH + INTERVAL '1' DAY", "do not mix"),
        ("ARRAY_CONTAINS(ARRAY[TRUE], 1)", "cannot apply ARRAY_CONTAINS"),
        ("LIST_FILTER(ARRAY[1], x -> x + 1)", "must give BOOLEAN"),
        ("PERCENTILE_CONT(0.5)", "needs WITHIN GROUP"),
        ("PERCENTILE_DISC(2) WITHIN GROUP (ORDER BY x) FROM t", "from 0 to 1"),
        ("JSON_OBJECT('a', 1, 'b')", "a value for each key"),
    ],
)
def test_a_wrong_call_is_refused_before_it_runs(db, expression, message):
    with pytest.raises(ProgrammingError, match=message):
        db.plan(f"SELECT {expression}")


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("REPEAT('ab', x * 100000000)", "REPEAT would be longer than 100,000,000"),
        ("LPAD('ab', x * 100000000)", "LPAD would be longer than 100,000,000"),
        ("GENERATE_SERIES(1, x * 100000000)", "GENERATE_SERIES would be longer than 10,000,000"),
        ("RANGE(1, 5, x - x)", "cannot be zero"),
        ("SUBSTRING('ab', 1, -x)", "cannot be negative"),
        ("DATE '9999-12-31' + x > DATE '2024-01-01'", "years run from 1 to 9999"),
        ("DATE '0001-01-31' - x * INTERVAL '1' MONTH IS NULL", "years run from 1 to 9999"),
        ("SQRT(-x)", "undefined"),
        ("'a' LIKE x || '!' ESCAPE '!'", "ends with its escape"),
        ("REGEXP_LIKE('a', x || '[a')", "not a regular expression"),
        ("JSON_EXTRACT(REPEAT('[', x * 10000), '$')", "not valid JSON"),
        ("JSON_VALUE('1', 'a' || x)", "cannot read the JSON path"),
        ("TIMESTAMP '2024-01-01 00:00:00' AT TIME ZONE ('Mars/' || x)", "no time zone"),
        ("PRINTF('%s and %s', x)", "no value suits"),
    ],
)
def test_a_wrong_value_is_a_data_error(db, expression, message):
    with pytest.raises(DataError, match=message):
        row(db, f"{expression} FROM t")


def test_units_may_be_plural_or_short(db):
    day = "DATE '2024-02-29'"
    found = row(db, f"DATE_PART('yrs', {day}), DATE_TRUNC('Months', {day}), DATEADD(dd, 1, {day})")
    assert found == (2024, date(2024, 2, 1), date(2024, 3, 1))


def test_a_date_becomes_a_timestamp_only_for_part_of_a_day(db):
    day = "DATE '2024-01-31'"
    found = row(db, f"{day} + x * INTERVAL '1' DAY, {day} + x * INTERVAL '1' HOUR FROM t")
    assert found == (date(2024, 2, 4), datetime(2024, 1, 31, 4))


def test_text_in_an_array_is_read_as_what_it_is_compared_with(db):
    assert row(db, "x = SOME (ARRAY['04', '5']), ARRAY_POSITION(ARRAY[3, 4], '4') FROM t") == (
        True,
        2,
    )


def test_wildcards_do_not_backtrack():
    text, runs = "REPEAT('a', x * 500)", 40
    query = f"{text} LIKE '{'%a_' * runs}%b', {text} GLOB '{'*a?' * runs}*b' FROM t"
    with connect(engine="python") as python:
        python.register("t", [{"x": 4}])
        assert row(python, query) == (False, False)


def test_like_means_what_the_plain_regular_expression_does(db):
    rng = random.Random(0)

    def word(letters):
        return "".join(rng.choices(letters, k=rng.randint(0, 5)))

    pairs = [{"text": word("ab\né"), "pattern": word("ab%%_é")} for _ in range(2000)]
    db.register("pairs", pairs)
    for text, pattern, found in db.execute("SELECT *, text LIKE pattern FROM pairs").fetchall():
        regex = pattern.replace("%", ".*").replace("_", ".")
        assert found == bool(re.fullmatch(regex, text, re.S)), (text, pattern)


def test_the_engines_read_a_regular_expression_alike():
    rng = random.Random(0)
    parts = [*"abé.*+?()|[]^$", r"\d", r"\W", r"\b", "{1,2}", "(?i)", "[^a]", r"[\W]", "(a|ab)"]
    texts = ["", "a", "abab", "aab b", "A1 é", "a\nb\n", "-]^[", "ſÉ"]

    def outcome(db, regex):
        calls = ("LIKE(s, '{}')", "EXTRACT_ALL(s, '{}')", "REPLACE(s, '{}', '<\\0>', 'g')")
        columns = ", ".join(f"REGEXP_{call.format(regex)}" for call in calls)
        try:
            return sorted(db.execute(f"SELECT s, {columns} FROM t").fetchall())
        except DataError as error:
            return error.message

    with connect(engine="python") as python, connect(engine="duckdb") as duckdb:
        for db in (python, duckdb):
            db.register("t", [{"s": text} for text in texts])
        for _ in range(100):
            regex = "".join(rng.choices(parts, k=rng.randint(1, 4)))
            assert outcome(python, regex) == outcome(duckdb, regex), regex


def test_a_pattern_stays_text(db):
    pattern = "''); SELECT {0} --"
    assert row(db, f"'{pattern}' || x SIMILAR TO '%''#); %#{{0#}}%' ESCAPE '#' FROM t") == (True,)


def test_json_is_nested_or_quoted_whatever_the_optimizer_does(db):
    query = """SELECT JSON_ARRAY(JSON_ARRAY(1), inner_text, JSON_ARRAYAGG(x ORDER BY x))
        FROM (SELECT JSON_ARRAY(x - x) AS inner_text, x FROM t WHERE x = 4) GROUP BY inner_text"""
    for optimize in (True, False):
        assert db.execute(query, optimize=optimize).fetchall() == [('[[1],"[0]",[4,4]]',)]


def test_json_numbers_keep_their_digits(db):
    digits = "12345678901234567890.10"
    assert row(db, f"JSON_VALUE('[{digits}]', '$[0]'), TO_JSON({digits})") == (digits, digits)


def test_variance_of_large_values_that_are_close(db):
    assert row(db, "VAR_SAMP(x + 1e12) FROM t") == (pytest.approx(11),)


def test_statistics_have_the_operands_type_in_calcite(engine):
    with connect(dialect="calcite", engine=engine) as db:
        query = "STDDEV_POP(x), VAR_POP(x), VAR_SAMP(x * 0.10) FROM (VALUES 10, 20, 50) AS t (x)"
        assert row(db, query) == (17, 289, Decimal("4.33"))


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("LISTAGG(x, '--')", ["4", "4", "4--1", "1--4", "1--4--9"]),
        ("MEDIAN(x)", [4, 4, 2.5, 2.5, 4]),
        ("MODE(x)", [4, 4, 1, 1, 1]),
        ("VAR_SAMP(x)", [None, None, 4.5, 4.5, pytest.approx(49 / 3)]),
        ("ARG_MAX(k, x)", [0, 0, 0, 3, 4]),
        ("COUNTIF(x > 1)", [1, 1, 1, 1, 2]),
        ("ARRAY_AGG(x)", [[4], [4, None], [4, None, 1], [None, 1, 4], [1, 4, 9]]),
    ],
)
def test_an_aggregate_over_a_moving_frame(db, call, expected):
    query = f"SELECT {call} OVER (ORDER BY k ROWS 2 PRECEDING) FROM t ORDER BY k"
    assert [value for (value,) in db.execute(query).fetchall()] == expected


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("LISTAGG(DISTINCT CAST(x AS VARCHAR), '-' ORDER BY CAST(x AS VARCHAR))", "1-4-9"),
        ("LISTAGG(x, '-' ORDER BY k) FILTER (WHERE k > 0)", "1-4-9"),
        ("MEDIAN(DISTINCT x * x) FILTER (WHERE k < 4)", 8.5),
        ("PERCENTILE_DISC(1) WITHIN GROUP (ORDER BY x) FILTER (WHERE k < 4)", 4),
        ("VAR_POP(DISTINCT x) FILTER (WHERE k < 4)", 2.25),
        ("COVAR_POP(DISTINCT x, x) FILTER (WHERE k < 4)", 2.25),
        ("MODE(DISTINCT x)", 1),
        ("COUNTIF(DISTINCT x > 1)", 1),
        ("BIT_XOR(DISTINCT x)", 12),
        ("CARDINALITY(COLLECT(DISTINCT x) FILTER (WHERE k > 9))", 0),
    ],
)
def test_an_aggregate_with_distinct_or_filter(db, call, expected):
    assert row(db, f"{call} FROM t") == (expected,)


def test_a_seed_starts_its_sequence_again_for_each_run(db):
    first, second = (db.execute("SELECT RAND(7) FROM t").fetchall() for _ in range(2))
    assert first == second
    assert len(set(first)) == len(first)
