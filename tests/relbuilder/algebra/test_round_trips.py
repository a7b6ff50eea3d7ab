"""What `to_algebra` writes reads back to the same rows, in every style."""

import ast
import doctest
import functools
import os
import re
from collections import Counter

import pytest

from relbuilder import (
    Error,
    FilterableTable,
    NotSupportedError,
    RelBuilder,
    col,
    connect,
    row_type,
    to_algebra,
)
from relbuilder.algebra import STYLES, is_algebra, is_complete, label
from relbuilder.sample import connect_sample
from rex.functions.table import FUNCTIONS
from rex.nodes import DYNAMIC, VOLATILE
from rex.simplify import Simplifier

from ..random_queries import random_query, random_tables

#: For a longer search, set this variable to a larger number of rounds.
ROUNDS = int(os.environ.get("RELBUILDER_RANDOM_ROUNDS", "3"))

QUERIES = {
    "select and project": "SELECT DISTINCT title FROM book WHERE price > 20",
    "duplicates matter": "SELECT genre FROM book",
    "natural join": "SELECT DISTINCT name, title FROM book JOIN author USING (author_id)",
    "theta join": "SELECT * FROM book b JOIN author a ON a.author_id = b.author_id",
    "self join": "SELECT DISTINCT a.name, b.name AS host FROM reader a"
    " LEFT JOIN reader b ON a.invited_by = b.reader_id",
    "full join": "SELECT name, title FROM author FULL JOIN book USING (author_id)",
    "having": "SELECT genre, count(*), sum(price * 2) AS twice FROM book GROUP BY genre"
    " HAVING count(*) > 2",
    "top three": "SELECT book_id, title FROM book ORDER BY price DESC, title LIMIT 3 OFFSET 1",
    "not exists": "SELECT * FROM author a WHERE NOT EXISTS"
    " (SELECT 1 FROM book WHERE author_id = a.author_id)",
    "in": "SELECT * FROM book WHERE book_id IN (SELECT book_id FROM loan WHERE stars = 5)",
    "not in": "SELECT name FROM author WHERE author_id NOT IN (SELECT author_id FROM book)",
    "scalar": "SELECT book_id FROM book b WHERE price >"
    " (SELECT avg(price) FROM book WHERE genre = b.genre)",
    "sets": "SELECT name FROM author UNION SELECT name FROM reader EXCEPT SELECT title FROM book",
    "bags": "SELECT reader_id FROM loan EXCEPT ALL"
    " (SELECT reader_id FROM reader UNION SELECT invited_by FROM reader)",
    "rollup": "SELECT genre, count(DISTINCT author_id) AS authors, grouping(genre) AS total,"
    " sum(price) FILTER (WHERE published > 2000) AS recent FROM book GROUP BY ROLLUP (genre)",
    "window": "SELECT book_id, sum(price) OVER (PARTITION BY genre ORDER BY book_id"
    " ROWS 1 PRECEDING) AS pair FROM book",
    "shared": "WITH dear AS (SELECT DISTINCT author_id FROM book WHERE price > 20)"
    " SELECT * FROM dear UNION ALL SELECT * FROM dear",
    "recursive": "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 5)"
    " SELECT * FROM n",
    "unnest": "SELECT title, x, i FROM book, UNNEST(ARRAY[1, published]) WITH ORDINALITY u(x, i)",
    "asof": "SELECT name, title FROM author a ASOF JOIN book b"
    " MATCH_CONDITION a.born <= b.published ON a.author_id = b.author_id",
    "scalars": "SELECT published / 10 AS decade, price / 3 AS third, title || '!' AS loud,"
    " CASE WHEN genre IN ('a', 'b', 'poetry') THEN -1 END AS kind,"
    " CAST(price AS DECIMAL(4, 1)) AS rough FROM book WHERE NOT title LIKE 'A%'",
    "dates": "SELECT EXTRACT(YEAR FROM lent) AS y, lent + INTERVAL '3' MONTH AS due FROM loan"
    " WHERE lent BETWEEN DATE '2024-02-01' AND DATE '2024-03-01' AND returned IS NOT NULL",
    "values": "SELECT * FROM (VALUES (1, 'it''s', 2.50), (1, 'it''s', 2.50), (2, NULL, 0))"
    " t(a, b, c)",
    "bytes": "SELECT * FROM (VALUES (X'00ff'), (X'01')) t(a)",
    "lambda": "SELECT transform(ARRAY[1, 2], x -> x + book.book_id) AS more FROM book",
}


