"""Where the rows of a table can be found by its key, and need not all be read."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from planner.comparisons import Comparison
from planner.nodes import Calc, Filter, Join, Project, RelNode, TableScan
from planner.nodes.base import SHALLOW
from relbuilder.engines.python.keys import split_condition
from rex.calls import conjuncts, disjuncts
from rex.nodes import WINDOW, RexInputRef, RexNode
from rex.values import comparison_key

_MAX_DEPTH = 4
_MAX_LISTED = 10_000


class Lookup(NamedTuple):
    #: From the reader's input down to the scan.
    path: Sequence[RelNode]
    key: tuple[int, ...]
    #: For each field of the key: its values in a filter, or its place among a join's keys.
    given: Sequence[Any]


def by_values(input: RelNode, condition: RexNode) -> Lookup | None:
    """For a filter that lists the values of a key. They are constants or parameters."""
    if not isinstance(input, TableScan) or not input.table.keys:
        return None
    given: dict[int, list[Any]] = {}
    for term in conjuncts(condition):
        options = list(map(_listed, disjuncts(term))) or [{}]
        for field in set(options[0]).intersection(*options):
            given[field] = [value for option in options for value in option[field]]
    lookup = _lookup([input], given)
    is_few = lookup and math.prod(map(len, lookup.given)) <= _MAX_LISTED
    return lookup if is_few else None


def _listed(condition: RexNode) -> dict[int, Sequence[Any]]:
    """The values that it allows, for each field for which it lists them."""
    found = filter(None, map(Comparison.of, conjuncts(condition)))
    return {
        field: value if operator == "IN" else [value]
        for field, operator, value in found
        if operator in ("=", "IN") and not _is_padded(value)
    }


def by_join(join: Join) -> Lookup | None:
    """For a join that keeps only the left rows whose key is among a few on the right."""
    if join.kind not in ("inner", "semi", "right") or join.left.depth > _MAX_DEPTH:
        return None
    path = [join.left]
    while isinstance(rel := path[-1], (Calc, Project, Filter)) and not rel.flags & WINDOW:
        path.append(rel.input)
    if not isinstance(rel, TableScan) or not rel.table.keys or not _is_few(join.right):
        return None
    keys = split_condition(join.condition, join.left.width)[0]
    exprs = {place: key.left for place, key in enumerate(keys)}
    for rel in path:
        exprs = {place: x for place, x in exprs.items() if isinstance(x, RexInputRef)}
        if isinstance(rel, (Calc, Project)):
            exprs = {place: rel.exprs[_field(x)] for place, x in exprs.items()}
    return _lookup(path, {_field(x): place for place, x in exprs.items()})


def _is_few(rel: RelNode) -> bool:
    """Whether the statement gives its rows, or their keys."""
    if not rel.holds(TableScan) or rel.depth > SHALLOW:
        return not rel.holds(TableScan)
    if isinstance(rel, (Calc, Filter)) and by_values(rel.input, rel.condition):
        return True
    if isinstance(rel, (Calc, Filter, Project)):
        return _is_few(rel.input)
    return isinstance(rel, Join) and by_join(rel) is not None


def _lookup(path: Sequence[RelNode], given: dict[int, Any]) -> Lookup | None:
    scan = path[-1]
    assert isinstance(scan, TableScan)
    for key in () if scan.table.is_transient else scan.table.keys:
        if key and all(i in given and not comparison_key(scan.row_type.types[i]) for i in key):
            return Lookup(path, key, [given[field] for field in key])
    return None


def _field(ref: RexNode) -> int:
    return ref.refs.bit_length() - 1


def _is_padded(value: Any) -> bool:
    return isinstance(value, RexNode) and value.type.name == "CHAR"
