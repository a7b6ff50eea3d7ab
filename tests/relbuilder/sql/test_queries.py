"""Each form of query gives the rows that DuckDB gives for the same text."""

# ruff: noqa: E501

from decimal import Decimal
from importlib import resources

import duckdb
import pytest

QUERIES = """
SELECT a.name, b.title FROM author a FULL JOIN book b USING (author_id)
SELECT * FROM author NATURAL RIGHT JOIN book
SELECT author_id, COUNT(*) FROM author FULL JOIN book USING (author_id) GROUP BY author_id
SELECT COUNT(*) FROM reader r, author a RIGHT JOIN book b ON a.author_id = b.author_id
SELECT r.name FROM reader r JOIN (loan l JOIN book b USING (book_id)) USING (reader_id) WHERE b.price > 25
SELECT a.name FROM author a ANTI JOIN book b USING (author_id)
SELECT a.name, t.title FROM author a LEFT JOIN LATERAL (SELECT title FROM book WHERE author_id = a.author_id ORDER BY published LIMIT 1) t ON TRUE
SELECT a.name, b.title FROM author a LEFT JOIN LATERAL (SELECT * FROM book WHERE author_id = a.author_id) b ON b.published = 2019
SELECT (SELECT COUNT(*) FROM book WHERE genre = genre.g) FROM (VALUES ('novel')) genre(g)
SELECT l.lent, r.name FROM loan l ASOF JOIN reader r ON l.lent >= r.joined
SELECT b.book_id, u.n FROM book b, UNNEST([b.book_id, b.published]) AS u(n)
SELECT n, m FROM generate_series(1, 3) g(n), LATERAL (SELECT n * 2 AS m)
SELECT name FROM reader WHERE reader_id NOT IN (SELECT invited_by FROM reader)
SELECT title, price > ALL (SELECT price FROM book o WHERE o.genre = b.genre AND o.book_id <> b.book_id) FROM book b
SELECT genre, (SELECT COUNT(*) FROM book o WHERE o.genre < b.genre) FROM book b GROUP BY genre
SELECT genre FROM book b GROUP BY genre HAVING EXISTS (SELECT 1 FROM book o WHERE o.price > MAX(b.price))
SELECT name FROM author a ORDER BY (SELECT MIN(published) FROM book WHERE author_id = a.author_id) NULLS FIRST, name LIMIT 3
SELECT name FROM author a WHERE EXISTS (SELECT 1 FROM book b WHERE b.author_id = a.author_id AND EXISTS (SELECT 1 FROM loan WHERE book_id = b.book_id AND stars > a.author_id))
WITH lent AS (SELECT book_id, COUNT(*) AS n FROM loan GROUP BY 1) SELECT a.book_id, b.book_id FROM lent a JOIN lent b ON a.n > b.n + 1
WITH RECURSIVE chain(id, path) AS (SELECT reader_id, name FROM reader WHERE invited_by IS NULL UNION ALL SELECT reader_id, path || '/' || name FROM chain JOIN reader ON invited_by = id) SELECT * FROM chain
WITH RECURSIVE t(n) AS (VALUES (1) UNION SELECT n % 3 + 1 FROM t) SELECT * FROM t
SELECT genre, author_id, GROUPING(genre, author_id), SUM(price) FROM book GROUP BY CUBE (genre, author_id)
SELECT genre, genre IS NULL, COUNT(*) FROM book GROUP BY GROUPING SETS (genre, genre, ())
SELECT genre, COUNT(DISTINCT author_id) FILTER (WHERE published > 1990), STRING_AGG(title, '|' ORDER BY title DESC) FROM book GROUP BY ALL
SELECT genre, SUM(price) AS total FROM book GROUP BY 1 HAVING total > 40
SELECT * FROM (SELECT genre, author_id, price FROM book) PIVOT (SUM(price) FOR genre IN ('novel', 'poetry' AS verse))
SELECT * FROM (SELECT book_id, lent, returned FROM loan) UNPIVOT (day FOR event IN (lent, returned))
SELECT book_id, SUM(price) OVER w, RANK() OVER w FROM book WINDOW w AS (PARTITION BY genre ORDER BY published)
SELECT book_id, COUNT(*) OVER (ORDER BY price GROUPS BETWEEN 1 PRECEDING AND CURRENT ROW EXCLUDE TIES) FROM book
SELECT lent, COUNT(*) OVER (ORDER BY lent RANGE BETWEEN INTERVAL '30' DAY PRECEDING AND CURRENT ROW) FROM loan
SELECT genre, RANK() OVER (ORDER BY SUM(price) DESC) FROM book GROUP BY genre
SELECT title FROM book QUALIFY ROW_NUMBER() OVER (PARTITION BY genre ORDER BY published DESC) = 1
SELECT DISTINCT ON (genre) genre, title FROM book ORDER BY genre, published
SELECT DISTINCT published / 100 AS century FROM book ORDER BY century DESC OFFSET 1 ROWS FETCH NEXT 1 ROW ONLY
SELECT book_id FROM book EXCEPT ALL SELECT book_id FROM loan INTERSECT SELECT reader_id FROM reader
(SELECT title FROM book ORDER BY published LIMIT 2) UNION ALL (SELECT name FROM author) ORDER BY 1 LIMIT 4
VALUES (1, 'a'), (2 + 2, NULL) UNION SELECT 5, 'longer'
SELECT * EXCLUDE (title, genre) REPLACE (price * 2 AS price) FROM book
SELECT price = 18 IS NULL, NOT price > 20 IS TRUE, price IS DISTINCT FROM 18, price NOT BETWEEN 10 AND 20 FROM book
SELECT CASE genre WHEN 'novel' THEN 'n ' WHEN 'poetry' THEN 'verse' END || '|', COALESCE(price, 0), NULLIF(author_id, 1) FROM book
SELECT '1'::INT + 1, -2::BIGINT, [1, 2, 3][2], {'a': 1}.a, 'abc' LIKE 'a!%' ESCAPE '!', 1_000, 'a' = 'a '
SELECT EXTRACT(YEAR FROM lent), SUBSTRING('hello' FROM 2 FOR 2), TRIM(LEADING 'x' FROM 'xxa'), POSITION('l' IN 'hello') FROM loan
SELECT TIMESTAMP '2024-01-31 10:00:00' + INTERVAL '1 month 2 days', TIMESTAMP '2024-01-01 00:00:00' - INTERVAL (1 + 1) HOUR
SELECT NULL::INT[], text::VARCHAR, value, key, year, date FROM (SELECT 1 AS value, 2 AS key, 3 AS year, 4 AS date, 5 AS text)
""".strip().splitlines()


