"""One SELECT, clause by clause, and the ORDER BY and LIMIT that follow any query."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
from sqlglot import exp

from planner import construct
from planner.correlation import outer_accesses, owner
from planner.names import matching, unique_names
from planner.nodes import Filter, RelNode, fields_of
from relbuilder.sql.expressions import condition, convert, name_parts, unwrapped
from relbuilder.sql.from_clause import from_clause
from relbuilder.sql.grouping import Groups, Item, by_position, expect_groups, group_by, over_rows
from relbuilder.sql.limits import Limits, limits
from relbuilder.sql.scope import Columns, Query, Relation, Scope
from relbuilder.sql.stars import expand_star, is_star
from relbuilder.sql.window_clause import sort_key
from rex import windows
from rex.calls import aggregate_call, call
from rex.errors import ProgrammingError
from rex.fields import fields_used
from rex.literals import literal
from rex.nodes import (
    AGGREGATE,
    CORRELATED,
    SUB_QUERY,
    TRUE,
    VOLATILE,
    WINDOW,
    RexDynamicParam,
    RexFieldAccess,
    RexInputRef,
    RexNode,
    SortKey,
    expr_of,
    flags_of,
)
from rex.traversal import postorder

_CLAUSES = (
    *("expressions", "distinct", "from_", "joins", "where", "group", "having", "windows"),
    *("qualify", "order", "limit", "offset", "with_"),
)


@attrs.define
class Output:
    """The clauses after WHERE and HAVING, as expressions over one input."""

    items: list[Item]
    order: list[SortKey] = attrs.field(factory=list)
    qualify: list[RexNode] = attrs.field(factory=list)
    distinct: bool = False
    distinct_on: list[RexNode] = attrs.field(factory=list)
    variable: int | None = None

    @property
    def exprs(self) -> list[RexNode]:
        selected = [item.expr for item in self.items]
        return [*selected, *map(expr_of, self.order), *self.distinct_on, *self.qualify]

    def with_exprs(self, exprs: Sequence[RexNode], variable: int) -> Output:
        rest = iter(exprs)
        items = [Item(next(rest), item.name, item.is_from_star) for item in self.items]
        order = [key.replace(expr=next(rest)) for key in self.order]
        distinct_on = [next(rest) for _ in self.distinct_on]
        return Output(items, order, list(rest), self.distinct, distinct_on, variable)


def select(node: exp.Select, outer: Scope, keeps_order: bool) -> Query:
    outer.source.only(node, *_CLAUSES)
    relation = Relation(construct.ONE_ROW, Columns())
    if from_ := node.args.get("from_"):
        relation = from_clause(from_.this, node.args.get("joins") or (), outer)
    scope = outer.over(relation, "SELECT")
    scope.windows = {outer.source.name(each.this): each for each in node.args.get("windows") or ()}
    scope.outer_aggregates = {}
    group, having = node.args.get("group"), node.args.get("having")
    expect_groups(group, scope)
    # Some dialects let WHERE use the aliases of SELECT.
    items = _items(node, scope) if outer.dialect.sqlglot_name else []
    rel = relation.rel
    if where := node.args.get("where"):
        aliased = over_rows(scope.aliases.values(), rel, scope)
        rel = filtered(relation, where.this, outer, dict(zip(scope.aliases, aliased, strict=True)))
    items = items or _items(node, scope)
    by = group_by(group, items, _later(scope, "GROUP BY").but(outer_aggregates=None))
    tests = [condition(having.this, _having_scope(scope, by.keys))] if having else []
    output = _output(node, items, scope)
    if group or having or scope.outer_aggregates or flags_of(output.exprs) & AGGREGATE:
        groups = Groups(rel, by, items, [*tests, *output.exprs], scope, node)
        rel = groups.rel
        if tests:
            tests, variable = groups.lift(tests)
            rel = construct.filter(rel, tests, _if_read(variable, tests), outer.settings)
        output = output.with_exprs(*groups.lift(output.exprs))
        return finish(rel, output, limits(node, outer), outer, keeps_order, is_grouped=True)
    return finish(rel, output, limits(node, outer), outer, keeps_order, is_grouped=False)


def filtered(
    relation: Relation, where: exp.Expr, outer: Scope, aliases: dict[str, RexNode]
) -> RelNode:
    scope = outer.over(relation, "WHERE")
    scope.aliases = {
        name: x for name, x in aliases.items() if not x.flags & (CORRELATED | VOLATILE)
    }
    test = condition(where, scope)
    if test.flags & (WINDOW | AGGREGATE):
        hint = "use QUALIFY" if test.flags & WINDOW else "use HAVING"
        raise ProgrammingError(
            "WHERE is computed from one row alone", hint, scope.source.span(where)
        )
    variable = scope.variable_in([test])
    if scope.dialect.is_calcite:
        return relation.rel if test is TRUE else Filter(relation.rel, test, variable)
    return construct.filter(relation.rel, [test], variable, scope.settings)


def _later(scope: Scope, clause: str, aliases_before: str = "outer") -> Scope:
    return scope.but(clause=clause, aliases_before=aliases_before)


def _having_scope(scope: Scope, keys: Sequence[RexNode]) -> Scope:
    """A column wins over an alias, if it is a column that HAVING can read."""
    grouped = fields_used(keys)
    found = {name: scope.columns.named(name) for name in scope.aliases}
    hidden = {name for name in found if any(grouped >> c.fields[0] & 1 for c in found[name])}
    aliases = {name: expr for name, expr in scope.aliases.items() if name not in hidden}
    return scope.but(clause="HAVING", aliases=aliases, aliases_before="columns")


def _if_read(variable: int | None, exprs: Sequence[RexNode]) -> int | None:
    return variable if variable in set(map(owner, outer_accesses(exprs))) else None


def _items(node: exp.Select, scope: Scope) -> list[Item]:
    items = []
    if not node.expressions:
        raise ProgrammingError("SELECT needs at least one column", at=scope.source.span(node))
    for written in node.expressions:
        if is_star(written):
            items += [Item(expr, name, True) for expr, name in expand_star(written, scope)]
        elif isinstance(written, exp.Alias):
            item = Item(convert(written.this, scope), scope.source.name(written.args["alias"]))
            scope.aliases.setdefault(item.name or "", item.expr)
            items.append(item)
        else:
            expr = convert(written, scope)
            items.append(Item(expr, _own_name(unwrapped(written), expr, scope)))
    if not items:
        raise ProgrammingError("SELECT has excluded every column", at=scope.source.span(node))
    return items


def _own_name(node: exp.Expr, expr: RexNode, scope: Scope) -> str | None:
    """A column keeps the name that its table gives it, in whatever case it was written."""
    if isinstance(node, exp.Dot) and isinstance(expr, RexFieldAccess):
        return expr.name
    if not isinstance(node, exp.Column):
        return None if scope.dialect.is_calcite else scope.name_of(expr)
    written = scope.source.name(node.this)
    own = expr.name if isinstance(expr, RexFieldAccess) else scope.name_of(expr)
    return own if own and own.casefold() == written.casefold() else written


def _output(node: exp.Expr, items: list[Item], scope: Scope) -> Output:
    output = Output(items, variable=scope.variable)
    if qualify := node.args.get("qualify"):
        output.qualify = [condition(qualify.this, _later(scope, "QUALIFY"))]
    if distinct := node.args.get("distinct"):
        on = distinct.args.get("on")
        output.distinct = not on
        for key in on.expressions if on else ():
            output.distinct_on.append(_key(key, items, _later(scope, "DISTINCT ON")))
    if order := node.args.get("order"):
        scope.source.only(order, "expressions")
        inside = _later(scope, "ORDER BY", "columns" if scope.dialect.is_calcite else "outer")
        for key in order.expressions:
            if _is_all(key.this):
                output.order += [sort_key(item.expr, key, inside) for item in items]
            else:
                output.order.append(sort_key(_key(key.this, items, inside), key, inside))
    return output


def _is_all(node: exp.Expr) -> bool:
    is_word = isinstance(node, exp.Column | exp.Var) and node.name.upper() == "ALL"
    return is_word and node.sql().upper() == "ALL"


def _key(node: exp.Expr, items: Sequence[Item], scope: Scope) -> RexNode:
    """A sort key, where a bare name is first of all one of the SELECT list."""
    parts = name_parts(node, scope) if isinstance(node, exp.Column) else None
    if parts and len(parts) == 1:
        named = matching(parts[0], [item.name or "" for item in items], scope.dialect.ignores_case)
        found = list(dict.fromkeys(items[i].expr for i in named))
        if len(found) > 1:
            raise ProgrammingError(
                f'the column "{parts[0]}" is ambiguous', at=scope.source.span(node)
            )
        if found:
            return found[0]
    if selected := by_position(node, items, scope):
        return selected
    key = convert(node, scope)
    if isinstance(key, RexDynamicParam) and scope.env.parameter_types:
        message = f"a ? is one value for all rows, and cannot name a column in {scope.clause}"
        hint = "give the name to the builder's sort(), or choose among columns with CASE"
        raise ProgrammingError(message, hint, scope.source.span(node))
    return key


def ordered(query: Query, node: exp.Expr, outer: Scope, keeps_order: bool) -> Query:
    """The ORDER BY and LIMIT of a set operation, of VALUES, or of a query in parentheses."""
    if not any(node.args.get(clause) for clause in ("order", "limit", "offset")):
        return query
    scope = outer.over(Relation(query.rel, Columns.of_table((), query.names)), "ORDER BY")
    items = [Item(ref, name) for ref, name in zip(fields_of(query.rel), query.names, strict=True)]
    clauses = exp.Select()
    clauses.args["order"] = node.args.get("order")
    return finish(
        query.rel, _output(clauses, items, scope), limits(node, outer), outer, keeps_order, False
    )


def finish(
    rel: RelNode, output: Output, bounds: Limits, scope: Scope, keeps_order: bool, is_grouped: bool
) -> Query:
    """Projects, then applies QUALIFY, DISTINCT, ORDER BY and LIMIT."""
    settings, is_calcite = scope.settings, scope.dialect.is_calcite
    exprs = [item.expr for item in output.items]
    names = _names(output.items)
    if is_calcite and not (keeps_order or bounds.offset or bounds.fetch or output.distinct_on):
        output.order = []
    places = {expr: i for i, expr in reversed(list(enumerate(exprs)))}
    extras = [x for x in dict.fromkeys(output.exprs[len(exprs) :]) if x not in places]
    if output.distinct:
        # A key that is computed from the selected columns does not change which rows are distinct.
        parts = postorder(
            (key.expr for key in output.order), lambda x: () if x in places else x.operands
        )
        if any(
            x not in places
            and (isinstance(x, RexInputRef) or x.flags & (VOLATILE | WINDOW | SUB_QUERY))
            for x in parts
        ):
            raise ProgrammingError(
                "with SELECT DISTINCT, ORDER BY can use only the selected columns"
            )
    flags = flags_of([*exprs, *extras])
    is_plain = not (output.distinct or output.distinct_on or output.qualify or bounds.with_ties)
    if extras and is_plain and not is_calcite and not flags & (WINDOW | VOLATILE | SUB_QUERY):
        # As one would build it: sort, then drop the columns that were only sorted by.
        rel = construct.sort(rel, output.order, bounds.offset, bounds.fetch, None, settings)
        return Query(construct.project(rel, exprs, names, None, settings, keep_names=False), names)
    labels = [
        "QualifyExpression"
        if x in output.qualify
        else rel.row_type.names[x.index]
        if isinstance(x, RexInputRef)
        else None
        for x in extras
    ]
    rel = construct.project(
        rel,
        [*exprs, *extras],
        unique_names([*names, *labels], "EXPR$"),
        _if_read(output.variable, output.exprs) if flags & CORRELATED else None,
        settings,
        force=is_calcite and not is_grouped,
        keep_names=is_calcite,
    )
    places |= {expr: i for i, expr in enumerate(extras, len(exprs))}

    def field(expr: RexNode) -> RexNode:
        return fields_of(rel)[places[expr]]

    if output.qualify:
        rel = construct.filter(rel, map(field, output.qualify), settings=settings)
    if output.distinct:
        kept = max([len(exprs), *(places[key.expr] + 1 for key in output.order)])
        rel = construct.distinct(construct.select(rel, range(kept), settings), settings)
    order = [key.replace(expr=field(key.expr)) for key in output.order]
    if output.distinct_on:
        rel = _ranked(
            rel, "ROW_NUMBER", list(map(field, output.distinct_on)), order, literal(1), scope
        )
    if bounds.with_ties and bounds.fetch:
        last = call("+", bounds.offset, bounds.fetch) if bounds.offset else bounds.fetch
        rel, bounds = _ranked(rel, "RANK", [], order, last, scope), bounds._replace(fetch=None)
    rel = construct.sort(rel, order, bounds.offset, bounds.fetch, None, settings)
    if rel.width > len(exprs):
        rel = construct.project(rel, fields_of(rel)[: len(exprs)], names, settings=settings)
    return Query(rel, names)


def _names(items: Sequence[Item]) -> Sequence[str]:
    """Names that were written twice stay so, and are ambiguous to the query around."""
    wanted = [f"EXPR${i}" if item.name is None else item.name for i, item in enumerate(items)]
    if (names := unique_names(wanted)) == tuple(wanted):
        return names
    first = {item.name: item.expr for item in reversed(items)}
    return [
        item.name
        if item.name and not item.is_from_star and item.expr is not first[item.name]
        else name
        for item, name in zip(items, names, strict=True)
    ]


def _ranked(
    rel: RelNode,
    function: str,
    partition: list[RexNode],
    order: list[SortKey],
    last: RexNode,
    scope: Scope,
) -> RelNode:
    """The rows whose rank is at most `last`, with that rank as one more column."""
    rank = windows.over(aggregate_call(function), partition, order)
    rel = construct.project(rel, [*fields_of(rel), rank], settings=scope.settings)
    return construct.filter(
        rel, [scope.call("<=", fields_of(rel)[-1], last)], settings=scope.settings
    )
