"""An operator's line with `book.price` for `$5`, which reads the same wherever it is moved."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from planner.metadata.origins import sources
from planner.nodes import (
    Aggregate,
    Calc,
    Correlate,
    RelNode,
    SetOp,
    Sort,
    TableScan,
    Window,
    plan_of,
)
from planner.nodes.base import Terms
from planner.nodes.core import list_text
from rex.nodes import TRUE, RexInputRef, RexNode, RexSubQuery
from rex.text import node_text


class FieldNames:
    """A field that is a table's column, under its own name, is called `table.column`."""

    def __init__(self, plan: RelNode) -> None:
        self._names: dict[RelNode, list[str]] = {}
        for rel in plan.walk(sub_queries=True):
            self._names[rel] = [self._name(rel, field) for field in range(rel.width)]

    def _name(self, rel: RelNode, field: int) -> str:
        own = rel.row_type.names[field]
        if isinstance(rel, TableScan):
            return f"{rel.table.name[-1]}.{own}"
        match sources(rel, field):
            case [(source, index, False)] if not isinstance(rel, SetOp):
                inherited = self._names[source][index]
            case [] if len(rel.inputs) == 1 and rel.inputs[0].row_type is rel.row_type:
                inherited = self._names[rel.inputs[0]][field]
            case _:
                return own
        # A join renames the second `name` to `name0`.
        column = inherited.rpartition(".")[2]
        is_kept = own.startswith(column) and not own.removeprefix(column).strip("0123456789")
        return inherited if is_kept else own

    def seen_by(self, rel: RelNode, numbered: bool = True) -> list[str]:
        """The names of its inputs' fields. A name that comes again is `name#2`."""
        counts: Counter[str] = Counter()
        names = []
        for name in (name for input in rel.inputs for name in self._names[input]):
            counts[name] += 1
            names.append(f"{name}#{counts[name]}" if numbered and counts[name] > 1 else name)
        return names

    def terms(self, rel: RelNode, sub_plan: Callable[[RelNode], str]) -> Terms:
        names = self.seen_by(rel)

        def listed(ordinals: Sequence[int]) -> str:
            return "{" + ", ".join(names[ordinal] for ordinal in ordinals) + "}"

        terms = list(rel.terms())
        match rel:
            case Calc(_, exprs, outputs, condition):
                terms = [("condition", condition)] if condition is not TRUE else []
                terms += zip(outputs, exprs, strict=True)
            case Window(_, calls, outputs):
                terms = list(zip(outputs, calls, strict=True))
            case Aggregate(_, keys, calls):
                terms = [("group", listed(keys))]
                terms += [("groups", list_text(list(map(listed, rel.sets))))] if rel.sets else []
                for i, (name, call) in enumerate(zip(rel.names, calls, strict=True)):
                    text = "APPROXIMATE " * call.approximate + _text(call, names, sub_plan)
                    if call.distinct_keys:
                        within = ", ".join(_text(x, names, sub_plan) for x in call.distinct_keys)
                        text += f" WITHIN DISTINCT ({within})"
                    terms.append((name or f"agg#{i}", text))
            case Sort(_, order):
                terms[: len(order)] = [(f"sort{i}", names[x.index]) for i, x in enumerate(order)]
            case Correlate(required=required):
                terms = [(k, listed(required) if k == "requiredColumns" else v) for k, v in terms]
        return [(k, _text(v, names, sub_plan) if isinstance(v, RexNode) else v) for k, v in terms]


def _text(expr: RexNode, names: Sequence[str], sub_plan: Callable[[RelNode], str]) -> str:
    texts: dict[RexNode, str] = {}
    for part in expr.walk():
        if isinstance(part, RexInputRef) and part.index < len(names):
            texts[part] = names[part.index]
            continue
        text = node_text(part, texts.__getitem__)
        if isinstance(part, RexSubQuery):
            text = text.removesuffix(f"\n{part.plan}\n}})") + sub_plan(plan_of(part)) + "})"
        texts[part] = text
    return texts[expr]
