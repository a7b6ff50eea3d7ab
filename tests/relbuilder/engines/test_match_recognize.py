"""MATCH_RECOGNIZE on tables, against worked examples and against Python's `re`."""

import itertools
import random
import re
from datetime import datetime, timedelta

import pytest

from relbuilder import DataError, ProgrammingError, RelBuilder, connect, to_json, to_sql

PRICES = [10, 9, 7, 8, 11, 11, 6, 7, 5]


@pytest.fixture
def db():
    db = connect()
    start = datetime(2024, 1, 1)
    rows = [{"n": n, "price": p, "t": start + timedelta(minutes=n)} for n, p in enumerate(PRICES)]
    db.register("ticks", rows[::-1])
    return db


def matches(db, clauses, columns="*"):
    sql = f"SELECT {columns} FROM ticks MATCH_RECOGNIZE (ORDER BY t {clauses})"
    plan = db.plan(sql)
    rows = db.execute(plan).fetchall()
    assert db.from_json(to_json(plan)) == plan
    assert db.execute(to_sql(plan)).fetchall() == rows
    return rows


V = "DEFINE down AS price < PREV(price), up AS price > PREV(price)"
ALL = "ALL ROWS PER MATCH"


@pytest.mark.parametrize(
    ("clauses", "expected"),
    [
        (
            f"MEASURES s.n AS a, LAST(down.price) AS b, up.n AS c PATTERN (s down+ up+) {V}",
            [(0, 7, 4), (5, 6, 7)],
        ),
        (f"MEASURES s.n AS a, up.n AS c PATTERN (s down+ up+?) {V}", [(0, 3), (5, 7)]),
        (
            f"MEASURES s.n AS a AFTER MATCH SKIP TO NEXT ROW PATTERN (s down+ up+) {V}",
            [(0,), (1,), (5,)],
        ),
        (
            f"MEASURES s.n AS a AFTER MATCH SKIP TO FIRST down PATTERN (s down+ up) {V}",
            [(0,), (1,), (5,)],
        ),
        (
            f"MEASURES s.n AS a AFTER MATCH SKIP TO up PATTERN (s down+ up) {V}",
            [(0,), (5,)],
        ),
        (
            "MEASURES COUNT(*) AS a, COUNT(down.*) AS b, SUM(moves.price) AS c,"
            " MATCH_NUMBER() AS d, CLASSIFIER() AS e, COUNT(DISTINCT price) AS f,"
            " FIRST(moves.price, 1) AS g"
            f" PATTERN (s down+ up+) SUBSET moves = (down, up) {V}",
            [(5, 2, 35, 1, "up", 5, 7), (3, 1, 13, 2, "up", 3, 7)],
        ),
        (
            "MEASURES PREV(FIRST(n)) AS a, NEXT(n, 2) AS b, LAST(n, 1) AS c, up.n IS NULL AS d"
            f" PATTERN (down{{2}} | up up) {V}",
            [(0, 4, 1, True), (2, 6, 3, False)],
        ),
        ("MEASURES a.n AS n PATTERN (a) DEFINE a AS price > NEXT(price) + 1", [(1,), (5,), (7,)]),
        (
            "MEASURES FIRST(n) AS a, LAST(n) AS b PATTERN (a+) DEFINE a AS SUM(a.price) <= 26",
            [(0, 2), (3, 4), (5, 7), (8, 8)],
        ),
        (
            "MEASURES a.n AS a, c.n AS c PATTERN (a b*? c) DEFINE c AS c.price > a.price",
            [(0, 4), (6, 7)],
        ),
        (
            "MEASURES b.n AS b PATTERN (a b) DEFINE b AS b.price < PREV(a.price) - 3",
            [(6,)],
        ),
        (
            "MEASURES COUNT(*) AS a PATTERN (a+) DEFINE a AS COUNT(DISTINCT price) = COUNT(*)",
            [(5,), (4,)],
        ),
        (
            "MEASURES COUNT(*) AS a PATTERN ((a | b)+)"
            " DEFINE a AS PREV(CLASSIFIER()) IS DISTINCT FROM 'a', b AS price > 7",
            [(7,), (1,), (1,)],
        ),
        (
            "MEASURES FIRST(n) AS a, LAST(n) AS b PATTERN (a+) WITHIN INTERVAL '3' MINUTE",
            [(0, 3), (4, 7), (8, 8)],
        ),
        ("MEASURES n AS n PATTERN (^a | b$)", [(0,), (8,)]),
        ("MEASURES COUNT(*) AS n PATTERN (^ Up* DOWN) DEFINE UP AS price > 7", [(3,)]),
    ],
)
def test_one_row_per_match(db, clauses, expected):
    assert matches(db, clauses) == expected


