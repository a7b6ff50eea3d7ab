"""How the rows of a table get into Spark: by its readers, by ours on its workers, or from here."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from planner.nodes import Project, TableScan, fields_of
from planner.tables import Table
from relbuilder.adapters.arrow import rows_to_batches
from relbuilder.adapters.columnar import ColumnarTable, only_fields
from relbuilder.adapters.files.sets import FilePart, FileSet
from relbuilder.adapters.files.table import FileTable
from relbuilder.adapters.parquet import ParquetTable
from relbuilder.engines.execution import Run
from relbuilder.engines.python.running import our_error
from relbuilder.engines.scans import open_table
from relbuilder.engines.spark.dialect import SPARK
from relbuilder.engines.spark.jobs import Job
from relbuilder.engines.spark.script import as_view
from relbuilder.engines.spark.tables import SparkTable
from relbuilder.engines.spark.values import (
    CARRIERS,
    carried_batch,
    carried_schema,
    spark_type,
    with_a_column,
)
from relbuilder.engines.spark.workers import read_parts
from rex.compiler import data_errors
from rex.errors import Error
from rex.fields import ordinals
from rex.types import RelDataType

if TYPE_CHECKING:
    import pyarrow

# Hadoop reads other characters as patterns or schemes, and skips a name that looks hidden.
_PLAIN_PATH = re.compile(r"[\w ./=+@-]*/(?![_.])[\w .=+@-]+(?<!_COPYING_)", re.ASCII)
#: Spark plans a longer union more slowly than our readers start.
_MAX_BRANCHES = 100
_MAX_TASKS = 10_000
_TIMES_ONE = {"DOUBLE": " * 1D", "REAL": " * 1F"}


class _Branch(NamedTuple):
    """What files must have in common to be read as one."""

    stored: RelDataType
    columns: tuple[str, ...]


def view_of_table(job: Job, scan: TableScan, needed: int, run: Run) -> str:
    """The name of a view of the table. The columns that are not `needed` may be NULL."""
    table, fields = run.find_table(scan.table), ordinals(needed)
    if isinstance(table, SparkTable):
        return job.call(lambda: _view(job, table.frame(job.session), scan.row_type))
    if isinstance(table, FileTable) and (view := _view_of_parquet(job, table)):
        return view
    if isinstance(table, ColumnarTable):
        data = table.arrow().select(fields).to_batches()
        frame = sent(job, data, only_fields(scan.row_type, fields))
    elif isinstance(table, FileTable) and table.is_large:
        frame = job.call(lambda: _read_on_workers(job, scan, table, fields, run))
    else:
        frame = sent(job, _scanned(table, scan, fields, run), only_fields(scan.row_type, fields))
    columns = [
        f"c{fields.index(i)} AS c{i}" if needed >> i & 1 else f"{SPARK.cast('NULL', type)} AS c{i}"
        for i, type in enumerate(scan.row_type.types)
    ]
    return job.call(lambda: _view(job, frame.selectExpr(*columns), scan.row_type))


def view_of_batches(job: Job, batches: Iterable[pyarrow.RecordBatch], row_type: RelDataType) -> str:
    frame = sent(job, batches, row_type)
    return job.call(lambda: _view(job, frame, row_type))


def _view(job: Job, frame: Any, row_type: RelDataType) -> str:
    return job.view(frame.toDF(*as_view(row_type).names))


def _scanned(
    table: Table, scan: TableScan, fields: Sequence[int], run: Run
) -> Iterable[pyarrow.RecordBatch]:
    try:
        with data_errors(), open_table(table, scan.table, fields, run.cancellation) as rows:
            for batch in rows_to_batches(rows, only_fields(scan.row_type, fields)):
                run.cancellation.check()
                yield batch
    except Error:
        raise
    except Exception as error:
        raise our_error(error) from error


def sent(job: Job, batches: Iterable[pyarrow.RecordBatch], row_type: RelDataType) -> Any:
    """The batches are made on the caller's thread, to which a user's table may be tied."""
    import pyarrow as pa

    held = [carried_batch(batch, row_type) for batch in batches]
    data = pa.Table.from_batches(held, carried_schema(row_type))
    return job.call(lambda: job.session.sent(data, spark_type(with_a_column(row_type))))


def _read_on_workers(
    job: Job, scan: TableScan, table: FileTable, fields: Sequence[int], run: Run
) -> Any:
    row_type, parts = only_fields(scan.row_type, fields), table.parts()
    exprs = tuple(fields_of(scan)[i] for i in fields)
    plan = Project(TableScan(scan.table), exprs, row_type.names)
    numbers = job.spark.range(0, len(parts), 1, min(len(parts), _MAX_TASKS))
    reader = functools.partial(read_parts, plan, parts, run.context)
    return numbers.mapInArrow(reader, spark_type(with_a_column(row_type)))


def _view_of_parquet(job: Job, table: FileTable) -> str | None:
    """None unless Spark can see all the files, and reads them just as we do."""
    from pyspark.errors import AnalysisException

    version, known = table.version, job.session.views.get(table)
    if known and known[0] == version:
        return known[1]
    branches: dict[_Branch | None, list[str]] = defaultdict(list)
    for part in table.parts() if isinstance(table, FileSet) else [table]:
        file = part.file if isinstance(part, FilePart) else part
        branches[_branch(part, file)].append(f"file://{file.path.as_posix()}")
    if None in branches or len(branches) > _MAX_BRANCHES:
        return None

    def read(branch: _Branch, paths: list[str]) -> Any:
        reader = job.spark.read.schema(spark_type(branch.stored))
        files = reader.option("recursiveFileLookup", True).option("datetimeRebaseMode", "CORRECTED")
        numbered = files.parquet(*paths).toDF(*with_a_column(branch.stored).names)
        return numbered.selectExpr(*branch.columns)

    def create() -> str | None:
        try:
            frames = [read(branch, paths) for branch, paths in branches.items() if branch]
            whole = functools.reduce(lambda a, b: a.union(b), frames)
            whole.toDF(*as_view(table.row_type).names).createTempView(name := next(job.names))
        except AnalysisException as error:
            if error.getCondition() == "PATH_NOT_FOUND" and not table.is_large:
                return None
            raise
        job.session.views[table] = version, name
        return name

    return job.call(create)


def _branch(part: FileTable, file: FileTable) -> _Branch | None:
    if not isinstance(file, ParquetTable) or not file.is_plain:
        return None
    stored, columns = file.row_type, []
    names = {name.lower() for name in stored.names if name}
    if len(names) < len(stored.names) or not _PLAIN_PATH.fullmatch(file.path.as_posix()):
        return None
    for i, (name, type) in enumerate(zip(part.row_type.names, part.row_type.types, strict=True)):
        position = part.positions.get(name) if isinstance(part, FilePart) else i
        if isinstance(part, FilePart) and position is None:
            value = SPARK.literal(part.constants.get(name), type).text
        elif position is None or stored.types[position] is not type or type.name in CARRIERS:
            return None
        else:
            # A row group's bounds leave NaN out, so Spark must not skip one by them.
            value = f"c{position}" + _TIMES_ONE.get(type.name, "")
        columns.append(f"{value} AS c{i}")
    return _Branch(stored, tuple(columns))
