"""Connections to PostgreSQL, and the queries that run on them."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Generator, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from planner.tables import Statistics
from relbuilder.adapters.databases.addresses import Address
from relbuilder.adapters.databases.database import Database, Path, Rows
from relbuilder.adapters.databases.layouts import Layout
from relbuilder.adapters.databases.postgres import catalog, copying
from relbuilder.adapters.databases.postgres.dialect import ExactPostgres
from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.engine import Costs
from relbuilder.extras import optional_module
from rex.errors import DataError, Error, IntegrityError, OperationalError
from rex.types import RelDataType

if TYPE_CHECKING:
    import pyarrow

# Compiling takes a second or more, and only the longest queries win that back. The default
# cost of a page is that of a spinning disk, at which a list of keys would seldom use an index.
# At the default cost of passing on a row, a grouping with many groups would get no workers.
_SETTINGS = """
    SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET IntervalStyle = 'postgres';
    SET extra_float_digits = 3; SET bytea_output = 'hex'; SET standard_conforming_strings = on;
    SET array_nulls = on; SET transform_null_equals = off; SET jit = off;
    SELECT set_config(name, '1.1', false) FROM pg_settings
    WHERE name = 'random_page_cost' AND source = 'default';
    SELECT set_config(name, '0.01', false) FROM pg_settings
    WHERE name = 'parallel_tuple_cost' AND source = 'default'
"""
_BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ"
_DEFAULTS = {"connect_timeout": "10", "application_name": "relbuilder", "keepalives_idle": "60"}
_FROM_JDBC = {
    **{name: name for name in ("sslmode", "sslcert", "sslkey", "sslrootcert", "sslpassword")},
    **{"options": "options", "ApplicationName": "application_name"},
    "connectTimeout": "connect_timeout",
}
_BY_CLASS: dict[str, type[Error]] = {"21": DataError, "22": DataError, "23": IntegrityError}


class PostgresDatabase(Database):
    costs = Costs(start=600, per_step=0.03, per_value=0.2, per_sent_value=2.5, per_python_value=0.7)
    takes_rows = True

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._psycopg = optional_module("psycopg", "postgres")
        self.failures = (self._psycopg.Error,)

    def connect(self) -> Any:
        at = self.address
        options = {k: v for k, v in at.options.items() if k != "currentSchema"}
        if at.is_jdbc:
            options = {_FROM_JDBC[k]: v for k, v in options.items() if k in _FROM_JDBC}
        if at.is_jdbc and at.options.get("ssl") in ("true", ""):
            options.setdefault("sslmode", "verify-full")
        login = {"user": at.user, "password": at.password, "client_encoding": "UTF8"}
        place = {"host": at.host, "port": at.port, "dbname": at.path or None}
        text = self._psycopg.conninfo.make_conninfo(**_DEFAULTS | place | options | login)
        connection = self._psycopg.connect(text, autocommit=True)
        connection.execute(_SETTINGS)
        return connection

    def interrupt(self, connection: Any) -> None:
        connection.cancel_safe(timeout=5)

    def error(self, failure: Any) -> tuple[type[Error], str]:
        message = failure.diag.message_primary or " ".join(str(failure).split())
        other = DataError if isinstance(failure, self._psycopg.DataError) else OperationalError
        return _BY_CLASS.get((failure.sqlstate or "")[:2], other), message

    def is_broken(self, connection: Any) -> bool:
        """An exception in the midst of psycopg's own code can leave it busy for good."""
        is_busy = connection.info.transaction_status.name in ("ACTIVE", "UNKNOWN")
        return bool(is_busy or connection.lock.locked() or connection.info.pipeline_status)

    @contextlib.contextmanager
    def protecting(self, connection: Any) -> Iterator[None]:
        connection.execute("SAVEPOINT relbuilder_read")
        try:
            yield
        except (Exception, KeyboardInterrupt):
            if not self.is_broken(connection):
                connection.execute("ROLLBACK TO relbuilder_read; RELEASE relbuilder_read")
            raise
        connection.execute("RELEASE relbuilder_read")

    @contextlib.contextmanager
    def snapshot(self, cancellation: Cancellation) -> Iterator[str | None]:
        if self.pool.pinned is not None:  # No other connection would see what it has written.
            yield None
            return
        with self.admitted(cancellation) as ticket, self.connection() as connection:
            connection.execute(_BEGIN_READING)
            (name,) = connection.execute("SELECT pg_export_snapshot()").fetchone()
            with ticket.idle():
                yield name
            connection.execute("COMMIT")

    @contextlib.contextmanager
    def as_of(self, connection: Any, snapshot: str | None) -> Iterator[None]:
        if snapshot is None or connection is self.pool.pinned:
            yield
            return
        connection.execute(f"{_BEGIN_READING}; SET TRANSACTION SNAPSHOT '{snapshot}'")
        yield  # After a failure, the pool closes the connection.
        connection.execute("COMMIT")

    @functools.cached_property
    def dialect(self) -> ExactPostgres:
        ((encoding, collation),) = self.ask(catalog.TEXT)
        return ExactPostgres(encoding == "UTF8", collation)

    def default_schema(self) -> str | None:
        given = self.address.options.get("currentSchema", "").partition(",")[0]
        return given or self.ask("SELECT current_schema()")[0][0]

    def schema_names(self) -> list[str]:
        return [name for (name,) in self.ask(catalog.SCHEMAS)]

    def table_names(self, schema: str) -> list[str]:
        return [name for (name,) in self.ask(catalog.TABLES, schema)]

    def table_type(self, path: Path) -> str:
        kinds = {"v": "VIEW", "m": "MATERIALIZED VIEW"}
        found = self.ask(catalog.RELKIND, self.name(*path))
        return next((kinds[kind] for (kind,) in found if kind in kinds), "TABLE")

    def signature(self, path: Path) -> Hashable:
        return next(iter(self.ask(catalog.SIGNATURE, self.name(*path))), None)

    def layout(self, path: Path) -> Layout:
        return catalog.layout(self, path)

    def statistics(self, path: Path, layout: Layout) -> Statistics:
        return catalog.statistics(self, path, layout)

    def chunks(self, connection: Any, sql: str) -> Generator[Rows, None, None]:
        with contextlib.closing(copying.blocks(connection, sql, "text")) as blocks:
            yield from map(copying.rows_in, blocks)

    def batches(
        self, connection: Any, sql: str, row_type: RelDataType, labels: Sequence[str]
    ) -> Generator[pyarrow.RecordBatch, None, None]:
        with contextlib.closing(copying.blocks(connection, sql, "csv")) as blocks:
            for block in blocks:
                yield copying.batch_of(block, row_type, labels)

    def key_list(self, keys: Sequence[Any], type: RelDataType) -> str:
        return self.dialect.array(keys, type)

    def relation(self, rows: Rows, row_type: RelDataType) -> str:
        columns = ([row[i] for row in rows] for i in range(len(row_type.types)))
        return f"UNNEST({', '.join(map(self.dialect.array, columns, row_type.types))})"
