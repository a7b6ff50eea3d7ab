"""Reading a table once where it is joined to itself on a key, as views over one table often are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from planner import construct
from planner.nodes import Filter, Project, RelNode, TableScan, fields_of
from planner.passes.join_graph import JoinGraph, Leaf
from rex.calls import conjuncts, is_call
from rex.functions.comparison import EQUALS
from rex.nodes import VOLATILE, WINDOW, RexInputRef, RexNode


class _Reading(NamedTuple):
    """A leaf that is a scan with at most a Filter and a Project."""

    scan: TableScan
    terms: list[RexNode]
    exprs: Sequence[RexNode]
    #: For a column of the table, the set of the leaf's numbers that hold it.
    columns: dict[int, int]


def merge_self_joins(graph: JoinGraph) -> None:
    """Makes one leaf of two whose rows can only match themselves."""
    seen: dict[TableScan, list[Leaf]] = {}
    for leaf in list(graph.leaves):
        if reading := _reading(leaf):
            others = seen.setdefault(reading.scan, [])
            if any(_absorbs(graph, other, leaf, reading) for other in others):
                graph.leaves = [each for each in graph.leaves if each is not leaf]
            elif leaf.kind == "inner":
                others.append(leaf)


def _reading(leaf: Leaf) -> _Reading | None:
    rel: RelNode = leaf.rel
    exprs, rel = (rel.exprs, rel.input) if isinstance(rel, Project) else (fields_of(rel), rel)
    terms, rel = (conjuncts(rel.condition), rel.input) if isinstance(rel, Filter) else ([], rel)
    if not isinstance(rel, TableScan) or not rel.table.keys or leaf.rel.flags & (VOLATILE | WINDOW):
        return None
    columns: dict[int, int] = {}
    for number, expr in zip(leaf.fields, exprs, strict=True):
        if isinstance(expr, RexInputRef):
            columns[expr.index] = columns.get(expr.index, 0) | 1 << number
    return _Reading(rel, terms, exprs, columns)


def _absorbs(graph: JoinGraph, host: Leaf, guest: Leaf, theirs: _Reading) -> bool:
    ours = _reading(host)
    if ours is None or guest.kind not in ("inner", "left"):
        return False

    def equated(fields: int) -> set[int]:
        shared = ours.columns.keys() & theirs.columns.keys()
        return {i for i in shared if ours.columns[i] & fields and theirs.columns[i] & fields}

    if guest.kind == "inner":
        matched = set[int]().union(*map(equated, graph.classes))
    else:
        # A left join must find its own row every time, or there would be NULLs to pad with.
        found = [equated(x.refs) if is_call(x, EQUALS) and x.size == 3 else set() for x in guest.on]
        matched = set[int]().union(*found)
        types = ours.scan.row_type.types
        if theirs.terms or not all(found) or any(types[i].nullable for i in matched):
            return False
    if not any(matched.issuperset(key) for key in ours.scan.table.keys):
        return False
    rows = construct.filter(ours.scan, ours.terms + theirs.terms)
    host.rel = construct.project(rows, [*ours.exprs, *theirs.exprs])
    host.fields, host.members = host.fields + guest.fields, host.members | guest.members
    return True
