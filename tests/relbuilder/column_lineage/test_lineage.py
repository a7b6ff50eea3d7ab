"""Lineage through each kind of operator."""

import pytest

from relbuilder import ProgrammingError, lineage
from relbuilder.sample import connect_sample

CASES = {
    """SELECT name, SUM(price * 2) AS total, COUNT(*) AS n FROM author JOIN book USING (author_id)
       WHERE born > 1900 GROUP BY name, genre ORDER BY MAX(published)""": [
        "name <- author.name",
        "total <- book.price",
        "n <- (no column)",
        "only to filter: author.born",
        "only to join: author.author_id, book.author_id",
        "only to group: book.genre",
        "only to order: book.published",
    ],
    """SELECT (SELECT MAX(published - a.born) FROM book b WHERE b.author_id = a.author_id) AS age
       FROM author a WHERE EXISTS (SELECT * FROM reader r WHERE r.name = a.name)""": [
        "age <- author.born, book.published",
        "only to filter: author.author_id, author.name, book.author_id, reader.name",
    ],
    "SELECT name FROM author WHERE born IN (SELECT published FROM book)": [
        "name <- author.name",
        "only to filter: author.born, book.published",
    ],
    "SELECT name FROM author UNION SELECT title FROM book EXCEPT SELECT town FROM reader": [
        "name <- author.name, book.title",
        "only to filter: reader.town",
    ],
    "SELECT SUM(price) OVER (PARTITION BY genre ORDER BY published) AS s FROM book": [
        "s <- book.price",
        "only to group: book.genre",
        "only to order: book.published",
    ],
    "SELECT SUM(price) FILTER (WHERE genre = 'novel') AS s FROM book": [
        "s <- book.price",
        "only to filter: book.genre",
    ],
    # `y` reaches `x` only on the second time round.
    """WITH RECURSIVE r (x, y) AS (SELECT born, author_id FROM author UNION ALL
       SELECT y, published FROM r, book WHERE price > 1) SELECT x FROM r""": [
        "x <- author.author_id, author.born, book.published",
        "only to filter: book.price",
    ],
    "SELECT y FROM book, UNNEST(ARRAY[published], ARRAY[title]) AS t (x, y)": ["y <- book.title"],
    "INSERT INTO author SELECT book_id, title, NULL, published FROM book": [
        "author_id <- book.book_id",
        "name <- book.title",
        "country <- (no column)",
        "born <- book.published",
    ],
    "UPDATE book SET price = published WHERE genre = 'x'": [
        "price <- book.published",
        "only to filter: book.genre",
    ],
}


@pytest.fixture(scope="module")
def plan():
    return connect_sample().plan


@pytest.mark.parametrize("query", CASES)
def test_lineage(plan, query):
    assert str(lineage(plan(query))).splitlines() == CASES[query]


def test_a_column_that_is_also_output_has_a_role_but_is_not_indirect(plan):
    found = lineage(plan("SELECT title FROM book WHERE title > genre ORDER BY genre"))
    assert found.columns == {"title": [("book", "title")]}
    assert found.roles["filter"] == [("book", "genre"), ("book", "title")]
    assert found.indirect == {("book", "genre"): ["filter", "order"]}


def test_a_physical_plan_has_the_same_sources(db):
    query = next(iter(CASES))
    assert lineage(db.optimize(query)).columns == lineage(db.plan(query)).columns


def test_sql_text_is_refused():
    with pytest.raises(ProgrammingError, match="expected a plan"):
        lineage("SELECT 1")
