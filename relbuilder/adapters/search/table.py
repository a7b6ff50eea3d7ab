"""One index, or all those of an alias or a pattern."""

from __future__ import annotations

import contextlib
import functools
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from relbuilder.adapters.documents.columns import Columns
from relbuilder.adapters.documents.conditions import tests_in
from relbuilder.adapters.documents.fields import Document, Field
from relbuilder.adapters.documents.queries import Query
from relbuilder.adapters.documents.replies import Replies
from relbuilder.adapters.documents.tables import DocumentTable
from relbuilder.adapters.search.clauses import ID
from relbuilder.adapters.search.mappings import Mappings
from relbuilder.adapters.search.searches import PAGE, Search
from relbuilder.adapters.search.server import KEEP_ALIVE, SearchStore, complete
from relbuilder.adapters.search.sources import coerced, nested
from relbuilder.engines.cancellation import Cancellation
from relbuilder.engines.interrupts import Interruptible
from rex import types
from rex.types import RelDataType


class SearchTable(DocumentTable):
    engine_name = "Elasticsearch"

    def __init__(
        self, server: SearchStore, index: str, columns: Mapping[str, Any] | None, sample: int | None
    ) -> None:
        super().__init__(server, index, columns, sample)
        self._server = server

    @functools.cached_property
    def _mappings(self) -> Mappings:
        return self._current_mappings()

    def _current_mappings(self) -> Mappings:
        return Mappings(self._server.call("GET", [self.name, "_mapping"]))

    def sample(self) -> Sequence[Document]:
        request = {"size": min(self.sample_size or PAGE, PAGE), "sort": ["_doc"]}
        hits = complete(self._server.call("POST", [self.name, "_search"], request))["hits"]["hits"]
        return [Document(hit["_id"], nested(hit.get("_source", {}))) for hit in hits]

    def count(self) -> float:
        return float(self._server.call("GET", [self.name, "_count"])["count"])

    def found_columns(self) -> Columns:
        members = self._mappings.members((), [body for _, body in self.sampled])
        text = types.VARCHAR.with_nullable(True)
        found = {name: Field((name,), type or text, not type) for name, type in members.items()}
        return {"_id": Field(ID, types.VARCHAR), **found}

    def plain(self, value: Any, type: RelDataType) -> Any:
        return coerced(value, type)

    def runs(self, query: Query) -> bool:
        ids = [test for test in tests_in(query.condition) if test.field.path == ID]
        if any(test.operator != "IN" for test in ids):
            return False
        others = [key.field for key in query.order] + [x.field for x in query.measures or ()]
        others += query.fields if query.measures is not None else ()
        computes = bool(query.order) or query.measures is not None
        for field in query.deciding:
            if field.path == ID:
                is_run = field.type.name == "VARCHAR" and not field.as_json and field not in others
            else:
                indexed = self._mappings.indexed(field)
                is_run = indexed is not None and (indexed.is_exact or not computes)
            if not is_run:
                return False
        return True

    def request(self, query: Query, limit: int | None) -> Any:
        return Search(query, limit, self._mappings).request()

    def fetch(self, query: Query, limit: int | None, cancellation: Cancellation) -> Replies:
        server, tag = self._server, f"relbuilder-{uuid.uuid4()}"
        tie_breakers = server.tie_breakers
        point = {"id": server.open_point(self.name), "keep_alive": KEEP_ALIVE}

        def search(request: dict[str, Any], *index: str) -> Mapping[str, Any]:
            path, whole = [*index, "_search"], {"allow_partial_search_results": "false"}
            return complete(calls.call(lambda: server.call("POST", path, request, tag, **whole)))

        def send(request: dict[str, Any]) -> Mapping[str, Any]:
            reply = search({"track_total_hits": False, **request, "pit": point})
            point["id"] = reply.get("pit_id", point["id"])
            return reply

        calls = Interruptible(lambda: server.cancel(tag), cancellation)
        try:
            requests = Search(query, limit, self._current_mappings())
            yield from requests.replies(send, lambda x: search(x, self.name), tie_breakers)
        finally:
            calls.close()
            with contextlib.suppress(Exception):  # It expires by itself.
                server.close_point(point["id"])
