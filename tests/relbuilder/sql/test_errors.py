"""A wrong query gets one of our errors, which says what, where and what to try."""

# ruff: noqa: E501

import os
import random

import pytest

from relbuilder import DataError, Error, InternalError, NotSupportedError, ProgrammingError
from relbuilder.sample import connect_sample

WRONG = [
    "SELECT title, prize FROM book",
    "SELECT *\nFROM book b\nWHERE c.price > 1",
    "SELECT name FROM author, reader",
    "SELECT x FROM (SELECT title AS x, genre AS x FROM book)",
    "SELECT * FROM boook",
    "SELECT title, COUNT(*) FROM book GROUP BY genre",
    "SELECT * FROM book WHERE COUNT(*) > 1",
    "SELECT * FROM book WHERE price",
    "SELECT * FROM book WHERE RANK() OVER (ORDER BY price) = 1",
    "SELECT UPER(title) FROM book",
    "SELECT title + TRUE FROM book",
    "SELECT CAST(price AS INTEGR) FROM book",
    "SELECT CAST(DATE '2024-01-01' AS BOOLEAN)",
    "SELECT DATE '2024-02-30'",
    "SELECT * FROM book ORDER BY 7",
    "SELECT DISTINCT genre FROM book ORDER BY price",
    "SELECT title FROM book UNION SELECT name, born FROM author",
    "SELECT (SELECT * FROM author) FROM book",
    "SELECT * FROM book JOIN book USING (book_id)",
    "SELECT * FROM book LEFT JOIN author",
    "SELECT SUM(price) OVER (ROWS BETWEEN 1 FOLLOWING AND CURRENT ROW) FROM book",
    "SELECT * FORM book",
    "SELECT (1 + 2",
    "SELECT 'open",
    "INSERT INTO book (book_id, title) VALUES (1)",
    "UPDATE book SET prize = 1",
    "CREATE TABLE book (n INT)",
    "DROP VIEW book",
]


@pytest.fixture(scope="module")
def library():
    return connect_sample(engine="python")


def test_messages(library, snapshot):
    def message(sql):
        with pytest.raises(ProgrammingError) as caught:
            library.execute(sql)
        return str(caught.value)

    assert "\n\n".join(map(message, WRONG)) == snapshot


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM book FOR UPDATE",
        "SELECT * INTO copy FROM book",
        'SELECT title COLLATE "de" FROM book',
        "SELECT * FROM book FETCH FIRST 10 PERCENT ROWS ONLY",
        "SELECT * FROM book UNION BY NAME SELECT * FROM book",
        "INSERT INTO book SELECT * FROM book ON CONFLICT DO NOTHING",
        "DELETE FROM book RETURNING title",
        "CREATE TABLE t (n INT REFERENCES book (book_id) ON DELETE CASCADE)",
        "ALTER TABLE book ADD COLUMN n INT",
    ],
)
def test_a_clause_that_is_not_built_is_never_ignored(library, sql):
    with pytest.raises(NotSupportedError):
        library.execute(sql).fetchall()


@pytest.mark.parametrize(
    "value",
    [
        "1 / (born - born)",
        "born * 2147483647",
        "CAST(name AS INT)",
        "CAST('15.6' AS INT)",
        "(SELECT price FROM book)",
    ],
)
def test_a_bad_value_is_a_data_error(db, value):
    with pytest.raises(DataError):
        db.execute(f"SELECT {value} FROM author").fetchall()
    assert (
        db.execute(f"SELECT CASE WHEN born < 0 THEN {value} END FROM author").fetchall()
        == [(None,)] * 6
    )


