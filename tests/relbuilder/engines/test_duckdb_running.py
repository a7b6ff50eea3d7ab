"""How the DuckDB engine reads, streams, fails and cleans up; and plans of great size."""

from __future__ import annotations

import datetime
import functools
import itertools
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from planner.metadata.query import MetadataQuery
from planner.nodes import Aggregate, Filter, Join, Project, Sort, TableScan, Union, fields_of
from planner.nodes.core import FieldOrder
from planner.tables import ScannableTable, TableDescription
from relbuilder.adapters import table_of
from relbuilder.adapters.memory import MemoryTable
from relbuilder.engines.execution import Run
from relbuilder.engines.executor import Executor
from rex import RexDynamicParam, RexInputRef, aggregate_call, call, literal, or_, types
from rex.compiler import new_context
from rex.errors import DataError, InterfaceError, InternalError, OperationalError
from rex.functions.parameters import INT
from rex.functions.table import Operator
from rex.nodes import TRUE
from rex.search import in_list

STEPS, UNIONS = 5000, 2000
ROW = types.row_of(["n"], [types.INTEGER])
SCAN = TableScan(TableDescription(("t",), ROW))
(N,) = fields_of(SCAN)


class Generated(ScannableTable):
    row_type = ROW

    def __init__(self, numbers):
        self.numbers, self.scans, self.closed = numbers, 0, 0

    def scan(self):
        self.scans += 1
        try:
            yield from zip(self.numbers())
        finally:
            self.closed += 1


class Database:
    def __init__(self):
        self.table = MemoryTable(ROW, [(1,), (2,), (3,)])
        self.executor = Executor("duckdb", lambda _: self.table)

    def physical(self, plan):
        return self.executor.physical(plan, MetadataQuery(lambda _: self.table.statistics()))

    def start(self, plan, *parameters):
        prepared = self.executor.prepare(self.physical(plan))
        return prepared(Run(new_context(parameters), lambda _: self.table))

    def rows_without_python(self, plan):
        assert sum("Enumerable" in rel.name for rel in self.physical(plan).walk()) == 1
        return self.rows(plan)

    def rows(self, plan, *parameters):
        return list(self.start(plan, *parameters).rows())


@pytest.fixture
def duck():
    database = Database()
    yield database
    database.executor.close()


def count(plan):
    return Aggregate(plan, (), (aggregate_call("COUNT"),), ("n",))


def project(plan, *exprs):
    return Project(plan, exprs, tuple(f"c{i}" for i in range(len(exprs))))


def on_first_fields(left, right):
    key = RexInputRef(left.width, right.row_type.types[0])
    return Join(left, right, call("=", fields_of(left)[0], key))


def in_python(function, operand=N):
    return call(Operator("f", (INT,), function, returns=types.INTEGER), operand)


