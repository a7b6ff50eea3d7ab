"""GROUP BY, and the rewriting of later clauses to read the groups."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

from sqlglot import exp

from planner import construct
from planner.construct.aggregates import MAX_GROUPING_SETS
from planner.construct.grouping import aggregates_in, lifter
from planner.construct.rows import name_of
from planner.correlation import rebinder
from planner.names import unique_names
from planner.nodes import Project, RelNode, Values
from relbuilder.sql.expressions import call_name, convert, unwrapped
from relbuilder.sql.scope import Scope
from rex import types
from rex.errors import ProgrammingError
from rex.fields import input_refs, substitute
from rex.literals import literal
from rex.nodes import (
    AGGREGATE,
    CORRELATED,
    WINDOW,
    RexAggregate,
    RexCorrelVariable,
    RexFieldAccess,
    RexInputRef,
    RexNode,
    flags_of,
    fresh_serial,
)

Sets = list[list[RexNode]]


class Item(NamedTuple):
    """A column of the SELECT list."""

    expr: RexNode
    #: None if it has neither an alias nor a column's name.
    name: str | None
    is_from_star: bool = False


def by_position(node: exp.Expr, items: Sequence[Item], scope: Scope) -> RexNode | None:
    """In GROUP BY and ORDER BY, a whole number stands for that column of the SELECT list."""
    if not isinstance(node, exp.Literal) or node.is_string or not node.name.isdecimal():
        return None
    if not 0 < int(node.name[:20]) <= len(items):
        message = f"{scope.clause} {node.name} is not among the {len(items)} selected column(s)"
        raise ProgrammingError(message, at=scope.source.span(node))
    return items[int(node.name) - 1].expr


class GroupBy(NamedTuple):
    #: In the order in which they were written.
    keys: list[RexNode]
    sets: Sets


def group_by(group: exp.Group | None, items: Sequence[Item], scope: Scope) -> GroupBy:
    if group is None:
        return GroupBy([], [[]])
    written: dict[RexNode, None] = {}
    scope.source.only(group, "expressions", "all", "rollup", "cube")

    def keys(node: exp.Expr) -> list[RexNode]:
        node = unwrapped(node)
        if isinstance(node, exp.Tuple):
            return [key for member in node.expressions for key in keys(member)]
        key = by_position(node, items, scope)
        if key is None or (key.flags & AGGREGATE and scope.dialect.is_calcite):
            key = convert(node, scope)
        if key.flags & (AGGREGATE | WINDOW):
            raise ProgrammingError(
                "cannot group by an aggregate or a window function", at=scope.source.span(node)
            )
        written[key] = None
        return [key]

    def sets(node: exp.Expr) -> Sets:
        if (name := call_name(node)) == "GROUPING SETS":
            return [each for member in node.expressions for each in sets(member)]
        if name == "ROLLUP":
            units = list(map(keys, node.expressions))
            return [list(itertools.chain(*units[:n])) for n in range(len(units), -1, -1)]
        if name == "CUBE":
            return _product([[keys(member), []] for member in node.expressions])
        return (
            _product(list(map(sets, node.expressions)))
            if isinstance(node, exp.Tuple)
            else [keys(node)]
        )

    elements = list(group.expressions)
    for suffix in filter(group.args.get, ("rollup", "cube")):
        # `a, b WITH ROLLUP` is `ROLLUP (a, b)`.
        elements = [exp.Anonymous(this=suffix, expressions=elements)]
    if group.args.get("all") and not elements:
        plain = (x.expr for x in items if x.expr.refs and not x.expr.flags & (AGGREGATE | WINDOW))
        return GroupBy(all_keys := list(dict.fromkeys(plain)), [all_keys])
    found = _product(list(map(sets, elements)))
    if group.args.get("all") is False:  # GROUP BY DISTINCT
        found = list({frozenset(each): each for each in found}.values())
    return GroupBy(list(written), found)


def _plain_keys(group: exp.Group | None) -> list[bool]:
    """For each element of GROUP BY, whether it is a key that is surely in every grouping set."""
    if group is None:
        return []
    if group.args.get("rollup") or group.args.get("cube"):
        return [False]
    composite = ("GROUPING SETS", "ROLLUP", "CUBE")
    return [
        call_name(x) not in composite and not isinstance(x, exp.Tuple) for x in group.expressions
    ]


def expect_groups(group: exp.Group | None, scope: Scope) -> None:
    """Tells the scope what it must not assume of expressions that will read the groups.

    A key that a grouping set lacks is NULL there, even if its column is NOT NULL.
    """
    are_plain = _plain_keys(group)
    scope.groups_may_be_empty = not any(are_plain)
    if not all(are_plain):
        row = scope.row_type
        scope.row_type = types.row_of(row.names, tuple(x.with_nullable(True) for x in row.types))


def over_rows(exprs: Iterable[RexNode], input: RelNode, scope: Scope) -> list[RexNode]:
    """For expressions that read the rows after all: undoes what `expect_groups` did to types."""
    if scope.row_type is input.row_type:
        return list(exprs)
    row, fields = RexCorrelVariable(scope.variable, input.row_type), input_refs(input.row_type)
    rebound = rebinder(scope.variable, lambda access: RexFieldAccess(row, access.index))
    return [rebound.expression(substitute(expr, fields)) for expr in exprs]


def _product(factors: Sequence[Sets]) -> Sets:
    if math.prod(map(len, factors)) > MAX_GROUPING_SETS:
        raise ProgrammingError(f"GROUP BY may have at most {MAX_GROUPING_SETS} grouping sets")
    return [list(itertools.chain(*choice)) for choice in itertools.product(*factors)]


class Groups:
    """The groups of a query, and the means to rewrite an expression of its rows to read them."""

    def __init__(
        self,
        input: RelNode,
        by: GroupBy,
        items: Sequence[Item],
        others: Sequence[RexNode],
        scope: Scope,
        node: exp.Select,
    ) -> None:
        self._scope, self._clauses = scope, node
        outer = scope.outer_aggregates or {}
        keys, sets = by
        exprs, is_calcite = [*(item.expr for item in items), *others], scope.dialect.is_calcite
        calls = aggregates_in([*exprs, *outer.values()])
        if len(sets) == 1 and keys and not is_calcite and scope.columns.keys:
            keys = [*keys, *_determined(keys, exprs, scope)]
        labels = {
            x.expr: x.name or (f"EXPR${i}" if is_calcite else None)
            for i, x in reversed(list(enumerate(items)))
        }
        key_names = [
            labels.get(key) if is_calcite or not isinstance(key, RexInputRef) else None
            for key in keys
        ]
        variable = scope.variable_in([*keys, *calls])
        own_keys = over_rows(keys, input, scope)
        own_calls = cast("list[RexAggregate]", over_rows(calls, input, scope))
        if is_calcite:
            input, own_keys, own_calls = _computed_first(
                input, own_keys, key_names, own_calls, variable, scope
            )
            key_names, variable = [], None
        grouped = construct.group(
            input,
            own_keys,
            own_calls,
            [labels.get(call) for call in calls],
            key_names=key_names,
            grouping_sets=None
            if len(sets) == 1
            else [list(map(keys.index, each)) for each in sets],
            variable=variable,
            settings=scope.settings,
        )
        self.rel = grouped.rel
        self._lift = lifter(grouped, keys, calls, self._ungrouped)

    def _ungrouped(self, ref: RexInputRef) -> RexNode:
        column = next(c for c in self._scope.columns.all if ref.index in c.fields)
        raise ProgrammingError(
            f'the column "{column.name}" is neither grouped nor aggregated',
            "add it to GROUP BY, or put it in an aggregate such as ANY_VALUE",
            next(
                (
                    self._scope.source.span(x)
                    for x in self._clauses.find_all(exp.Column)
                    if x.name.casefold() == column.name.casefold()
                ),
                None,
            ),
        )

    def lift(self, exprs: Sequence[RexNode]) -> tuple[list[RexNode], int]:
        """The expressions over the groups, and the variable by which sub-queries see one."""
        row = RexCorrelVariable(fresh_serial(), self.rel.row_type)
        lifted = list(map(self._lift, exprs))
        if flags_of(lifted) & CORRELATED:
            if self._scope.variable in (references := self._scope.env.references):
                references[references.index(self._scope.variable)] = row.id
            fields = input_refs(self._scope.row_type)
            sources: dict[int, Sequence[RexNode]] = {self._scope.variable: fields}
            sources |= {id: [call] for id, call in (self._scope.outer_aggregates or {}).items()}
            for id, source in sources.items():

                def to_group(access: RexFieldAccess, source: Sequence[RexNode] = source) -> RexNode:
                    return RexFieldAccess(
                        row, self._lift(source[access.index]).refs.bit_length() - 1
                    )

                lifted = list(map(rebinder(id, to_group).expression, lifted))
        return lifted, row.id


def _determined(keys: Sequence[RexNode], exprs: Sequence[RexNode], scope: Scope) -> list[RexNode]:
    """Grouping by a table's key also groups by those of its columns that the query reads."""
    grouped = {key.index for key in keys if isinstance(key, RexInputRef)}
    tables = {column.table for column in scope.columns.keys if column.fields[0] in grouped}
    tables -= {column.table for column in scope.columns.keys if column.fields[0] not in grouped}
    if not tables:
        return []
    read: dict[RexNode, None] = {}
    pending = list(exprs)
    while pending:
        expr = pending.pop()
        if isinstance(expr, RexInputRef):
            read[expr] = None
        elif expr.refs and not isinstance(expr, RexAggregate) and expr not in keys:
            pending += expr.operands
    own = (scope.value(column) for column in scope.columns.all if column.table in tables)
    return [ref for ref in own if ref in read and ref not in keys]


def _computed_first(
    input: RelNode,
    keys: Sequence[RexNode],
    key_names: Sequence[str | None],
    calls: Sequence[RexAggregate],
    variable: int | None,
    scope: Scope,
) -> tuple[RelNode, list[RexNode], list[RexAggregate]]:
    """Calcite's converter always projects the keys and then the arguments, in that order."""
    exprs = list(dict.fromkeys([*keys, *(x for call in calls for x in call.operands)]))
    if not exprs and not calls:
        return input, [], []
    names = [*key_names, *(None for _ in exprs[len(keys) :])]
    names = [
        n or (name_of(x, scope.row_type.names) if isinstance(x, RexInputRef) else None)
        for n, x in zip(names, exprs, strict=True)
    ]
    names = list(unique_names(names))
    rel = construct.project(
        input,
        exprs or [literal(0)],
        names,
        variable,
        scope.settings,
        keep_names=isinstance(input, Project | Values),
    )
    refs = dict(zip(exprs, input_refs(rel.row_type), strict=False))
    moved = [call.with_operands(tuple(refs[x] for x in call.operands)) for call in calls]
    return rel, [refs[key] for key in keys], moved