def check(db, plan, is_ordered=False, parameters=(), styles=STYLES):
    def rows(of):
        found = list(map(repr, db.execute(of, parameters).fetchall()))
        return found if is_ordered else Counter(found)

    texts = [to_algebra(plan, style) for style in styles]
    first, *others = map(db.algebra, texts)
    assert all(other is first for other in others), texts
    assert all(is_algebra(text) and is_complete(text) for text in texts), texts
    assert rows(first) == rows(plan), texts[0]
    assert all(map(label, plan.walk(sub_queries=True)))
    return first


@pytest.mark.parametrize("name", QUERIES)
def test_the_text_of_a_query(library, name, snapshot):
    plan = library.plan(QUERIES[name])
    assert to_algebra(plan) == snapshot
    for each in (plan, library.optimize(plan)):
        again = check(library, each, name == "top three")
        names = zip(plan.row_type.names, again.row_type.names, strict=True)
        assert all(ours == theirs for ours, theirs in names if "$" not in ours)


@pytest.mark.parametrize("style", ["words", "latex"])
def test_the_other_styles(library, style, snapshot):
    names = ("self join", "top three", "sets", "rollup", "values")
    assert "\n\n".join(to_algebra(library.plan(QUERIES[x]), style) for x in names) == snapshot


def test_labels(library, snapshot):
    names = ("theta join", "self join", "top three", "not in", "bags", "having", "recursive")
    plans = (library.plan(QUERIES[name]) for name in names)
    assert "\n".join(" | ".join(map(label, plan.walk())) for plan in plans) == snapshot


@pytest.mark.parametrize("round", range(ROUNDS))
def test_random_queries(round):
    db = connect(engine="python")
    db.executescript(";".join(random_tables(round)))
    for sql, is_ordered in map(random_query, range(round * 20, round * 20 + 20)):
        plan = db.plan(sql)
        check(db, plan, is_ordered)
        check(db, db.optimize(plan), is_ordered, styles=["unicode"])


def function_examples():
    functions = {each for overloads in FUNCTIONS.values() for each in overloads}
    docs = sorted({each.definition.__doc__ or "" for each in functions})
    return [
        x.source for doc in docs for x in doctest.DocTestParser().get_examples(doc) if not x.exc_msg
    ]


def test_the_example_of_every_function(monkeypatch):
    connections, checked = functools.cache(lambda x: connect(dialect=x, engine="python")), []

    def evaluate(items, dialect=None, **columns):
        db, rows = connections(dialect), enumerate(zip(*columns.values(), strict=True))
        if columns:
            db.register("t", [dict(zip(columns, row, strict=True), place=i) for i, row in rows])
        with monkeypatch.context() as patch:  # Folding would leave no call to write.
            patch.setattr(Simplifier, "simplify_keeping_type", lambda _, expr: expr)
            plan = db.plan(
                f"SELECT {items}" + " FROM t" * (" FROM t " not in items and bool(columns))
            )
        if plan.flags & (VOLATILE | DYNAMIC):
            assert db.algebra(to_algebra(plan)).row_type.is_like(plan.row_type)
        else:
            checked.append(check(db, plan, styles=[STYLES[len(checked) % 3]]))

    for example in function_examples():
        calls = (x for x in ast.walk(ast.parse(example)) if isinstance(x, ast.Call))
        for call in (x for x in calls if getattr(x.func, "id", "") == "evaluate"):
            eval(ast.unparse(call), {"evaluate": evaluate})
    assert len(checked) > 300


@pytest.mark.parametrize(
    "name",
    [
        "a b",
        "it's",
        'say "x"',
        "a.b",
        "σ",
        "join",
        "x",
        "pi",
        "R1",
        "year",
        "a\nb\\",
        "$_{%}^~",
        "é",
    ],
)
def test_any_name_and_any_text(name):
    db = connect(engine="python")
    db.register(name, [{name: name, "n": 1}, {name: name, "n": 1}, {name: "other", "n": 2}])
    b = RelBuilder(db).scan(name).scan(name)
    b.join("inner", b.equals(b.field(2, 0, 0), b.field(2, 1, 0)))
    b.filter(b.equals(b.field(2), b.literal(name))).project(b.field(3), b.field(0))
    check(db, b.values(["n", name], 5, name).union(True).build())


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT b.author_id AS x, a.author_id AS y FROM book b JOIN author a"
        " ON a.author_id = b.author_id GROUP BY CUBE (b.author_id, a.author_id)",
        "SELECT * FROM loan MATCH_RECOGNIZE (PARTITION BY reader_id ORDER BY lent"
        " MEASURES a.book_id AS first_book PATTERN (a b) DEFINE b AS b.stars <= a.stars)",
        "SELECT * FROM TABLE(SESSION((SELECT CAST(lent AS TIMESTAMP) AS t FROM loan),"
        " DESCRIPTOR(t), INTERVAL '9' DAY))",
        "SELECT title FROM book TABLESAMPLE BERNOULLI (50) REPEATABLE (4)",
        "SELECT name, ARRAY(SELECT title FROM book WHERE author_id = a.author_id ORDER BY title)"
        " FROM author a",
        "SELECT title FROM book WHERE FALSE",
    ],
)
def test_rarer_operators(library, sql):
    check(library, library.plan(sql))
    check(library, library.optimize(sql))


