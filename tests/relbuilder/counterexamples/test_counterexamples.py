"""What `counterexample` tells apart, what must not fool it, and what it gives back."""

import os
import subprocess
import sys
from collections import Counter

import pytest

from planner.matching import rule
from planner.nodes import Filter, Join
from planner.rules import FILTER_INTO_JOIN
from relbuilder import (
    DataError,
    NotSupportedError,
    ProgrammingError,
    check_rule,
    connect,
    counterexample,
)
from relbuilder.sample import sample_script

SCHEMA = (
    sample_script().partition("INSERT")[0]
    + """
    CREATE TABLE f (x DOUBLE, y DOUBLE, z DOUBLE);
    CREATE TABLE tight (a TINYINT PRIMARY KEY, b CHAR(2) NOT NULL UNIQUE, c DECIMAL(2, 1));
    CREATE TABLE "odd ""one" (
      a BOOLEAN NOT NULL, b REAL NOT NULL, c VARBINARY NOT NULL, d TIME NOT NULL,
      e TIMESTAMP NOT NULL, f TIMESTAMP WITH TIME ZONE NOT NULL, g UUID NOT NULL,
      h INTERVAL DAY TO SECOND NOT NULL, i INTERVAL YEAR TO MONTH NOT NULL,
      j INTEGER ARRAY NOT NULL, k MAP(VARCHAR, INTEGER) NOT NULL, l ROW(x INTEGER, y DATE),
      m VARCHAR
    );
    """
)
LIBRARY = """author JOIN book USING (author_id) JOIN loan USING (book_id)
             JOIN reader USING (reader_id)"""
CHAIN = """WITH RECURSIVE c (id) AS (SELECT invited_by FROM reader WHERE name = 'Ada'
           UNION {} SELECT invited_by FROM reader JOIN c ON reader_id = id) SELECT * FROM c"""

# A query with a gap, and the two ways to fill it.
DIFFERENT = [
    (
        "SELECT name FROM author a WHERE {}",
        "author_id NOT IN (SELECT author_id FROM book)",
        "NOT EXISTS (SELECT 1 FROM book b WHERE b.author_id = a.author_id)",
    ),
    ("SELECT COUNT({}) FROM book", "*", "price"),
    ("SELECT title FROM book WHERE published {} 7341", ">", ">="),
    ("SELECT title FROM book WHERE published * 3 + 7 {} 7342", ">", ">="),
    ("SELECT name FROM author LEFT JOIN book USING (author_id) {}", "", "WHERE price > 0"),
    (
        "SELECT name FROM author a LEFT JOIN book b ON a.author_id = b.author_id {} price > 9",
        "AND",
        "WHERE",
    ),
    (
        "SELECT name FROM author {}",
        "JOIN book USING (author_id)",
        "WHERE author_id IN (SELECT author_id FROM book)",
    ),
    ("SELECT genre FROM book GROUP BY genre HAVING COUNT(*) > {}", "3", "4"),
    ("SELECT genre FROM book GROUP BY genre HAVING COUNT(*) > {}", "20", "21"),
    ("SELECT genre FROM book GROUP BY genre HAVING SUM(price) {} 300", ">", ">="),
    ("SELECT {}() OVER (ORDER BY price) FROM book", "RANK", "DENSE_RANK"),
    ("SELECT {}() OVER (ORDER BY price) FROM book", "RANK", "ROW_NUMBER"),
    ("SELECT title FROM book WHERE title LIKE '{}'", "%salt%ledger", "%salt_%ledger"),
    ("SELECT name FROM reader WHERE EXTRACT(YEAR FROM joined) {} 1987", "<", "<="),
    ("SELECT 1 FROM loan WHERE returned {} lent + INTERVAL '30' DAY", "<", "<="),
    ("SELECT name FROM author {} SELECT name FROM reader", "EXCEPT", "EXCEPT ALL"),
    ("SELECT title FROM book ORDER BY price {}", "ASC", "DESC"),
    ("SELECT title FROM book ORDER BY price {}", "NULLS FIRST", "NULLS LAST"),
    ("SELECT genre, COUNT(*) FROM book GROUP BY genre ORDER BY genre {}", "ASC", "DESC"),
    ("SELECT book_id FROM book LIMIT {}", "3", "4"),
    ("SELECT title FROM book ORDER BY {} LIMIT 1", "price", "published"),
    ("SELECT LISTAGG(title) WITHIN GROUP (ORDER BY price {}) FROM book", "ASC", "DESC"),
    ("SELECT x FROM f WHERE x + y {} 0.5", ">", ">="),
    ("SELECT * FROM tight WHERE a > 120 AND b > 'zy' AND c {} 9.9", "<", "<="),
    ("""SELECT * FROM "odd ""one" WHERE m {} 'it''s'""", "<", "<="),
    ("""SELECT x FROM "odd ""one", UNNEST(j) AS t (x) WHERE x {} 77""", "<", "<="),
    ("SELECT 1 FROM book WHERE CHAR_LENGTH(title) {} 12", "<", "<="),
    ("SELECT {}", "1", "2"),
    (CHAIN, "", "ALL"),
    (
        f"""SELECT title FROM {LIBRARY} WHERE country = 'Chile' AND title LIKE '%Fog'
            AND town IN ('Ayr', 'Ely') AND lent > joined AND stars = 4 AND price {{}} 17.35""",
        "<",
        "<=",
    ),
]

