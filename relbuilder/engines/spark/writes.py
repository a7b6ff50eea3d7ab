"""CREATE TABLE and INSERT in Spark's catalog. Rows that Spark computes stay in Spark."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from relbuilder.adapters.arrow import rows_to_batches
from relbuilder.adapters.modifiable import Changes, TableDefinition
from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.spark.dialect import SPARK
from relbuilder.engines.spark.jobs import Job
from relbuilder.engines.spark.results import SparkResult
from relbuilder.engines.spark.sources import sent
from relbuilder.engines.spark.values import CARRIERS, numbered
from relbuilder.sql_writer.fragments import LINE_BREAK
from rex.errors import NotSupportedError
from rex.types import RelDataType

if TYPE_CHECKING:
    from relbuilder.engines.spark.engine import SparkEngine


def create(
    engine: SparkEngine, name: str, definition: TableDefinition, rows: Changes | None
) -> None:
    """The table has the format that the session gives by default."""
    row_type = definition.row_type
    _check(definition, has_rows=rows is not None)
    if rows is not None:
        with _computing(engine, rows) as (job, frame):
            job.call(lambda: frame.toDF(*row_type.names).write.saveAsTable(name))
        return
    columns = map("{} {}".format, map(SPARK.quoted, row_type.names), map(_declared, row_type.types))
    statement = f"CREATE TABLE {name} ({', '.join(columns)})"
    with contextlib.closing(engine.job(Cancellation.current(), is_fresh=True)) as job:
        job.call(lambda: job.spark.sql(statement.replace(LINE_BREAK, "\n")))


def insert(engine: SparkEngine, name: str, rows: Changes) -> int:
    with _computing(engine, rows) as (job, frame):
        counted, count = job.call(lambda: job.session.counting(frame))
        job.call(lambda: counted.write.insertInto(name))
        return job.call(count)


@contextlib.contextmanager
def _computing(engine: SparkEngine, rows: Changes) -> Iterator[tuple[Job, Any]]:
    """A DataFrame of the new rows, in the types of their table."""
    columns = numbered(rows.plan.table.row_type.types)
    with contextlib.closing(rows.start()) as result:
        query = result if isinstance(result, SparkResult) else None
    tables = query.tables if query else ()
    with contextlib.closing(engine.job(rows.run.cancellation, is_fresh=True, tables=tables)) as job:
        if query:
            frame = query.frame(job)
        else:
            new = (row for _, row in rows if row is not None)
            frame = sent(job, rows_to_batches(new, columns), columns)
        casts = list(map(SPARK.cast, columns.names, columns.types))
        typed = job.call(lambda: frame.toDF(*columns.names).selectExpr(*casts))
        yield job, job.call(lambda: _in_users_zone(engine, job, typed))


def _in_users_zone(engine: SparkEngine, job: Job, frame: Any) -> Any:
    """A partition's name has no zone, and is read in the user's. A view keeps computing in ours."""
    view, setting = job.view(frame), "spark.sql.session.timeZone"
    job.spark.conf.set(setting, engine.session.spark.conf.get(setting))
    return job.spark.table(view)


def _check(definition: TableDefinition, has_rows: bool) -> None:
    row_type = definition.row_type
    # The columns of a query are NOT NULL by inference, which nobody asked to have enforced.
    is_required = not has_rows and not all(type.nullable for type in row_type.types)
    rules = definition.primary_key, definition.unique, definition.defaults, definition.checks
    if is_required or any(rules):
        problem = "a table of Spark keeps no key, CHECK, DEFAULT or NOT NULL"
        raise NotSupportedError(problem, "leave them out")
    for name, type in zip(row_type.names, row_type.types, strict=True):
        if type.name in CARRIERS:
            problem = f'a table of Spark cannot hold the column "{name}", which is {type}'
            raise NotSupportedError(problem, "cast it to VARCHAR")


def _declared(type: RelDataType) -> str:
    is_sized = type.family == "STRING" and type.precision
    return f"{type.name}({type.precision})" if is_sized else SPARK.type_name(type)
