"""Moving projections down, so that the operator below carries only what is read of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from planner import construct
from planner.correlation import rebinder
from planner.matching import rule
from planner.nodes import Correlate, Filter, Join, Project, RelNode, SetOp, Union, fields_of
from planner.nodes.joins import keeps_right, pads_left, pads_right
from planner.rewriting.layers import VERBATIM, projected, reprojected
from rex.casts import cast
from rex.fields import field_set, first_fields, rewriter, shift, substitute
from rex.guards import unguarded
from rex.nodes import (
    CORRELATED,
    FALLIBLE,
    LOCAL,
    SUB_QUERY,
    VOLATILE,
    WINDOW,
    RexCall,
    RexCorrelVariable,
    RexFieldAccess,
    RexInputRef,
    RexNode,
    fresh_serial,
)
from rex.simplify.padding import is_null_without
from rex.traversal import postorder

_STAYS = VOLATILE | WINDOW | SUB_QUERY | LOCAL | CORRELATED


class _Columns:
    """What `rel` needs of one input, whose fields it numbers from `start`.

    That is some fields, and then the largest expressions of this input alone that `may_move`.
    `others` are read as well, by the operator in between.
    """

    def __init__(
        self,
        rel: Project,
        others: Sequence[RexNode],
        input: RelNode,
        start: int,
        may_move: Callable[[RexNode], object],
    ) -> None:
        own = first_fields(input.width) << start

        def moves(expr: RexNode) -> bool:
            is_own = isinstance(expr, RexCall) and expr.refs and not expr.refs & ~own
            return bool(is_own and not expr.flags & _STAYS and may_move(expr))

        parts = postorder([*rel.exprs, *others], lambda x: () if moves(x) else x.operands)
        read = field_set(x.index for x in parts if isinstance(x, RexInputRef)) & own
        self.input, self.start = input, start
        self.exprs = list(filter(moves, parts))
        self.fields = [i for i in range(input.width) if read >> start + i & 1]
        if not self.fields and not self.exprs:
            self.fields = list(range(input.width))[:1]
        named = dict(zip(rel.exprs[::-1], rel.names[::-1], strict=True))
        self._names = [named.get(expr, f"EXPR${i}") for i, expr in enumerate(self.exprs)]

    @property
    def is_everything(self) -> bool:
        return not self.exprs and len(self.fields) == self.input.width

    def project(self, input: RelNode | None = None) -> RelNode:
        """These columns, of the input or of another whose fields convert to the input's."""
        input = input or self.input
        refs = list(map(cast, fields_of(input), self.input.row_type.types))
        exprs = [refs[i] for i in self.fields]
        exprs += [substitute(shift(expr, -self.start), refs) for expr in self.exprs]
        names = [*(input.row_type.names[i] for i in self.fields), *self._names]
        return construct.project(input, exprs, names, settings=VERBATIM, force=True)


def _reading(columns: Sequence[_Columns], refs: Sequence[RexNode]) -> Callable[[RexNode], RexNode]:
    """Rewrites an expression to read `refs`, which hold these columns side by side."""
    held = [x for each in columns for x in (*(each.start + i for i in each.fields), *each.exprs)]
    found = dict(zip(held, refs, strict=False))
    return rewriter(lambda x: found.get(x.index if isinstance(x, RexInputRef) else x))


def _above(rel: Project, columns: Sequence[_Columns], input: RelNode) -> RelNode:
    return reprojected(rel, input, list(map(_reading(columns, fields_of(input)), rel.exprs)))


@rule(Project, Filter)
def project_filter_transpose(rel: Project) -> RelNode | None:
    """Project(Filter(R, p), e) = Project(Filter(Project(R, the fields that p and e read), p), e)

    >>> show("SELECT -id AS n FROM emp WHERE sal > 20")
    Project(n=[-($0)])
      Filter(condition=[>($1, 20)])
        Project(id=[$0], sal=[$3])
          Scan(emp)
    """
    below = rel.input
    assert isinstance(below, Filter)
    # A variable sees the whole row. A window is better placed by the rules for windows.
    if {rel.variable, below.variable} != {None} or any(x.flags & WINDOW for x in rel.exprs):
        return None
    columns = _Columns(rel, [below.condition], below.input, 0, lambda _: False)
    if columns.is_everything:
        return None
    narrow = columns.project()
    condition = _reading([columns], fields_of(narrow))(below.condition)
    return _above(rel, [columns], construct.filter(narrow, [condition]))


