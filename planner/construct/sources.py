"""Constructors of samples and of table function scans."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

from planner.construct import rows
from planner.nodes import RelNode, Sample, TableFunctionScan, Uncollect
from rex import types
from rex.calls import call
from rex.errors import ProgrammingError
from rex.functions.row_patterns import DESCRIPTOR, WINDOWING
from rex.functions.table import Function
from rex.nodes import RexCall, RexNode, fresh_serial
from rex.type_system import TypeSystem


def sample(input: RelNode, bernoulli: bool, rate: Decimal, seed: int | None = None) -> RelNode:
    """A rate of 0 gives `empty`, and one of 1 adds no node."""
    if rate in (0, 1):
        return input if rate else rows.empty(input)
    return Sample(input, bernoulli, rate, seed, fresh_serial())


def function_scan(
    function: str | Function,
    operands: Sequence[RexNode],
    sources: Sequence[RelNode],
    system: TypeSystem,
) -> RelNode:
    """The rows of a table function: TUMBLE and its kin, or any function that gives an ARRAY."""
    if function in WINDOWING:
        return _windows(str(function), operands, sources)
    if sources:
        raise ProgrammingError(f"only {', '.join(WINDOWING)} take a table as an argument")
    invocation = call(function, *operands, system=system)
    if invocation.type.name not in types.LISTS:
        raise ProgrammingError(f"{function} is not a table function")
    if invocation.type.name == "MULTISET" and not isinstance(function, str):  # Its rows are lazy.
        return TableFunctionScan((), invocation, invocation.type.element.with_nullable(False))
    name = function if isinstance(function, str) else function.name
    return Uncollect(rows.project(rows.ONE_ROW, [invocation], [name.lower()]))


def _windows(name: str, operands: Sequence[RexNode], sources: Sequence[RelNode]) -> RelNode:
    match sources, operands:
        case [source], [RexCall(op, (time,)), _, *_] if op is DESCRIPTOR:
            if time.type.name in types.TIMESTAMPS:
                row, bound = source.row_type, time.type.with_nullable(False)
                type = types.row_of(
                    [*row.names, "window_start", "window_end"], [*row.types, bound, bound]
                )
                return TableFunctionScan((source,), call(WINDOWING[name], *operands), type)
    raise ProgrammingError(f"{name} takes a table, the DESCRIPTOR of a timestamp, and intervals")
