"""MERGE: the source joined to the target, with each row's action and values chosen by CASE."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from planner import construct
from planner.nodes import RelNode, TableModify, fields_of
from planner.nodes.joins import joined_type
from relbuilder.sql import queries
from relbuilder.sql.expressions import condition
from relbuilder.sql.from_clause import from_clause
from relbuilder.sql.scope import Relation, Scope
from relbuilder.sql.writes import Target
from rex import types
from rex.calls import and_, is_not_null, is_null
from rex.casts import cast
from rex.errors import ProgrammingError
from rex.literals import literal, null
from rex.nodes import TRUE, RexNode


class _Arm(NamedTuple):
    applies: RexNode
    action: str
    values: dict[int, RexNode]


def merge(node: exp.Merge, outer: Scope) -> RelNode:
    outer.source.only(node, "this", "using", "on", "whens", "with_")
    scope, settings = queries.with_clause(node, outer), outer.settings
    target, source = Target(node.this, scope), from_clause(node.args["using"], (), scope)
    whens = node.args["whens"].expressions if node.args.get("whens") else []
    if not whens or not node.args.get("on"):
        raise ProgrammingError("MERGE needs ON and WHEN")
    # A field that is never NULL on each side shows, after the outer join, which side has a row.
    left, right = (
        construct.project(x.rel, [*fields_of(x.rel), TRUE]) for x in (source, target.relation)
    )
    columns = source.columns.beside(target.relation.columns, left.width)
    on_scope = Scope(scope.env, scope, columns, joined_type(left.row_type, right.row_type), "ON")
    on = condition(node.args["on"], on_scope)
    kind = "full" if any(when.args.get("source") for when in whens) else "left"
    joined = construct.join(left, right, kind, [on], on_scope.variable_in([on]), settings)  # type: ignore[arg-type]
    refs = fields_of(joined)
    old, has_source, has_target = refs[left.width : -1], refs[left.width - 1], refs[-1]
    inside = scope.over(Relation(joined, columns), "WHEN")
    only_source = Scope(scope.env, scope, source.columns, joined.row_type, "WHEN", inside.variable)
    arms = []
    for when in whens:
        is_matched, lacks_source = when.args.get("matched"), when.args.get("source")
        sides = [is_null(has_source) if lacks_source else is_not_null(has_source)]
        sides.append(is_not_null(has_target) if is_matched or lacks_source else is_null(has_target))
        arms.append(
            _arm(when, and_(sides), target, inside if is_matched or lacks_source else only_source)
        )

    def choose(results: Sequence[RexNode | None], otherwise: RexNode) -> RexNode:
        pairs = (
            (arm.applies, result or otherwise) for arm, result in zip(arms, results, strict=True)
        )
        return scope.call("CASE", *(x for pair in pairs for x in pair), otherwise)

    def values(action: str, column: int, otherwise: RexNode) -> RexNode:
        return choose(
            [arm.values.get(column) if arm.action == action else None for arm in arms], otherwise
        )

    changed = tuple(dict.fromkeys(c for arm in arms if arm.action == "UPDATE" for c in arm.values))
    inserts = any(arm.action == "INSERT" for arm in arms)
    actions = [
        None if arm.action == "NOTHING" else cast(literal(arm.action), types.VARCHAR)
        for arm in arms
    ]
    exprs = [
        *(values("INSERT", i, null(type)) for i, type in enumerate(target.row.types) if inserts),
        *old,
        *(values("UPDATE", column, old[column]) for column in changed),
        choose(actions, null(types.VARCHAR)),
    ]
    rel = construct.project(joined, exprs, variable=inside.variable_in(exprs), settings=settings)
    rel = construct.filter(rel, [is_not_null(fields_of(rel)[-1])], settings=settings)
    omitted = target.omitted() if inserts else ()
    return TableModify(rel, target.description, "MERGE", changed, inserts, omitted)


def _arm(when: exp.When, sides: RexNode, target: Target, scope: Scope) -> _Arm:
    test, then = when.args.get("condition"), when.args["then"]
    applies = and_([sides, condition(test, scope)]) if test else sides
    has_target = bool(when.args.get("matched") or when.args.get("source"))
    word = then.name.upper() if isinstance(then, exp.Var) else ""
    if word == "DO NOTHING":
        return _Arm(applies, "NOTHING", {})
    if has_target and word == "DELETE":
        return _Arm(applies, "DELETE", {})
    if has_target and isinstance(then, exp.Update):
        scope.source.only(then, "expressions")
        return _Arm(applies, "UPDATE", target.assignments(then.expressions, scope))
    if has_target or not isinstance(then, exp.Insert) or not then.expression:
        hint = "a row of the target can be updated or deleted, and one that it lacks inserted"
        raise ProgrammingError("this action does not suit its WHEN", hint, scope.source.span(then))
    scope.source.only(then, "this", "expression")
    names, cells = (
        x and (x.expressions if isinstance(x, exp.Tuple) else [x.unnest()])
        for x in (then.this, then.expression)
    )
    given = target.new_row(target.columns(names) if names else None, cells, scope)
    return _Arm(applies, "INSERT", dict(enumerate(target.whole_row(given))))
