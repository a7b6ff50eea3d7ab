"""A slip of the hand is named, though the parser stops somewhere after it."""

import pytest

from relbuilder import ProgrammingError
from relbuilder.sample import connect_sample


@pytest.mark.parametrize(
    ("sql", "hint"),
    [
        ("SELEC title FROM book", 'did you mean SELECT for "SELEC"'),
        ("slect 1", "did you mean SELECT"),
        ("SELECT * FROM book WHERE genre = ‘poetry’", "straight quotes"),
        ("SELECT * FROM book WHERE title LIKE ‘A%’", "straight quotes"),
        ("SELECT * FROM loan WHERE lent > ‘2024-01-01’", "straight quotes"),
    ],
)
def test_the_hint_names_the_slip(sql, hint):
    with pytest.raises(ProgrammingError, match=hint):
        connect_sample().execute(sql)