@rule(Project, SetOp)
def project_set_op_transpose(rel: Project) -> RelNode | None:
    """Project(R ⊎ S, e) = Project(R, e) ⊎ Project(S, e)

    A window must see all the rows, so only its operands move.

    >>> show("SELECT qty FROM (SELECT * FROM sale UNION ALL SELECT * FROM sale)")
    Union(all=[true])
      Project(qty=[$1])
        Scan(sale)
      Project(qty=[$1])
        Scan(sale)
    """
    below = rel.input
    assert isinstance(below, SetOp)
    # INTERSECT ALL and EXCEPT ALL compare whole rows, so no field may be lost.
    keeps_rows = isinstance(below, Union) or set(rel.exprs) == set(fields_of(below))
    # Over two equal operands, RAND() would be one shared node, drawn once for both.
    if not below.all or not keeps_rows or any(x.flags & (VOLATILE | SUB_QUERY) for x in rel.exprs):
        return None
    if not any(expr.flags & WINDOW for expr in rel.exprs):
        return below.with_inputs(_in_operand(rel, operand) for operand in below.inputs)
    always = unguarded(rel.exprs)
    columns = _Columns(rel, [], below, 0, lambda x: not x.flags & FALLIBLE or x in always)
    if columns.is_everything:
        return None
    return _above(rel, [columns], below.with_inputs(map(columns.project, below.inputs)))


def _in_operand(rel: Project, operand: RelNode) -> RelNode:
    refs = list(map(cast, fields_of(operand), rel.input.row_type.types))
    return projected(operand, [substitute(expr, refs) for expr in rel.exprs], rel.names)


def _sides(rel: Project, join: Join | Correlate, others: Sequence[RexNode]) -> list[_Columns]:
    always = unguarded(rel.exprs)

    def columns(input: RelNode, start: int, is_padded: bool, keeps_all: bool) -> _Columns:
        def may_move(expr: RexNode) -> bool:
            # It would be computed for the rows that the join drops, or that a CASE spares.
            if expr.flags & FALLIBLE and not (keeps_all and expr in always):
                return False
            # Padding makes the column NULL, so that must be what the expression gave.
            return not is_padded or is_null_without(expr, expr.refs)

        return _Columns(rel, others, input, start, may_move)

    left, right = pads_left(join.kind), pads_right(join.kind)
    return [columns(join.left, 0, left, right), columns(join.right, join.left.width, right, left)]


@rule(Project, Join)
def project_join_transpose(rel: Project) -> RelNode | None:
    """Project(R ⋈ S, e) = Project(Project(R, r) ⋈ Project(S, s), e)

    r and s are the fields, and the expressions of one side, that e and the join need.

    >>> show("SELECT sal > 20 AS rich, name FROM emp JOIN dept ON dept = dept.id")
    Project(rich=[$1], name=[$3])
      Join(condition=[=($0, $2)], joinType=[inner])
        Project(dept=[$1], rich=[>($3, 20)])
          Scan(emp)
        Project(id=[$0], name=[$1])
          Scan(dept)
    """
    join = rel.input
    assert isinstance(join, Join)
    if {rel.variable, join.variable} != {None} or join.kind == "left_mark":
        return None
    sides = _sides(rel, join, [join.condition])
    if all(side.is_everything for side in sides):
        return None
    left, right = (side.project() for side in sides)
    lefts, rights = construct.join_fields(left, right)
    condition = _reading(sides, lefts + rights)(join.condition)
    joined = join.replace(left=left, right=right, condition=condition)
    return _above(rel, sides if keeps_right(join.kind) else sides[:1], joined)


@rule(Project, Correlate)
def project_correlate_transpose(rel: Project) -> RelNode | None:
    """As PROJECT_JOIN_TRANSPOSE. The left input also keeps the fields that the right reads.

    >>> show("SELECT x FROM emp, UNNEST(ARRAY[sal]) AS t (x)")
    Project(x=[$1])
      Correlate(correlation=[$cor1], joinType=[inner], requiredColumns=[{0}])
        Project(sal=[$3])
          Scan(emp)
        Project(EXPR$0=[$0])
          Uncollect
            Project(EXPR$0=[ARRAY($cor1.sal)])
              Values(tuples=[[{ 0 }]])
    """
    join = rel.input
    assert isinstance(join, Correlate)
    if rel.variable is not None or join.kind not in ("inner", "left"):
        return None
    sides = _sides(rel, join, [fields_of(join.left)[i] for i in join.required])
    if all(side.is_everything for side in sides):
        return None
    left, right = (side.project() for side in sides)
    # The variable has another type now, and so another number.
    row = RexCorrelVariable(fresh_serial(), left.row_type)
    moved = rebinder(join.variable, lambda x: RexFieldAccess(row, sides[0].fields.index(x.index)))
    return _above(rel, sides, construct.correlate(left, moved.plan(right), join.kind, row.id))
