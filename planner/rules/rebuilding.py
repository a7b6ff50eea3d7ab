"""Making the operators that many rules put on top of their result."""

from __future__ import annotations

from collections.abc import Sequence

from planner import construct
from planner.construct import Settings
from planner.construct.rows import Names
from planner.nodes import Join, Project, RelNode, fields_of
from rex.literals import null
from rex.nodes import RexNode

#: A rule does not reach into its inputs: PROJECT_MERGE and PROJECT_VALUES_MERGE are for that.
UNMERGED = Settings(bloat=-1, simplify_values=False)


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
