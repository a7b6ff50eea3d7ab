"""Conditions in the query language. Only term-level queries are used, so text is never parsed."""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from relbuilder.adapters.documents.conditions import RANGES, Condition, Test
from relbuilder.adapters.documents.fields import Field, utc_moment
from relbuilder.adapters.search.mappings import INTEGERS, Indexed
from relbuilder.batching import batched
from rex import types
from rex.conversions import integer_range

Clause = dict[str, Any]

ID = ("_id",)
EPOCH = datetime.datetime(1970, 1, 1)
EVERYTHING: Clause = {"match_all": {}}
NOTHING: Clause = {"match_none": {}}
_BOUNDS = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}
#: The server refuses an automaton that is too large.
_MAX_PATTERN, _MAX_WILDCARDS = 200, 8
_MAX_TERMS, _MAX_DATES = 65_536, 50


def all_of(parts: Iterable[Clause]) -> Clause:
    kept = [part for part in parts if part != EVERYTHING]
    return {"bool": {"filter": kept}} if len(kept) > 1 else kept[0] if kept else EVERYTHING


def any_of(parts: Iterable[Clause]) -> Clause:
    kept = [part for part in parts if part != NOTHING]
    if EVERYTHING in kept:
        return EVERYTHING
    return {"bool": {"should": kept}} if len(kept) > 1 else kept[0] if kept else NOTHING


def none_of(part: Clause) -> Clause:
    return EVERYTHING if part == NOTHING else {"bool": {"must_not": part}}


def exists(name: str) -> Clause:
    return {"exists": {"field": name}}


def date_range(name: str, bounds: Mapping[str, int]) -> Clause:
    """The bounds are milliseconds since 1970. Sent as such, a negative one is rounded wrongly."""
    moments = {x: EPOCH + datetime.timedelta(milliseconds=y) for x, y in bounds.items()}
    texts = {x: f"{y.isoformat(timespec='milliseconds')}Z" for x, y in moments.items()}
    return {"range": {name: {**texts, "format": "strict_date_optional_time"}}}


class Clauses:
    """`fields` are those that decide a query. The `unsound` ones cannot be searched at all."""

    def __init__(self, fields: Mapping[Field, Indexed], unsound: Collection[Field] = ()) -> None:
        self._fields, self._unsound = fields, unsound
        #: Whether `passing` has so far said just what it was given.
        self.is_exact = not unsound and all(each.is_exact for each in fields.values())

    def passing(self, condition: Condition, is_wide: bool) -> Clause:
        """What passes, of the documents that are not doubtful. If `is_wide`, all that may pass."""
        if not isinstance(condition, Test):
            parts = (self.passing(part, is_wide) for part in condition.parts)
            return all_of(parts) if condition.is_and else any_of(parts)
        if condition.field.path == ID:
            return {"ids": {"values": list(filter(None, condition.values))}}
        if condition.field in self._unsound:
            return EVERYTHING
        indexed = self._fields[condition.field]
        if (test := _written(condition, indexed)) is None:
            self.is_exact = False
            return EVERYTHING
        if indexed.kind == "date" and len(test.values) > _MAX_DATES:
            self.is_exact = False
            ends = (
                Test(test.field, ">=", min(test.value)),
                Test(test.field, "<=", max(test.value)),
            )
            span = all_of(_clause(end, indexed) for end in ends if test.operator == "IN")
            return any_of([span, _doubtful(condition.field, indexed)])
        if not is_wide:
            return _clause(test, indexed)
        if indexed.truncates or indexed.kind == "float":
            test = _closed(test)
        return any_of([_clause(test, indexed), _doubtful(condition.field, indexed)])

    def doubtful(self) -> Clause:
        return any_of(_doubtful(*each) for each in self._fields.items())


def _doubtful(field: Field, indexed: Indexed) -> Clause:
    """The documents for which the index may not have the field's own value."""
    name, spec = indexed.name, indexed.spec
    parts: list[Clause] = [{"term": {"_ignored": name}}]
    if indexed.has_gaps or not field.type.nullable:
        has_value = indexed.witness and field.type.nullable and exists(indexed.witness)
        parts.append(all_of([has_value or EVERYTHING, none_of(exists(name))]))
    if spec.get("null_value") is not None:
        parts.append({"term": {name: spec["null_value"]}})
    if indexed.kind in INTEGERS:
        # The ends of the range stand for a missing value in a sort.
        low, high = max(integer_range(INTEGERS[indexed.kind]), integer_range(field.type))
        parts += [{"range": {name: {"lte": low}}}, {"range": {name: {"gte": high}}}]
    if indexed.kind in ("double", "float"):
        parts.append({"term": {name: "-0.0"}})  # The index has it below zero.
    return any_of(parts)


def _written(test: Test, indexed: Indexed) -> Test | None:
    """The test with values as the index has them. None if it would refuse them."""
    if indexed.kind == "date":
        test = test.mapped(lambda x: (utc_moment(x) - EPOCH) // datetime.timedelta(microseconds=1))
        return test.on_grid(lambda x: x // 1000 * 1000).mapped(lambda x: x // 1000)
    if test.field.type.name in types.INTEGERS:
        low, high = integer_range(INTEGERS[indexed.kind])
        test = test.on_grid(lambda x: min(max(math.floor(x), low - 1), high))
        if test.operator in RANGES and test.value < low:
            return Test(test.field, ">=" if ">" in test.operator else "<", low)
        is_list = test.operator.endswith("IN")
        return test._replace(value=tuple(x for x in test.value if x >= low)) if is_list else test
    if test.field.type.name == "DOUBLE":
        limit = 3e38 if indexed.kind == "float" else math.inf
        is_finite = all(abs(value) < limit for value in test.values)
        return test.mapped(lambda x: x + 0.0) if is_finite else None
    if test.operator == "LIKE" and len(re.findall("[%_]", test.value)) > _MAX_WILDCARDS:
        return None
    is_long = test.operator in (*RANGES, "LIKE") and len(str(test.value)) > _MAX_PATTERN
    return None if is_long else test


def _closed(test: Test) -> Test:
    """Rounding keeps the order of values, but may make two of them equal."""
    if test.operator == "NOT IN":
        return Test(test.field, "IS NOT NULL")
    return test._replace(operator=f"{test.operator}=") if test.operator in ("<", ">") else test


def _clause(test: Test, indexed: Indexed) -> Clause:
    name, (_, operator, value) = indexed.name, test
    if operator.startswith("IS"):
        return none_of(exists(name)) if operator == "IS NULL" else exists(name)
    if operator == "NOT IN":
        return all_of([exists(name), none_of(_clause(test._replace(operator="IN"), indexed))])
    if operator == "LIKE":
        if not re.search("[%_]", value):
            return {"term": {name: value}}
        if re.fullmatch("[^%_]+%", value):
            return {"prefix": {name: value[:-1]}}
        pattern = re.sub(r"[*?\\]", r"\\\g<0>", value).replace("%", "*").replace("_", "?")
        return {"wildcard": {name: {"value": pattern}}}
    if indexed.kind == "date":
        # Only a range can say how its dates are written.
        ranges = (
            [{"gte": x, "lte": x} for x in value]
            if operator == "IN"
            else [{_BOUNDS[operator]: value}]
        )
        return any_of(date_range(name, bounds) for bounds in ranges)
    if operator == "IN":
        return any_of({"terms": {name: terms}} for terms in batched(value, _MAX_TERMS))
    return {"range": {name: {_BOUNDS[operator]: value}}}
