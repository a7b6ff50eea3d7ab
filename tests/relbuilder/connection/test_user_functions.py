"""Functions written in Python, from both doors and on both engines."""

import itertools
from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, NamedTuple

import pytest

from relbuilder import DataError, ProgrammingError, RelBuilder, col


class Word(NamedTuple):
    place: int
    word: str


def test_scalar(db):
    @db.register_function
    def shout(text: str, times: int = 1) -> str:
        return text.upper() + "!" * times

    sql = "SELECT shout(country), shout(name, 2) FROM author WHERE author_id = 5"
    assert db.execute(sql).fetchall() == [(None, "ODO QUILL!!")]
    built = RelBuilder(db).scan("author").filter(col("name").call("shout") == "ODO QUILL!")
    assert built.project("author_id").execute().fetchall() == [(5,)]
    with pytest.raises(ProgrammingError, match=r"it takes SHOUT\(varchar, \[bigint\]\)"):
        db.execute("SELECT shout(born) FROM author")


def test_none_reaches_a_parameter_that_allows_it(db):
    @db.register_function
    def with_tax(price: Decimal | None) -> Annotated[Decimal, "DECIMAL(8, 3)"]:
        return (price or Decimal(0)) * Decimal("1.1")

    sql = "SELECT with_tax(price) FROM book WHERE book_id IN (8, 9) ORDER BY book_id"
    assert db.execute(sql).fetchall() == [(Decimal("10.725"),), (0,)]


def test_aggregate(db):
    @db.register_aggregate
    def spread(years: list[int]) -> int:
        return max(years) - min(years)

    sql = "SELECT spread(born), spread(born) FILTER (WHERE FALSE) FROM author"
    assert db.execute(sql).fetchall() == [(93, None)]
    running = col("born").aggregate("spread").over().order_by("born")
    assert RelBuilder(db).scan("author").project(running).sort(0).limit(
        0, 2
    ).execute().fetchall() == [(0,), (46,)]


def test_table_function(db):
    @db.register_function
    def words(text: str) -> Iterator[Word]:
        return itertools.starmap(Word, enumerate(text.split(), 1))

    @db.register_function
    def naturals() -> Iterator[int]:
        return itertools.count()

    sql = "SELECT w.word FROM book, words(title) w WHERE book_id < 3 AND place = 2 ORDER BY 1"
    assert db.execute(sql).fetchall() == [("Locks",), ("Salt",)]
    assert RelBuilder(db).function_scan("words", 0, "a b").execute().fetchall() == [
        (1, "a"),
        (2, "b"),
    ]
    assert db.execute("SELECT naturals FROM TABLE(naturals()) LIMIT 2").fetchall() == [(0,), (1,)]


def test_a_result_is_never_kept_from_one_run_to_the_next(db):
    counter = itertools.count(1)

    def tick() -> int:
        return next(counter)

    db.register_function(tick)
    assert db.execute("SELECT tick()").fetchall() != db.execute("SELECT tick()").fetchall()
    db.register_function(tick, volatile=True)
    assert db.execute("SELECT COUNT(DISTINCT tick()) FROM book").fetchall() == [(10,)]


def test_faults(db):
    @db.register_function
    def inverse(n: int) -> int:
        return 1 / n

    with pytest.raises(DataError, match="INVERSE raised ZeroDivisionError"):
        db.execute("SELECT inverse(0)").fetchall()
    with pytest.raises(DataError, match=r"INVERSE gave 0\.5, which is not BIGINT"):
        db.execute("SELECT inverse(2)").fetchall()
    with pytest.raises(ProgrammingError, match='annotation on its parameter "n"'):
        db.register_function(lambda n: n, "same")
