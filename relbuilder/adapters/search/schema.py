"""A search cluster as a schema."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from relbuilder.adapters.documents.stores import DocumentSchema
from relbuilder.adapters.documents.tables import SAMPLE, DocumentTable
from relbuilder.adapters.search.server import SearchStore
from relbuilder.adapters.search.table import SearchTable


class SearchSchema(DocumentSchema):
    """Each index, alias and data stream is a table; or only those that `index` matches.

    `url` may be an `Elasticsearch` or `OpenSearch` client, which is then left open. `tables` gives
    a table its `columns`, its `sample`, or an `index` of another name, such as `logs-*`.
    """

    table_options = ("index", "columns", "sample")

    def __init__(
        self,
        url: Any,
        index: str = "*",
        *,
        tables: Mapping[str, Mapping[str, Any]] | None = None,
        sample: int = SAMPLE,
        user: str | None = None,
        password: str | None = None,
    ) -> None:
        self._server, self._index, self._sample = SearchStore(url, user, password), index, sample
        super().__init__(self._server, tables)

    def found_tables(self) -> Mapping[str, Mapping[str, Any]]:
        found = self._server.call("GET", ["_resolve", "index", self._index])
        names = (x["name"] for kind in ("indices", "aliases", "data_streams") for x in found[kind])
        return {name: {} for name in sorted(names) if not name.startswith(".")}

    def make_table(self, name: str, options: Mapping[str, Any]) -> DocumentTable:
        index, sample = options.get("index", name), options.get("sample", self._sample)
        return SearchTable(self._server, index, options.get("columns"), sample)
