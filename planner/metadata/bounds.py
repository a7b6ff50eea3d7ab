"""Proven bounds on the number of rows."""

from __future__ import annotations

import math

from planner.metadata.facts import fact
from planner.nodes import (
    Aggregate,
    Calc,
    Correlate,
    Exchange,
    Filter,
    Intersect,
    Join,
    Minus,
    Project,
    RelNode,
    Sample,
    Sort,
    Union,
    Values,
)
from planner.nodes.joins import keeps_right, pads_left, pads_right
from planner.sharing import Shared
from rex.nodes import RexLiteral, RexNode


def row_count(bound: RexNode | None, absent: float, unknown: float) -> float:
    """The value of a Sort's offset or fetch."""
    if bound is None:
        return absent
    return math.ceil(bound.value) if isinstance(bound, RexLiteral) else unknown


@fact
def max_rows(rel: RelNode) -> float:
    match rel:
        case Values(rows=rows):
            return float(len(rows))
        case Filter(_, RexLiteral(value)) if not value:
            return 0.0
        case Filter() | Project() | Calc() | Sample() | Exchange() | Shared():
            return max_rows(rel.input)
        case Sort(source, _, offset, fetch):
            left = max(max_rows(source) - row_count(offset, 0, 0), 0)
            return min(left, row_count(fetch, math.inf, math.inf))
        case Aggregate(source):
            # Grouping by nothing gives one row, even from an empty input.
            return sum(max_rows(source) if keys else 1 for keys in rel.grouping_sets)
        case Join(left, right, kind=kind) | Correlate(left, right, kind=kind):
            lefts, rights = max_rows(left), max_rows(right)
            if not keeps_right(kind):
                return lefts
            pairs = lefts * rights if lefts and rights else 0
            if pads_left(kind) and pads_right(kind):
                return max(pairs, lefts + rights)
            return max(pairs, lefts if pads_right(kind) else rights if pads_left(kind) else 0)
        case Union(operands):
            return sum(map(max_rows, operands))
        case Intersect(operands):
            return min(map(max_rows, operands))
        case Minus(operands):
            return max_rows(operands[0])
    return math.inf


@fact
def min_rows(rel: RelNode) -> float:
    match rel:
        case Values(rows=rows):
            return float(len(rows))
        case Project(source) | Exchange(source) | Shared(source):
            return min_rows(source)
        case Sort(source, _, offset, fetch):
            left = max(min_rows(source) - row_count(offset, 0, math.inf), 0)
            return min(left, row_count(fetch, math.inf, 0))
        case Aggregate(source):
            return sum(min(min_rows(source), 1) if keys else 1 for keys in rel.grouping_sets)
        case Join(left, kind=kind) | Correlate(left, kind=kind) if kind in ("left", "left_mark"):
            return min_rows(left)
        case Union(operands, all):
            total = sum(map(min_rows, operands))
            return total if all else min(total, 1)
    return 0
