import pytest

from relbuilder import DatabaseSchema, connect
from relbuilder.teaching import grade

from ... import servers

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


UNIQUE = "t (id INT PRIMARY KEY, mail VARCHAR(9) UNIQUE, n INT)"
GRADES = "t (id INT PRIMARY KEY CHECK (id > 99), g CHAR(1) NOT NULL CHECK (g IN ('P', 'Q', 'R')))"
PAIRS = "p (a INT, b INT, s VARCHAR NOT NULL UNIQUE, PRIMARY KEY (b, a)); c (x INT, y INT, {})"
NAMED = PAIRS.format("FOREIGN KEY (x, y) REFERENCES p (a, b)")
IMPLIED = PAIRS.format("FOREIGN KEY (y, x) REFERENCES p")
CHAIN = """a (id INT PRIMARY KEY CHECK (id > 5)); b (id INT PRIMARY KEY REFERENCES a);
           c (x INT REFERENCES b)"""
TWICE = "a (id INT PRIMARY KEY); b (id INT PRIMARY KEY); c (x INT REFERENCES a REFERENCES b)"
PADDED = "p (k CHAR(4) PRIMARY KEY); c (x VARCHAR(4) NOT NULL REFERENCES p)"
WHOLE = "x FROM c WHERE x IS NOT NULL AND y IS NOT NULL"


@pytest.mark.parametrize(
    ("tables", "answer", "reference", "verdict"),
    [
        (UNIQUE, "COUNT(mail) FROM t", "COUNT(DISTINCT mail) FROM t", "right"),
        (UNIQUE, "mail FROM t", "DISTINCT mail FROM t", "wrong"),
        (UNIQUE, "n FROM t", "DISTINCT n FROM t", "wrong"),
        (GRADES, "id FROM t WHERE g <> 'X' AND id > 0", "id FROM t", "right"),
        (GRADES, "id FROM t WHERE g = 'P'", "id FROM t WHERE g <> 'R'", "wrong"),
        (GRADES, "g FROM t", "DISTINCT g FROM t", "wrong"),
        (NAMED, "x FROM c JOIN p ON x = a AND y = b", WHOLE, "right"),
        (IMPLIED, "x FROM c JOIN p ON x = a AND y = b", WHOLE, "right"),
        (IMPLIED, "x FROM c JOIN p ON x = b AND y = a", WHOLE, "wrong"),
        (NAMED, "x FROM c WHERE x IN (SELECT a FROM p)", "x FROM c WHERE x = x", "wrong"),
        (CHAIN, "x FROM c JOIN a ON x = id", "x FROM c WHERE x IS NOT NULL", "right"),
        (CHAIN, "x FROM c WHERE x > 0", "x FROM c WHERE x IS NOT NULL", "right"),
        (CHAIN, "x FROM c WHERE x > 0", "x FROM c", "wrong"),
        (TWICE, "x FROM c JOIN a ON x = id", "x FROM c JOIN b ON x = id", "right"),
        (PADDED, "x FROM c, p", "x FROM c", "wrong"),
        ("c (x INT REFERENCES nowhere (id))", "x FROM c WHERE x > 0", "x FROM c", "wrong"),
    ],
)
def test_every_kind_of_constraint_holds_and_hides_no_fault(tables, answer, reference, verdict):
    db = connect()
    for table in tables.split(";"):
        db.execute(f"CREATE TABLE {table}")
    result = grade(db, f"SELECT {answer}", f"SELECT {reference}", steps=1000)
    assert result.verdict == verdict, result
    for name, rows in result.counterexample.tables.items() if verdict == "wrong" else ():
        for row in rows:
            db.execute(f"INSERT INTO {name} VALUES ({', '.join('?' * len(row))})", row)


def test_a_foreign_key_means_the_table_in_its_own_schema():
    db = connect()
    db.executescript("""
        CREATE SCHEMA s; CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE s.p (id INT PRIMARY KEY);
        CREATE TABLE s.c (x INT NOT NULL REFERENCES p)
    """)
    answers = (f"SELECT x FROM s.c JOIN {p} ON x = id" for p in ("s.p", "p"))
    verdicts = [grade(db, x, "SELECT x FROM s.c", steps=500).verdict for x in answers]
    assert verdicts == ["right", "wrong"]


def test_a_unique_column_of_another_database_holds(tmp_path):
    url = f"sqlite:///{tmp_path}/school.db"
    servers.run(url, f"CREATE TABLE {UNIQUE}")
    with connect() as db:
        db.register("s", DatabaseSchema(url))
        assert grade(db, *(f"SELECT COUNT({x} mail) FROM s.t" for x in ("", "DISTINCT")), steps=500)


@pytest.mark.parametrize(
    ("type", "check", "answer", "reference", "verdict"),
    [
        ("VARCHAR(30)", "v LIKE '%@%'", "v LIKE '%@uni.edu'", "v LIKE '%.edu'", "wrong"),
        ("VARCHAR(30)", "v LIKE '%@%'", "v LIKE 'ann@%'", "v LIKE 'ann%'", "wrong"),
        ("VARCHAR(30)", "v LIKE '%@%'", "v LIKE '%@%' AND v LIKE 'a%'", "v LIKE 'a%'", "right"),
        ("VARCHAR(6)", "CHAR_LENGTH(v) = 6", "v LIKE 'CS%'", "v LIKE 'C%'", "wrong"),
        ("VARCHAR(6)", "CHAR_LENGTH(v) = 6", "v LIKE 'CS%'", "v LIKE '%CS%'", "wrong"),
        ("VARCHAR(9)", "CHAR_LENGTH(v) = 6", "v LIKE 'CS%'", "v LIKE 'CS____'", "right"),
        ("VARCHAR(12)", "v LIKE 'CS-%'", "v LIKE '%101'", "v LIKE '%101%'", "wrong"),
        ("VARCHAR(9)", "v = UPPER(v)", "v LIKE 'AB%'", "v LIKE '%AB%'", "wrong"),
        ("VARCHAR(9)", "v IN ('ab', 'cab')", "v LIKE 'a%'", "v LIKE '%a%'", "wrong"),
        ("INT", "MOD(v, 15) = 0", "v > 100", "v > 110", "wrong"),
        ("INT", "MOD(v, 250) = 0", "v > 1100", "v > 1400", "wrong"),
        ("INT", "MOD(v, 15) = 0", "v > 106", "v > 110", "right"),
        ("INT", "v BETWEEN 10 AND 20", "v > 19", "v = 20", "right"),
        ("INT", "v < w", "v > 500", "v >= 500", "wrong"),
        ("INT", "v < w", "v > 500 AND w > 500", "v > 500", "right"),
        ("DATE", "v < w", "v > DATE '2031-05-05'", "v >= DATE '2031-05-05'", "wrong"),
        (
            "DATE",
            "EXTRACT(DAY FROM v) = 1",
            "v > DATE '2031-05-25'",
            "v > DATE '2031-06-05'",
            "wrong",
        ),
    ],
)
def test_the_values_of_the_queries_are_made_to_fit_a_check(type, check, answer, reference, verdict):
    db = connect()
    db.execute(f"CREATE TABLE t (v {type} NOT NULL, w {type} NOT NULL, CHECK ({check}))")
    result = grade(db, *(f"SELECT v FROM t WHERE {x}" for x in (answer, reference)), steps=2000)
    assert result.verdict == verdict, result
    for row in result.counterexample.tables["t"] if verdict == "wrong" else ():
        db.execute("INSERT INTO t VALUES (?, ?)", row)
