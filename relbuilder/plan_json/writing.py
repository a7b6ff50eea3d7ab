"""A plan as a flat list of nodes, each after those that it refers to."""

from __future__ import annotations

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from planner.nodes import RelNode
from planner.nodes.base import checked_plan
from relbuilder.plan_json.classes import CLASSES, FORMAT, VERSION, fields_of
from relbuilder.plan_json.constants import write_ranges, write_value
from relbuilder.plan_json.functions import write_function
from rex.errors import NotSupportedError
from rex.interning import Node, nodes_in
from rex.nodes import RexAggregate, RexCall, RexLiteral
from rex.sarg import Sarg
from rex.traversal import postorder


def to_json(plan: RelNode) -> str:
    """The plan as JSON, from which `db.from_json` makes an equal plan. A node takes one line."""
    checked_plan(plan)
    nodes: list[Node] = postorder([plan], lambda node: nodes_in(tuple(_fields(node).values())))
    ids = {node: id for id, node in enumerate(nodes)}
    lines = ",\n".join(json.dumps(_entry(node, ids)) for node in nodes)
    return f'{{"format": "{FORMAT}", "version": {VERSION}, "nodes": [\n{lines}\n]}}'


def _fields(node: Node) -> dict[str, Any]:
    """Those that differ from their defaults."""
    cls: Any = type(node)
    if CLASSES.get(cls.__name__) is not type(node):
        hint = "loading runs no code, so JSON holds only the built-in operators"
        raise NotSupportedError(f"cannot write a {cls.__name__} as JSON", hint)
    values = ((name, getattr(node, name), x.default) for name, x in fields_of(cls).items())
    return {name: value for name, value, default in values if value != default}


def _entry(node: Node, ids: Mapping[Node, int]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, tuple):
            return list(map(plain, value))
        if isinstance(value, Node):
            return ids[value]
        return write_value(value) if isinstance(value, Decimal) else value

    special: dict[str, Any] = {}
    match node:
        case RexLiteral(value):
            is_sarg = isinstance(value, Sarg)
            special["value"] = {"sarg": ids[value]} if is_sarg else write_value(value)
        case RexCall(op, operands):
            special["op"] = write_function(op, [x.type for x in operands])
        case RexAggregate(function, arguments):
            special["function"] = write_function(function, [x.type for x in arguments])
        case Sarg():
            special["ranges"] = write_ranges(node)
    fields = {
        name: special[name] if name in special else plain(value)
        for name, value in _fields(node).items()
    }
    return {"node": ids[node], "is": type(node).__name__, **fields}
