from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from relbuilder import DataError, NotSupportedError, RelBuilder, connect
from relbuilder.adapters import arrow, table_of
from rex import types
from rex.values import Months

NOON = datetime(2024, 1, 2, 12)


@pytest.fixture
def rows_of(engine):
    return lambda data: RelBuilder(connect(engine=engine)).scan("t", data=data).execute().fetchall()


@pytest.mark.parametrize(
    ("arrow_type", "value", "type"),
    [
        (pa.uint8(), 255, "SMALLINT"),
        (pa.uint32(), 2**32 - 1, "BIGINT"),
        (pa.uint64(), 2**64 - 1, "DECIMAL(20, 0)"),
        (pa.float16(), 1.5, "REAL"),
        (pa.decimal256(10, 2), Decimal("1.25"), "DECIMAL(10, 2)"),
        (pa.decimal128(3, -2), Decimal(12300), "DECIMAL(5, 0)"),
        (pa.string_view(), "é", "VARCHAR"),
        (pa.large_binary(), b"a", "VARBINARY"),
        (pa.dictionary(pa.int8(), pa.string()), "a", "VARCHAR"),
        (pa.run_end_encoded(pa.int32(), pa.int64()), 7, "BIGINT"),
        (pa.date64(), NOON.date(), "DATE"),
        (pa.time64("ns"), time(1, 2), "TIME(6)"),
        (pa.timestamp("ns"), NOON, "TIMESTAMP(6)"),
        (pa.timestamp("s", "Asia/Tokyo"), NOON.replace(tzinfo=UTC), f"{types.ZONED}(6)"),
        (pa.duration("ns"), timedelta(seconds=1), "INTERVAL DAY TO SECOND"),
        (pa.large_list(pa.large_string()), ["a", None], "VARCHAR ARRAY"),
        (pa.list_(pa.uint8(), 2), [1, 2], "SMALLINT ARRAY"),
        (pa.list_view(pa.int32()), [1, 2], "INTEGER ARRAY"),
        (pa.map_(pa.string(), pa.uint8()), {"a": 1}, "(VARCHAR NOT NULL, SMALLINT) MAP"),
        (pa.struct([("a", pa.string_view())]), ("x",), "RecordType(VARCHAR a)"),
    ],
    ids=str,
)
def test_each_arrow_type_has_its_sql_type(arrow_type, value, type, rows_of):
    # A slice starts inside its buffers.
    data = pa.table({"x": pa.array([value, None, value], arrow_type)}).slice(1)
    assert str(table_of(data).row_type.types[0]) == type
    assert rows_of(data) == [(None,), (value,)]


def test_a_stream_can_be_scanned_twice(rows_of):
    batch = pa.record_batch({"n": [1, 2]})
    table = table_of(pa.RecordBatchReader.from_batches(batch.schema, [batch]))
    assert rows_of(table) == rows_of(table) == rows_of(batch) == [(1,), (2,)]
    assert table.statistics().rows == 2


def test_an_empty_table_keeps_its_types(rows_of):
    empty = pa.schema({"n": pa.uint8()}).empty_table()
    assert str(table_of(empty).row_type) == "RecordType(SMALLINT n)"
    assert rows_of(empty) == []


def test_pandas_has_many_ways_to_say_null(rows_of):
    frame = pd.DataFrame(
        {
            "float": [1.5, np.nan],
            "int": pd.array([2**62 + 1, None], "Int64"),
            "text": ["a", None],
            "category": pd.Categorical(["a", None]),
            "moment": pd.to_datetime([NOON, None]).tz_localize("Europe/Paris"),
            "object": [Decimal("1.5"), np.nan],
        }
    )
    moment = datetime(2024, 1, 2, 11, tzinfo=UTC)
    assert rows_of(frame) == [(1.5, 2**62 + 1, "a", "a", moment, Decimal("1.5")), (None,) * 6]


FRAME = pd.DataFrame({"k": ["a", "b"], "n": [1, 2]})


@pytest.mark.parametrize(
    ("frame", "names"),
    [
        (FRAME[FRAME.n > 1], ("k", "n")),
        (FRAME.groupby("k").sum(), ("k", "n")),
        (FRAME.groupby("k").n.sum(), ("k", "n")),
        (FRAME.set_index("k", drop=False), ("k", "n")),
        (FRAME.rename_axis("id"), ("id", "k", "n")),
        (FRAME.set_axis(["x", "y"]), ("index", "k", "n")),
        (FRAME.groupby("k").agg(["min", "max"]), ("k", "n_min", "n_max")),
        (FRAME.set_axis([0, 0], axis=1), ("0", "00")),
    ],
)
def test_a_pandas_index_that_holds_data_is_kept(frame, names):
    assert table_of(frame).row_type.names == names


def test_later_changes_to_a_frame_are_not_seen():
    frame, array = FRAME.copy(), np.array([1, 2])
    tables = table_of(frame), table_of({"k": ["a", "b"], "n": array})
    frame.loc[0, "n"] = array[0] = 9
    assert [next(table.scan()) for table in tables] == [("a", 1), ("a", 1)]


def test_polars(rows_of):
    frame = pl.DataFrame({"s": ["a"], "l": [["b"]], "r": [{"d": NOON.date()}]})
    frame = frame.with_columns(c=pl.col("s").cast(pl.Categorical), n=pl.len())
    assert rows_of(frame) == rows_of(frame.lazy()) == [("a", ["b"], (NOON.date(),), "a", 1)]


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (pd.DataFrame({"x": [pd.Timestamp(1)]}), DataError),
        (pd.DataFrame({"x": [1, "a"]}), DataError),
        (pd.DataFrame({"x": [date(2024, 1, 2), NOON]}), DataError),
        (pd.DataFrame({"x": [1j]}), NotSupportedError),
        (pd.DataFrame({"x": pd.period_range("2024", periods=1)}), NotSupportedError),
        (pl.DataFrame({"x": [object()]}), NotSupportedError),
        (pa.table({"x": pa.array([(1, 0, 0)], pa.month_day_nano_interval())}), DataError),
        (pa.table({"x": pa.array([1], pa.decimal256(50, 0))}), NotSupportedError),
    ],
)
def test_what_would_be_lost_is_an_error(data, error):
    with pytest.raises(error, match='column "x"'):
        table_of(data)


def test_rows_survive_a_trip_through_arrow():
    point = types.row_of(["at", "ids"], [types.TIMESTAMP_TZ, types.array_of(types.UUID)])
    row_type = types.row_of("abc", [types.map_of(types.VARCHAR, types.MONTHS), point, types.NULL])
    rows = [
        ({"k": Months(14), "none": None}, (NOON.replace(tzinfo=UTC), [UUID(int=1), None]), None),
        ({}, (None, []), None),
        (None, None, None),
    ]
    (batch,) = arrow.rows_to_batches(rows, row_type)
    assert batch.schema == arrow.arrow_schema(row_type)
    assert list(arrow.batch_to_rows(batch, row_type)) == rows
    assert list(arrow.batch_to_rows(batch.slice(1), row_type)) == rows[1:]
    assert repr(next(arrow.batch_to_rows(batch, row_type))[0]["k"]) == "Months(14)"


def test_rows_of_no_columns_keep_their_number():
    nothing = types.row_of([], [])
    (batch,) = arrow.rows_to_batches([(), ()], nothing)
    assert list(arrow.batch_to_rows(batch, nothing)) == [(), ()]
