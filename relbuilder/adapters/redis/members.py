"""A table as Calcite's adapter has it: each member of a key's value is a row."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from relbuilder.adapters.documents.fields import Document
from relbuilder.adapters.documents.queries import Query
from relbuilder.adapters.documents.stores import DocumentStore
from relbuilder.adapters.redis.patterns import PAGE
from relbuilder.adapters.redis.table import RedisTable
from rex import types
from rex.types import RelDataType

FORMATS = ("json", "csv", "raw")


class MembersTable(RedisTable):
    """A member is a JSON object; or texts between delimiters, named "0", "1", ...; or one text."""

    def __init__(
        self,
        store: DocumentStore,
        pattern: str,
        format: str,
        delimiter: str,
        columns: Mapping[str, Any],
    ) -> None:
        super().__init__(store, pattern, None, columns, PAGE)
        self._member_format, self._delimiter = format, delimiter.encode()

    @property
    def keys(self) -> tuple[tuple[int, ...], ...]:
        return ()

    def plain(self, value: Any, type: RelDataType) -> Any:
        """Calcite's models call every field a VARCHAR, whatever the JSON has."""
        is_spelled = type.name in types.STRINGS and not isinstance(value, str | bytes)
        return json.dumps(value, ensure_ascii=False) if is_spelled else super().plain(value, type)

    def runs(self, query: Query) -> bool:
        return not query.deciding and super().runs(query)

    def documents(
        self, keys: Sequence[bytes], names: Sequence[str] | None, is_strict: bool = True
    ) -> list[Document]:
        return [
            Document(key.decode(errors="backslashreplace"), self._body(key, member))
            for key in keys
            for member in self._members(key)
        ]

    def _members(self, key: bytes) -> Iterable[bytes]:
        client = self.store.client
        read: dict[bytes, Callable[[], Iterable[bytes]]] = {
            b"string": lambda: filter(lambda text: text is not None, [client.get(key)]),
            b"list": lambda: client.lrange(key, 0, -1),
            b"set": lambda: client.smembers(key),
            b"zset": lambda: client.zrange(key, 0, -1),
            b"hash": lambda: client.hvals(key),
        }
        return list(read.get(client.type(key), list)())

    def _body(self, key: bytes, member: bytes) -> Mapping[str, Any]:
        if self._member_format == "json":
            return self.json_object(key, member)
        cells = member.split(self._delimiter) if self._member_format == "csv" else [member]
        return {str(position): cell for position, cell in enumerate(cells)}
