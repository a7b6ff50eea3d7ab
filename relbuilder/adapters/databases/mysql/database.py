"""Connections to MySQL, and the queries that run on them."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Generator, Hashable
from typing import Any

from planner.tables import Statistics
from relbuilder.adapters.databases.addresses import Address
from relbuilder.adapters.databases.database import CHUNK_ROWS, Database, Path, Rows
from relbuilder.adapters.databases.layouts import Layout
from relbuilder.adapters.databases.mysql import catalog
from relbuilder.adapters.databases.mysql.dialect import SORTED_BYTES, ExactMySQL
from relbuilder.engines.engine import Costs
from relbuilder.extras import optional_module
from rex.errors import DataError, Error, IntegrityError, OperationalError, ProgrammingError

# A cursor may be read slowly, and the server would hang up after a minute.
_SETTINGS = f"""
    SET sql_mode = 'STRICT_ALL_TABLES', sql_select_limit = 18446744073709551615,
      sql_big_selects = 1, sql_auto_is_null = 0, net_write_timeout = 86400,
      max_sort_length = {SORTED_BYTES}, sort_buffer_size = GREATEST(@@sort_buffer_size, 2097152)
"""
# The cache would take 'a' and 'A' for the same argument of a sub-query. A long list, once it is
# turned into a sub-query, may be read again for each row.
_MARIADB_SETTINGS = """
    SET optimizer_switch = 'subquery_cache=off', in_predicate_conversion_threshold = 0
"""
_FLAGS = ("ssl_disabled", "ssl_verify_cert", "ssl_verify_identity")
_TEXTS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "ssl_key_password", "read_default_file")
_NUMBERS = ("connect_timeout", "read_timeout", "write_timeout")
_OUT_OF_RANGE = 1690
#: A column with no default was left out, or a CHECK of MySQL's or MariaDB's failed.
_BROKEN_RULES = {1364, 3819, 4025}


class MySQLDatabase(Database):
    costs = Costs(start=600, per_step=0.06, per_value=1.2, per_sent_value=3.0)
    hashes_joins = False

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._pymysql = optional_module("pymysql", "mysql")
        self.failures = (self._pymysql.MySQLError, OSError)
        self._options = _options(self.address)

    def _dial(self) -> Any:
        at = self.address
        return self._pymysql.connect(
            host=at.host,
            port=at.port or 3306,
            user=at.user,
            password=(at.password or "").encode(),
            database=at.path or None,
            charset="utf8mb4",
            autocommit=True,
            client_flag=self._pymysql.constants.CLIENT.FOUND_ROWS,
            # Values stay text, which we read faster and more strictly.
            conv=self._pymysql.converters.encoders,
            # Once Polars is imported, Ctrl-C does not end a read that has no timeout.
            **{"read_timeout": 20 * 86_400} | self._options,
        )

    def connect(self) -> Any:
        connection = self._dial()
        with connection.cursor() as cursor:
            cursor.execute(_SETTINGS)
            if "MariaDB" in connection.get_server_info():
                cursor.execute(_MARIADB_SETTINGS)
        return connection

    def interrupt(self, connection: Any) -> None:
        with contextlib.closing(self._dial()) as other, other.cursor() as cursor:
            cursor.execute(f"KILL QUERY {connection.thread_id():d}")

    def is_broken(self, connection: Any) -> bool:
        return not connection.open

    def error(self, failure: Any) -> tuple[type[Error], str]:
        message = str(failure.args[-1] if failure.args else "") or "the connection is lost"
        if isinstance(failure, self._pymysql.IntegrityError) or _BROKEN_RULES & {*failure.args}:
            return IntegrityError, message
        is_data = isinstance(failure, self._pymysql.DataError) or _OUT_OF_RANGE in failure.args
        return DataError if is_data else OperationalError, message

    @functools.cached_property
    def dialect(self) -> ExactMySQL:
        ((kept, default),) = self.ask(catalog.COLLATIONS)
        return ExactMySQL(kept or default, default)

    def default_schema(self) -> str | None:
        return self.ask("SELECT DATABASE()")[0][0]  # type: ignore[no-any-return]

    def schema_names(self) -> list[str]:
        return [name for (name,) in self.ask(catalog.SCHEMAS)]

    def table_names(self, schema: str) -> list[str]:
        return sorted(name for (name,) in self.ask(catalog.TABLES, schema))

    def table_type(self, path: Path) -> str:
        return "VIEW" if self.ask(catalog.VIEW, *path) else "TABLE"

    def signature(self, path: Path) -> Hashable:
        columns = tuple(self.ask(catalog.COLUMNS, *path))
        return (columns, *(x[:4] for x in self.ask(catalog.INDEXES, *path))) if columns else None

    def layout(self, path: Path) -> Layout:
        return catalog.layout(self, path)

    def statistics(self, path: Path, layout: Layout) -> Statistics:
        return catalog.statistics(self, path, layout)

    def chunks(self, connection: Any, sql: str) -> Generator[Rows, None, None]:
        if connection.collation != self.dialect.wide:
            connection.set_character_set("utf8mb4", self.dialect.wide)
        cursor = connection.cursor(self._pymysql.cursors.SSCursor)
        try:
            cursor.execute(sql)
            while chunk := cursor.fetchmany(CHUNK_ROWS):
                yield chunk
        finally:
            # PyMySQL would read all the rest, even from a connection that has been closed.
            if connection is not self.pool.pinned and connection._result:
                connection._result.unbuffered_active = False
            elif connection.open:
                cursor.close()
            cursor.connection = None

    @functools.cached_property
    def longest_query(self) -> int:
        return int(self.ask("SELECT @@max_allowed_packet")[0][0]) - 1024


def _options(address: Address) -> dict[str, Any]:
    given = {name: text for name, text in address.options.items() if name != "charset"}
    options: dict[str, Any] = {}
    if address.is_jdbc:
        mode = given.get("sslMode", "").lower().replace("-", "_")
        asks = "true" in (given.get("useSSL"), given.get("requireSSL"))
        if mode.startswith("verify") or given.get("verifyServerCertificate") == "true":
            return {"ssl_verify_cert": True, "ssl_verify_identity": mode != "verify_ca"}
        return {"ssl": {"verify_mode": False}} if asks or mode in ("required", "trust") else {}
    for name, text in given.items():
        if name in _NUMBERS and text.isdecimal():
            options[name] = int(text)
        elif name in (*_FLAGS, *_TEXTS):
            options[name] = text.lower() in ("true", "1") if name in _FLAGS else text
        else:
            hint = f"the options are {', '.join((*_TEXTS, *_FLAGS, *_NUMBERS))}"
            raise ProgrammingError(f'the option "{name}" of {address} cannot be used', hint)
    return options
