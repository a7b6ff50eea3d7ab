"""Removing sub-queries and Correlates, innermost first, so that none is run row by row."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.conditions import swapped
from planner.correlation import (
    fields_read,
    finished,
    outer_accesses,
    rebinder,
    seen_from_right,
    variable_of,
)
from planner.metadata.bounds import max_rows, min_rows
from planner.nodes import (
    Aggregate,
    Calc,
    Correlate,
    Filter,
    Join,
    Project,
    RelNode,
    Sort,
    TableFunctionScan,
    Union,
    fields_of,
    plan_of,
)
from planner.nodes.marks import ConditionalCorrelate
from planner.passes.decorrelation import LIFTABLE, Decorrelator, domain, same, signed_fields
from planner.passes.outer_rows import OuterRows
from planner.recursion import Recursive, run
from planner.rewriting.layers import VERBATIM, computing
from planner.rewriting.ordering import limit_by_numbering, with_order_fields
from rex import types
from rex.calls import aggregate_call, and_, conjuncts, is_call, is_null, predicate
from rex.casts import cast, cast_exactly
from rex.errors import NotSupportedError
from rex.fields import field_set, first_fields, map_fields, ordinals, positions, remap, rewriter
from rex.functions.aggregates import COUNT
from rex.functions.logic import (
    AND,
    CASE,
    COALESCE,
    IS_NOT_FALSE,
    IS_NOT_TRUE,
    IS_TRUE,
    NOT,
    OR,
)
from rex.literals import null
from rex.nodes import (
    CORRELATED,
    FALLIBLE,
    SUB_QUERY,
    TRUE,
    VOLATILE,
    RexCorrelVariable,
    RexFieldAccess,
    RexNode,
    RexSubQuery,
    can_fail,
    fresh_serial,
)
from rex.sarg import Sarg
from rex.search import search_of
from rex.traversal import postorder

_NESTED = SUB_QUERY | CORRELATED
_COUNT_ALL = (aggregate_call(COUNT),)


def remove_sub_queries(plan: RelNode) -> RelNode:
    """An equal plan with joins in the place of sub-queries.

    A Correlate remains only over what must run once for each row or value: UNNEST, a table
    function, a recursion.
    """
    if not plan.flags & _NESTED:
        return plan
    done: dict[RelNode, RelNode] = {}

    def with_flat_plan(expr: RexNode) -> RexNode | None:
        if not isinstance(expr, RexSubQuery):
            return None if expr.flags & SUB_QUERY else expr
        inner = plan_of(expr)
        return expr.replace(plan=done.get(inner, inner), operands=tuple(map(flat, expr.operands)))

    def below(rel: RelNode) -> list[RelNode]:
        return [x for x in (*rel.inputs, *rel.sub_plans()) if x.flags & _NESTED]

    flat = rewriter(with_flat_plan)
    for rel in postorder([plan], below):
        rebuilt = rel.with_inputs([done.get(input, input) for input in rel.inputs])
        if isinstance(rebuilt, ConditionalCorrelate):
            done[rel] = _marked(rebuilt)
        elif isinstance(rebuilt, Correlate):
            done[rel] = _correlate(rebuilt)
        elif any(expr.flags & SUB_QUERY for expr in rel.expressions):
            done[rel] = _operator(rebuilt.map_expressions(flat))
        else:
            done[rel] = rebuilt.replace(variable=None) if variable_of(rel) is not None else rebuilt
    return finished(done[plan]) if done[plan].flags & CORRELATED else done[plan]


def _operator(rel: RelNode) -> RelNode:
    match rel:
        case Filter(source, condition, variable):
            return _filter(source, condition, variable)
        case Project(source, exprs, names, variable):
            return construct.rename(_project(source, exprs, variable), names, VERBATIM)
        case Calc(source, exprs, names, condition):
            return _operator(Project(_filter(source, condition, None), exprs, names))
        case Join(left, right, condition, "inner", variable):
            return _filter(Join(left, right, TRUE), condition, variable)
        case Join():
            return _outer_join(rel)
        case Sort():
            return _limit(rel)
        case TableFunctionScan(()):
            return _table_function(rel)
    raise NotSupportedError(
        f"a sub-query cannot stand in {rel.name}", "compute it as a column in an earlier step"
    )


def _filter(input: RelNode, condition: RexNode, variable: int | None) -> RelNode:
    first, later = list[RexNode](), list[RexNode]()
    for term in conjuncts(condition):
        waits = term.flags & SUB_QUERY or (later and term.flags & (FALLIBLE | VOLATILE))
        (later if waits else first).append(term)
    outer = OuterRows(Filter(input, and_(first)) if first else input, variable)
    for term in later:
        if found := _membership(term):
            test, wanted = found
            outer.keep(test.replace(operands=tuple(_values(outer, test.operands))), wanted)
        else:
            (term,) = _values(outer, [term])
            outer.rel = Filter(outer.rel, term)
    return computing(outer.rel, list(fields_of(outer.rel)[: input.width]))


def _membership(term: RexNode) -> tuple[RexSubQuery, bool] | None:
    """The test that a semi join or an anti join can make, and whether it is to be TRUE."""
    if search := search_of(term):
        return _counts_any(search.operand, search.sarg)
    wanted = not is_call(term, NOT, IS_NOT_TRUE)
    test = term.operands[0] if not wanted or is_call(term, IS_TRUE) else term
    if not isinstance(test, RexSubQuery) or test.kind not in ("IN", "SOME", "EXISTS"):
        return None
    # NOT IN drops the rows for which IN is UNKNOWN, and an anti join would keep them.
    return None if is_call(term, NOT) and test.type.nullable else (test, wanted)


def _counts_any(count: RexNode, passing: Sarg) -> tuple[RexSubQuery, bool] | None:
    """`(SELECT COUNT(*) ...) > 0` is EXISTS, and `= 0` is NOT EXISTS."""
    plan = plan_of(count) if isinstance(count, RexSubQuery) and count.kind == "SCALAR" else None
    if not isinstance(plan, Aggregate) or plan.keys or plan.sets or plan.calls != _COUNT_ALL:
        return None
    wanted = 0 not in passing
    like_zero = Sarg.of_comparison(">=", 1) & (~passing if wanted else passing)
    return None if like_zero.ranges else (RexSubQuery("EXISTS", plan.input), wanted)


def _project(input: RelNode, exprs: Sequence[RexNode], variable: int | None) -> RelNode:
    """Joins lose the input's order, which a Project keeps, so the rows are sorted again."""
    input, order = with_order_fields(input)
    outer = OuterRows(input, variable)
    exprs = _values(outer, exprs)
    return computing(Sort(outer.rel, order) if order else outer.rel, exprs)


