import bz2
import gzip
import io
import json
import lzma
import os
import subprocess
import sys
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from planner.tables import ColumnStatistics
from relbuilder import DataError, NotSupportedError, OperationalError, RelBuilder, connect
from relbuilder.adapters import CsvTable, table_of

MOMENT = datetime(2024, 1, 2, 3, 4, 5, 6000)


def write(path, **columns):
    os.makedirs(path.parent, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.table(columns), path, row_group_size=2)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in pa.table(columns).to_pylist()))
    else:
        rows = [columns, *zip(*columns.values(), strict=True)]
        path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


@pytest.fixture(params=[".csv", ".jsonl", ".parquet"])
def suffix(request):
    return request.param


@pytest.mark.parametrize(
    ("type", "value", "is_native"),
    [
        (pa.uint8(), 255, True),
        (pa.uint64(), Decimal(2**64 - 1), True),
        (pa.float16(), 1.5, True),
        (pa.decimal32(5, 2), Decimal("1.50"), True),
        (pa.large_string(), "é", True),
        (pa.dictionary(pa.int8(), pa.string()), "a", True),
        (pa.binary(2), b"ab", True),
        (pa.null(), None, True),
        (pa.date64(), date(2024, 1, 2), True),
        (pa.time32("ms"), time(1, 2, 3), True),
        (pa.time64("ns"), time(1, 2, 3), False),
        (pa.timestamp("ms"), MOMENT, True),
        (pa.timestamp("ns"), MOMENT, True),
        (pa.timestamp("ns", "America/Lima"), MOMENT.replace(tzinfo=UTC), True),
        (pa.duration("s"), timedelta(days=2), False),
        (pa.uuid(), UUID(int=5), True),
        (pa.json_(), '{"a": 1}', True),
        (pa.list_(pa.int32()), [1, None], True),
        (pa.list_(pa.timestamp("ns")), [MOMENT], False),
        (pa.map_(pa.string(), pa.int64()), {"a": 1}, True),
        (pa.struct([("a", pa.int64()), ("b", pa.string())]), (1, None), True),
    ],
    ids=str,
)
def test_parquet_reads_the_same_everywhere(type, value, is_native, tmp_path, read_every_way):
    stored = int(value) if type == pa.uint64() else value
    table = table_of(write(tmp_path / "t.parquet", x=pa.array([stored, None], type)))
    assert read_every_way(table) == [(value,), (None,)]
    assert bool(table.duckdb_query()) == is_native
    assert table.statistics().rows == 2


def test_nanoseconds_in_parquet_are_not_dropped(tmp_path, engine):
    path = write(tmp_path / "t.parquet", at=pa.array([1001], pa.timestamp("ns")))
    with pytest.raises(DataError, match=r'"at".*microseconds'):
        RelBuilder(connect(engine=engine)).scan("t", data=path).execute().fetchall()


def test_nan_is_found_though_the_footer_leaves_it_out_of_the_range(tmp_path, engine):
    db = connect(engine=engine)
    db.register("t", write(tmp_path / "t.parquet", x=[1.0, float("nan")]))
    assert db.execute("SELECT COUNT(*) FROM t WHERE x > 5").fetchall() == [(1,)]


@pytest.mark.parametrize("text", ["x:real\n1e99", "x:byte\n300", "x\n2024-02-30"])
def test_a_cell_that_does_not_fit_is_an_error_on_both_engines(text, tmp_path, engine):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(DataError):
        RelBuilder(connect(engine=engine)).scan("t", data=path).execute().fetchall()


def test_columns_are_found_by_position(tmp_path, read_every_way):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table([[1], [2], [3], [{"b": 4}]], names=["x", "X", "a.b", "a"]), path)
    assert read_every_way(table_of(path)) == [(1, 2, 3, (4,))]
    assert list(table_of(path).scan_fields([2, 0, 0])) == [(3, 1, 1)]
    assert list(table_of(path).scan_fields([])) == [()]


def test_statistics_come_from_the_footer(tmp_path):
    path = write(tmp_path / "t.parquet", n=[5, 2, None, None, 9], s=list("ecdab"))
    statistics = table_of(path).statistics()
    assert statistics.rows == 5
    assert statistics.columns[0] == ColumnStatistics(null_fraction=0.4, low=2, high=9)
    assert statistics.columns[1] == ColumnStatistics(null_fraction=0, low="a", high="e")


