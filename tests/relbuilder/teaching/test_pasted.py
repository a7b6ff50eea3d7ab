import pytest

from relbuilder.sample import connect_sample
from relbuilder.teaching import read_query

SQL = "SELECT * FROM book WHERE price >= 25 AND genre <> '# ≥'"


@pytest.mark.parametrize(
    "text",
    [
        f"# it's mine\n{SQL} # done",
        f"// mine\n{SQL}; // done",
        f"Name: Ada\nStudent ID: 7\n\n– mine\n{SQL}",
        "SELECT * FROM\xa0book\u200b WHERE price ≥ 25 AND genre ≠ ‘# ≥’；",
        "--mine\n# too\nσ price ≥ 25 ∧ genre ≠ '# ≥' (book) // done",
        "% mine\n$\\sigma_{price \\geq 25}(book)$",
        "b.scan(“book”).filter(col(“price”) >= 25)",
    ],
)
def test_what_comes_with_a_pasted_query_is_no_part_of_it(text):
    db = connect_sample()
    assert sorted(row[0] for row in db.execute(read_query(db, text))) == sorted(
        row[0] for row in db.execute(SQL)
    )