@pytest.mark.parametrize(
    "nested",
    [
        lambda n: "SELECT " + "(" * n + "1" + ")" * n,
        lambda n: "SELECT * FROM (" * n + "SELECT 1" + ")" * n,
        lambda n: "SELECT (" * n + "SELECT 1" + ")" * n,
        lambda n: "SELECT " + "ABS(" * n + "1" + ")" * n,
        lambda n: "SELECT " + "CASE WHEN TRUE THEN " * n + "1" + " END" * n,
        lambda n: "SELECT 1 WHERE " + "NOT " * n + "TRUE",
        lambda n: "SELECT " + "- " * n + "1",
        lambda n: "SELECT " + "[" * n + "1" + "]" * n + "[1]" * n,
    ],
)
def test_nesting_has_a_stated_limit(library, nested):
    assert library.execute(nested(100)).fetchall() == [(1,)]
    with pytest.raises(ProgrammingError, match="at most 128 levels"):
        library.execute(nested(20_000))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT COALESCE(title, 0) FROM book",
        "SELECT CASE WHEN price > 1 THEN title ELSE 0 END FROM book",
        "SELECT title FROM book UNION SELECT price FROM book",
    ],
)
def test_a_column_of_text_never_comes_out_as_numbers(library, sql):
    with pytest.raises(ProgrammingError, match="both text and numbers"):
        library.plan(sql)


def test_damaged_queries_raise_only_our_errors():
    """Drops, repeats and swaps the words of statements that use much of the syntax."""
    statements = [
        *WRONG,
        "WITH RECURSIVE t ( n ) AS ( VALUES 1 UNION ALL SELECT n + 1 FROM t WHERE n < 3 ) TABLE t",
        "SELECT TRIM ( BOTH 'x' FROM title ) , price :: INT , INTERVAL '1-2' YEAR TO MONTH FROM book",
        "SELECT * FROM book PIVOT ( SUM ( price ) AS s FOR genre IN ( 'a' AS x , 'b' ) ) AS p",
        "SELECT * FROM book UNPIVOT ( v FOR k IN ( book_id , published AS 'y' ) )",
        "SELECT * FROM UNNEST ( ARRAY [ 1 , 2 ] ) WITH ORDINALITY AS u ( a , b ) , LATERAL ( SELECT a )",
        "SELECT SUM ( price ) FILTER ( WHERE TRUE ) OVER ( w ROWS 1 PRECEDING ) FROM book WINDOW w AS ( )",
        "SELECT JSON_OBJECT ( KEY 'a' VALUE 1 NULL ON NULL ) -> 'a' , MAP [ 1 , 2 ] [ 1 ] , ROW ( 1 AS a ) . a",
        "SELECT * FROM book MATCH_RECOGNIZE ( MEASURES a . price AS p PATTERN ( a + b { 1 , 2 } ) DEFINE a AS TRUE )",
        "MERGE INTO book b USING author a ON a . born = b . book_id WHEN MATCHED THEN UPDATE SET genre = DEFAULT WHEN NOT MATCHED THEN INSERT ( title ) VALUES ( 'x' )",
        "CREATE TABLE IF NOT EXISTS t ( a DECIMAL ( 3 , 1 ) DEFAULT 1 CHECK ( a > 0 ) , PRIMARY KEY ( a ) ) AS SELECT 1",
        "CREATE UNIQUE INDEX i ON book ( title DESC )",
        "DELETE FROM book AS b USING author WHERE b . price IN ( SELECT 1 ) OR 1 = ANY ( 1 , 2 )",
    ]
    db, rng = connect_sample(engine="python"), random.Random(0)
    words = [word for statement in statements for word in statement.split()]
    for _ in range(int(os.environ.get("RELBUILDER_FUZZ", 3000))):
        parts = rng.choice(statements[len(WRONG) // 2 :]).split()
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(parts))
            parts[at : at + rng.randint(0, 2)] = rng.sample(words, rng.randint(0, 1))
            parts = parts or ["SELECT"]
        try:
            cursor = db.execute(" ".join(parts))
            cursor.description and cursor.fetchmany(5)
        except Exception as error:
            assert isinstance(error, Error) and not isinstance(error, InternalError), " ".join(
                parts
            )
        db.rollback()