def test_deciding_on_an_engine_imports_nothing_heavy():
    code = (
        "import sys; from planner.construct import ONE_ROW;"
        "from relbuilder.engines.duckdb import DuckDBEngine;"
        "assert DuckDBEngine().supports(ONE_ROW, None);"
        "assert not {'duckdb', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_physical_plans_print_and_pickle(duck):
    plan = duck.physical(count(Filter(SCAN, call("=", in_python(abs), N))))
    assert pickle.loads(pickle.dumps(duck.physical(count(SCAN)))) is duck.physical(count(SCAN))
    assert [line.split("(")[0].strip() for line in str(plan).splitlines()][:3] == [
        "DuckDBToEnumerableConverter",
        "DuckDBAggregate",
        "EnumerableToDuckDBConverter",
    ]


def test_a_run_sees_the_table_as_it_was_when_it_began(duck):
    before = duck.start(count(SCAN))
    duck.table = MemoryTable(ROW, [(1,)])
    assert (duck.rows(count(SCAN)), list(before.rows())) == ([(1,)], [(3,)])


def test_a_table_is_copied_once_for_each_version(duck):
    duck.table = Generated(lambda: range(5))
    duck.table.version = 1
    duck.rows(count(SCAN)), duck.rows(count(SCAN))
    assert duck.table.scans == 1
    duck.table.version, duck.table.numbers = 2, lambda: range(7)
    assert duck.rows(count(SCAN)) == [(7,)]


def test_a_limit_stops_an_endless_source_and_closes_it(duck):
    duck.table = Generated(itertools.count)
    plan = Sort(Filter(SCAN, call(">", N, literal(50_000))), (), fetch=literal(2))
    assert duck.rows(plan) == [(50_001,), (50_002,)]
    assert duck.table.closed == 1


def test_a_long_stream_can_be_read_twice(duck):
    duck.table = Generated(lambda: range(40_000))
    assert duck.rows(count(on_first_fields(SCAN, SCAN))) == [(40_000,)]
    assert duck.table.scans == 1


@pytest.mark.parametrize("row", [2, 60_000])
@pytest.mark.parametrize("as_arrow", [False, True])
def test_an_error_in_an_input_comes_back_as_itself(duck, row, as_arrow):
    error = OperationalError("the disk is gone")

    def numbers():
        yield from range(row)
        raise error

    duck.table = Generated(numbers)
    result = duck.start(count(SCAN))
    with pytest.raises(OperationalError) as raised:
        list(result.batches() if as_arrow else result.rows())
    assert raised.value is error


@pytest.mark.parametrize("as_arrow", [False, True])
def test_a_bad_value_late_in_a_result_is_a_data_error(duck, as_arrow):
    duck.table = table_of(pa.table({"n": pa.array(range(3_000_000), pa.int32())}))
    result = duck.start(project(SCAN, call("/", N, call("-", N, literal(2_999_999)))))
    with pytest.raises(DataError, match=r"^division by zero"):
        for _ in result.batches() if as_arrow else result.rows():
            pass


def test_a_table_that_raises_gives_an_error_of_ours(duck):
    duck.table = Generated(lambda: {}["missing"])
    with pytest.raises(OperationalError, match="KeyError"):
        duck.rows(count(SCAN))


def test_wrong_sql_is_an_internal_error_that_shows_it(duck, tmp_path):
    pq.write_table(pa.table({"n": pa.array([1], pa.int32())}), tmp_path / "t.parquet")
    duck.table = table_of(tmp_path / "t.parquet")
    duck.table.duckdb_source = lambda: "(SELECT no_such_function(1))"
    with pytest.raises(InternalError, match=r"FROM \(SELECT no_such_function"):
        duck.rows(SCAN)
    del duck.table.duckdb_source
    assert duck.rows(SCAN) == [(1,)]


def test_results_are_read_side_by_side_and_on_threads(duck):
    duck.table = MemoryTable(ROW, zip(range(10_000)))
    plan = Sort(SCAN, (FieldOrder(0),))
    assert all(
        a == b for a, b in zip(duck.start(plan).rows(), duck.start(plan).rows(), strict=True)
    )
    below = count(Filter(SCAN, call("<", N, RexDynamicParam(0, types.INTEGER.with_nullable(True)))))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: duck.rows(below, n), range(20))) == [
            [(n,)] for n in range(20)
        ]


def test_the_time_is_that_of_the_run(duck):
    now = datetime.datetime(2001, 2, 3, 4, 5, 6, tzinfo=datetime.UTC)
    prepared = duck.executor.prepare(duck.physical(project(SCAN, call("CURRENT_TIMESTAMP"))))
    result = prepared(Run(new_context()._replace(now=now), lambda _: duck.table))
    assert set(result.rows()) == {(now,)}


def test_relations_with_no_columns(duck):
    nothing = project(SCAN)
    assert duck.rows(Union((nothing, nothing), all=True)) == [()] * 6
    assert sum(batch.num_rows for batch in duck.start(nothing).batches()) == 3
    assert duck.rows(count(project(Filter(SCAN, call("=", in_python(abs), N))))) == [(3,)]


