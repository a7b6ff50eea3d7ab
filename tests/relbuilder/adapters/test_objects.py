import collections
import dataclasses
import enum
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from relbuilder import DataError, ProgrammingError, connect
from relbuilder.adapters import table_of
from rex import types

NOON = datetime(2024, 1, 2, 12)
Colour = enum.StrEnum("Colour", ["red"])


@pytest.mark.parametrize(
    ("given", "type", "held"),
    [
        ([1], "BIGINT", None),
        ([True], "BOOLEAN", None),
        (["é"], "VARCHAR", None),
        ([b"\0"], "VARBINARY", None),
        ([date(2024, 1, 2)], "DATE", None),
        ([time(1, 2)], "TIME(6)", None),
        ([NOON], "TIMESTAMP(6)", None),
        ([timedelta(1, 2)], "INTERVAL DAY TO SECOND", None),
        ([UUID(int=1)], "UUID", None),
        ([None], "VARCHAR", None),
        ([1, 2.5], "DOUBLE", [1.0, 2.5]),
        ([1, Decimal("2.50")], "DECIMAL(18, 2)", [Decimal("1.00"), Decimal("2.50")]),
        ([2**63, 1], "DECIMAL(38, 0)", [Decimal(2**63), Decimal(1)]),
        (
            [NOON.replace(tzinfo=timezone(timedelta(hours=2)))],
            f"{types.ZONED}(6)",
            [datetime(2024, 1, 2, 10, tzinfo=UTC)],
        ),
        ([[1], (2.5, None), []], "DOUBLE ARRAY", [[1.0], [2.5, None], []]),
        ([{1: "a"}, {}], "(BIGINT NOT NULL, VARCHAR) MAP", None),
        ([np.int32(1), pd.NA], "BIGINT", [1, None]),
        ([np.True_], "BOOLEAN", [True]),
        (
            [np.datetime64(NOON, "ns"), pd.Timestamp(NOON), pd.NaT],
            "TIMESTAMP(6)",
            [NOON, NOON, None],
        ),
        ([Colour.red], "VARCHAR", ["red"]),
    ],
)
def test_values_keep_their_meaning(given, type, held, engine):
    table = table_of([*({"x": value} for value in given), {}])
    assert str(table.row_type.types[0]) == type
    db = connect(engine=engine)
    db.register("t", table)
    found = [x for (x,) in db.execute("SELECT x FROM t")]
    assert repr(found) == repr([*(held or given), None])


def test_nested_dicts_are_rows():
    table = table_of([{"at": {"city": "Ely"}}, {"at": {"zip": 5}}, {"at": None}, {"at": {}}])
    assert str(table.row_type) == "RecordType(RecordType(VARCHAR city, BIGINT zip) at)"
    assert [at for (at,) in table.scan()] == [("Ely", None), (None, 5), None, (None, None)]
    assert next(table.scan())[0].city == "Ely"


def test_dicts_with_ever_new_keys_are_maps():
    rows = [{"tags": {f"key{n}": n}} for n in range(2000)]
    assert list(table_of(rows).scan()) == [(row["tags"],) for row in rows]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, None, "2"], "row 3, column \"x\": '2' is str, but earlier rows hold int"),
        ([1, True], "row 2.*bool"),
        ([1, 0.5, Decimal(1)], "row 3.*Decimal, but earlier rows hold float"),
        ([NOON.date(), NOON], "row 2.*datetime"),
        ([NOON, NOON.replace(tzinfo=UTC)], "row 2.*has a time zone"),
        ([time(1, tzinfo=UTC)], "row 1.*time zone"),
        ([0.5, 2**53 + 1], "row 2.*no float equals"),
        ([Decimal("0.1"), 10**37], "row 2.*38 digits"),
        ([Decimal("NaN")], "row 1.*NaN"),
        ([pd.Timestamp(1)], "row 1.*nanoseconds"),
        ([[1, 2], [], [3, "4"]], 'row 3, column "x"'),
        ([{"a": 1}, {"a": "b"}], 'row 2, column "x.a"'),
        ([{1: 1}, {None: 1}], "row 2.*key"),
        ([1, object()], "row 2.*not a SQL value"),
    ],
)
def test_what_no_type_holds_is_an_error(values, message):
    with pytest.raises(DataError, match=message):
        table_of({"x": values})


def test_a_list_that_holds_itself_is_an_error():
    loop = []
    loop.append(loop)
    with pytest.raises(DataError, match="nested more than"):
        table_of([{"x": loop}])


@pytest.mark.parametrize(
    "make", [dict, collections.namedtuple("P", "a b"), dataclasses.make_dataclass("P", "ab")]
)
def test_any_iterable_of_records_will_do(make):
    table = table_of(make(a=n, b=str(n)) for n in range(2))
    assert table.row_type.names == ("a", "b")
    assert list(table.scan()) == list(table.scan()) == [(0, "0"), (1, "1")]


def test_the_table_is_a_copy_that_can_be_written_to():
    rows, db = [{"n": 1, "tags": ["a"]}], connect()
    db.register("t", rows)
    rows[0]["tags"].append("b")
    db.execute("INSERT INTO t (n) VALUES (2)")
    assert db.execute("SELECT * FROM t").fetchall() == [(1, ["a"]), (2, None)]
    assert len(rows) == 1


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ([], ProgrammingError, "CREATE TABLE"),
        ([(1, 2)], DataError, "row 1 is a tuple"),
        ({"a": 1}, ProgrammingError, "put a single row in a list"),
        ({"a": [1], "b": range(2)}, DataError, '"a" has 1, "b" has 2'),
        (pd.DataFrame(), ProgrammingError, "no columns"),
        ("a\0.csv", ProgrammingError, "not the path"),
        (7, ProgrammingError, "cannot make a table"),
    ],
)
def test_what_is_no_table_is_refused(data, error, message):
    with pytest.raises(error, match=message):
        table_of(data)
