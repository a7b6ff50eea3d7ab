"""A Redis database as a schema."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from relbuilder.adapters.documents.stores import DocumentSchema, DocumentStore
from relbuilder.adapters.documents.tables import SAMPLE, DocumentTable
from relbuilder.adapters.redis.patterns import escaped, scanned
from relbuilder.adapters.redis.table import RedisTable
from relbuilder.extras import optional_module
from rex.errors import NotSupportedError, ProgrammingError


class RedisStore(DocumentStore):
    product = "Redis"
    schemes = ("redis", "rediss")

    def connect(self) -> Any:
        login = {"username": self.user or None, "password": self.password or None}
        redis = optional_module("redis", "redis")
        return redis.Redis.from_url(self.url, socket_connect_timeout=5, socket_timeout=60, **login)


class RedisSchema(DocumentSchema):
    """`tables` gives each table a `pattern` of keys, and may give `format`, `columns`, `sample`.

    Without it, the keys `user:*` are the table `user`, and so on. `url` may be a `redis.Redis`,
    which is then left open.
    """

    table_options = ("pattern", "format", "columns", "sample")

    def __init__(
        self,
        url: Any,
        *,
        tables: Mapping[str, str | Mapping[str, Any]] | None = None,
        sample: int | None = SAMPLE,
        user: str | None = None,
        password: str | None = None,
    ) -> None:
        store = RedisStore(url, user, password)
        if not store.is_own and not hasattr(url, "connection_pool"):
            raise NotSupportedError(f"cannot read a {type(url).__name__}", "give a redis.Redis")
        if "decode_responses" in store.url or (
            not store.is_own and url.get_connection_kwargs().get("decode_responses")
        ):
            raise ProgrammingError("the client must give bytes", "leave out decode_responses")
        self._sample, self._finds_tables = sample, tables is None
        given = (tables or {}).items()
        super().__init__(store, {x: {"pattern": y} if isinstance(y, str) else y for x, y in given})

    def found_tables(self) -> Mapping[str, Mapping[str, Any]]:
        if not self._finds_tables:
            return {}
        pages = scanned(self.store.client, b"*:*")
        prefixes = {key.partition(b":")[0] for keys in pages for key in keys}
        names = sorted(prefix.decode(errors="ignore") for prefix in prefixes)
        return {name: {} for name in names if name and name.encode() in prefixes}

    def look_again(self) -> None:
        """That would read every key, for each mistyped name and each CREATE."""

    def make_table(self, name: str, options: Mapping[str, Any]) -> DocumentTable:
        return RedisTable(
            self.store,
            options.get("pattern", f"{escaped(name)}:*"),
            options.get("format"),
            options.get("columns"),
            options.get("sample", self._sample),
        )
