import re

import pytest

from relbuilder import DataError, counterexample
from relbuilder.teaching import evaluate, grade, optimizer_steps, stages

MANY = "SELECT a.book_id * 100 + b.book_id AS n FROM book a, book b ORDER BY n"


def test_showing_a_cursor_takes_no_rows_from_it(db):
    expected = db.execute(MANY).fetchall()
    cursor = db.execute(MANY)
    assert cursor.fetchone() == expected[0]
    page = cursor._repr_html_()
    assert re.findall(r">(\d+)</td>", page) == [str(n) for (n,) in expected[1:51]]
    assert "The first 50 rows" in page
    assert cursor._repr_html_() == page
    assert cursor.fetchmany(2) == expected[1:3]
    assert cursor.to_arrow()["n"].to_pylist() == [n for (n,) in expected[3:]]


def test_an_error_met_in_showing_a_cursor_also_meets_its_fetch(db):
    cursor = db.execute("SELECT 1 / (book_id - 3) FROM book")
    for read in (cursor._repr_html_, cursor.fetchall):
        with pytest.raises(DataError, match="zero"):
            read()


def test_tracking_progress_late_loses_no_rows(db):
    cursor = db.execute(f"SELECT * FROM ({MANY}) a, ({MANY}) b")
    cursor.fetchone()
    share = cursor.track_progress()
    assert len(cursor.fetchall()) == 9999
    assert share() is None


def test_data_and_names_stay_text(db):
    db.register("<i>t", [{"<i>c": "<i>v"}, {"<i>c": None}])
    query = """SELECT "<i>c" || '<i>' AS "<i>d" FROM "<i>t" WHERE "<i>c" > '<i>'"""
    other = query.replace(" > ", " >= ")
    shown = [
        db.execute(query),
        db.execute(f"EXPLAIN {query}"),
        evaluate(db, query),
        stages(db, query),
        optimizer_steps(db, query),
        grade(db, other, query),
        grade(db, 'SELECT "<i>x"', query),
        counterexample(db.plan(query), db.plan(other)),
    ]
    for page in [db.plan(query)._repr_svg_(), *(item._repr_html_() for item in shown)]:
        assert "&lt;i&gt;" in page
        assert "<i>" not in page


def test_a_division_draws_as_one_operator(db):
    picture = db.algebra("{a, b\n1, 2} ÷ {b\n2}")._repr_svg_()
    assert (picture.count("data-node="), "÷" in picture) == (3, True)
