"""A single item of FROM: a table, a sub-query, UNNEST or a table function, and what follows it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from decimal import Decimal

from sqlglot import exp

from planner import construct
from planner.construct import sources
from planner.construct.rows import inferred_values
from planner.correlation import adopted
from planner.names import unique_names
from planner.nodes import RelNode, Snapshot, TableScan, Uncollect, Values
from relbuilder.catalog import Path
from relbuilder.sql import pivots
from relbuilder.sql.expressions import (
    call_name,
    convert,
    convert_all,
    is_query,
    sub_plan,
)
from relbuilder.sql.function_calls import own_function
from relbuilder.sql.match_recognize import match_recognize
from relbuilder.sql.scope import Columns, Query, Relation, Scope
from rex.calls import call
from rex.errors import Error, ProgrammingError
from rex.functions.row_patterns import DESCRIPTOR, WINDOWING
from rex.literals import literal
from rex.nodes import RexFieldAccess, RexLiteral, RexNode

_AFTER_AN_ITEM = ("alias", "sample", "pivots", "version")
# The order of the arguments that can be given by name.
_ARGUMENT_NAMES = ("DATA", "TIMECOL", "KEY", "SLIDE", "SIZE", "OFFSET")


def table_item(node: exp.Expr, scope: Scope, nested: Callable[[exp.Expr], Relation]) -> Relation:
    """`nested` converts what stands in parentheses, if that is a join and not a query."""
    try:
        relation = _aliased(_primary(node, scope, nested), node, scope)
        if version := node.args.get("version"):
            if version.args.get("kind") != "AS OF" or version.name != "TIMESTAMP":
                raise scope.source.unsupported(version)
            relation = relation._replace(
                rel=Snapshot(relation.rel, convert(version.expression, scope))
            )
        if sample := node.args.get("sample"):
            relation = _sampled(relation, sample, scope)
        for pivot in node.args.get("pivots") or ():
            relation = _aliased(_of_query(pivots.pivot(relation, pivot, scope)), pivot, scope)
        return relation
    except Error as error:
        raise error.locate(error.at or scope.source.span(node)) from None


def _of_query(query: Query, table: Path = ()) -> Relation:
    return Relation(query.rel, Columns.of_table(table, query.names))


def _primary(node: exp.Expr, scope: Scope, nested: Callable[[exp.Expr], Relation]) -> Relation:
    source, inner = scope.source, node.this
    if isinstance(node, exp.Table) and not isinstance(inner, exp.Func):
        source.only(node, "this", "db", "catalog", "ordinality", *_AFTER_AN_ITEM)
        return _named(source.path(node), scope)
    # Expressions here have no input of their own, and read the tables to their left as outer ones.
    no_input = Scope(scope.env, scope, clause="FROM")
    if isinstance(node, exp.Lateral):
        source.only(node, "this", "alias", "cross_apply", "ordinality")
        if isinstance(inner, exp.Unnest):
            return _unnest(inner, node, no_input)
        return nested(inner) if is_query(inner) else _function(inner, node, no_input)
    if isinstance(node, exp.Unnest):
        return _unnest(node, node, no_input)
    if isinstance(node, exp.Subquery):
        source.only(node, "this", *_AFTER_AN_ITEM)
        is_join = isinstance(inner, exp.Subquery) and (inner.alias or inner.args.get("joins"))
        if is_query(inner) and not is_join and not _holds_table(inner):
            return _of_query(scope.env.query(inner, scope, False))
        return nested(inner)
    if not isinstance(node, exp.Table):
        raise source.unsupported(node)
    source.only(node, "this", "ordinality", *_AFTER_AN_ITEM)
    return _function(inner, node, no_input)


def _named(path: Sequence[str], scope: Scope) -> Relation:
    if len(path) == 1 and (cte := scope.cte(path[0])):
        return _of_query(cte, tuple(path))
    catalog = scope.env.catalog
    if [*map(str.upper, path)] == ["DUAL"] and not catalog.lookup(path, lambda s: s.tables):
        return _of_query(
            Query(inferred_values(["DUMMY"], [[literal("X")]]), ["DUMMY"]), tuple(path)
        )
    name, plan = catalog.scan(path)
    keys = plan.table.keys if isinstance(plan, TableScan) else ()
    return Relation(adopted(plan), Columns.of_table(name, plan.row_type.names, *keys[:1]))


def _holds_table(node: exp.Expr) -> bool:
    while isinstance(node, exp.Subquery):
        node = node.this
    return not is_query(node)


def _aliased(relation: Relation, node: exp.Expr, scope: Scope) -> Relation:
    alias = node.args.get("alias")
    if not alias:
        return relation
    table = (scope.source.name(alias.this),) if alias.this else ()
    given = [*alias.columns]
    item = node.this if isinstance(node, exp.Lateral) else node
    if isinstance(item, exp.Unnest) and isinstance(item.args.get("offset"), exp.Identifier):
        given.append(item.args["offset"])  # sqlglot takes the ordinal's name out of the list.
    names = renamed([column.name for column in relation.columns.visible], given, scope)
    if scope.dialect.is_calcite and list(names) == ["EXPR$0"] and isinstance(relation.rel, Values):
        names = table or names
    is_written_here = given and isinstance(relation.rel, Values) and isinstance(node, exp.Subquery)
    rel = construct.rename(relation.rel, names) if is_written_here else relation.rel
    return Relation(rel, relation.columns.aliased(table, names))


def renamed(names: Sequence[str], given: Sequence[exp.Expr], scope: Scope) -> Sequence[str]:
    """The names after a list of column aliases, which may be shorter."""
    if not given:
        return names
    if len(given) > len(names):
        raise ProgrammingError(f"{len(given)} names are given for {len(names)} column(s)")
    return [*map(scope.source.name, given), *names[len(given) :]]


def _sampled(relation: Relation, sample: exp.Expr, scope: Scope) -> Relation:
    scope.source.only(sample, "method", "size", "percent", "seed")
    method = sample.text("method").upper()
    if method not in ("BERNOULLI", "SYSTEM", "") or not (method or sample.args.get("percent")):
        raise scope.source.unsupported(sample, "a sample of a number of rows")
    given = [sample.args.get("percent") or sample.args["size"], sample.args.get("seed")]
    percent, seed = (node and convert(node, scope) for node in given)
    if not isinstance(percent, RexLiteral) or percent.type.family != "NUMBER":
        raise ProgrammingError("TABLESAMPLE takes a percentage")
    if seed and not (isinstance(seed, RexLiteral) and isinstance(seed.value, int)):
        raise ProgrammingError("REPEATABLE takes an integer")
    rate = Decimal(str(percent.value)).scaleb(-2)
    return relation._replace(
        rel=sources.sample(
            relation.rel,
            method != "SYSTEM",
            rate,
            seed.value if isinstance(seed, RexLiteral) else None,
        )
    )


def _unnest(node: exp.Unnest, holder: exp.Expr, scope: Scope) -> Relation:
    scope.source.only(node, "expressions", "offset", "explode_array", *_AFTER_AN_ITEM)
    ordinality = bool(node.args.get("offset") or holder.args.get("ordinality"))
    first = node.expressions[0] if node.expressions else None
    if first and call_name(first) == "ROWS OF":
        collections = sub_plan(first.expressions[0], scope)
    else:
        exprs = convert_all(node.expressions, scope)
        names = [
            x.name if isinstance(x, RexFieldAccess) else f"EXPR${i}" for i, x in enumerate(exprs)
        ]
        collections = construct.project(construct.ONE_ROW, exprs, names, settings=scope.settings)
    return _named_by_alias(Uncollect(collections, ordinality), holder, ordinality, scope)


def _named_by_alias(rel: RelNode, holder: exp.Expr, ordinality: bool, scope: Scope) -> Relation:
    """In `UNNEST(tags) AS tag`, the alias names the one column too."""
    names = list(rel.row_type.names)
    alias = holder.args.get("alias")
    spreads = isinstance(rel, Uncollect) and rel.input.row_type.types[0].element.name == "ROW"
    if (
        alias
        and alias.this
        and len(names) == 1 + ordinality
        and isinstance(rel, Uncollect)
        and not spreads
    ):
        names[0] = scope.source.name(alias.this)
    return Relation(rel, Columns.of_table((), unique_names(names)))


def _function(node: exp.Expr, holder: exp.Expr, scope: Scope) -> Relation:
    if call_name(node) == "TABLE" and len(node.expressions) == 1:
        node = node.expressions[0]
    node = node.expression if isinstance(node, exp.Dot) else node
    name = call_name(node)
    if not name:
        raise scope.source.unsupported(node)
    if name == "MATCH_RECOGNIZE":
        body, query = node.expressions
        from_ = query.this.args["from_"].this
        rel = match_recognize(
            table_item(from_, scope, lambda _: _no_join()), scope.source.note_on(body), scope
        )
        return _of_query(Query(rel, rel.row_type.names))
    arguments = _in_order(node.expressions)
    tables = [sub_plan(arguments.pop(0), scope)] if name in WINDOWING and arguments else []
    inside = (
        scope.over(_of_query(Query(tables[0], tables[0].row_type.names)), "FROM")
        if tables
        else scope
    )

    def operand(argument: exp.Expr) -> RexNode:
        if call_name(argument) == "DESCRIPTOR":
            return call(DESCRIPTOR, *convert_all(argument.expressions, inside))
        return convert(argument, scope)

    function = own_function(node, name, scope) or name
    rel = sources.function_scan(
        function, list(map(operand, arguments)), tables, scope.settings.system
    )
    ordinality = bool(holder.args.get("ordinality"))
    if ordinality and not isinstance(rel, Uncollect):
        raise scope.source.unsupported(node, f"WITH ORDINALITY on {name}")
    return _named_by_alias(
        rel.replace(ordinality=True) if ordinality else rel, holder, ordinality, scope
    )


def _no_join() -> Relation:
    raise ProgrammingError("MATCH_RECOGNIZE follows a table or a sub-query, not a join")


def _in_order(arguments: Sequence[exp.Expr]) -> list[exp.Expr]:
    named = {x.name.upper(): x.expression for x in arguments if isinstance(x, exp.Kwarg)}
    for name in named.keys() - set(_ARGUMENT_NAMES):
        raise ProgrammingError(f"no argument is named {name}")
    plain = [argument for argument in arguments if not isinstance(argument, exp.Kwarg)]
    if "KEY" in named and len(plain) > (place := _ARGUMENT_NAMES.index("KEY")):
        plain.insert(place, named.pop("KEY"))
    return [*plain, *(named[name] for name in _ARGUMENT_NAMES if name in named)]