@pytest.mark.parametrize("name", ["it's", "a*", "a?", "[a]b", "{a,b}", "**", "a\\b", "n=7/a"])
def test_a_path_is_literal(name, suffix, tmp_path, read_every_way):
    write(tmp_path / f"ab{suffix}", n=[0])
    assert read_every_way(table_of(write(tmp_path / f"{name}{suffix}", n=[1]))) == [(1,)]


def test_a_file_that_changes_is_read_afresh(suffix, tmp_path, engine):
    path = write(tmp_path / f"t{suffix}", n=[1])
    table, db = table_of(path), connect(engine=engine)
    db.register("t", table)
    version = table.version
    assert db.execute("SELECT * FROM t").fetchall() == [(1,)]
    write(path, n=[2, 3])
    assert db.execute("SELECT * FROM t").fetchall() == [(2,), (3,)]
    write(path, s=["x"], n=[4])
    assert db.execute("SELECT * FROM t").fetchall() == [("x", 4)]
    assert table.version != version


def test_a_change_within_one_tick_of_the_clock_is_seen(suffix, tmp_path, monkeypatch):
    path = write(tmp_path / f"t{suffix}", n=[1])
    table, stopped = table_of(path), path.stat()
    monkeypatch.setattr(type(path), "stat", lambda *_, **__: stopped)
    monkeypatch.setattr("time.time_ns", lambda: stopped.st_ctime_ns)
    write(path, m=[2])
    assert table_of(path).row_type.names == table.row_type.names == ("m",)
    write(path, k=[3])
    assert table.row_type.names == ("k",)


def zipped(content, names=("data",)):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return buffer.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": zipped,
}


@pytest.mark.parametrize("method", PACKERS)
def test_a_file_may_be_compressed(method, suffix, tmp_path, read_every_way):
    packed = PACKERS[method](write(tmp_path / f"t{suffix}", n=[1, 2], s=["a", "é"]).read_bytes())
    (path := tmp_path / f"t{suffix}.{method}").write_bytes(packed)
    assert read_every_way(table_of(path)) == [(1, "a"), (2, "é")]
    path.write_bytes(packed[:-12])
    with pytest.raises(DataError, match="is damaged"):
        list(table_of(path).scan())


def test_an_archive_must_hold_one_file_whose_name_gives_the_format(tmp_path):
    (path := tmp_path / "t.zip").write_bytes(zipped('{"n": 1}', ["a/t.json", "__MACOSX/._t.json"]))
    assert list(table_of(path).scan()) == [(1,)]
    path.write_bytes(zipped("n\n1", ["a.csv", "b.csv"]))
    with pytest.raises(DataError, match="an archive of 2 files"):
        list(CsvTable(path).scan())


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="open files cannot be listed")
def test_a_limit_ends_the_scan_and_closes_the_file(suffix, tmp_path):
    path = tmp_path / f"t{suffix}"
    if suffix == ".parquet":
        pq.write_table(pa.table({"n": range(50_000)}), path)
    else:
        write(path, n=range(50_000))
    db = connect(engine="python")
    db.register("t", path)
    cursor = db.execute("SELECT n FROM t LIMIT 2")
    assert cursor.fetchall() == [(0,), (1,)]
    assert str(path) not in [os.path.realpath(entry) for entry in os.scandir("/proc/self/fd")]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_statistics_of_text_come_from_a_sample(suffix, tmp_path):
    rows = range(40_000)
    path = write(
        tmp_path / f"t{suffix}", id=rows, fours=[n // 4 for n in rows], s=list("ab") * 20_000
    )
    statistics = table_of(path).statistics()
    assert statistics.rows == 40_000
    distinct = [column.distinct for column in statistics.columns.values()]
    assert distinct == pytest.approx([40_000, 10_000, 2], rel=0.2)
    assert statistics.columns[0].low < 100 < 39_900 < statistics.columns[0].high


def test_many_values_convert_as_a_few_do(tmp_path):
    columns = {
        "small": [Decimal("0E-10"), Decimal("-0.0000000001"), None],
        "day": [date.min, None, date.max],
        "at": [None, datetime.min, MOMENT],
        "zoned": [MOMENT.replace(tzinfo=UTC), None, None],
        "clock": [time.min, time.max, None],
    }
    pq.write_table(pa.table({k: v * 100 for k, v in columns.items()}), tmp_path / "t.parquet")
    rows = list(zip(*columns.values(), strict=True))
    assert repr(list(table_of(tmp_path / "t.parquet").scan())) == repr(rows * 100)


def test_a_relative_path_survives_a_change_of_folder(suffix, tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "here" / f"t{suffix}", n=[1]).parent)
    table = table_of(f"t{suffix}")
    monkeypatch.chdir(tmp_path)
    assert list(table.scan()) == [(1,)]


