"""The constructor of Match."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from planner.names import unique_names
from planner.nodes import FieldOrder, Match, RelNode
from planner.nodes.match import kept_fields
from rex import types
from rex.calls import condition
from rex.errors import ProgrammingError
from rex.nodes import RexInputRef, RexNode, SortKey


def match(
    input: RelNode,
    pattern: RexNode,
    definitions: Mapping[str, RexNode],
    measures: Mapping[str, RexNode],
    after: RexNode,
    *,
    partition: Sequence[RexNode],
    order: Sequence[SortKey],
    subsets: Mapping[str, Sequence[str]],
    all_rows: bool,
    strict_start: bool,
    strict_end: bool,
    interval: RexNode | None,
    showing: str = "",
) -> Match:
    """Its fields are the partition keys, with `all_rows` the others too, and then the measures."""
    keys = [_field(key) for key in partition]
    ordering = tuple(FieldOrder(_field(k.expr), k.descending, k.nulls_first) for k in order)
    kept, row = kept_fields(input, keys, ordering, all_rows, bool(measures)), input.row_type
    if interval:
        _check_within(interval, order)
    type = types.row_of(
        unique_names([*(row.names[i] for i in kept), *measures]),
        [*(row.types[i] for i in kept), *(x.type.with_nullable(True) for x in measures.values())],
    )
    return Match(
        input,
        type,
        pattern,
        tuple(definitions),
        tuple(condition(each, "DEFINE") for each in definitions.values()),
        tuple(measures.values()),
        after,
        tuple(keys),
        ordering,
        tuple((name, tuple(members)) for name, members in subsets.items()),
        all_rows,
        strict_start,
        strict_end,
        interval,
        showing,
    )


def _check_within(interval: RexNode, order: Sequence[SortKey]) -> None:
    if interval.type.name != types.DAY_TIME or interval.refs:
        hint = "write one such as INTERVAL '5' MINUTE"
        raise ProgrammingError(f"WITHIN takes an interval of days to seconds, not {interval}", hint)
    if not order or order[0].expr.type.name not in types.DATES:
        raise ProgrammingError("WITHIN needs a timestamp or a date as the first key of ORDER BY")


def _field(key: RexNode) -> int:
    if not isinstance(key, RexInputRef):
        raise ProgrammingError("MATCH_RECOGNIZE partitions and orders by columns, not expressions")
    return key.index
