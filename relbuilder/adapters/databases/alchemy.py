"""Any other database, through SQLAlchemy. Its SQL may mean anything, so it only picks columns."""

from __future__ import annotations

import contextlib
import datetime
import functools
import json
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from planner.tables import ProjectableTable, Row
from relbuilder.adapters.databases.addresses import Address
from relbuilder.adapters.databases.database import CHUNK_ROWS, Path
from relbuilder.adapters.databases.spooling import spooled
from relbuilder.adapters.databases.values import MISFIT, misfit, reader
from relbuilder.adapters.databases.writes.alchemy import AlchemyWriter
from relbuilder.adapters.modifiable import Changes, ModifiableTable
from relbuilder.extras import optional_module
from relbuilder.python_types import TYPES_OF_CLASSES
from rex import types
from rex.conversions import identity
from rex.errors import (
    DataError,
    IntegrityError,
    NotSupportedError,
    OperationalError,
    ProgrammingError,
)
from rex.types import RelDataType


class AlchemySource:
    def __init__(self, at: Address) -> None:
        self.address, self.sqlalchemy = at, optional_module("sqlalchemy", "sqlalchemy")
        self._tables: dict[Path, AlchemyTable] = {}
        self.writer = AlchemyWriter(self)
        #: The connection of the open transaction, if there is one.
        self.pinned: Any = None
        name = f"{at.kind}+{at.driver}" if at.driver else at.kind
        options = {} if at.is_jdbc else at.options
        url = self.sqlalchemy.URL.create(
            name, at.user, at.password, at.host, at.port, at.path or None, options
        )
        with self.translated():
            try:
                self.pool = self.sqlalchemy.create_engine(url, pool_pre_ping=True)
            except self.sqlalchemy.exc.NoSuchModuleError:
                hint = "check the URL, or install the package that has its dialect"
                raise NotSupportedError(f'SQLAlchemy knows no database "{name}"', hint) from None
            except ImportError as error:
                hint = f"install the package that has the module {error.name}"
                raise NotSupportedError(f"the driver for {name} is missing", hint) from None

    @contextlib.contextmanager
    def translated(self) -> Iterator[None]:
        errors = self.sqlalchemy.exc
        try:
            yield
        except (errors.SQLAlchemyError, OSError) as error:
            kinds = {errors.DataError: DataError, errors.IntegrityError: IntegrityError}
            kind = kinds.get(type(error), OperationalError)
            raise kind(self.address.explaining(getattr(error, "orig", None) or error)) from None

    @contextlib.contextmanager
    def connection(self) -> Iterator[Any]:
        with self.translated():
            if self.pinned is not None:
                yield self.pinned
                return
            with self.pool.connect() as connection:
                yield connection

    def inspected(self, question: Callable[[Any], Any]) -> Any:
        with self.connection() as connection:
            return question(self.sqlalchemy.inspect(connection))

    def default_schema(self) -> str:
        return self.inspected(lambda at: at.default_schema_name) or ""

    def schema_names(self) -> list[str]:
        return list(self.inspected(lambda at: at.get_schema_names()))

    def table_names(self, schema: str) -> list[str]:
        name = schema or None
        return sorted(self.inspected(lambda at: at.get_table_names(name) + at.get_view_names(name)))

    def table(self, path: Path) -> AlchemyTable:
        return self._tables.setdefault(path, AlchemyTable(self, path))

    def doubt_tables(self) -> None:
        for table in list(self._tables.values()):
            vars(table).pop("row_type", None)

    def close(self) -> None:
        self.pool.dispose()


class AlchemyTable(ProjectableTable, ModifiableTable):
    """Many databases declare keys and NOT NULL without enforcing them, so it has neither."""

    def __init__(self, source: AlchemySource, path: Path) -> None:
        self._source, self._schema, self._name = source, path[0] or None, path[1]
        self.path, self.store = path, source.writer
        self.columns: list[dict[str, Any]] = []

    @functools.cached_property
    def row_type(self) -> RelDataType:
        def columns(inspector: Any) -> Any:
            if not inspector.has_table(self._name, self._schema):
                raise ProgrammingError(
                    f'no table "{self._name}" in {self._source.address} any more'
                )
            return inspector.get_columns(self._name, self._schema)

        self.columns = found = self._source.inspected(columns)
        given = [(_our_type(x["type"]) or types.VARCHAR).with_nullable(True) for x in found]
        return types.row_of([x["name"] for x in found], given)

    @property
    def fills(self) -> range:  # type: ignore[override]
        return range(len(self.row_type.types))

    def modify(self, changes: Changes) -> int:
        return self._source.writer.modify(self, changes)

    def scan_fields(self, fields: Sequence[int]) -> Iterator[Row]:
        sql, chosen = self._source.sqlalchemy, [self.columns[field] for field in fields]
        columns = [sql.column(x["name"]).label(None) for x in chosen] or [sql.literal_column("1")]
        query = sql.select(*columns).select_from(sql.table(self._name, schema=self._schema))
        with self._source.connection() as connection:
            result = connection.execute(query, execution_options={"yield_per": CHUNK_ROWS})
            codes = [described[1] for described in result.cursor.description]
            readers = list(map(self._reader, chosen, codes))
            # The next statement of a transaction needs the same connection.
            for row in spooled(map(tuple, result)) if self._source.pinned else result:
                yield [x if x is None else read(x) for read, x in zip(readers, row, strict=False)]

    def _reader(self, column: dict[str, Any], code: Any) -> Callable[[Any], Any]:
        """SQLAlchemy would convert a value too, but round a number, and not say which failed."""
        dialect, type = self._source.pool.dialect, _our_type(column["type"])
        convert: Callable[[Any], Any] = _as_text
        if type and type.name == "DECIMAL":
            convert = reader(type)
        elif type:
            convert = (
                column["type"].dialect_impl(dialect).result_processor(dialect, code) or identity
            )

        def read(value: Any) -> Any:
            try:
                return convert(value)
            except MISFIT:
                label = f'column "{column["name"]}" of table "{self._name}"'
                raise misfit(value, type or types.VARCHAR, label) from None

        return read


def _our_type(declared: Any) -> RelDataType | None:
    """None for one that we lack, which is read as text."""
    try:
        held = declared.python_type
    except NotImplementedError:
        return None
    if held is Decimal:
        digits, scale = declared.precision or 0, getattr(declared, "scale", None)
        is_sized = scale is not None and 0 <= scale <= digits <= types.MAX_PRECISION and digits
        return types.decimal(digits, scale or 0) if is_sized else types.decimal(38, 10)
    if held is datetime.datetime and getattr(declared, "timezone", False) is True:
        return types.TIMESTAMP_TZ
    return TYPES_OF_CLASSES.get(held)


def _as_text(value: Any) -> str:
    return json.dumps(value, default=str) if isinstance(value, dict | list) else str(value)
