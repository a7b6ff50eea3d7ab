"""From JSON to a plan. Nothing in the text is trusted: each field must fit its annotation."""

from __future__ import annotations

import json
import typing
from collections.abc import Callable, Mapping
from decimal import Decimal
from types import NoneType, UnionType
from typing import Any, Literal

import attrs

from planner.nodes import RelNode
from planner.nodes.checks import check_node
from planner.tables import TableDescription
from relbuilder.plan_json.classes import CLASSES, FORMAT, VERSION, fields_of
from relbuilder.plan_json.constants import read_ranges, read_value
from relbuilder.plan_json.functions import read_function
from rex.errors import Error, ProgrammingError, unknown_name
from rex.functions.table import Function
from rex.interning import Node
from rex.sarg import Sarg

# A set of fields is an integer with a bit for each, so a wild ordinal would exhaust memory.
_MAX_ORDINAL = 1_000_000


def from_json(
    text: str | bytes,
    functions: Mapping[str, Function],
    check_table: Callable[[TableDescription], object] = lambda table: None,
) -> RelNode:
    """The plan that `to_json` wrote. `functions` has the user's own, by name."""
    reader = _Reader(functions)
    for id, entry in enumerate(_entries(text)):
        try:
            reader.add(id, entry)
        # Constructors expect well-formed parts, and fail in many ways when given others.
        except Exception as error:
            reason, hint = (error.message, error.hint) if isinstance(error, Error) else (error, "")
            message = f"cannot load node {id} of the plan's JSON: {reason}"
            raise ProgrammingError(message, hint) from error
    plan = reader.nodes[-1]
    if not isinstance(plan, RelNode):
        raise ProgrammingError("the plan's JSON is damaged: its last node is not an operator")
    for node in reader.nodes:
        if isinstance(node, TableDescription) and not node.is_transient:
            check_table(node)
    return plan


def _entries(text: str | bytes) -> list[Any]:
    if not isinstance(text, str | bytes):
        raise ProgrammingError(f"from_json takes JSON text, not a {type(text).__name__}")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ProgrammingError(f"the plan's JSON is damaged: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ProgrammingError("this JSON is not a plan", "give the text that to_json() wrote")
    version, entries = document.get("version"), document.get("nodes")
    if type(version) is not int or version != VERSION:
        raise ProgrammingError(
            f"the plan's JSON has format version {version!r:.20}, and this release reads {VERSION}",
            "upgrade relbuilder, or make the plan again",
        )
    if not isinstance(entries, list) or not entries:
        raise ProgrammingError("the plan's JSON is damaged: it has no list of nodes")
    return entries


class _Reader:
    def __init__(self, functions: Mapping[str, Function]) -> None:
        self.nodes: list[Node] = []
        self._functions = functions

    def add(self, id: int, entry: Any) -> None:
        if not isinstance(entry, dict) or entry.pop("node", None) != id:
            raise ValueError(f'it must be an object whose "node" is {id}')
        name = str(entry.pop("is", ""))
        if name not in CLASSES:
            raise unknown_name("kind of node", name, CLASSES)
        cls: type = CLASSES[name]
        fields, values = fields_of(cls), []
        for key in entry:
            if key not in fields:
                raise unknown_name("field", key, fields, name)
        for key, (kind, default) in fields.items():
            if key not in entry and default is attrs.NOTHING:
                raise ValueError(f'{name} needs "{key}"')
            try:
                values.append(self._field(cls, key, kind, entry[key]) if key in entry else default)
            except ValueError as error:
                raise ValueError(f'in "{key}" of {name}, {error}') from None
        node = cls(*values)
        check_node(node)
        self.nodes.append(node)

    def _field(self, cls: type[Node], key: str, kind: Any, written: Any) -> Any:
        if (cls, key) == (Sarg, "ranges"):
            return read_ranges(written)
        value = self._read(kind, written)
        if key == "index" and not 0 <= value <= _MAX_ORDINAL:
            raise ValueError(f"{value} is not an ordinal")
        return value

    def _read(self, kind: Any, written: Any) -> Any:
        origin, parts = typing.get_origin(kind), typing.get_args(kind)
        if kind is Any:
            is_sarg = isinstance(written, dict) and list(written) == ["sarg"]
            return self._read(Sarg, written["sarg"]) if is_sarg else read_value(written)
        if origin in (UnionType, typing.Union):
            [other] = (part for part in parts if part is not NoneType)
            return None if written is None else self._read(other, written)
        if origin is Literal:
            if written not in parts:
                raise ValueError(f"{written!r:.60} is not one of {', '.join(parts)}")
            return written
        if origin is tuple:
            if not isinstance(written, list):
                raise ValueError(f"{written!r:.60} is not a list")
            kinds = parts[:1] * len(written) if ... in parts else parts
            return tuple(self._read(*pair) for pair in zip(kinds, written, strict=True))
        if issubclass(kind, Node):
            if type(written) is not int or not 0 <= written < len(self.nodes):
                raise ValueError(f"{written!r:.60} is not the number of an earlier node")
            value: Any = self.nodes[written]
        elif issubclass(kind, Function):
            value = read_function(written, self._functions)
        else:
            value = read_value(written) if kind is Decimal else written
        if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
            raise ValueError(f"expected {kind.__name__}, and found {type(value).__name__}")
        return value