def test_a_file_that_has_gone_is_an_operational_error(duck, tmp_path):
    pq.write_table(pa.table({"n": pa.array([1], pa.int32())}), path := tmp_path / "t.parquet")
    duck.table = table_of(path)
    result = duck.start(SCAN)
    path.unlink()
    with pytest.raises(OperationalError, match=r"t\.parquet"):
        list(result.rows())


def test_closing_ends_results_and_removes_the_spill_folder(duck, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    duck.table = MemoryTable(ROW, zip(range(10_000)))
    rows = duck.start(SCAN).rows()
    next(rows)
    assert len(list(tmp_path.iterdir())) == 1
    duck.executor.close()
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(InterfaceError):
        list(rows)


@pytest.mark.parametrize("as_arrow", [False, True])
def test_an_interrupt_stops_a_query(duck, as_arrow):
    duck.table = MemoryTable(ROW, zip(range(2000)))
    triples = Join(Join(SCAN, SCAN, TRUE), SCAN, TRUE)
    a, b, c = fields_of(triples)
    result = duck.start(count(Filter(triples, call("<", call("+", a, b), call("*", c, a)))))
    # A shell tells a job in the background to ignore this signal.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        list(result.batches() if as_arrow else result.rows())
    timer.join()
    signal.signal(signal.SIGINT, handler)
    assert duck.rows(count(SCAN)) == [(2000,)]


def test_many_columns(duck):
    plan = project(SCAN, *(call("+", N, literal(i)) for i in range(5000)))
    assert duck.rows_without_python(Filter(plan, call("=", N, literal(1)))) == [
        tuple(range(1, 5001))
    ]


def test_many_steps(duck):
    plan = Sort(SCAN, (FieldOrder(0, descending=True),))
    for _ in range(STEPS):
        plan = Filter(project(plan, call("+", N, literal(1))), call(">", N, literal(2)))
    assert duck.rows_without_python(plan) == [(STEPS + 3,), (STEPS + 2,)]


def test_many_unions(duck):
    plan = Union(tuple(Filter(SCAN, call("<", N, literal(i))) for i in range(UNIONS)), all=True)
    assert duck.rows_without_python(count(plan)) == [(3 * (UNIONS - 3),)]


def test_many_alternatives(duck):
    condition = or_(call("=", N, literal(i)) for i in range(3, 10_003))
    assert duck.rows_without_python(Filter(SCAN, condition)) == [(3,)]


def test_a_long_list(duck):
    condition = in_list(N, [literal(i * 3) for i in range(100_000)])
    assert duck.rows_without_python(Filter(SCAN, condition)) == [(3,)]


@pytest.mark.parametrize("grows", ["left", "right"])
def test_many_joins(duck, grows):
    plan = SCAN
    for _ in range(63):
        plan = on_first_fields(plan, SCAN) if grows == "left" else on_first_fields(SCAN, plan)
    assert sorted(duck.rows_without_python(plan)) == [(n,) * 64 for n in (1, 2, 3)]


@pytest.mark.parametrize("levels", [20, 30])
def test_each_step_joins_the_last_to_itself(duck, levels):
    plan = SCAN
    for _ in range(levels):
        plan = project(on_first_fields(plan, plan), N)
    assert duck.rows_without_python(count(plan)) == [(3,)]


@pytest.mark.parametrize("depth", [60, 5000])
def test_deep_expressions(duck, depth):
    expr = functools.reduce(lambda x, _: call("+", x, N), range(depth - 1), N)
    assert duck.rows(project(SCAN, expr)) == [(depth,), (2 * depth,), (3 * depth,)]


def test_templates_that_repeat_operands_do_not_explode(duck):
    expr = divisor = call("+", N, literal(0.5))
    for _ in range(40):
        expr = call("MOD", expr, divisor)
    assert duck.rows(project(SCAN, expr)) == [(0.0,)] * 3