# Only a choice that SQL leaves open, rounding or a constraint stands between these.
SHUFFLED = ("book", "(SELECT * FROM book ORDER BY title DESC LIMIT 1000)")
ALIKE = [
    ("SELECT title FROM {}", *SHUFFLED),
    ("SELECT title FROM {} LIMIT 1", *SHUFFLED),
    ("SELECT title FROM {} ORDER BY genre", *SHUFFLED),
    ("SELECT title FROM {} ORDER BY price DESC LIMIT 1 OFFSET 1", *SHUFFLED),
    ("SELECT * FROM (SELECT title FROM {} ORDER BY genre LIMIT 1) WHERE title = 'a'", *SHUFFLED),
    ("SELECT ANY_VALUE(title) FROM {} GROUP BY genre", *SHUFFLED),
    ("SELECT ARG_MAX(title, price), MODE(genre) FROM {}", *SHUFFLED),
    ("SELECT ARRAY_AGG(title) FROM {}", *SHUFFLED),
    ("SELECT COLLECT(title) FROM {}", *SHUFFLED),
    ("SELECT ARRAY(SELECT title FROM {})", *SHUFFLED),
    ("SELECT title, ROW_NUMBER() OVER () FROM {}", *SHUFFLED),
    ("SELECT title, LAG(price) OVER (ORDER BY genre) FROM {}", *SHUFFLED),
    ("SELECT title, SUM(price) OVER (ORDER BY genre ROWS 1 PRECEDING) FROM {}", *SHUFFLED),
    (
        "SELECT (SELECT title FROM {} b WHERE b.author_id = a.author_id LIMIT 1) FROM author a",
        *SHUFFLED,
    ),
    ("SELECT title FROM book ORDER BY {}", "genre", "genre, title"),
    (
        "SELECT ROW_NUMBER() OVER (ORDER BY x), {} FROM f WHERE x > 0",
        "ROW_NUMBER() OVER (ORDER BY x DESC)",
        "COUNT(*) OVER () + 1 - ROW_NUMBER() OVER (ORDER BY x)",
    ),
    ("SELECT {} FROM f", "(x + y) + z", "x + (y + z)"),
    ("SELECT x FROM f WHERE {} > 0.6 AND x = 0.1 AND y = 0.2", "(x + y) + z", "x + (y + z)"),
    ("SELECT {} FROM book", "RAND()", "1 - RAND()"),
    ("SELECT title FROM book WHERE RAND() {} 0.5", "<", ">"),
    ("SELECT COUNT({}) FROM book", "*", "title"),
    ("SELECT {} reader_id, book_id, lent FROM loan", "", "DISTINCT"),
    ("SELECT a FROM tight WHERE {}", "c + 1 < 11 AND CHAR_LENGTH(b) < 3", "c IS NOT NULL"),
    ("SELECT {} FROM book", "published / published", "1"),
]


def empty_database():
    db = connect(engine="python")
    db.executescript(SCHEMA)
    return db


@pytest.fixture(scope="module")
def plan():
    return empty_database().plan


