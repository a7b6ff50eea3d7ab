"""One query's requests, which read one point in time."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from relbuilder.adapters.documents.fields import Document, Field
from relbuilder.adapters.documents.queries import Query
from relbuilder.adapters.documents.replies import Grouped, Partial, Replies, Sorted
from relbuilder.adapters.search.aggregations import Aggregations, Inexact
from relbuilder.adapters.search.clauses import (
    EVERYTHING,
    ID,
    Clause,
    Clauses,
    all_of,
    date_range,
    exists,
    none_of,
)
from relbuilder.adapters.search.mappings import Mappings
from relbuilder.adapters.search.sources import Sources

Send = Callable[[dict[str, Any]], Mapping[str, Any]]

PAGE = 5000
#: 1 if a document gives a fraction for one of the fields, whose keys may be nested or dotted.
_HAS_FRACTION = """
boolean has(def value, String path, List names) {
  if (value instanceof List) {
    for (item in value) { if (has(item, path, names)) { return true; } }
  } else if (value instanceof Map) {
    for (entry in value.entrySet()) {
      String below = path + entry.getKey() + '.';
      for (name in names) {
        if (name.startsWith(below) && has(entry.getValue(), below, names)) { return true; }
      }
    }
  } else if (value != null && value != '' && names.contains(path)) {
    try { return Double.parseDouble(value.toString()) % 1 != 0; }
    catch (NumberFormatException e) { return true; }
  }
  return false;
}
return has(params['_source'], '', params.names) ? 1 : 0;
"""


class Search:
    def __init__(self, query: Query, limit: int | None, mappings: Mappings) -> None:
        self._query, self._limit, self._sources = query, limit, Sources(query.read, mappings)
        found = {x: mappings.indexed(x) for x in query.deciding if x.path != ID}
        self._fields = {field: indexed for field, indexed in found.items() if indexed}
        # The mapping has changed since the query was planned, or a pattern has a new index.
        self._lost = [field for field, indexed in found.items() if not indexed]

    def request(self) -> dict[str, Any]:
        """The one that brings the answer, if the data holds no surprise."""
        request = {"query": Clauses(self._fields).passing(self._query.condition, is_wide=False)}
        if self._query.measures is not None:
            return request | Aggregations(self._query, self._fields).request()
        order = {"sort": self._order()} if self._query.order else {}
        return {**request, **self._sources.request, **order, "size": self._page_size()}

    def replies(self, send: Send, send_cached: Send, tie_breakers: list[str]) -> Replies:
        """`send_cached` asks the index as it is now, which lets the server use its cache."""
        unsound = [*self._lost, *self._with_arrays(send_cached)]
        query, clauses = self._query, Clauses(self._fields, unsound)
        pages = functools.partial(self._pages, send, tie_breakers)
        wide, doubtful = clauses.passing(query.condition, is_wide=True), clauses.doubtful()
        sure = all_of([clauses.passing(query.condition, is_wide=False), none_of(doubtful)])
        computes = bool(query.order) or query.measures is not None
        if clauses.is_exact and computes:
            counted = all_of([wide, self._up_to_limit(send, sure)]) if query.order else wide
            with contextlib.suppress(Inexact):
                self._refuse_fractions(send, counted)
                if not query.order:
                    yield Grouped(self._groups(send, sure))
                if self._fields:
                    yield from pages(all_of([wide, doubtful]))
                if query.order:
                    yield from map(Sorted, pages(sure, self._order(), self._page_size()))
                return
        yield from pages(wide, [], PAGE if computes else self._page_size())

    def _page_size(self) -> int:
        return PAGE if self._limit is None else min(max(self._limit, 1), PAGE)

    def _order(self) -> list[Any]:
        return [
            {
                self._fields[field].name: {
                    "order": "desc" if descending else "asc",
                    "missing": "_first" if nulls_first else "_last",
                    "unmapped_type": self._fields[field].kind,
                }
            }
            for field, descending, nulls_first in self._query.order
        ]

    def _pages(
        self, send: Send, tie_breakers: list[str], clause: Clause, order: Any = (), size: int = PAGE
    ) -> Iterator[list[Document]]:
        request = {"query": clause, "sort": [*order, *tie_breakers], **self._sources.request}
        while True:
            hits = send({**request, "size": size})["hits"]["hits"]
            yield list(map(self._sources.document, hits))
            if len(hits) < size:
                return
            request["search_after"], size = hits[-1]["sort"], min(size * 4, PAGE)

    def _groups(self, send: Send, clause: Clause) -> list[Partial]:
        aggregations, groups, after = Aggregations(self._query, self._fields), [], None
        while True:
            page, after = aggregations.read(send({"query": clause, **aggregations.request(after)}))
            groups += page
            if after is None:
                return groups

    def _with_arrays(self, send: Send) -> list[Field]:
        """The fields of which some document has several values. Any one of them would match.

        The server keeps the answer for each field until the index changes.
        """
        found = []
        for field, indexed in self._fields.items():
            counts = {"values": {"value_count": {"field": indexed.name}}}
            reply = send(
                {"size": 0, "query": exists(indexed.name), "track_total_hits": True, "aggs": counts}
            )
            values = reply.get("aggregations", {}).get("values", {}).get("value", 0)
            found += [field] * (values > reply["hits"]["total"]["value"])
        return found

    def _refuse_fractions(self, send: Send, clause: Clause) -> None:
        """Only `_source` shows whether the index has cut off a fraction in these documents."""
        names = [f"{field.name}." for field, indexed in self._fields.items() if indexed.truncates]
        if names:
            found = {"max": {"script": {"source": _HAS_FRACTION, "params": {"names": names}}}}
            reply = send({"size": 0, "query": clause, "aggs": {"found": found}})
            if reply.get("aggregations", {}).get("found", {}).get("value"):
                raise Inexact

    def _up_to_limit(self, send: Send, sure: Clause) -> Clause:
        """The documents that sort no later than the last that is wanted, by the first key alone."""
        (field, descending, nulls_first), size = self._query.order[0], self._page_size()
        name, kind = self._fields[field].name, self._fields[field].kind
        if size != self._limit or not any(each.truncates for each in self._fields.values()):
            return EVERYTHING
        request = {"query": all_of([sure, exists(name)]), "sort": self._order()[:1]}
        hits = send({**request, "_source": False, "size": size})["hits"]["hits"]
        if len(hits) < size or kind == "boolean":
            return EVERYTHING
        bound = {"lt" if descending else "gt": hits[-1]["sort"][0]}
        later = date_range(name, bound) if kind == "date" else {"range": {name: bound}}
        return all_of([none_of(later), EVERYTHING if nulls_first else exists(name)])