def test_a_table_that_takes_its_own_filters():
    class Pairs(FilterableTable):
        row_type = row_type(a=int, b=int)

        def takes(self, condition):
            return True

        def scan_where(self, filters, fields):
            return []

    db = connect()
    db.register("pairs", Pairs())
    plan = db.optimize("SELECT b FROM pairs WHERE a > 1")
    assert to_algebra(plan) == "use bags;\nπ b (σ a > 1 (pairs))"


def test_the_relation_with_one_row(library):
    check(library, library.algebra("{()}"))


def test_parameters(library):
    plan = library.plan("SELECT title, ? + 1 FROM book WHERE price > ? ORDER BY title LIMIT ?")
    assert "price > ?2" in to_algebra(plan)
    check(library, plan, True, (1, 15, 2))


def test_another_dialects_types():
    db = connect_sample(dialect="calcite", engine="python")
    check(db, db.plan("SELECT avg(published), sum(price) / 7, max(genre || 'x') FROM book"))
    db.execute("CREATE TABLE padded AS SELECT CAST(genre AS CHAR(9)) AS c FROM book")
    check(db, db.plan("SELECT listagg(c) WITHIN GROUP (ORDER BY c), max(c || '!') FROM padded"))
    check(db, db.plan("SELECT CAST(price AS DECIMAL(4, 0)), avg(book_id) OVER () FROM book"))


def test_a_python_function(library):
    def shout(text: str) -> str:
        return text.upper()

    library.register_function(shout)
    check(library, library.plan("SELECT shout(title) FROM book"))


def test_a_long_chain_becomes_assignments():
    b = RelBuilder(connect(engine="python")).scan("t", data=[{"a": 1}])
    for step in range(400):
        b.filter(col("a") > step).project((col("a") + 1).as_("a"))
    plan = b.build()
    assert max(map(len, to_algebra(plan).splitlines())) < 120
    check(b.db, plan, styles=["unicode"])


def test_what_is_not_a_query_is_refused(library):
    with pytest.raises(NotSupportedError, match="LogicalTableModify"):
        to_algebra(library.plan("DELETE FROM loan"))
    with pytest.raises(Error, match=re.escape('did you mean "latex"')):
        to_algebra(library.plan("SELECT * FROM loan"), "latx")


LENT, FIRST = "π reader_id, book_id (loan)", "π book_id (σ book_id < 3 (book))"


@pytest.mark.parametrize(
    "text",
    [
        f"{LENT} ÷ {FIRST}",
        f"π book_id, reader_id (loan) ÷ {FIRST}",
        f"loan ÷ {FIRST}",
        f"use bags; {LENT} ÷ π book_id (loan)",
        f"use bags; π town (reader ⋈ ({LENT} ÷ {FIRST}))",
        f"π reader_id, book_id, stars (loan) ÷ {FIRST} ÷ π stars (σ stars = 5 (loan))",
        "loan ÷ π stars, book_id (σ reader_id = 1 ∧ book_id = 1 (loan))",
        "(reader ⋈ loan) ÷ π book_id (σ book_id = 1 (book))",
        f"{LENT} ÷ ({LENT} ÷ π reader_id (σ reader_id < 3 (reader)))",
        "π reader_id + 1, book_id (loan) ÷ ρ book_id ← author_id (π author_id (author))",
        f"A = {LENT} ÷ {FIRST}; γ count(*) → n (A × ρ B (A))",
    ],
)
def test_a_division_is_written_as_one(library, text):
    plan = library.algebra(text)
    check(library, plan)
    written = to_algebra(plan)
    assert (written.count("÷"), written.count("−")) == (text.count("÷"), 0), written


def test_a_division_reads_as_it_was_typed(library):
    assert to_algebra(library.algebra(f"{LENT} ÷ {FIRST}")) == f"{LENT} ÷ {FIRST}"


def test_what_only_looks_like_a_division_is_not_one(library):
    plan = library.algebra(
        f"A = π reader_id (reader); A − π reader_id ((A × {FIRST}) − {LENT})",
    )
    check(library, plan)
    assert "÷" not in to_algebra(plan)
