"""The `columns` of a table or view in a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from relbuilder.model.document import Part
from relbuilder.python_types import row_type
from rex.types import RelDataType


class Declared(NamedTuple):
    name: str
    type: RelDataType | None = None


def declared_columns(part: Part) -> list[Declared]:
    """They are a list of names, of `NAME:type` or of `{name, type}`; or an object of types."""
    if isinstance(part.written, Mapping):
        return [_declared(name, part[name].optional_text(), part[name]) for name in part.names()]
    columns: dict[str, Declared] = {}
    for item in part.items():
        if isinstance(item.written, Mapping):
            item.allow(("name", "type"))
            column = _declared(item["name"].text(), item["type"].optional_text(), item["type"])
        else:
            name, _, type = item.text().partition(":")
            column = _declared(name, type, item)
        if columns.setdefault(column.name, column) is not column:
            raise item.error(f'there are two columns "{column.name}"')
    return list(columns.values())


def _declared(name: str, type: str | None, part: Part) -> Declared:
    with part.reporting():
        return Declared(name, row_type({name: type}).types[0] if type else None)