@pytest.mark.parametrize(("query", "one", "other"), DIFFERENT)
def test_finds_a_database_that_loads_and_shows_the_difference(query, one, other):
    db = empty_database()
    plans = [db.plan(query.format(filling)) for filling in (one, other)]
    found = counterexample(*plans)
    db.executescript(found.inserts())
    for name, rows in found.tables.items():
        quoted = name.replace('"', '""')
        assert db.execute(f'SELECT * FROM "{quoted}"').fetchall() == rows
    answers = [db.execute(each, optimize=False).fetchall() for each in plans]
    assert answers[0] != answers[1]
    assert [Counter(map(repr, x)) for x in answers] == [
        Counter(map(repr, x)) for x in found.answers
    ]


@pytest.mark.parametrize(("query", "one", "other"), ALIKE)
def test_reports_no_false_difference(plan, query, one, other):
    assert counterexample(plan(query.format(one)), plan(query.format(other)), steps=600) is None


@pytest.mark.parametrize(("case", "rows"), [(0, 2), (1, 1), (6, 3), (7, 4), (10, 3), (-1, 4)])
def test_shrinks_to_the_fewest_rows(plan, case, rows):
    query, *fillings = DIFFERENT[case]
    found = counterexample(*(plan(query.format(filling)) for filling in fillings))
    assert sum(map(len, found.tables.values())) == rows


def test_takes_physical_plans_of_either_engine(db):
    query = f"SELECT title FROM {LIBRARY} WHERE stars {{}} 3 ORDER BY price LIMIT 2"
    physical = db.optimize(query.format(">"))
    assert counterexample(db.plan(query.format(">")), physical, steps=300) is None
    assert counterexample(db.plan(query.format(">=")), physical).tables["loan"][0][-1] == 3


def test_an_error_counts_only_on_request_and_only_in_the_second_plan(plan):
    safe, failing = plan("SELECT 1 FROM book"), plan("SELECT published / published FROM book")
    found = counterexample(safe, failing, errors=True)
    assert isinstance(found.answers[1], DataError)
    assert "The second plan fails:\n  division by zero" in str(found)
    assert counterexample(failing, safe, errors=True, steps=300) is None


def test_parameters_are_constants(plan):
    a, b = (plan(f"SELECT title FROM book WHERE published {op} ?") for op in ("<", "<="))
    assert counterexample(a, b, parameters=[1234]).tables["book"][0][4] == 1234
    with pytest.raises(ProgrammingError, match="parameter"):
        counterexample(a, b)


def test_refuses_what_it_cannot_compare(plan):
    books, other = plan("SELECT * FROM book"), connect()
    other.register("book", [{"title": "x"}])
    with pytest.raises(ProgrammingError, match="expected a plan, not a str"):
        counterexample(books, "SELECT * FROM book")
    with pytest.raises(ProgrammingError, match="disagree on the columns"):
        counterexample(books, other.plan("SELECT * FROM book"))
    with pytest.raises(NotSupportedError, match="only queries"):
        counterexample(books, plan("DELETE FROM book"))


def test_gives_the_same_text_in_every_process(plan):
    query, *fillings = DIFFERENT[-1]
    queries = [query.format(filling) for filling in fillings]
    script = (
        "import sys, relbuilder as r, relbuilder.sample as s; "
        "print(r.counterexample(*map(s.connect_sample().plan, sys.argv[1:])))"
    )
    command, env = [sys.executable, "-c", script, *queries], os.environ | {"PYTHONHASHSEED": "7"}
    text = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
    assert text == f"{counterexample(*map(plan, queries))}\n"


@rule(Filter, Join)
def careless_merge(rel):
    join = rel.input
    return join.replace(condition=rel.condition) if join.condition.size == 1 else None


OUTER = "SELECT name FROM author LEFT JOIN book ON TRUE WHERE price > born"


def test_check_rule_shows_a_wrong_rewrite_even_in_a_sub_query():
    check = check_rule(careless_merge, [OUTER.replace("LEFT", ""), f"SELECT EXISTS ({OUTER})"])
    assert not check
    assert check.rewrites == 2
    assert str(check).startswith("CARELESS_MERGE is wrong")
    assert check.counterexample.answers == ([(False,)], [(True,)])


def test_check_rule_passes_a_right_rule_but_not_one_that_never_fired():
    check = check_rule(FILTER_INTO_JOIN, OUTER, steps=300)
    assert str(check) == "FILTER_INTO_JOIN: no counterexample found in 1 rewrite"
    with pytest.raises(ProgrammingError, match="nothing was checked"):
        check_rule(FILTER_INTO_JOIN, "SELECT * FROM book")
