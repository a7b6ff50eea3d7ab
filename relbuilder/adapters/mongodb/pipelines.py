"""A query as aggregation pipelines. Users' values appear only in `$match`, where they are data."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from typing import Any

import bson

from relbuilder.adapters.documents.conditions import Condition, Test, like_regex
from relbuilder.adapters.documents.fields import Field
from relbuilder.adapters.documents.queries import Query
from relbuilder.adapters.mongodb import values
from rex import types

Pipeline = list[dict[str, Any]]

#: MongoDB sorts by at most 32 keys, and each of ours takes two.
MAX_SORT_KEYS = 16
_OPERATORS = {"<": "$lt", "<=": "$lte", ">": "$gt", ">=": "$gte", "IN": "$in"}


class Pipelines:
    """`ids` are the fields that hold ObjectIds, and `indexed` the paths that an index has."""

    def __init__(self, query: Query, ids: Container[Field], indexed: Container[str]) -> None:
        self._query, self._ids, self._indexed = query, ids, indexed
        #: Whether, of the documents that are not doubtful, the match takes just those that pass.
        self.is_exact = True
        self._match = [{"$match": self._filter(query.condition)}] if query.condition.parts else []
        self._is_sure = {"$and": [values.is_sure(x, x in ids) for x in query.deciding]}
        names = [field.path[0] if field.path else "" for field in query.read]
        #: The keys that are read of each document. None stands for all.
        self._keys = ["_id", *names] if all(map(values.is_plain_name, names)) else None

    def all(self) -> Pipeline:
        return [*self._match, *self._projection()]

    def doubtful(self) -> Pipeline:
        return [*self._match, {"$match": {"$expr": {"$not": self._is_sure}}}, *self._projection()]

    def ordered(self, limit: int | None) -> Pipeline:
        keys, directions = dict[str, Any](), dict[str, int]()
        for i, (field, descending, nulls_first) in enumerate(self._query.order):
            keys |= {f"null{i}": {"$eq": [_value(field), None]}, f"key{i}": _value(field)}
            directions |= {f"null{i}": -1 if nulls_first else 1, f"key{i}": -1 if descending else 1}
        return [
            *self._match,
            {"$match": {"$expr": self._is_sure}},
            {"$replaceWith": {**keys, "body": self._body()}},
            {"$sort": directions},
            *([] if limit is None else [{"$limit": max(limit, 1)}]),
            {"$replaceWith": "$body"},
        ]

    def groups(self) -> Pipeline:
        """A group's `_id` is the list of its keys. A doubtful document is a group of its own."""
        keys = list(map(_value, self._query.fields))
        group: dict[str, Any] = {"_id": {"$cond": [self._is_sure, keys, self._body()]}}
        group["size"] = {"$sum": 1}
        for i, measure in enumerate(self._query.measures or ()):
            field = measure.field
            group[f"n{i}"] = {
                "$sum": {"$cond": [{"$eq": [_value(field), None]}, 0, 1]} if field else 1
            }
            if field and measure.adds:
                # A sum of longs would turn into a double when it overflows.
                kind = "double" if field.type.name == "DOUBLE" else "decimal"
                number = {"$convert": {"input": _value(field), "to": kind, "onError": None}}
                group[f"v{i}"] = {"$sum": number}
            elif field and measure.function != "COUNT":
                group[f"v{i}"] = {f"${measure.function.lower()}": _value(field)}
        return [*self._match, {"$group": group}]

    def _projection(self) -> Pipeline:
        return [{"$project": dict.fromkeys(self._keys, 1)}] if self._keys else []

    def _body(self) -> Any:
        return {key: f"${key}" for key in self._keys} if self._keys else "$$ROOT"

    def _filter(self, condition: Condition) -> dict[str, Any]:
        if isinstance(condition, Test):
            return self._tests(condition.field, [condition])
        # An index can serve the two ends of a range only if they are side by side.
        by_field: dict[Field, list[Test]] = {}
        parts = []
        for part in condition.parts:
            if isinstance(part, Test) and condition.is_and:
                by_field.setdefault(part.field, []).append(part)
            else:
                parts.append(self._filter(part))
        parts += [self._tests(field, tests) for field, tests in by_field.items()]
        return _all_of(parts) if condition.is_and else {"$or": parts or [{"_id": {"$in": []}}]}

    def _tests(self, field: Field, tests: Sequence[Test]) -> dict[str, Any]:
        """What passes them all, and what is of a type that cannot be judged there."""
        name, holds_ids = field.name, field in self._ids
        written = list(filter(None, (values.written(test, holds_ids) for test in tests)))
        self.is_exact &= len(written) == len(tests)
        passing = [_all_of([{name: _operators(test)} for test in written])]
        others = [x for x in values.EVERY_TYPE if x not in values.native_types(field, holds_ids)]
        if field.type.name in types.NUMBERS:
            passing.append({name: math.nan})
        if name in self._indexed and any(x.operator in (*_OPERATORS, "LIKE") for x in written):
            # To look for an array, or another kind of number or text, would take the whole index.
            # Those that could pass are found by their value.
            unsought = ("array", "symbol", *values.NUMBERS * (field.type.name in types.NUMBERS))
            others = [kind for kind in others if kind not in unsought]
            passing += _as_other_number(field, tests)
        else:
            no_objects = [kind for kind in values.EVERY_TYPE if kind != "object"]
            parents = (".".join(field.path[:depth]) for depth in range(1, len(field.path)))
            passing += [{parent: {"$type": no_objects}} for parent in parents]
        return {"$or": [*passing, {name: {"$type": others}}]}


def _as_other_number(field: Field, tests: Sequence[Test]) -> list[dict[str, Any]]:
    """We read the double 0.1 as the decimal 0.1, and the reverse. To MongoDB they differ."""
    if field.type.name == "DOUBLE":
        kind, others = "decimal", [x.mapped(lambda n: bson.Decimal128(repr(n))) for x in tests]
    elif field.type.name == "DECIMAL":
        kind, others = "double", [test.mapped(float) for test in tests]
    else:
        return []
    return [_all_of([{field.name: x} for x in [*map(_operators, others), {"$type": kind}]])]


def _operators(test: Test) -> dict[str, Any]:
    match test.operator:
        case "IS NULL":
            return {"$eq": None}
        case "IS NOT NULL" | "NOT IN":
            return {"$nin": [None, *test.values]}
        case "LIKE":
            return {"$regex": like_regex(test.value), "$options": "s"}
    return {_OPERATORS[test.operator]: test.value}


def _all_of(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {"$and": parts} if len(parts) > 1 else parts[0] if parts else {}


def _value(field: Field) -> Any:
    """A missing field is not null to MongoDB."""
    return {"$ifNull": [f"${field.name}", None]}