def _values(outer: OuterRows, exprs: Sequence[RexNode]) -> list[RexNode]:
    """`exprs` over `outer`, to which the answers of their sub-queries are joined."""
    done: dict[tuple[RexNode, RexNode], RexNode] = {}

    def visit(expr: RexNode, guard: RexNode) -> Recursive[RexNode]:
        if not expr.flags & SUB_QUERY:
            return expr
        if (expr, guard) not in done:
            operands: list[RexNode] = []
            for operand in expr.operands:
                own = and_([guard, *_guards(expr, operands)]) if _may_raise(operand) else TRUE
                operands.append((yield visit(operand, own)))
            result = expr.with_operands(tuple(operands))
            if isinstance(result, RexSubQuery):
                result = outer.value(result, guard)
            done[expr, guard] = _as_type_of(expr, result)
        return done[expr, guard]

    return [run(visit(expr, TRUE)) for expr in exprs]


def _as_type_of(old: RexNode, new: RexNode) -> RexNode:
    return new if old.type.admits(new.type) else cast_exactly(new, old.type)


def _may_raise(expr: RexNode) -> bool:
    """Whether a sub-query in `expr` may fail while its join is computed."""
    queries = (x for x in expr.walk(SUB_QUERY) if isinstance(x, RexSubQuery))
    return any(x.plan.flags & FALLIBLE or can_fail(x.operands) for x in queries)


def _guards(expr: RexNode, earlier: list[RexNode]) -> list[RexNode]:
    """What holds when the operand that follows `earlier` is evaluated."""
    tests: list[RexNode] = []
    if is_call(expr, AND, OR):
        tests = [predicate(IS_NOT_FALSE if expr.op is AND else IS_NOT_TRUE, x) for x in earlier]
    elif is_call(expr, COALESCE):
        tests = list(map(is_null, earlier))
    elif is_call(expr, CASE):
        tests = [predicate(IS_NOT_TRUE, when) for when in earlier[:-1:2]]
        tests += [predicate(IS_TRUE, earlier[-1])] if len(earlier) % 2 else []
    return [test for test in tests if not test.flags & VOLATILE]  # A copy could disagree.


