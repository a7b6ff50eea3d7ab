"""TUMBLE, HOP and SESSION on tables, against their definitions."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from relbuilder import ProgrammingError, RelBuilder, col

SECOND = timedelta(seconds=1)
# Half of the times lie before 1970, from which windows are counted.
EPOCH = datetime(1970, 1, 1)


@pytest.fixture
def events(db):
    rng = random.Random(1)
    rows = [
        (EPOCH + rng.randint(-90, 90) * SECOND, rng.choice(["a", "b", None])) for _ in range(60)
    ]
    db.register("events", [{"t": t, "k": k} for t, k in [*rows, (None, "a")]])
    return rows


def seconds(*counts):
    return ", ".join(f"INTERVAL '{count}' SECOND" for count in counts)


def hops(events, slide, size, offset=0):
    starts = [EPOCH + (n * slide + offset) * SECOND for n in range(-200, 200)]
    return [
        (t, k, s, s + size * SECOND)
        for t, k in events
        for s in starts
        if s <= t < s + size * SECOND
    ]


def sessions(events, gap, by_key):
    for t, k in events:
        times = {x for x, key in events if key == k or not by_key}
        start = end = t
        while earlier := [x for x in times if start - gap * SECOND < x < start]:
            start = min(earlier)
        while later := [x for x in times if end < x < end + gap * SECOND]:
            end = max(later)
        yield t, k, start, end + gap * SECOND


@pytest.mark.parametrize(
    ("name", "lengths", "expected"),
    [
        ("TUMBLE", [20], lambda rows: hops(rows, 20, 20)),
        ("TUMBLE", [20, 7], lambda rows: hops(rows, 20, 20, 7)),
        ("HOP", [10, 30], lambda rows: hops(rows, 10, 30)),
        ("HOP", [7, 30, -2], lambda rows: hops(rows, 7, 30, -2)),
        ("HOP", [30, 10], lambda rows: hops(rows, 30, 10)),
        ("SESSION", [8], lambda rows: sessions(rows, 8, by_key=True)),
    ],
)
def test_both_spellings(db, events, name, lengths, expected):
    windowed, given = list(expected(events)), seconds(*lengths)
    key = "DESCRIPTOR(k), " * (name == "SESSION")
    table = f"TABLE({name}(TABLE events, DESCRIPTOR(t), {key}{given}))"
    assert Counter(db.execute(f"SELECT * FROM {table}")) == Counter(windowed)

    grouped = db.execute(f"""
        SELECT k, {name}_START(t, {given}), {name}_END(t, {given}), COUNT(*)
        FROM events GROUP BY {name}(t, {given}), k""")
    counts = Counter([*(row[1:] for row in windowed), ("a", None, None)])
    assert Counter(grouped) == Counter((*key, count) for key, count in counts.items())


def test_sessions_of_all_rows_through_the_builder(db, events):
    b = RelBuilder(db).scan("events")
    b.function_scan("SESSION", 1, b.descriptor("t"), 4 * SECOND)
    assert Counter(b.execute()) == Counter(sessions(events, 4, by_key=False))


def test_the_builder_groups_by_a_window(db, events):
    b = RelBuilder(db).scan("events").filter(col("t").is_not_null())
    b.aggregate(b.group_key(b.call("HOP", col("t"), 10 * SECOND, 30 * SECOND)), b.count())
    assert dict(b.execute()) == Counter(start for _, _, start, _ in hops(events, 10, 30))


def test_windows_in_a_sub_query_and_with_a_zone(db):
    db.register("z", [{"t": datetime(2024, 1, 1, 10, 47, tzinfo=UTC)}])
    table = "TABLE(HOP(TABLE z, DESCRIPTOR(t), INTERVAL '30' MINUTE, INTERVAL '1' HOUR))"
    found = db.execute(f"SELECT (SELECT MIN(window_start) FROM {table})").fetchall()
    assert found == [(datetime(2024, 1, 1, 10, tzinfo=UTC),)]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        (f"SELECT * FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(t), {seconds(0)}))", "positive"),
        ("SELECT * FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(t), INTERVAL '1' MONTH))", "FLOOR"),
        (f"SELECT * FROM TABLE(HOP(TABLE events, DESCRIPTOR(t), {seconds(1)}))", "a slide, a size"),
        (f"SELECT 1 FROM events GROUP BY HOP(t, {seconds(1)}, INTERVAL '9' DAY)", "limit"),
        (f"SELECT 1 FROM events GROUP BY HOP(k, {seconds(1, 2)})", "TIMESTAMP"),
        (f"SELECT SESSION(t, {seconds(1)}) FROM events", "GROUP BY"),
        (f"SELECT SESSION_END(t, {seconds(1)}) FROM events GROUP BY k", "neither grouped"),
    ],
)
def test_mistakes(db, events, sql, message):
    with pytest.raises(ProgrammingError, match=message):
        db.execute(sql)