def test_all_rows_see_the_match_so_far_or_whole(db):
    measures = (
        "CLASSIFIER() AS v, SUM(price) AS so_far, FINAL SUM(price) - RUNNING SUM(price) AS rest,"
        " FINAL LAST(n) - n AS ahead"
    )
    clauses = f"MEASURES {measures} {ALL} PATTERN (^ s {{- down -}} down up) {V}"
    assert matches(db, clauses, "n, v, so_far, rest, ahead") == [
        (0, "s", 10, 24, 3),
        (2, "down", 26, 8, 1),
        (3, "up", 34, 0, 0),
    ]


@pytest.mark.parametrize(
    ("option", "pattern", "expected"),
    [
        ("", "a*", [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (5, 5), (6, 6), (7, 7), (8, 8)]),
        ("OMIT EMPTY MATCHES", "a*", [(4, 5), (5, 5)]),
        ("WITH UNMATCHED ROWS", "a+", [(n, 1 if n in (4, 5) else None) for n in range(9)]),
    ],
)
def test_empty_matches_and_unmatched_rows(db, option, pattern, expected):
    clauses = f"MEASURES MATCH_NUMBER() AS m {ALL} {option} PATTERN ({pattern})"
    assert matches(db, f"{clauses} DEFINE a AS price = 11", "n, m") == expected


@pytest.mark.parametrize(
    ("clauses", "error", "message"),
    [
        ("AFTER MATCH SKIP TO FIRST a PATTERN (a b)", DataError, "first of the match"),
        ("AFTER MATCH SKIP TO b PATTERN (a b?) DEFINE b AS n < 0", DataError, "has none"),
        ("PATTERN (a) DEFINE b AS n > 0", ProgrammingError, "no such variable"),
        ("PATTERN (a) DEFINE a n > 0", ProgrammingError, "AS"),
        ("PATTERN (a{3,2})", ProgrammingError, "cannot repeat"),
        ("PATTERN (a) DEFINE a AS FINAL COUNT(*) > 0", ProgrammingError, "FINAL"),
        ("MEASURES SUM(a.n + b.n) AS x PATTERN (a b)", ProgrammingError, "both a and b"),
        ("MEASURES SUM(PREV(n)) AS x PATTERN (a)", ProgrammingError, "nested"),
        ("MEASURES PREV(n, n) AS x PATTERN (a)", ProgrammingError, "offset"),
        ("PATTERN (a) WITHIN 5", ProgrammingError, "interval"),
        (f"PATTERN (PERMUTE({', '.join(['a+'] * 12)}))", ProgrammingError, "steps"),
    ],
)
def test_mistakes(db, clauses, error, message):
    with pytest.raises(error, match=message):
        matches(db, clauses)


def test_the_builder_runs_it(db):
    b = RelBuilder(db).scan("ticks")
    price = b.pattern_field("A", "BIGINT", 1)
    b.match(
        b.pattern_quantify("A", 2, -1, False),
        definitions={"A": b.greater_than(price, 10)},
        measures=[b.alias(price, "price")],
        order_keys=["t"],
    )
    assert b.execute().fetchall() == [(11,)]


#: Each variable takes some of the letters, so that a row may fit several.
LETTERS = {"a": "xy", "b": "yz", "c": "z"}


