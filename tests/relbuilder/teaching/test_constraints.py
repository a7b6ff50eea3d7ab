import pytest

from relbuilder import connect
from relbuilder.teaching import grade

SCHOOL = """
    CREATE TABLE pupil (id INT PRIMARY KEY, born INT NOT NULL CHECK (born >= 1990), mark INT);
    CREATE TABLE takes (a INT NOT NULL REFERENCES pupil, b INT NOT NULL,
                        FOREIGN KEY (b) REFERENCES pupil (id));
    INSERT INTO pupil VALUES (1, 2001, 70);
    INSERT INTO takes VALUES (1, 1);
"""


@pytest.mark.parametrize(
    ("answer", "reference", "verdict"),
    [
        ("takes JOIN pupil ON a = id", "takes", "right"),
        ("takes JOIN pupil ON b = id", "takes", "right"),
        ("takes JOIN pupil ON a = id", "pupil", "wrong"),
        ("pupil WHERE born <> 1990", "pupil WHERE born > 1990", "right"),
        ("pupil WHERE born >= 1990", "pupil WHERE born > 1990", "wrong"),
        ("pupil WHERE mark >= 50", "pupil WHERE mark > 50", "wrong"),
    ],
)
def test_an_answer_may_rely_on_what_its_tables_declare(answer, reference, verdict):
    db = connect()
    db.executescript(SCHOOL)
    result = grade(db, f"SELECT 1 FROM {answer}", f"SELECT 1 FROM {reference}", steps=1000)
    assert result.verdict == verdict
    if result.counterexample:
        assert all(born >= 1990 for _, born, _ in result.counterexample.tables["pupil"])
