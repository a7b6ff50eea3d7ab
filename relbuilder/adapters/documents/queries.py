"""The shape of a query that a store can be sent: pick documents, then sort or group them."""

from __future__ import annotations

from typing import NamedTuple

import attrs

from planner.conditions import compares_as_is
from planner.nodes import Aggregate, Filter, Join, Project, RelNode, Sort, TableScan
from relbuilder.adapters.documents.conditions import (
    Junction,
    condition_of,
    field_of,
    is_small,
    joined,
    tests_in,
)
from relbuilder.adapters.documents.fields import Field
from rex import types
from rex.nodes import RexAggregate, RexCall, RexDynamicParam, RexInputRef, RexLiteral, RexNode
from rex.types import RelDataType

_ALWAYS = Junction(True)
_FUNCTIONS = ("COUNT", "SUM", "$SUM0", "AVG", "MIN", "MAX")


class Order(NamedTuple):
    field: Field
    descending: bool
    nulls_first: bool


class Measure(NamedTuple):
    """An aggregate function of a field. Only COUNT(*) has no field."""

    function: str
    field: Field | None
    type: RelDataType

    @property
    def adds(self) -> bool:
        return self.function in ("SUM", "$SUM0", "AVG")


class Keys(NamedTuple):
    """A field must have one of the values in a column of another plan."""

    field: Field
    plan: RelNode
    column: int


@attrs.frozen
class Query:
    #: What each row has; or, if there are `measures`, what the documents are grouped by.
    fields: tuple[Field, ...]
    condition: Junction = _ALWAYS
    keys: tuple[Keys, ...] = ()
    order: tuple[Order, ...] = ()
    offset: RexNode | None = None
    fetch: RexNode | None = None
    measures: tuple[Measure, ...] | None = None

    @property
    def tested(self) -> list[Field]:
        tests = [test.field for test in tests_in(self.condition)]
        return list(dict.fromkeys([*tests, *(each.field for each in self.keys)]))

    @property
    def deciding(self) -> list[Field]:
        """The fields by whose values the store leaves out, orders or groups documents."""
        grouped = [] if self.measures is None else self.fields
        measured = [measure.field for measure in self.measures or () if measure.field]
        ordered = [key.field for key in self.order]
        return list(dict.fromkeys([*self.tested, *ordered, *grouped, *measured]))

    @property
    def read(self) -> list[Field]:
        """Every field that it reads. Its own come first, as they are."""
        return [*self.fields, *(x for x in self.deciding if x not in self.fields)]


def scan_below(rel: RelNode) -> tuple[TableScan | None, list[RelNode]]:
    """The scan that a chain of operators starts from, and the chain from there up."""
    chain: list[RelNode] = []
    while isinstance(rel, Filter | Project | Sort | Aggregate | Join):
        chain.append(rel)
        rel = rel.inputs[0]
    return rel if isinstance(rel, TableScan) else None, chain[::-1]


def extended(query: Query, rel: RelNode) -> Query | None:
    """The query with one more operator on top. None if that has no place in its shape."""
    if query.measures is not None:
        return None
    if isinstance(rel, Project):
        fields = tuple(filter(None, (field_of(expr, query.fields) for expr in rel.exprs)))
        return attrs.evolve(query, fields=fields) if len(fields) == rel.width else None
    if query.order or query.offset or query.fetch:
        return None
    match rel:
        case Filter():
            added = condition_of(rel.condition, query.fields)
            both = added and joined(True, [query.condition, added])
            return attrs.evolve(query, condition=both) if both and is_small(both) else None
        case Join(kind="semi"):
            keys = _keys(query, rel)
            return keys and attrs.evolve(query, keys=(*query.keys, keys))
        case Sort():
            return _sorted(query, rel)
        case Aggregate(sets=None):
            measures = tuple(filter(None, (_measure(query, call) for call in rel.calls)))
            fields = tuple(query.fields[key] for key in rel.keys)
            is_whole = len(measures) == len(rel.calls)
            return attrs.evolve(query, fields=fields, measures=measures) if is_whole else None
    return None


def _keys(query: Query, join: Join) -> Keys | None:
    condition, width = join.condition, join.left.width
    if not isinstance(condition, RexCall) or condition.op.name != "=":
        return None
    own, other = sorted(condition.operands, key=lambda operand: operand.refs)
    if own.refs >> width or not isinstance(other, RexInputRef) or other.index < width:
        return None
    field = field_of(own, query.fields) if compares_as_is(own, other) else None
    return field and Keys(field, join.right, other.index - width)


def _sorted(query: Query, sort: Sort) -> Query | None:
    is_given = all(isinstance(x, RexLiteral | RexDynamicParam) for x in sort.expressions)
    # Keys are sent in batches, each of which would be sorted alone.
    if not is_given or (sort.order and query.keys):
        return None
    order: dict[Field, Order] = {}
    for key in sort.order:
        field = query.fields[key.index]
        order.setdefault(field, Order(field, key.descending, key.nulls_first))
    return attrs.evolve(query, order=tuple(order.values()), offset=sort.offset, fetch=sort.fetch)


def _measure(query: Query, call: RexAggregate) -> Measure | None:
    name, fields = call.function.name, [field_of(x, query.fields) for x in call.arguments]
    if name not in _FUNCTIONS or len(fields) > 1 or None in fields:
        return None
    if call.distinct or call.filter or call.order or call.distinct_keys:
        return None
    measure = Measure(name, fields[0] if fields else None, call.type)
    if measure.adds and call.arguments[0].type.name not in types.NUMBERS:
        return None
    return None if name == "AVG" and call.type.name != "DOUBLE" else measure
