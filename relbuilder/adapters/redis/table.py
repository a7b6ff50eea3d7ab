"""The hashes and JSON strings under one pattern of keys."""

from __future__ import annotations

import contextlib
import functools
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from relbuilder.adapters.documents.columns import Columns, inferred
from relbuilder.adapters.documents.conditions import Test
from relbuilder.adapters.documents.fields import Document, Field, shown
from relbuilder.adapters.documents.queries import Query
from relbuilder.adapters.documents.replies import Replies
from relbuilder.adapters.documents.stores import DocumentStore
from relbuilder.adapters.documents.tables import DocumentTable
from relbuilder.adapters.redis.patterns import PAGE, escaped, matcher, scanned
from relbuilder.engines.cancellation import Cancellation
from rex import types
from rex.conversions import converter
from rex.errors import DataError, unknown_name
from rex.types import RelDataType

KEY = "_key"
_FORMATS = ("hash", "json")
#: As a program writes a number. "007" and "+49" are codes, and no float has 18 digits.
_NUMBER = re.compile(rb"-?(0|[1-9]\d{0,37})|(?!-?[\d.]{21})-?(0|[1-9]\d*)\.\d+([eE][-+]?\d\d?)?")


class RedisTable(DocumentTable):
    """The values of a hash stay bytes until they are read as their column's type."""

    engine_name = "Redis"

    def __init__(
        self,
        store: DocumentStore,
        pattern: str,
        format: str | None,
        columns: Mapping[str, Any] | None,
        sample: int | None,
    ) -> None:
        super().__init__(store, pattern, columns, sample)
        if format is not None and format not in _FORMATS:
            raise unknown_name("format", str(format), _FORMATS)
        self._format, self._pattern = format, pattern.encode()

    @property
    def keys(self) -> tuple[tuple[int, ...], ...]:
        return tuple((i,) for i, field in enumerate(self.columns.values()) if _is_key(field))

    def sample(self) -> Sequence[Document]:
        """A sample may take a scan of every key, which is too much to pay for statistics."""
        return () if self.declared else self._survey[0]

    def count(self) -> float:
        return float(self.store.client.dbsize() if self.declared else self._survey[1])

    @functools.cached_property
    def _survey(self) -> tuple[list[Document], float]:
        """A sample, and the number of documents that the share of keys in it suggests."""
        found: list[Document] = []
        for pages, keys in enumerate(self._new_keys(self._pattern), 1):
            found += self.documents(keys, None, is_strict=False)
            if self.sample_size and len(found) >= self.sample_size:
                rows = len(found) * max(self.store.client.dbsize() / (pages * PAGE), 1)
                return found[: self.sample_size], rows
        return found, len(found)

    def found_columns(self) -> Columns:
        # Keys come in no fixed order, so nor would the columns.
        bodies = [body for _, body in sorted(self.sampled, key=lambda x: repr(x.id))]
        texts: dict[str, list[bytes]] = {}
        for name, value in (item for body in bodies for item in body.items()):
            if isinstance(value, bytes):
                texts.setdefault(name, []).append(value)
        readers = {name: _reader_of(values) for name, values in texts.items()}
        read = [
            {k: readers[k](v) if k in readers and isinstance(v, bytes) else v for k, v in x.items()}
            for x in bodies
        ]
        columns = inferred(read, self.plain)
        return {KEY: Field((KEY,), types.VARCHAR)} | {x: y for x, y in columns.items() if x != KEY}

    def plain(self, value: Any, type: RelDataType) -> Any:
        if not isinstance(value, bytes) or type.family in ("BINARY", "UNKNOWN"):
            return value
        text = value.decode()
        if type.name in types.EXACT:
            return int(text) if text.isascii() and text.isdigit() else Decimal(text)
        if type.name in (*types.APPROXIMATE, "BOOLEAN"):
            return (converter(types.VARCHAR, type) or str)(text)
        return json.loads(text) if type.name in types.NESTED else text

    def runs(self, query: Query) -> bool:
        """Redis can only find keys."""
        if query.order or query.measures is not None or not all(map(_is_key, query.tested)):
            return False
        parts = query.condition.parts
        return all(isinstance(x, Test) and x.operator in ("IN", "LIKE") for x in parts)

    def request(self, query: Query, limit: int | None) -> Any:
        keys = self._listed(query)
        if keys is None:
            return {"scan": self._narrowed(query).decode(), "fields": _names(query)}
        return {"keys": [key.decode() for key in keys], "fields": _names(query)}

    def fetch(self, query: Query, limit: int | None, cancellation: Cancellation) -> Replies:
        listed, size = self._listed(query), min(max(limit or PAGE, 10), PAGE)
        for keys in self._new_keys(self._narrowed(query)) if listed is None else [listed]:
            for start in range(0, len(keys) or 1, size):
                yield self.documents(keys[start : start + size], _names(query))

    def _listed(self, query: Query) -> list[bytes] | None:
        """The keys to look up, if the query gives them."""
        tests = [part for part in query.condition.parts if isinstance(part, Test)]
        if lists := [test.value for test in tests if test.operator == "IN"]:
            keys = dict.fromkeys(key.encode() for key in min(lists, key=len))
            return list(filter(matcher(self._pattern), keys))
        return None

    def _narrowed(self, query: Query) -> bytes:
        """The start of a LIKE's pattern, if that says more than the start of the table's."""
        likes = [x.value for x in query.condition.parts if isinstance(x, Test)]
        start = max((re.split("[%_]", like)[0] for like in likes), key=len, default="")
        is_longer = len(start) > len(re.split(r"[\[*?\\]", self.name)[0])
        return f"{escaped(start)}*".encode() if is_longer else self._pattern

    def _new_keys(self, pattern: bytes) -> Iterator[list[bytes]]:
        seen, is_own = set[bytes](), matcher(self._pattern)
        for keys in scanned(self.store.client, pattern):
            new = [key for key in dict.fromkeys(keys) if key not in seen and is_own(key)]
            seen.update(new)
            yield new

    def documents(
        self, keys: Sequence[bytes], names: Sequence[str] | None, is_strict: bool = True
    ) -> list[Document]:
        """A key that is gone, or is of another type, has no document."""
        bodies = self._hashes(keys, names) if self._format in (None, "hash") else {}
        if self._format != "hash" and (others := [key for key in keys if key not in bodies]):
            for key, text in zip(others, self.store.client.mget(others), strict=True):
                with contextlib.suppress(*[DataError] * (not is_strict)):
                    if text is not None:
                        bodies[key] = self.json_object(key, text)
        documents = []
        for key, body in bodies.items():
            body[KEY] = key
            documents.append(Document(key.decode(errors="backslashreplace"), body))
        return documents

    def _hashes(self, keys: Sequence[bytes], names: Sequence[str] | None) -> dict[bytes, Any]:
        pipeline = self.store.client.pipeline(transaction=False)
        for key in keys:
            pipeline.hmget(key, names) if names else pipeline.hgetall(key)
        bodies, unclear = {}, []
        for key, reply in zip(keys, pipeline.execute(raise_on_error=False), strict=True):
            if isinstance(reply, Exception):
                if "WRONGTYPE" not in str(reply):
                    raise reply
            elif names and reply.count(None) == len(names):
                unclear.append(key)  # It lacks these fields, or it is gone.
            elif names:
                bodies[key] = dict(zip(names, reply, strict=True))
            elif reply:
                bodies[key] = {x.decode(errors="backslashreplace"): y for x, y in reply.items()}
        return bodies | self._hashes(unclear, None) if unclear else bodies

    def json_object(self, key: bytes, text: bytes) -> dict[str, Any]:
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(body := json.loads(text), dict):
                return body
        problem = f"the key {shown(key)} has {shown(text)}"
        hint = f'narrow the pattern "{self.name}", or give the table the format "hash"'
        raise DataError(f"{problem}, which is not a JSON object", hint)


def _is_key(field: Field) -> bool:
    return field.path == (KEY,) and field.type.name == "VARCHAR" and not field.as_json


def _names(query: Query) -> list[str]:
    return list(dict.fromkeys(field.path[0] for field in query.read if field.path[0] != KEY))


def _reader_of(texts: Sequence[bytes]) -> Callable[[bytes], Any]:
    """A field of the hashes is a number only if all its values are written as numbers."""
    if all(map(_NUMBER.fullmatch, texts)):
        return json.loads
    try:
        b" ".join(texts).decode()
    except UnicodeDecodeError:
        return bytes
    return bytes.decode
