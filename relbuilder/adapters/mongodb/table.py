"""One collection: reading its documents, and running pipelines on it."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

import bson
from bson import json_util
from pymongo.errors import OperationFailure

from relbuilder.adapters.documents.columns import Columns
from relbuilder.adapters.documents.fields import Document, Field, fitter
from relbuilder.adapters.documents.queries import Measure, Query
from relbuilder.adapters.documents.replies import Grouped, Partial, Replies, Sorted
from relbuilder.adapters.documents.stores import DocumentStore
from relbuilder.adapters.documents.tables import DocumentTable
from relbuilder.adapters.mongodb.pipelines import MAX_SORT_KEYS, Pipeline, Pipelines
from relbuilder.adapters.mongodb.values import is_comparable
from relbuilder.batching import batched
from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.interrupts import Interruptible
from rex import types
from rex.errors import unknown_name
from rex.types import RelDataType

_BATCH = 5000
_CODEC: bson.CodecOptions[Any] = bson.CodecOptions(
    uuid_representation=bson.UuidRepresentation.STANDARD,
    datetime_conversion=bson.DatetimeConversion.DATETIME_AUTO,
)
_PLAIN: dict[type, Callable[[Any], Any]] = {
    bson.ObjectId: str,
    bson.Int64: int,
    bson.Decimal128: bson.Decimal128.to_decimal,
    bson.Binary: bytes,
    bson.DBRef: lambda reference: dict(reference.as_doc()),
    **dict.fromkeys([bson.Timestamp, bson.Regex, bson.Code], json_util.dumps),
    **dict.fromkeys([bson.MinKey, bson.MaxKey], json_util.dumps),
}


class MongoTable(DocumentTable):
    engine_name = "Mongo"

    def __init__(
        self,
        store: DocumentStore,
        database: Callable[[], Any],
        name: str,
        columns: Mapping[str, Any] | None,
        sample: int | None,
    ) -> None:
        super().__init__(store, name, columns, sample)
        self._database = database

    @property
    def _collection(self) -> Any:
        return self._database().get_collection(self.name, codec_options=_CODEC)

    @functools.cached_property
    def _description(self) -> Mapping[str, Any]:
        database = self._database()
        try:
            found = list(database.list_collections(filter={"name": self.name}))
        except OperationFailure:  # A user may be allowed to read it, and not to list it.
            return {}
        if not found:
            raise unknown_name("collection", self.name, database.list_collection_names())
        return dict(found[0])

    @functools.cached_property
    def _indexed(self) -> frozenset[str]:
        with contextlib.suppress(OperationFailure):  # A view has no indexes to list.
            return frozenset(x for index in self._collection.list_indexes() for x in index["key"])
        return frozenset()

    @property
    def _is_view(self) -> bool:
        return str(self._description.get("type", "collection")) != "collection"

    @property
    def _compares_by_code_point(self) -> bool:
        """A query can override the collation of a collection, but not that of a view."""
        collation = self._description.get("options", {}).get("collation", {})
        return not self._is_view or collation.get("locale", "simple") == "simple"

    def sample(self) -> Sequence[Document]:
        """The oldest and the newest, since fields are added over time."""
        size, is_view, find = self.sample_size or 0, self._is_view, self._collection.find
        bodies = list(find(limit=size))
        if size > 1 and len(bodies) == size and not is_view:
            bodies[size // 2 :] = find(sort=[("$natural", -1)], limit=size - size // 2)
        return list(map(_document, bodies))

    def found_columns(self) -> Columns:
        return super().found_columns() or {
            "_id": Field(("_id",), types.VARCHAR.with_nullable(True))
        }

    def count(self) -> float:
        # To count a view is to run it.
        return len(self.sampled) if self._is_view else self._collection.estimated_document_count()

    def plain(self, value: Any, type: RelDataType) -> Any:
        convert = _PLAIN.get(value.__class__)
        return convert(value) if convert else value

    def runs(self, query: Query) -> bool:
        def compares(field: Field) -> bool:
            is_text = field.type.name == "VARCHAR"
            return is_comparable(field) and (not is_text or self._compares_by_code_point)

        return len(query.order) <= MAX_SORT_KEYS and all(map(compares, query.deciding))

    def _pipelines(self, query: Query) -> Pipelines:
        ids = {x for x in query.deciding if x.type.name == "VARCHAR" and self._holds_ids(x)}
        return Pipelines(query, ids, self._indexed)

    def _holds_ids(self, field: Field) -> bool:
        for _, value in self.sampled:
            found: Any = value
            for key in field.path:
                found = found.get(key) if isinstance(found, dict) else None
            if found is not None:
                return isinstance(found, bson.ObjectId)
        return False

    def request(self, query: Query, limit: int | None) -> Any:
        pipelines = self._pipelines(query)
        if pipelines.is_exact and query.measures is not None:
            return pipelines.groups()
        return pipelines.ordered(limit) if pipelines.is_exact and query.order else pipelines.all()

    def fetch(self, query: Query, limit: int | None, cancellation: Cancellation) -> Replies:
        pipelines, client = self._pipelines(query), self.store.client
        with client.start_session() as session, contextlib.ExitStack() as stack:
            kill = functools.partial(client.admin.command, "killSessions", [session.session_id])
            stack.callback(Interruptible(kill, cancellation).close)

            def batches(pipeline: Pipeline, size: int = _BATCH) -> Generator[list[Any], None, None]:
                options: dict[str, Any] = {"allowDiskUse": True, "batchSize": size}
                if self._compares_by_code_point:
                    options["collation"] = {"locale": "simple"}
                cursor = self._collection.aggregate(pipeline, session, **options)
                stack.enter_context(cursor)
                yield from batched(cursor, size)

            if pipelines.is_exact and query.measures is not None:
                for batch in batches(pipelines.groups()):
                    yield from self._groups(query, batch)
            elif pipelines.is_exact and query.order:
                yield from (list(map(_document, x)) for x in batches(pipelines.doubtful()))
                for batch in batches(pipelines.ordered(limit)):
                    yield Sorted(list(map(_document, batch)))
            else:
                size = _BATCH if limit is None or query.order else min(max(limit, 10), _BATCH)
                yield from (list(map(_document, x)) for x in batches(pipelines.all(), size))

    def _groups(self, query: Query, batch: Sequence[Mapping[str, Any]]) -> Replies:
        measures, partials, doubtful = query.measures or (), [], []
        readers = list(map(self._value_reader, measures))
        for group in batch:
            if isinstance(keys := group["_id"], list):
                states = [(group[f"n{i}"], group.get(f"v{i}")) for i in range(len(measures))]
                fitted = [(n, n and read(v)) for read, (n, v) in zip(readers, states, strict=True)]
                partials.append(Partial(keys, fitted))
            else:
                doubtful += [_document(keys)] * group["size"]
        yield Grouped(partials)
        yield doubtful

    def _value_reader(self, measure: Measure) -> Callable[[Any], Any]:
        if measure.field is None or measure.function == "COUNT":
            return lambda _: None
        if not measure.adds:
            return fitter(measure.field.type, self.plain)
        if measure.field.type.name == "DOUBLE":
            return float
        exact = bson.Decimal128.to_decimal
        return exact if measure.field.type.name == "DECIMAL" else lambda total: int(exact(total))


def _document(body: Mapping[str, Any]) -> Document:
    return Document(body.get("_id"), body)
