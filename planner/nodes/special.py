"""The operators beyond the classical algebra."""

from __future__ import annotations

from decimal import Decimal
from typing import ClassVar

from planner.names import unique_names
from planner.nodes.base import RelNode, Terms, check_expressions
from planner.nodes.core import FieldOrder, check_ordinals, list_text
from rex import types
from rex.errors import NotSupportedError, ProgrammingError, unknown_name
from rex.interning import node
from rex.nodes import VOLATILE, RexCall, RexNode
from rex.types import RelDataType

_NOW = ("CURRENT_TIMESTAMP", "LOCALTIMESTAMP")
_DISTRIBUTIONS = {
    "hash": "hash",
    "range": "range",
    "random": "random",
    "round_robin": "rr",
    "broadcast": "broadcast",
    "singleton": "single",
}


@node
class Uncollect(RelNode):
    """A row for each element of the collections that are `input`'s fields.

    Several collections go side by side, the shorter padded with NULLs. A MAP gives a key and a
    value. `ordinality` adds the position, from 1.
    """

    convention: ClassVar[str] = ""

    input: RelNode
    ordinality: bool = False
    aliases: tuple[str, ...] = ()
    #: An element that is a ROW gives a field for each of its own.
    spreads_rows: bool = True
    #: Collections that are all empty or NULL give one row of NULLs.
    keeps_empty: bool = False

    def derive_row_type(self) -> RelDataType:
        row = self.input.row_type
        padded = len(row.types) > 1 or self.keeps_empty
        fields: list[tuple[str, RelDataType]] = []
        for i, (name, type) in enumerate(zip(row.names, row.types, strict=True)):
            if type.name not in ("ARRAY", "MULTISET", "MAP"):
                raise ProgrammingError(f"cannot unnest a value of type {type}")
            element, may_be_null = type.element, padded
            if type.name == "MAP":
                parts = list(zip(("KEY", "VALUE"), type.types, strict=True))
            elif element.name == "ROW" and self.spreads_rows:
                parts = list(zip(element.names, element.types, strict=True))
                may_be_null |= element.nullable
            else:
                parts = [(self.aliases[i] if i < len(self.aliases) else name, element)]
            fields += [(n, t.with_nullable(t.nullable or may_be_null)) for n, t in parts]
        fields += [("ORDINALITY", types.INTEGER.with_nullable(self.keeps_empty))] * self.ordinality
        return types.row_of(unique_names(name for name, _ in fields), (t for _, t in fields))

    def terms(self) -> Terms:
        return [("withOrdinality", True)] * self.ordinality + [("isOuter", True)] * self.keeps_empty


@node
class Sample(RelNode):
    """Each row of `input` with probability `rate`. `serial` tells apart samples that look alike."""

    convention: ClassVar[str] = ""

    input: RelNode
    bernoulli: bool
    rate: Decimal
    seed: int | None = None
    serial: int = 0

    def derive_row_type(self) -> RelDataType:
        if not 0 <= self.rate <= 1:
            raise ProgrammingError(f"the rate of a sample is from 0 to 1, not {self.rate}")
        return self.input.row_type

    def own_flags(self) -> int:
        return VOLATILE

    def terms(self) -> Terms:
        return [
            ("mode", "bernoulli" if self.bernoulli else "system"),
            ("rate", f"{self.rate.normalize():f}"),
            ("repeatableSeed", "-" if self.seed is None else self.seed),
        ]


@node
class Snapshot(RelNode):
    """`input` as it was at the time `period`."""

    input: RelNode
    period: RexNode

    def derive_row_type(self) -> RelDataType:
        if self.period.type.name not in types.TIMESTAMPS:
            raise ProgrammingError(f"a snapshot's time is a TIMESTAMP, not {self.period.type}")
        return self.input.row_type

    def present(self) -> RelNode:
        """What runs in its place. The present rows would be a wrong answer for any other time."""
        if not isinstance(self.period, RexCall) or self.period.op.name not in _NOW:
            hint = "no table keeps a history; leave out FOR SYSTEM_TIME, or give CURRENT_TIMESTAMP"
            raise NotSupportedError(f"cannot read a table as of {self.period}", hint)
        return self.input


@node
class Exchange(RelNode):
    """The same rows, spread over workers in some way. On one machine it does nothing."""

    input: RelNode
    kind: str
    keys: tuple[int, ...] = ()

    def derive_row_type(self) -> RelDataType:
        if self.kind not in _DISTRIBUTIONS:
            raise unknown_name("distribution", self.kind, _DISTRIBUTIONS)
        check_ordinals(self, self.keys, self.input)
        return self.input.row_type

    def terms(self) -> Terms:
        keys = list_text(self.keys) if self.keys else ""
        return [("distribution", _DISTRIBUTIONS[self.kind] + keys)]


@node
class SortExchange(Exchange):
    """An Exchange that also puts each worker's rows in order."""

    order: tuple[FieldOrder, ...] = ()

    def terms(self) -> Terms:
        return [*super().terms(), ("collation", list_text(self.order))]


@node
class TableFunctionScan(RelNode):
    """The rows that a table function gives, perhaps from other relations."""

    sources: tuple[RelNode, ...]
    invocation: RexNode
    type: RelDataType

    def derive_row_type(self) -> RelDataType:
        fields = tuple(field for source in self.sources for field in source.row_type.types)
        check_expressions(self, [self.invocation], fields)
        return self.type

    def terms(self) -> Terms:
        return [("invocation", self.invocation), ("rowType", self.type)]


@node
class Delta(RelNode):
    """`input` as a stream: its rows as they arrive."""

    input: RelNode


@node
class Combine(RelNode):
    """One root over unrelated queries, so that they are optimized together."""

    convention: ClassVar[str] = ""

    queries: tuple[RelNode, ...]

    def derive_row_type(self) -> RelDataType:
        names = (f"EXPR${i}" for i in range(len(self.queries)))
        return types.row_of(names, (types.array_of(query.row_type) for query in self.queries))
