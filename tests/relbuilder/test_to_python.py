"""Builder code that is written from a plan rebuilds that plan."""

import pytest

from relbuilder import NotSupportedError, RelBuilder, col, connect, to_python
from relbuilder.sample import connect_sample

QUERIES = {
    "not exists": "SELECT title FROM book WHERE NOT EXISTS"
    " (SELECT * FROM loan WHERE loan.book_id = book.book_id)",
    "ranges": "SELECT title FROM book WHERE price BETWEEN 10 AND 20 OR genre IN ('novel', 'art')",
    "rollup": "SELECT genre, sum(price * 2) AS twice FROM book GROUP BY ROLLUP (genre)",
    "window": "SELECT title, rank() OVER (PARTITION BY genre ORDER BY price DESC) AS r FROM book",
    "lateral": "SELECT name, title FROM author a, LATERAL"
    " (SELECT title FROM book WHERE author_id = a.author_id ORDER BY price LIMIT 1) best",
    "shared": "WITH dear AS (SELECT DISTINCT author_id FROM book WHERE price > 20)"
    " SELECT * FROM dear UNION ALL SELECT * FROM dear",
    "recursive": "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 5)"
    " SELECT * FROM n",
    "constants": "SELECT DATE '2024-02-29' AS day, INTERVAL '3' MONTH AS span, X'00ff' AS bytes,"
    " CASE WHEN price IS NULL THEN 0 ELSE price / 3 END AS third FROM book",
}


def rebuilt(db, plan):
    names = {"b": RelBuilder(db)}
    exec(to_python(plan), names)
    return names["plan"]


@pytest.mark.parametrize("name", QUERIES)
def test_the_code_rebuilds_the_plan(name, snapshot):
    db = connect_sample()
    plan = db.plan(QUERIES[name])
    assert rebuilt(db, plan) == plan
    assert to_python(plan) == snapshot


@pytest.mark.parametrize("text", ['"); raise SystemExit; ("', "a\nb\\", "it's", "\u202e", "a.b"])
def test_names_and_values_stay_text(text):
    db = connect()
    db.register(text, [{text: "x"}])
    b = RelBuilder(db).scan(text)
    plan = b.filter(b.equals(b.field(0), b.literal(text))).build()
    assert rebuilt(db, plan) == plan


def test_a_long_chain_is_split_into_statements():
    b = RelBuilder().scan("t", data=[{"a": 1}])
    for step in range(150):
        b.filter(col("a") > step).project((col("a") + 1).as_("a"))
    plan = b.build()
    assert rebuilt(b.db, plan) == plan


def test_a_write_is_refused():
    db = connect()
    db.execute("CREATE TABLE t (a INTEGER)")
    with pytest.raises(NotSupportedError, match="LogicalTableModify"):
        to_python(db.plan("DELETE FROM t"))