def test_a_missing_file_is_an_error(suffix, tmp_path):
    path = write(tmp_path / f"t{suffix}", n=[1])
    table = table_of(path)
    path.unlink()
    for attempt in (table.statistics, lambda: table_of(path)):
        with pytest.raises(OperationalError, match=f"t{suffix}: No such file"):
            attempt()


def test_what_is_no_data_file_is_refused(tmp_path):
    with pytest.raises(OperationalError, match="not a regular file"):
        _ = CsvTable(tmp_path).row_type
    with pytest.raises(NotSupportedError, match="CsvTable"):
        table_of(write(tmp_path / "t.xlsx", n=[1]))


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:4] + b"\xff" * 30 + b[34:]])
def test_a_damaged_parquet_file_is_an_error(damage, tmp_path):
    path = write(tmp_path / "t.parquet", n=[1, 2, 3])
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DataError, match=r"t\.parquet is damaged"):
        list(table_of(path).scan())


def test_small_data_needs_no_heavy_library(tmp_path):
    script = """
import sys, relbuilder
db = relbuilder.connect()
db.register("t", sys.argv[1])
db.register("u", [{"n": 2}])
print(db.execute("SELECT n FROM t JOIN u USING (n)").fetchall())
print({"duckdb", "pyarrow", "pandas", "numpy"} & set(sys.modules))
"""
    command = [sys.executable, "-c", script, write(tmp_path / "t.csv", n=[1, 2])]
    assert subprocess.check_output(command, text=True).splitlines() == ["[(2,)]", "set()"]


def test_a_parquet_file_rewritten_with_its_old_size_and_time_is_read_afresh(tmp_path):
    path, db = tmp_path / "t.parquet", connect(engine="duckdb")
    for low in (10, 20, 30):
        pq.write_table(pa.table({"a": [low, low + 1]}), path)
        os.utime(path, (10**9, 10**9))
        db.register("one", path)
        db.register("all", tmp_path / "*.parquet")
        for table in ("one", '"all"'):
            assert db.execute(f"SELECT MAX(a) FROM {table} WHERE a >= {low}").fetchall() == [
                (low + 1,)
            ]


@pytest.mark.parametrize("name", ["t.parquet", "t.csv", "*.parquet"])
@pytest.mark.parametrize("columns", ["ab", "ba", "c"])
def test_a_file_replaced_before_the_first_fetch_is_an_error(name, columns, engine, tmp_path):
    def write(**values):
        if name == "t.csv":
            (tmp_path / name).write_text(f"{','.join(values)}\n{','.join(values.values())}\n")
        else:
            pq.write_table(
                pa.table({x: [int(n)] for x, n in values.items()}), tmp_path / "t.parquet"
            )

    db = connect(engine=engine)
    write(a="1", b="2")
    db.register("t", tmp_path / name)
    cursor = db.execute("SELECT a, b FROM t")
    write(**dict(zip(columns, ["30", "40"], strict=False)))
    try:
        assert cursor.fetchall() == [(1, 2)]  # An engine may have made its copy at the start.
    except OperationalError as error:
        assert "changed while it was read" in str(error)
    assert db.execute("SELECT * FROM t").fetchone()[0] == 30


def test_a_file_that_joins_a_pattern_is_for_the_next_query(engine, tmp_path):
    db = connect(engine=engine)
    pq.write_table(pa.table({"a": [1]}), tmp_path / "1.parquet")
    db.register("t", tmp_path / "*.parquet")
    cursor = db.execute("SELECT SUM(a) FROM t")
    pq.write_table(pa.table({"a": [2]}), tmp_path / "2.parquet")
    assert cursor.fetchall() == [(1,)]
    assert db.execute("SELECT SUM(a) FROM t").fetchall() == [(3,)]