@pytest.fixture(scope="module")
def oracle():
    connection = duckdb.connect()
    connection.execute("SET integer_division = true")
    connection.execute("SET default_null_order = 'nulls_last_on_asc_first_on_desc'")
    (script,) = (
        f for f in resources.files("relbuilder.sample").iterdir() if f.name.endswith(".sql")
    )
    return connection.execute(script.read_text(encoding="utf-8"))


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("sql", QUERIES)
def test_rows(db, oracle, sql, optimize):
    got, wanted = db.execute(sql, optimize=optimize).fetchall(), oracle.execute(sql).fetchall()
    if "ORDER BY" not in sql.rpartition(")")[2]:
        got, wanted = sorted(got, key=repr), sorted(wanted, key=repr)
    assert got == wanted


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("VALUES 1, 2, 3 MINUS VALUES 2, 3", [(1,)]),
        (
            "SELECT title FROM author a LEFT JOIN LATERAL (SELECT * FROM book WHERE author_id = a.author_id) b ON b.published = (SELECT MAX(published) FROM book WHERE author_id = a.author_id AND genre = b.genre) WHERE born > 1940 AND country IN ('Netherlands', 'Chile') AND a.author_id <> 3 ORDER BY 1",
            [("A Field Guide to Fog",), ("Nine Locks",), (None,)],
        ),
        ("SELECT MAP['a', 1]['a'], x'0A', 2 MEMBER OF MULTISET[1, 2]", [(1, b"\n", True)]),
        ("SELECT CAST(ROW(1, 'a') AS ROW(n BIGINT, s VARCHAR)).s", [("a",)]),
        (
            "SELECT UNIQUE (SELECT name FROM reader), UNIQUE (SELECT title FROM book)",
            [(False, True)],
        ),
        ("SELECT (1, NULL) = (1, 2), (1, NULL) = (2, 2), (1, 2) < (1, 3)", [(None, False, True)]),
        (
            "SELECT r = r, r IS NOT DISTINCT FROM r FROM (SELECT ROW(1, NULLIF(1, 1)) AS r)",
            [(None, True)],
        ),
        ("SELECT COUNT(*) WITHIN DISTINCT (genre) FROM book", [(4,)]),
        (
            "SELECT price FROM book ORDER BY price OFFSET 3 FETCH FIRST 1 ROW WITH TIES",
            [(18,), (18,)],
        ),
        (
            "SELECT a.name, COUNT(*) FROM author a JOIN book USING (author_id) GROUP BY a.author_id ORDER BY 2 DESC LIMIT 1",
            [("Imke Varrel", 3)],
        ),
        ("SELECT (SELECT SUM(born) + SUM(n) FROM (VALUES 1, 2) t(n)) FROM author", [(9802,)]),
        (
            "SELECT b.t FROM (VALUES 5) a(t) LEFT ASOF JOIN (VALUES 1, 4, 9) b(t) MATCH_CONDITION b.t < a.t ON TRUE",
            [(4,)],
        ),
        (
            "SELECT CAST(1.005 AS DECIMAL(3, 2)), CAST('2.675' AS DECIMAL(3, 2)), CAST(2.7 AS INT), 7 / 2",
            [(Decimal("1.01"), Decimal("2.68"), 2, 3)],
        ),
        (
            "SELECT CAST('a' AS CHAR(3)) = 'a', CAST('a' AS CHAR(3)) || '|', LENGTH(x) FROM (SELECT 'a ' AS x)",
            [(True, "a|", 2)],
        ),
        (
            "SELECT COALESCE(CAST('a' AS CHAR(3)), x) || '|', IF(TRUE, CAST('a' AS CHAR(3)), x) FROM (SELECT 'a ' AS x)",
            [("a|", "a")],
        ),
        (
            "SELECT s = 'x ', s < 'x ', s IN ('x ', 'y '), NULLIF(s, 'x ') FROM (VALUES 'x') t(s)",
            [(False, True, False, "x")],
        ),
        ("SELECT c = 'a ', c IN ('a  ', 'b') FROM (SELECT CAST('a' AS CHAR(3)) c)", [(True, True)]),
        ("SELECT CAST('a' AS CHAR(3)) UNION SELECT CAST('a' AS VARCHAR)", [("a",)]),
        (
            "SELECT '{\"a\": [1, 2]}' -> 'a' ->> 1, JSON_VALUE('[7]', '$[0]' RETURNING INT)",
            [("2", 7)],
        ),
        (
            "SELECT LIST_TRANSFORM(ARRAY[1, 2], x -> x + book_id) FROM book WHERE book_id = 3",
            [([4, 5],)],
        ),
        (
            "WITH r AS (SELECT RAND() AS x) SELECT COUNT(*) FROM (SELECT x FROM r UNION SELECT x + 0 FROM r)",
            [(1,)],
        ),
        ("SELECT COUNT(*) FROM (SELECT RAND() UNION SELECT RAND())", [(2,)]),
        ("SELECT COUNT(*) FROM book TABLESAMPLE BERNOULLI (0)", [(0,)]),
        (
            "SELECT 10 / n FROM (SELECT * FROM (VALUES 0, 5) t(n) WHERE n <> 0) WHERE 10 / n > 1",
            [(2,)],
        ),
    ],
)
def test_forms_that_duckdb_lacks_or_reads_otherwise(db, sql, rows):
    assert db.execute(sql).fetchall() == rows


def test_a_sign_after_an_exponent_is_an_operator(db):
    sql = "SELECT 1e3+1, 1e3-1e-1, 1.5e3+2.5e+3, 1e1+1e1+1e1-1.5, 1e+1-1, '1e3+1'"
    assert db.execute(sql).fetchall() == [(1001, 999.9, 4000, 28.5, 9, "1e3+1")]


@pytest.mark.parametrize("lateral", ["", "LATERAL"])
def test_the_ordinal_of_an_unnest_takes_its_alias(db, lateral):
    unnest = f"{lateral} UNNEST(a) WITH ORDINALITY AS u (k, place)"
    sql = f"SELECT place, k FROM (SELECT ARRAY[5, 6] AS a) t, {unnest} ORDER BY place"
    assert db.execute(sql).fetchall() == [(1, 5), (2, 6)]
