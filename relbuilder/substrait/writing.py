"""Plans as Substrait."""

from __future__ import annotations

import json
from collections import Counter
from typing import NamedTuple

from planner import construct
from planner.nodes import (
    Aggregate,
    Filter,
    Join,
    Project,
    RelNode,
    SetOp,
    Sort,
    TableScan,
    Values,
)
from planner.nodes.base import checked_plan
from relbuilder.substrait.data_types import all_names, write_schema
from relbuilder.substrait.expression_writer import ExpressionWriter, field, too_deep
from relbuilder.substrait.lowering import lowered
from relbuilder.substrait.messages import MAX_NESTING, Fields, inverse, plan_class
from relbuilder.substrait.vocabulary import JOINS, KEYS, PRODUCER, SET_OPERATIONS, Declarations
from rex import types
from rex.casts import cast
from rex.errors import NotSupportedError
from rex.nodes import TRUE, VOLATILE, RexLiteral

_VERSION = {"minor_number": 106, "producer": PRODUCER}
# Plan, PlanRel and RelRoot are above the top relation.
_MAX_HEIGHT = MAX_NESTING - 3
#: Not all consumers follow references, so a shared sub-plan is copied if it has no more operators.
_MAX_COPIED = 500


def to_substrait(plan: RelNode) -> bytes:
    """The plan as a Substrait `Plan` message. It gives the same rows, in columns of those names."""
    checked_plan(plan)
    message = plan_class()
    try:
        return bytes(message(**_Writer().plan(lowered(plan))).SerializeToString())
    except (ValueError, OverflowError) as error:
        raise NotSupportedError(f"a value does not fit Substrait: {error}") from error


class _Tree(NamedTuple):
    fields: Fields
    operators: int


class _Writer:
    def __init__(self) -> None:
        self.declarations = Declarations()
        self.expressions = ExpressionWriter(self.declarations)
        self.trees: dict[RelNode, _Tree] = {}
        self.referred: list[Fields] = []
        # By identity. It holds each message too, so that no other can take that identity.
        self._heights: dict[int, tuple[int, Fields]] = {}

    def plan(self, plan: RelNode) -> Fields:
        operators = plan.walk()
        uses = Counter(input for rel in operators for input in rel.inputs)
        for rel in operators:
            self._write(rel)
            if self._is_too_high(rel):
                for input in rel.inputs:
                    self._refer_to(input)
                self._write(rel)
                if self._is_too_high(rel):
                    raise too_deep()
            # Two copies of RAND() would be drawn apart.
            if uses[rel] > 1 and (rel.flags & VOLATILE or self.trees[rel].operators > _MAX_COPIED):
                self._refer_to(rel)
        root = {"input": self.trees[plan].fields, "names": list(all_names(plan.row_type))}
        relations = [*({"rel": rel} for rel in self.referred), {"root": root}]
        return {"version": _VERSION, "relations": relations, **self.declarations.fields()}

    def _write(self, rel: RelNode) -> None:
        inputs = [self.trees[input] for input in rel.inputs]
        fields = self._relation(rel, [tree.fields for tree in inputs])
        self.trees[rel] = _Tree(fields, 1 + sum(tree.operators for tree in inputs))

    def _refer_to(self, rel: RelNode) -> None:
        if "reference" not in self.trees[rel].fields:
            self.referred.append(self.trees[rel].fields)
            self.trees[rel] = _Tree({"reference": {"subtree_ordinal": len(self.referred) - 1}}, 1)

    def _is_too_high(self, rel: RelNode) -> bool:
        fields = self.trees[rel].fields
        height = self._height(fields, MAX_NESTING)
        self._heights[id(fields)] = height, fields
        return height > _MAX_HEIGHT

    def _height(self, fields: Fields, budget: int) -> int:
        if id(fields) in self._heights:
            return self._heights[id(fields)][0]
        parts = (x for v in fields.values() for x in (v if isinstance(v, list) else [v]))
        inner = [self._height(x, budget - 1) for x in parts if budget and isinstance(x, dict)]
        return 1 + max(inner, default=0)

    def _relation(self, rel: RelNode, inputs: list[Fields]) -> Fields:
        write = self.expressions.write
        match rel:
            case TableScan(table) if not table.is_transient:
                read = self._read(rel, named_table={"names": list(table.name)})
                if table.keys:
                    keys = {"type_url": KEYS, "value": json.dumps(table.keys).encode()}
                    read["advanced_extension"] = {"optimization": [keys]}
                return {"read": read}
            case Values(row_type, rows):
                cells = (map(_cell, row, row_type.types) for row in rows)
                structs = [{"fields": list(map(write, row))} for row in cells]
                return {"read": self._read(rel, virtual_table={"expressions": structs})}
            case Filter(_, condition):
                return {"filter": {"input": inputs[0], "condition": write(condition)}}
            case Project():
                return {"project": self._project(rel, inputs[0])}
            case Join(_, _, condition, kind):
                sides = {"left": inputs[0], "right": inputs[1]}
                if kind == "inner" and condition is TRUE:
                    return {"cross": sides}
                own = {"expression": write(condition), "type": inverse(JOINS)[kind]}
                return {"join": sides | own}
            case Aggregate():
                return {"aggregate": self._aggregate(rel, inputs[0])}
            case Sort():
                return self._sort(rel, inputs[0])
            case SetOp():
                op = inverse(SET_OPERATIONS)[type(rel), rel.all]
                return {"set": {"inputs": inputs, "op": op}}
        name = rel.name.removeprefix(rel.convention)
        what = "a recursive query" if isinstance(rel, TableScan) or "Spool" in name else name
        raise NotSupportedError(f"cannot write {what} as Substrait", "to_json() takes any plan")

    def _read(self, rel: RelNode, **source: Fields) -> Fields:
        return {"base_schema": write_schema(rel.row_type, self.declarations), **source}

    def _project(self, rel: Project, input: Fields) -> Fields:
        """Substrait's project adds to its input's fields, and then picks among them all."""
        width = rel.input.width
        return {
            "common": {"emit": {"output_mapping": list(range(width, width + rel.width))}},
            "input": input,
            "expressions": list(map(self.expressions.write, rel.exprs)),
        }

    def _aggregate(self, rel: Aggregate, input: Fields) -> Fields:
        # DataFusion puts keys in the order in which the sets first name them.
        keys = list(dict.fromkeys(key for members in rel.grouping_sets for key in members))
        sets = [{"expression_references": list(map(keys.index, x))} for x in rel.grouping_sets]
        measures = [
            {"measure": self.expressions.aggregate(each)}
            | ({"filter": self.expressions.write(each.filter)} if each.filter else {})
            for each in rel.calls
        ]
        fields: Fields = {"input": input, "groupings": sets, "measures": measures}
        fields["grouping_expressions"] = list(map(field, keys))
        if len(sets) > 1:
            kept = [*map(keys.index, rel.keys), *range(len(keys), rel.width)]
            fields["common"] = {"emit": {"output_mapping": kept}}
        return fields

    def _sort(self, rel: Sort, input: Fields) -> Fields:
        if rel.order:
            sorts = self.expressions.sorts(construct.sort_keys(rel.input, rel.order))
            input = {"sort": {"input": input, "sorts": sorts}}
        bounds = {"offset_expr": rel.offset, "count_expr": rel.fetch}
        written = {k: self.expressions.write(cast(x, types.BIGINT)) for k, x in bounds.items() if x}
        return {"fetch": {"input": input, **written}} if written else input


def _cell(constant: RexLiteral, type: types.RelDataType) -> RexLiteral:
    return RexLiteral(constant.value, type)
