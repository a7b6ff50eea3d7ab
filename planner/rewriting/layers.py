"""Putting a Project on top of a rewritten plan.

The builder's constructor merges a new Project into the one below. A rewrite must change only what
it has matched, so each of these settings turns off some of that.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.construct import Settings
from planner.construct.rows import Names
from planner.nodes import Join, Project, RelNode, fields_of
from rex.casts import cast_exactly
from rex.literals import null
from rex.nodes import RexNode

#: A rule does not reach into its inputs: PROJECT_MERGE and PROJECT_VALUES_MERGE are for that.
UNMERGED = Settings(bloat=-1, simplify_values=False)
#: Nor does an Aggregate drop its input's unread columns, or any operator add a column.
LAYERED = Settings(
    bloat=-1,
    simplify_values=False,
    prune_input_of_aggregate=False,
    prevent_empty_field_list=False,
    count_rows=False,
)
#: Makes just the node that is asked for. A merge could copy a part of a shared sub-plan.
VERBATIM = Settings(simplify=False, bloat=-1, simplify_values=False)


def projected(
    input: RelNode, exprs: Sequence[RexNode], names: Names = (), variable: int | None = None
) -> RelNode:
    """A Project of simplified `exprs`, or `input` itself if they are its fields."""
    return construct.project(input, exprs, names, variable, UNMERGED, keep_names=False)


def reprojected(rel: Project, input: RelNode, exprs: Sequence[RexNode]) -> RelNode:
    """What stands for `rel` once it computes `exprs` over `input`."""
    return projected(input, exprs, rel.names, rel.variable)


def padded(rows: RelNode, join: Join, is_left: bool, names: Names = ()) -> RelNode:
    """Rows of one input of an outer join, beside NULLs in the place of the other."""
    nulls = list(map(null, (join.right if is_left else join.left).row_type.types))
    own = fields_of(rows)
    return projected(rows, [*own, *nulls] if is_left else [*nulls, *own], names)


def layer(input: RelNode, exprs: Sequence[RexNode], names: Names = ()) -> RelNode:
    """A Project of its own above `input`, unless it would change nothing."""
    return construct.project(input, exprs, names, settings=LAYERED)


def in_place_of(rel: RelNode, input: RelNode, exprs: Sequence[RexNode]) -> RelNode:
    """`exprs` over `input`, with the names and types of `rel`."""
    return layer(input, list(map(cast_exactly, exprs, rel.row_type.types)), rel.row_type.names)


def computing(input: RelNode, exprs: list[RexNode]) -> RelNode:
    """A Project of `exprs`, or `input` itself if they are its fields."""
    return construct.project(input, exprs, settings=VERBATIM)
