import pytest

from relbuilder.sample import connect_sample, sample_script


@pytest.mark.parametrize("table", ["author", "book", "reader", "loan"])
def test_postgresql_makes_the_same_tables_of_the_script(table, db, postgres):
    postgres.execute(sample_script())
    query = f"SELECT * FROM {table} ORDER BY 1, 2, 3"
    assert db.execute(query).fetchall() == postgres.execute(query).fetchall() != []


@pytest.mark.parametrize(
    ("table", "column", "target"),
    [
        ("book", "author_id", "author_id FROM author"),
        ("reader", "invited_by", "reader_id FROM reader"),
        ("loan", "reader_id", "reader_id FROM reader"),
        ("loan", "book_id", "book_id FROM book"),
    ],
)
def test_every_reference_leads_somewhere(table, column, target, db):
    assert not db.execute(
        f"SELECT * FROM {table} WHERE {column} NOT IN (SELECT {target})"
    ).fetchall()


def test_each_connection_has_its_own_copy_to_roll_back_to():
    first, second = connect_sample(), connect_sample()
    first.execute("DELETE FROM loan")
    assert second.execute("SELECT COUNT(*) FROM loan").fetchall() == [(15,)]
    first.rollback()
    assert first.execute("SELECT COUNT(*) FROM loan").fetchall() == [(15,)]
