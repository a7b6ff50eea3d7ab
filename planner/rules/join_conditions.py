"""What a join's condition implies, and other ways to say it."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from planner import construct
from planner.conditions import equal_fields, join_key, side_of, swapped
from planner.construct import Settings
from planner.construct.joins import null_safe_equality
from planner.matching import rule
from planner.metadata.bounds import max_rows
from planner.metadata.predicates import predicates
from planner.nodes import Filter, Join, RelNode, Union, fields_of
from planner.nodes.joins import pads_left, pads_right
from planner.rewriting.filtering import NARROWS_LEFT, NARROWS_RIGHT, implied_on
from planner.rewriting.layers import padded
from planner.rules.join_sides import by_side
from rex import types
from rex.calls import (
    and_,
    conjuncts,
    disjuncts,
    equals,
    is_call,
    is_not_null,
    is_null,
    or_,
    predicate,
)
from rex.fields import field_set, first_fields, ordinals, rewriter, substitute
from rex.functions.comparison import IS_NOT_DISTINCT_FROM
from rex.functions.logic import COALESCE, IS_NOT_TRUE
from rex.literals import converted, literal
from rex.nodes import CORRELATED, FALLIBLE, SUB_QUERY, TRUE, VOLATILE, RexCall, RexInputRef, RexNode
from rex.search import search_of
from rex.simplify import Simplifier, simplify
from rex.simplify.padding import is_untrue_without

_MAX_COPIES = 16


@rule(Join)
def join_push_transitive_predicates(rel: Join) -> RelNode | None:
    """R ⋈(a = b) S = R ⋈(a = b) Filter(S, p(b)), where p(a) holds in R; and the other way round

    >>> show("SELECT * FROM (SELECT * FROM dept WHERE id > 1) d JOIN emp ON d.id = dept")
    Join(condition=[=($0, $4)], joinType=[inner])
      Filter(condition=[>($0, 1)])
        Scan(dept)
      Filter(condition=[>($1, 1)])
        Scan(emp)
    """
    pairs, (left, right) = equal_fields(rel), rel.inputs
    lefts = _carried([(b, a) for a, b in pairs], right, left) if rel.kind in NARROWS_LEFT else []
    rights = _carried(pairs, left, right) if rel.kind in NARROWS_RIGHT else []
    return rel.with_inputs([_narrowed(left, lefts), _narrowed(right, rights)])


def _carried(pairs: Sequence[tuple[int, int]], source: RelNode, target: RelNode) -> list[RexNode]:
    """What is known of fields of `source`, said of the fields of `target` that equal them."""
    found = []
    for term in predicates(source):
        search = search_of(term)
        only_compares = search is not None and isinstance(search.operand, RexInputRef)
        read = ordinals(term.refs)
        options = [
            [
                fields_of(target)[b]
                for a, b in pairs
                if a == field
                if only_compares or _is_same(fields_of(source)[a], fields_of(target)[b])
            ]
            for field in read
        ]
        for refs in itertools.islice(itertools.product(*options), _MAX_COPIES):
            found.append(substitute(term, dict(zip(read, refs, strict=True))))
    return found


def _is_same(a: RexNode, b: RexNode) -> bool:
    """Whether no function can tell equal values apart, as one could 1.0 from 1, or 0 from -0."""
    return a.type.is_like(b.type) and a.type.name not in types.APPROXIMATE and not a.type.types


def _narrowed(rel: RelNode, terms: list[RexNode]) -> RelNode:
    """A filter of those terms that are not known to hold, which a rule would add for ever."""
    if not terms or max_rows(rel) == 0:
        return rel
    known, wanted = Simplifier(predicates(rel)), conjuncts(simplify(and_(terms), False))
    # The text ignores whether a term may be UNKNOWN, which differs from side to side.
    said = set(map(str, predicates(rel)))
    new = (x for x in wanted if str(x) not in said and known.simplify(x, False) is not TRUE)
    return construct.filter(rel, new)


@rule(Join)
def join_derive_is_not_null_filter_rule(rel: Join) -> RelNode | None:
    """R ⋈p S = Filter(R, a IS NOT NULL) ⋈p S, where p cannot hold if a is NULL; and so for S

    >>> show("SELECT * FROM emp JOIN sale ON sal > price")
    Join(condition=[>($3, $6)], joinType=[inner])
      Filter(condition=[IS NOT NULL($3)])
        Scan(emp)
      Filter(condition=[IS NOT NULL($2)])
        Scan(sale)
    """
    if rel.kind != "inner":
        return None
    read = ordinals(rel.condition.refs)
    needed = field_set(i for i in read if is_untrue_without(rel.condition, field_set([i])))
    return rel.with_inputs(
        _narrowed(input, [is_not_null(fields_of(input)[i]) for i in ordinals(fields)])
        for input, fields in zip(rel.inputs, by_side(rel, needed), strict=True)
    )


@rule(Join)
def join_extract_filter(rel: Join) -> RelNode | None:
    """R ⋈p S = Filter(R × S, p)

    >>> show("SELECT * FROM emp JOIN dept ON dept = dept.id")
    Filter(condition=[=($1, $4)])
      Join(condition=[true], joinType=[inner])
        Scan(emp)
        Scan(dept)
    """
    if rel.kind != "inner" or rel.condition is TRUE:
        return None
    return construct.filter(Join(rel.left, rel.right, TRUE), [rel.condition], rel.variable)


@rule(Join)
def join_push_expressions(rel: Join) -> RelNode | None:
    """R ⋈(e = f) S = Project(R, *, e) ⋈ Project(S, *, f), on those columns, which it then drops

    >>> show("SELECT * FROM emp JOIN sale ON (sal > 20) = (qty > 2)")
    Project(id=[$0], dept=[$1], boss=[$2], sal=[$3], emp=[$5], qty=[$6], price=[$7])
      Join(condition=[=($4, $8)], joinType=[inner])
        Project(id=[$0], dept=[$1], boss=[$2], sal=[$3], $f4=[>($3, 20)])
          Scan(emp)
        Project(emp=[$0], qty=[$1], price=[$2], $f3=[>($1, 2)])
          Scan(sale)
    """
    # A key would be computed even if the other side has no rows.
    if rel.condition.flags & FALLIBLE:
        return None
    settings = Settings(push_join_condition=True, simplify=False, bloat=-1)
    pushed = construct.join(rel.left, rel.right, rel.kind, [rel.condition], rel.variable, settings)
    return None if isinstance(pushed, Join) else pushed


@rule(Join)
def join_condition_expand_is_not_distinct_from(rel: Join) -> RelNode | None:
    """`a IS NOT DISTINCT FROM b` = `COALESCE(a, z) = COALESCE(b, z) AND a IS NULL = b IS NULL`

    That suits a source that can join only by equality.

    >>> show("SELECT * FROM emp JOIN sale ON sal IS NOT DISTINCT FROM price")
    Join(condition=[AND(=(COALESCE($3, 0), COALESCE($6, 0)), =(IS NULL($3), IS NULL($6)))], joinType=[inner])
      Scan(emp)
      Scan(sale)
    """  # noqa: E501

    def expanded(expr: RexNode) -> RexNode | None:
        if not is_call(expr, IS_NOT_DISTINCT_FROM) or expr.flags & (VOLATILE | SUB_QUERY):
            return None
        a, b = expr.operands
        filler = {"STRING": "", "NUMBER": 0, "BOOLEAN": False}.get(a.type.family)
        if filler is None or not a.type.is_like(b.type):
            return None
        zero = literal(filler) if a.type.name == "VARCHAR" else converted(literal(filler), a.type)
        assert zero
        filled = (RexCall(COALESCE, (x, zero), a.type.with_nullable(False)) for x in (a, b))
        return and_([equals(*filled), equals(is_null(a), is_null(b))])

    return rel.map_expressions(rewriter(expanded))


@rule(Join)
def join_expand_or_to_union_rule(rel: Join) -> RelNode | None:
    """R ⋈(p OR q) S = (R ⋈p S) ⊎ (R ⋈(q AND p IS NOT TRUE) S), so that each can be a hash join

    The rows that an outer join pads come from anti joins.

    >>> show("SELECT * FROM emp JOIN sale ON id = emp OR sal = price")
    Union(all=[true])
      Join(condition=[=($0, $4)], joinType=[inner])
        Scan(emp)
        Scan(sale)
      Join(condition=[AND(=($3, $6), IS NOT TRUE(=($0, $4)))], joinType=[inner])
        Scan(emp)
        Scan(sale)
    """
    # Each input is read several times, and each option is tried on pairs that it never saw.
    if rel.flags & VOLATILE or rel.condition.flags & (FALLIBLE | SUB_QUERY | CORRELATED):
        return None
    options: list[RexNode] = []
    runs = itertools.groupby(disjuncts(rel.condition), lambda x: _has_key(x, rel.left.width))
    for has_key, run in runs:
        options += run if has_key else [or_(run)]
    if len(options) < 2 or rel.kind in ("semi", "left_mark"):
        return None
    if rel.kind == "anti":
        return _unmatched(rel, options)
    missed = [predicate(IS_NOT_TRUE, option) for option in options]
    parts = [
        construct.join(rel.left, rel.right, "inner", [option, *missed[:i]])
        for i, option in enumerate(options)
    ]
    if pads_right(rel.kind):
        parts.append(padded(_unmatched(rel, options), rel, True))
    if pads_left(rel.kind):
        mirrors = [swapped(rel.replace(condition=option))[0] for option in options]
        parts.append(padded(_unmatched(mirrors[0], [x.condition for x in mirrors]), rel, False))
    return Union(tuple(parts), True)


def _has_key(option: RexNode, width: int) -> bool:
    """Whether it equates the two sides, and does not compare them in any other way."""
    across = [term for term in conjuncts(option) if side_of(term, width) == "both"]
    return bool(across) and all(join_key(null_safe_equality(term), width) for term in across)


def _unmatched(join: Join, options: Sequence[RexNode]) -> RelNode:
    rows = join.left
    for option in options:
        rows = construct.join(rows, join.right, "anti", [option])
    return rows


def _with_implied(rel: Filter | Join, parts: Sequence[RelNode]) -> RelNode | None:
    """Adds what each OR in the condition implies of each of `parts`, which lie side by side."""
    terms, implied, start = conjuncts(rel.condition), list[RexNode](), 0
    known = predicates(rel.input if isinstance(rel, Filter) else Join(rel.left, rel.right, TRUE))
    for part in parts:
        fields, start = first_fields(part.width) << start, start + part.width
        implied += [x for term in terms for x in implied_on(term, fields)]
    new = [x for term in implied for x in conjuncts(term) if x not in terms and x not in known]
    return rel.replace(condition=and_([*terms, *new])) if new else None


def _tables(rel: RelNode) -> list[RelNode]:
    """The inputs of a tree of joins, from left to right."""
    found, pending = [], [rel]
    while pending:
        rel = pending.pop()
        if isinstance(rel, Join) and rel.kind in ("inner", "left", "right", "full"):
            pending += [rel.right, rel.left]
        else:
            found.append(rel)
    return found


@rule(Filter, Join)
def expand_filter_disjunction_local(rel: Filter) -> RelNode | None:
    """Filter(R ⋈ S, (r AND s) OR (r2 AND s2)) also has the terms `r OR r2` and `s OR s2`

    Those can then be pushed down.

    >>> show("SELECT * FROM dept, sale WHERE (id = 1 AND qty = 2) OR (budget = 0 AND price > 5)")
    Filter(condition=[AND(OR(AND(=($0, 1), =($4, 2)), AND(=($2, 0), >($5, 5))), OR(=($0, 1), =($2, 0)), OR(=($4, 2), >($5, 5)))])
      Join(condition=[true], joinType=[inner])
        Scan(dept)
        Scan(sale)
    """  # noqa: E501
    return _with_implied(rel, rel.input.inputs)


@rule(Join)
def expand_join_disjunction_local(rel: Join) -> RelNode | None:
    """As EXPAND_FILTER_DISJUNCTION_LOCAL, for the condition of a join.

    >>> show("SELECT * FROM dept JOIN sale ON (id = 1 AND qty = 2) OR (budget = 0 AND price > 5)")
    Join(condition=[AND(OR(AND(=($0, 1), =($4, 2)), AND(=($2, 0), >($5, 5))), OR(=($0, 1), =($2, 0)), OR(=($4, 2), >($5, 5)))], joinType=[inner])
      Scan(dept)
      Scan(sale)
    """  # noqa: E501
    return _with_implied(rel, rel.inputs)


@rule(Filter, Join)
def expand_filter_disjunction_global(rel: Filter) -> RelNode | None:
    """As EXPAND_FILTER_DISJUNCTION_LOCAL, with a term for each input of a whole tree of joins.

    >>> show("SELECT * FROM dept, emp, sale WHERE budget = 0 AND qty = 2 OR sal = 9 AND qty > 4")
    Filter(condition=[AND(OR(AND(=($2, 0), =($8, 2)), AND(=($6, 9), >($8, 4))), OR(=($8, 2), >($8, 4)))])
      Join(condition=[true], joinType=[inner])
        Join(condition=[true], joinType=[inner])
          Scan(dept)
          Scan(emp)
        Scan(sale)
    """  # noqa: E501
    return _with_implied(rel, _tables(rel.input))


@rule(Join)
def expand_join_disjunction_global(rel: Join) -> RelNode | None:
    """As EXPAND_FILTER_DISJUNCTION_GLOBAL, for the condition of a join.

    >>> show("SELECT * FROM dept JOIN sale ON (id = 1 AND qty = 2) OR (budget = 0 AND qty = 5)")
    Join(condition=[AND(OR(AND(=($0, 1), =($4, 2)), AND(=($2, 0), =($4, 5))), OR(=($0, 1), =($2, 0)), OR(=($4, 2), =($4, 5)))], joinType=[inner])
      Scan(dept)
      Scan(sale)
    """  # noqa: E501
    return _with_implied(rel, [*_tables(rel.left), *_tables(rel.right)])
