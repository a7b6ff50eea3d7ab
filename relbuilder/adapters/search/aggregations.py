"""Groups, by the composite aggregation. Unlike `terms`, it gives every group, and exactly."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import Any

from relbuilder.adapters.documents.fields import Field, fitter
from relbuilder.adapters.documents.queries import Measure, Query
from relbuilder.adapters.documents.replies import Partial
from relbuilder.adapters.search.clauses import EPOCH
from relbuilder.adapters.search.mappings import INTEGERS, Indexed

#: A reply may have 65,535 buckets, and the least or greatest text of a group takes one.
_BUCKETS = 10_000


class Inexact(Exception):
    """The server would get this answer wrong, so the documents must be read."""


class Aggregations:
    def __init__(self, query: Query, fields: Mapping[Field, Indexed]) -> None:
        self._keys, self._measures, self._fields = query.fields, query.measures or (), fields
        self.page = _BUCKETS // (1 + len(self._measures))

    def request(self, after: Any = None) -> dict[str, Any]:
        measures: dict[str, Any] = {}
        for i, (function, field, _) in enumerate(self._measures):
            if field is None:
                continue
            name = {"field": self._fields[field].name}
            if function == "COUNT":
                measures[f"m{i}"] = {"value_count": name}
            elif self._fields[field].kind == "keyword":
                order = {"_key": "asc" if function == "MIN" else "desc"}
                measures[f"m{i}"] = {"terms": {**name, "size": 1, "order": order}}
            else:
                measures[f"m{i}"] = {"stats": name}
        if not self._keys:
            return {"size": 0, "track_total_hits": True, "aggs": measures}
        sources = [
            {f"k{i}": {"terms": {"field": self._fields[field].name, "missing_bucket": True}}}
            for i, field in enumerate(self._keys)
        ]
        groups = {"size": self.page, "sources": sources} | ({"after": after} if after else {})
        return {"size": 0, "aggs": {"groups": {"composite": groups, "aggs": measures}}}

    def read(self, reply: Mapping[str, Any]) -> tuple[list[Partial], Any]:
        """The groups of a reply, and the key after which more may follow."""
        found = reply.get("aggregations", {})
        if not self._keys:
            return [self._partial({**found, "doc_count": reply["hits"]["total"]["value"]})], None
        groups = found.get("groups", {"buckets": []})
        after = groups.get("after_key") if len(groups["buckets"]) == self.page else None
        return list(map(self._partial, groups["buckets"])), after

    def _partial(self, bucket: Mapping[str, Any]) -> Partial:
        keys = [self._value(x, bucket["key"][f"k{i}"]) for i, x in enumerate(self._keys)]
        found = (bucket.get(f"m{i}") for i in range(len(self._measures)))
        size = bucket["doc_count"]
        return Partial(
            keys, [self._state(*x, size) for x in zip(self._measures, found, strict=True)]
        )

    def _state(self, measure: Measure, found: Any, size: int) -> tuple[int, Any]:
        field = measure.field
        if field is None or measure.function == "COUNT":
            return found["value"] if field else size, None
        if "buckets" in found:
            return (1, found["buckets"][0]["key"]) if found["buckets"] else (0, None)
        if not (count := found["count"]):
            return 0, None
        value = float(found["sum" if measure.adds else measure.function.lower()])
        if self._fields[field].kind in INTEGERS:
            largest = count * max(-found["min"], found["max"]) if measure.adds else abs(value)
            if largest >= 2**53:  # It computes in doubles.
                raise Inexact
            return count, int(value)
        if measure.adds:
            return count, value
        return count, fitter(field.type, lambda x, _: x)(self._value(field, value))

    def _value(self, field: Field, value: Any) -> Any:
        kind = self._fields[field].kind
        if value is not None and kind == "date":
            return EPOCH + datetime.timedelta(milliseconds=int(value))
        return bool(value) if value is not None and kind == "boolean" else value
