"""The forms that a stream's events may take."""

import collections
import dataclasses
from datetime import datetime, timedelta

import pytest

from relbuilder import DataError, Stream

START = datetime(2024, 5, 1)
Reading = collections.namedtuple("Reading", "t low high")


@dataclasses.dataclass
class Place:
    town: str
    floor: int


def streamed(db, events, query="* FROM s", **options):
    db.register("s", Stream(events, **options))
    return db.execute(f"SELECT STREAM {query}").fetchall()


@pytest.mark.parametrize("source", [list, iter])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([{"town": "Ely", "floor": 1}, {"floor": 2}, None], [("Ely", 1), (None, 2), None]),
        ([Place("Ely", 1)], [("Ely", 1)]),
        ([[{"a": {"b": 1}}], []], [[((1,),)], []]),
    ],
)
def test_an_event_may_hold_records(db, source, values, expected):
    events = source([{"t": START, "v": value} for value in values])
    assert [value for (value,) in streamed(db, events, "v FROM s")] == expected


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"t": datetime, "high": int, "low": int}, (START, 9, 1)),
        (["high", "t"], (9, START)),
        (["at", "least", "most"], (START, 1, 9)),
    ],
)
def test_a_named_tuple_is_read_by_name_if_it_has_every_column(db, columns, expected):
    assert streamed(db, [Reading(START, 1, 9)], columns=columns) == [expected]


@pytest.mark.parametrize("values", [(None, 1), (1, 1.5), ({"a": 1}, {"b": 1})])
def test_a_value_unlike_the_first_says_how_to_declare_its_type(db, values):
    with pytest.raises(DataError, match="declare the types with columns="):
        streamed(db, ({"t": START, "v": value} for value in values))


@pytest.mark.parametrize(
    "query",
    [
        "TIME_BUCKET(INTERVAL '25' MINUTE, t), SUM(v) FROM s GROUP BY 1",
        "DATE_BIN(INTERVAL '1' HOUR, t, TIMESTAMP '2001-01-01 00:20:00'), MAX(v) FROM s GROUP BY 1",
        "t, LAG(v) IGNORE NULLS OVER (ORDER BY t) FROM s",
        "t, LAG(v, 1, -1) IGNORE NULLS OVER (PARTITION BY v IS NULL ORDER BY t) FROM s",
    ],
)
def test_readings_with_gaps_give_the_rows_of_their_table(db, query):
    events = [
        {"t": START + timedelta(minutes=10 * n), "v": n if n % 3 == 1 else None} for n in range(20)
    ]
    rows = streamed(db, events, query)
    db.register("s", events)
    assert rows == db.execute(f"SELECT {query} ORDER BY 1").fetchall()


@pytest.mark.parametrize(
    "arguments",
    [
        "TABLE s PARTITION BY k, DESCRIPTOR(t), INTERVAL '3' MINUTE",
        "TABLE s PARTITION BY (k, j), DESCRIPTOR(t), INTERVAL '3' MINUTE",
        "DATA => TABLE s PARTITION BY k, TIMECOL => DESCRIPTOR(t), SIZE => INTERVAL '3' MINUTE",
    ],
)
def test_the_key_of_sessions_may_partition_their_table(db, arguments):
    events = [{"t": START + timedelta(minutes=n), "k": n % 2, "j": 0} for n in (0, 1, 2, 5)]
    query = f"k, COUNT(*) FROM TABLE(SESSION({arguments})) GROUP BY k, window_end"
    assert streamed(db, events, query) == [(1, 1), (0, 2), (1, 1)]
