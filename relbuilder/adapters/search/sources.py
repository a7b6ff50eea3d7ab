"""A hit as a document, and its values as a search server understands them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from relbuilder.adapters.documents.fields import Document, Field, is_list
from relbuilder.adapters.search.mappings import Mappings, Path
from rex import types
from rex.types import RelDataType


class Sources:
    """Asks for the parts of `_source` that some fields lie in."""

    def __init__(self, fields: Sequence[Field], mappings: Mappings) -> None:
        self._dates = sorted(
            {x for field in fields if _may_be_date(field) for x in mappings.dates(field.path)}
        )
        self._constants = mappings.constants
        self._is_nested = any(len(x.path) != 1 or x.type.types or x.as_json for x in fields)
        keys = sorted({field.path[0] if field.path else "*" for field in fields} - {"_id"})
        self.request: dict[str, Any] = {"_source": keys or False}
        if self._dates:
            # Only the server knows every format that a mapping can give to dates.
            format = "strict_date_optional_time_nanos"
            self.request["fields"] = [{"field": ".".join(x), "format": format} for x in self._dates]

    def document(self, hit: Mapping[str, Any]) -> Document:
        body = hit.get("_source", {})
        body = nested(body) if self._is_nested else body
        for path in self._dates:
            _put_dates(body, path, hit.get("fields", {}).get(".".join(path), ()))
        for path, value in self._constants.get(hit["_index"], {}).items():
            _put_constant(body, path, value)
        body["_id"] = hit["_id"]
        return Document(hit["_id"], body)


def _may_be_date(field: Field) -> bool:
    return field.type.name in types.DATES or bool(field.type.types)


def nested(value: Any) -> Any:
    """To the index, {"a.b": 1} is {"a": {"b": 1}}. The server limits how deep a document is."""
    if isinstance(value, list):
        return list(map(nested, value))
    if not isinstance(value, dict):
        return value
    result: dict[str, Any] = {}
    for key, item in value.items():
        first, _, rest = key.partition(".")
        _put(result, first, nested({rest: item} if rest else item))
    return result


def _put(body: dict[str, Any], key: str, value: Any) -> None:
    if isinstance(before := body.get(key), dict) and isinstance(value, dict):
        for item in value.items():
            _put(before, *item)
    else:
        body[key] = value if before is None else [before, value]


def _put_constant(holder: Any, path: Path, value: Any) -> None:
    if isinstance(holder, list):
        for item in holder:
            _put_constant(item, path, value)
    elif isinstance(holder, dict):
        if holder.get(path[0]) is None:
            holder[path[0]] = {} if path[1:] else value
        if path[1:]:
            _put_constant(holder[path[0]], path[1:], value)


def _put_dates(body: Any, path: Path, moments: Sequence[str]) -> None:
    """If the server read another number of dates, one is malformed, or stands for a null."""
    places = list(_places(body, path))
    for (holder, key), moment in (
        zip(places, moments, strict=False) if len(places) == len(moments) else ()
    ):
        holder[key] = moment


def _places(holder: Any, path: Path) -> Iterator[tuple[Any, Any]]:
    if isinstance(holder, list):
        for index, item in enumerate(holder):
            is_leaf = not path and item is not None and not isinstance(item, list)
            yield from [(holder, index)] if is_leaf else _places(item, path)
    elif path and isinstance(holder, dict) and (value := holder.get(path[0])) is not None:
        is_leaf = len(path) == 1 and not isinstance(value, list)
        yield from [(holder, path[0])] if is_leaf else _places(value, path[1:])


def coerced(value: Any, type: RelDataType) -> Any:
    """The server takes "5" for 5, 5 for "5", and a value for the array of just that value."""
    if is_list(type):
        return value if isinstance(value, list) else [value]
    if isinstance(value, list):
        items = [item for item in value if item is not None]
        if len(items) > 1 and not (type.name == "VARCHAR" and items.count(items[0]) == len(items)):
            return value
        return coerced(items[0], type) if items else None
    if type.name in types.STRINGS:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if type.name == "BOOLEAN" and isinstance(value, str):
        return {"true": True, "false": False, "": False}.get(value, value)
    if type.name in types.NUMBERS and isinstance(value, str):
        value = Decimal(value) if value else None
    is_number = value.__class__ in (int, Decimal)
    return float(value) if is_number and type.name == "DOUBLE" else value
