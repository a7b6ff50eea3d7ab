"""One operator without its inputs, as the label of a box in a drawn tree."""

from __future__ import annotations

from collections.abc import Sequence

from planner import nodes
from planner.nodes import RelNode
from planner.nodes.base import checked_plan
from planner.nodes.joins import keeps_right
from relbuilder.algebra.literal_text import name_text
from relbuilder.algebra.needs import is_generated
from relbuilder.algebra.phrases import JOINS, NOTHING, Step, grouping, join, set_sign, steps
from relbuilder.algebra.scalar_text import ScalarWriter
from relbuilder.algebra.styles import styled
from relbuilder.row_formats import row_count
from rex.nodes import TRUE, RexFieldAccess, RexInputRef, RexNode


def label(rel: RelNode, style: str = "unicode") -> str:
    """One operator without its inputs, such as `σ price > 20`, for a drawn tree."""
    if isinstance(checked_plan(rel), nodes.TableScan):
        assert isinstance(rel, nodes.TableScan)
        return ".".join(rel.table.name)
    scalars = ScalarWriter(lambda expr: _column(rel, expr))
    found = [step for step in _label_steps(rel, scalars)[::-1] if step != NOTHING]
    texts = (sign if rest is None else f"{sign}_{{{rest}}}" for sign, rest in found)
    return styled(" ".join(texts), style).strip() or rel.name.removeprefix("Logical")


def _label_steps(rel: RelNode, scalars: ScalarWriter) -> list[Step]:
    def items(exprs: Sequence[RexNode]) -> list[str]:
        pairs = zip(map(scalars.text, exprs), rel.row_type.names, strict=True)
        return [
            x if x == name_text(y) or is_generated(y) else f"{x} → {name_text(y)}" for x, y in pairs
        ]

    match rel:
        case nodes.Values(type, rows):
            count = row_count(len(rows))
            return [(f"values ({', '.join(map(name_text, type.names))}): {count}", None)]
        case nodes.Project(_, exprs):
            return [("π", ", ".join(items(exprs)))]
        case nodes.Calc(input, exprs, names, condition):
            keeps_all = exprs == nodes.fields_of(input) and names == input.row_type.names
            tests = [] if condition is TRUE else [("σ", scalars.text(condition))]
            return [*tests, NOTHING if keeps_all and tests else ("π", ", ".join(items(exprs)))]
        case nodes.Window():
            return [("π", ", ".join(["*", *items(rel.as_project().exprs)[rel.input.width :]]))]
        case nodes.Aggregate(input, keys, calls):
            texts = items([*(nodes.fields_of(input)[key] for key in keys), *calls])
            if calls or rel.sets:
                return [("γ", grouping(rel, texts, texts))]
            return [("δ", None)] if len(keys) == input.width else [("γ", ", ".join(texts))]
        case nodes.Join() | nodes.AsofJoin():
            return [join(rel, scalars)]
        case nodes.Correlate():
            return [("lateral", None), ("×" if rel.kind == "inner" else JOINS[rel.kind], None)]
        case nodes.Sort():
            bounds = {"offset": rel.offset, "limit": rel.fetch}
            return [
                *((word, scalars.text(x)) for word, x in bounds.items() if x),
                *steps(rel, scalars)[:-1],
            ]
        case nodes.TableSpool(_, working):
            return [(f"{name_text(working.name[-1])} ←", None)]
        case nodes.SetOp():
            return [(set_sign(rel) + " all" * rel.all, None)]
        case nodes.RepeatUnion(nodes.TableSpool(_, working)):
            return [("μ", name_text(working.name[-1]))]
    return steps(rel, scalars)


def _column(rel: RelNode, field: RexNode) -> str:
    """By its name in the input, and in a join that has two of that name, by its table too."""
    if not isinstance(field, RexInputRef):
        assert isinstance(field, RexFieldAccess)
        return f"outer.{name_text(field.name)}"
    match rel:
        case nodes.Filter(nodes.Join() as below) if keeps_right(below.kind):
            rel = below
    fields = [(input, i) for input in rel.inputs for i in range(input.width)]
    names = [input.row_type.names[i] for input, i in fields]
    name = names[field.index]
    text = name if is_generated(name) else name_text(name)
    if names.count(name) == 1:
        return text
    tables = [_table_of(*each) for each, other in zip(fields, names, strict=True) if other == name]
    side = int(field.index >= rel.inputs[0].width)
    return f"{tables[side] if len({*tables, None}) == 3 else ('left', 'right')[side]}.{text}"


def _table_of(rel: RelNode, field: int) -> str | None:
    while not isinstance(rel, nodes.TableScan):
        match rel:
            case nodes.Project(input, exprs) | nodes.Calc(input, exprs):
                if not isinstance(expr := exprs[field], RexInputRef):
                    return None
                rel, field = input, expr.index
            case nodes.Aggregate(input, keys) if field < len(keys):
                rel, field = input, keys[field]
            case nodes.Join(left, right, _, kind) if field < left.width or keeps_right(kind):
                rel, field = (left, field) if field < left.width else (right, field - left.width)
            case _ if len(rel.inputs) == 1 and rel.row_type is rel.inputs[0].row_type:
                rel = rel.inputs[0]
            case _:
                return None
    return name_text(rel.table.name[-1])