def random_pattern(rng, depth):
    """The same pattern in SQL and for `re`."""
    kind = rng.choice(["one", "then", "then", "or", "repeat", "repeat", "permute"])
    if not depth or kind == "one":
        name = rng.choice(list(LETTERS))
        return name, f"[{LETTERS[name]}]"
    sqls, regexes = zip(*(random_pattern(rng, depth - 1) for _ in range(2)), strict=True)
    if kind == "then":
        return " ".join(sqls), "".join(regexes)
    if kind == "or":
        return f"({' | '.join(sqls)})", f"(?:{'|'.join(regexes)})"
    if kind == "permute":
        orders = map("".join, itertools.permutations(regexes))
        return f"PERMUTE({', '.join(sqls)})", f"(?:{'|'.join(orders)})"
    times = rng.choice(["*", "+", "?", "{2}", "{1,3}", "{2,}", "{,2}"]) + rng.choice(["", "", "?"])
    return f"({sqls[0]}){times}", f"(?:{regexes[0]}){times}"


@pytest.mark.parametrize("seed", range(150))
def test_the_matches_are_those_of_a_regular_expression(seed):
    rng = random.Random(seed)
    pattern, regex = random_pattern(rng, 3)
    if rng.random() < 0.15:
        pattern, regex = pattern + " $", regex + "$"
    texts = ["".join(rng.choices("xyz", k=rng.randint(1, 14))) for _ in range(8)]
    db = connect(engine="python")
    rows = [{"k": k, "n": n, "c": c} for k, text in enumerate(texts) for n, c in enumerate(text)]
    db.register("t", rng.sample(rows, len(rows)))
    overlaps = rng.random() < 0.5
    used = [name for name in LETTERS if name in pattern]
    found = db.execute(f"""
        SELECT * FROM t MATCH_RECOGNIZE (
          PARTITION BY k ORDER BY n MEASURES FIRST(n) AS first, COUNT(*) AS size
          AFTER MATCH SKIP {"TO NEXT ROW" if overlaps else "PAST LAST ROW"} PATTERN ({pattern})
          DEFINE {", ".join(f"{x} AS POSITION(c IN '{LETTERS[x]}') > 0" for x in used)})""")
    expected = []
    for k, text in enumerate(texts):
        start = 0
        while start < len(text):
            size = len(match[0]) if (match := re.compile(regex).match(text, start)) else 0
            expected += [(k, start if size else None, size)] if match else []
            start += 1 if overlaps else max(size, 1)
    assert sorted(found, key=lambda row: row[0]) == expected, pattern


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("a+", [(20_000,)]), ("(a+)+ b", []), ("(a | a a)* a* b", []), ("(a+ b | a)+", [(20_000,)])],
)
def test_long_runs_and_ambiguous_patterns_finish(pattern, expected):
    db = connect(engine="python")
    db.register("t", {"n": range(20_000)})
    clauses = f"MEASURES COUNT(*) AS size PATTERN ({pattern})"
    define = "DEFINE a AS n >= 0" + ", b AS n < 0" * ("b" in pattern)
    found = db.execute(f"SELECT * FROM t MATCH_RECOGNIZE (ORDER BY n {clauses} {define})")
    assert found.fetchall() == expected


def test_parameters_are_numbered_in_the_order_of_the_text():
    db = connect()
    db.register("book", [{"book_id": n} for n in range(10)])
    sql = """SELECT ?, p FROM book MATCH_RECOGNIZE (
        ORDER BY book_id MEASURES a.book_id + ? AS p PATTERN (a b??)
        DEFINE a AS book_id IN (?, ?)) WHERE p > ?"""
    for _ in range(2):
        assert db.execute(sql, ["x", 100, 3, 7, 104]).fetchall() == [("x", 107)]


def test_a_match_whose_parts_differ_in_number_is_refused():
    db = connect()
    db.register("t", [{"n": 1}])
    plan = db.plan("FROM t MATCH_RECOGNIZE (MEASURES a.n AS m PATTERN (a) DEFINE a AS a.n > 0)")
    [match] = [rel for rel in plan.walk() if rel.name == "LogicalMatch"]
    for damage in ({"definitions": ()}, {"measures": match.measures * 2}):
        with pytest.raises(ProgrammingError, match="differ in number"):
            match.replace(**damage)


def test_a_variable_outside_a_match_is_refused(engine):
    b = RelBuilder(connect(engine=engine)).scan("t", data=[{"n": 1}])
    with pytest.raises(ProgrammingError, match="outside a match"):
        b.project(b.pattern_field("A", "BIGINT", 0)).execute().fetchall()