def _outer_join(rel: Join) -> RelNode:
    """The condition is decided beforehand, for each right row and each value that the left has."""
    if rel.kind == "right":
        mirrored, places = swapped(rel)
        condition = moved_condition(rel.condition, rel.variable, places, mirrored)
        joined = _outer_join(mirrored.replace(condition=condition, variable=rel.variable))
        return construct.select(joined, places, VERBATIM)
    if rel.kind == "full":
        return _full_join(rel)
    left, right = rel.left, rel.right
    read = rel.condition.refs | fields_read(rel.variable, outer_accesses([rel.condition]))
    read &= first_fields(left.width)
    texts = [cast(fields_of(left)[f], types.VARCHAR) for f in signed_fields(left, read, rel)]
    keyed = computing(left, [*fields_of(left), *texts])
    fields = [*ordinals(read), *range(left.width, keyed.width)]
    pairs = Join(domain(keyed, field_set(fields)), right, TRUE) if fields else right
    kept = positions(ordinals(read)) | {left.width + i: len(fields) + i for i in range(right.width)}
    condition = moved_condition(rel.condition, rel.variable, kept, pairs)
    if rel.kind == "left_mark":
        decided = _project(pairs, [*fields_of(pairs), condition], rel.variable)
    else:
        decided = _filter(pairs, condition, rel.variable)
    lefts, rights = construct.join_fields(keyed, decided)
    terms = [same(lefts[field], ref) for field, ref in zip(fields, rights, strict=False)]
    joined = Join(keyed, decided, and_([*terms, *rights[pairs.width :]]), rel.kind)
    values = range(left.width, keyed.width + len(fields) * (rel.kind == "left"))
    return construct.select(joined, (i for i in range(joined.width) if i not in values), VERBATIM)


def _full_join(rel: Join) -> RelNode:
    mirrored, places = swapped(rel)
    condition = moved_condition(rel.condition, rel.variable, places, mirrored)
    lonely = _outer_join(Join(rel.right, rel.left, condition, "anti", rel.variable))
    padded = computing(lonely, [*map(null, rel.left.row_type.types), *fields_of(lonely)])
    return Union((_outer_join(rel.replace(kind="left")), padded), True)


def moved_condition(
    condition: RexNode, variable: int | None, places: Sequence[int] | dict[int, int], row: RelNode
) -> RexNode:
    """The condition over `row`, where field `i` is at `places[i]`, for its sub-queries too."""
    condition = remap(condition, places)
    if variable is None:
        return condition
    moved = RexCorrelVariable(variable, row.row_type)
    return rebinder(variable, lambda x: RexFieldAccess(moved, places[x.index])).expression(
        condition
    )


def _limit(rel: Sort) -> RelNode:
    input, order = (rel.input, rel.order) if rel.order else with_order_fields(rel.input)
    kept = remove_sub_queries(limit_by_numbering(rel.replace(input=input, order=order)))
    return construct.select(Sort(kept, order) if order else kept, range(rel.width), VERBATIM)


def _table_function(rel: TableFunctionScan) -> RelNode:
    """Its arguments are computed first, as one row."""
    outer = OuterRows(construct.ONE_ROW, None)
    (invocation,) = _values(outer, [rel.invocation])
    row = RexCorrelVariable(fresh_serial(), outer.rel.row_type)
    scan = rel.replace(invocation=map_fields(invocation, lambda x: RexFieldAccess(row, x.index)))
    joined = construct.correlate(outer.rel, scan, "inner", row.id)
    return construct.select(joined, range(outer.rel.width, joined.width), VERBATIM)


def _marked(rel: ConditionalCorrelate) -> RelNode:
    """The mark is `TRUE IN (SELECT condition FROM right)`."""
    query = RexSubQuery("EXISTS", rel.right)
    if rel.condition is not TRUE:
        test = seen_from_right(rel.condition, rel.left, rel.variable)
        query = RexSubQuery("IN", computing(rel.right, [test]), (TRUE,))
    marked = _project(rel.left, [*fields_of(rel.left), query], rel.variable)
    return construct.rename(marked, rel.row_type.names, VERBATIM)


def _correlate(rel: Correlate) -> RelNode:
    parts = Decorrelator(rel.left, rel.variable).correlated_parts(rel.right)
    if not all(isinstance(part, LIFTABLE) for part in parts):
        return rel
    outer = OuterRows(rel.left, rel.variable)
    if rel.kind in ("semi", "anti"):
        outer.keep(RexSubQuery("EXISTS", rel.right), rel.kind == "semi")
        return computing(outer.rel, list(fields_of(outer.rel)[: rel.width]))
    is_single = max_rows(rel.right) <= 1 and (rel.kind == "left" or min_rows(rel.right) == 1)
    columns = outer.row(rel.right) if is_single else outer.join(rel.right, rel.kind)
    exprs = map(_as_type_of, fields_of(rel), [*fields_of(rel.left), *columns])
    return construct.project(outer.rel, list(exprs), rel.row_type.names, settings=VERBATIM)
