"""Following a file as it grows, is emptied, and is replaced."""

import json
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from relbuilder import DataError, FileStream, NotSupportedError, OperationalError, connect

HEADER = "t,name,n\n"


def line(n, name="a"):
    return f"2024-05-01 10:00:{n:02},{name},{n}\n"


def append(path, text):
    with path.open("ab") as file:
        file.write(text if isinstance(text, bytes) else text.encode())


@pytest.fixture
def follow(db, later, tmp_path):
    """Gives a file, and a function that fetches the name and number of its next row."""

    def start(text, name="log.csv", **options):
        append(path := tmp_path / name, text)
        db.register("log", FileStream(path, **options))
        cursor = db.execute("SELECT STREAM name, n FROM log")
        return path, lambda: later(cursor.fetchone)

    return start


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("log.csv", HEADER + line(1), line(22, '"é\n""b"""')),
        (
            "log.csv",
            "\ufeffLog\r\n\r\nt;name;n\r\n13.05.2024 10:00;a;1\r\n",
            '01.06.2024 10:00;"é\n""b""";22\r\n',
        ),
        (
            "log.jsonl",
            '{"t": "2024-05-01T10:00:01Z", "name": "a", "n": 1}\n',
            '{"n": 22, "name": "é\\n\\"b\\"", "t": "2024-05-01T10:00:02Z", "new": 0}\n',
        ),
    ],
)
def test_a_half_written_record_waits_for_its_end(follow, name, first, second):
    data = second.encode()
    cuts = [data.index("é".encode()) + 1, data.index(b"b"), len(data) - 1]
    path, fetch = follow(first.encode() + data[: cuts[0]], name, time="t")
    assert fetch().result(10) == ("a", 1)
    row = fetch()
    for start, end in zip(cuts, [*cuts[1:], None], strict=True):
        time.sleep(0.05)
        assert not row.done()
        append(path, data[start:end])
    assert row.result(10) == ('é\n"b"', 22)


@pytest.mark.parametrize("header", [HEADER, ""])
def test_a_file_that_is_emptied_is_read_anew_even_if_it_is_longer(follow, header):
    path, fetch = follow(HEADER + line(1))
    assert fetch().result(10) == ("a", 1)
    path.write_text(header + line(2) + line(3) + line(4))
    assert [fetch().result(10)[1] for _ in range(3)] == [2, 3, 4]


def test_a_header_that_is_written_again_is_passed_over(follow):
    path, fetch = follow(HEADER + line(1))
    assert fetch().result(10) == ("a", 1)
    with path.open("a") as file:
        file.write(HEADER + line(2) + HEADER + line(3))
    assert [fetch().result(10)[1] for _ in range(2)] == [2, 3]


def test_a_rotated_file_is_read_to_its_end_and_then_the_new_one(follow):
    path, fetch = follow(HEADER + line(1))
    assert fetch().result(10) == ("a", 1)
    append(path.rename(path.with_suffix(".1")), line(2) + line(3).strip())
    assert fetch().result(10) == ("a", 2)
    path.write_text("n,name,t\n4,b,2024-05-01 10:00:04\n")
    assert [fetch().result(10) for _ in range(2)] == [("a", 3), ("b", 4)]


@pytest.mark.parametrize("cut", [0, 7])
def test_a_longer_copy_in_its_place_is_read_on(follow, cut):
    path, fetch = follow(HEADER + line(1) + line(2)[:cut])
    assert fetch().result(10) == ("a", 1)
    for last in (2, 3):
        copy = path.with_suffix(".saving")
        copy.write_text(HEADER + "".join(map(line, range(1, last + 1))))
        copy.replace(path)
        assert fetch().result(10) == ("a", last)


def test_lines_may_end_in_a_carriage_return_alone(follow):
    path, fetch = follow((HEADER + line(1)).replace("\n", "\r"))
    assert fetch().result(10) == ("a", 1)
    append(path, line(2).replace("\n", "\r"))
    assert fetch().result(10) == ("a", 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (line(2).replace(",2", ",two"), "line 3: cannot read 'two'"),
        ("2024-05-01 10:00:02,a\n", "line 3: the row has 2 cells"),
        (",a,2\n", 'column "t"'),
        (line(0), "is late"),
    ],
)
def test_a_bad_line_is_named(follow, text, message):
    path, fetch = follow(HEADER + line(1))
    assert fetch().result(10) == ("a", 1)
    append(path, text)
    with pytest.raises(DataError, match=message):
        fetch().result(10)


def test_the_rows_before_a_bad_line_are_given(follow):
    path, fetch = follow(HEADER + line(1))
    append(path, line(2) + "nonsense\n" + line(3))
    assert [fetch().result(10) for _ in range(2)] == [("a", 1), ("a", 2)]
    with pytest.raises(DataError, match="line 4"):
        fetch().result(10)


def test_waiting_for_a_file_is_cancelled(db, follow):
    _, fetch = follow(HEADER, time="t")
    row = fetch()
    db.cancel()
    assert isinstance(row.exception(10), OperationalError)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_long_file_gives_the_rows_of_its_table(db, tmp_path, suffix):
    records = [
        {"t": str(datetime(2024, 5, 1) + timedelta(seconds=n)), "note": f"a\n{n}", "price": n / 4}
        for n in range(9000)
    ]
    lines = ["t,note,price", *('{t},"{note}",{price}'.format(**x) for x in records)]
    path = tmp_path / f"long.{suffix}"
    path.write_text("\n".join(lines if suffix == "csv" else map(json.dumps, records)))
    db.register("log", FileStream(path, time="t", follow=False))
    expected = [(datetime.fromisoformat(x["t"]), x["note"], Decimal(x["price"])) for x in records]
    assert db.execute("SELECT STREAM * FROM log").fetchall() == expected


def test_calcites_factory_stamps_each_row_and_time_moves_on_by_itself(tmp_path, later):
    (tmp_path / "SDEPTS.csv").write_text('DEPTNO:int,NAME:string\n10,"Sales"\n')
    table = {
        "name": "DEPTS",
        "type": "custom",
        "factory": "org.apache.calcite.adapter.csv.CsvStreamTableFactory",
        "stream": {"stream": True},
        "operand": {"file": "SDEPTS.csv", "flavor": "scannable"},
    }
    model = {
        "version": "1.0",
        "defaultSchema": "SS",
        "schemas": [{"name": "SS", "tables": [table]}],
    }
    (tmp_path / "model.json").write_text(json.dumps(model))
    with connect(tmp_path / "model.json") as db:
        before = datetime.now(UTC).replace(tzinfo=None)
        stamp, *rest = db.execute("SELECT STREAM * FROM SS.DEPTS").fetchone()
        assert stamp >= before and rest == [10, "Sales"]
        counts = db.execute("SELECT STREAM COUNT(*) FROM DEPTS GROUP BY ROWTIME")
        assert later(counts.fetchone).result(10) == (1,)


@pytest.mark.parametrize(
    ("name", "text", "error", "message"),
    [
        ("log.parquet", "", NotSupportedError, "CSV or JSON Lines"),
        ("log.csv", "", DataError, "header"),
        ("log.json", '[{"t": 1}', DataError, "array"),
        ("log.csv", None, OperationalError, "cannot read"),
    ],
)
def test_a_file_that_cannot_be_followed(tmp_path, name, text, error, message):
    if text is not None:
        (tmp_path / name).write_text(text)
    with pytest.raises(error, match=message):
        FileStream(tmp_path / name)
