"""Where PostgreSQL must not merge a sub-query into its reader. An OFFSET stops it.

Once it has merged them it tests conditions in any order, so a call that may fail would meet the
rows that a plan keeps from it.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner import nodes
from planner.nodes import RelNode
from planner.volcano import Converter
from relbuilder.sql_writer.clauses import harmless_first
from relbuilder.sql_writer.dialect import Dialect
from rex.fields import field_set
from rex.literals import literal
from rex.nodes import RexInputRef

#: They test nothing, so nothing of theirs can move into an input.
_PASSIVE = (nodes.Project, nodes.Sort, nodes.TableModify, nodes.TableSpool, nodes.RepeatUnion)


def is_delicate(rel: RelNode, dialect: Dialect) -> bool:
    """Whether it has a condition that may fail or is volatile."""
    return isinstance(rel, nodes.Filter | nodes.Join) and dialect.is_delicate(rel.condition)


def fenced(rel: RelNode, dialect: Dialect) -> RelNode:
    """The operator, with OFFSET 0 on each input that needs one. A converter counts as a table."""
    if isinstance(rel, nodes.Filter) and not is_bare(rel.input):
        *harmless, last = harmless_first(rel.condition, dialect)
        if harmless:
            below = fenced(rel.replace(condition=harmless[0]), dialect)
            rel = rel.replace(input=below, condition=last)
    return rel.with_inputs(
        nodes.Sort(x, (), literal(0)) if _needs_fence(rel, x, dialect) else x for x in rel.inputs
    )


def is_bare(rel: RelNode) -> bool:
    """Whether it has a row for each of a table's, so that it guards nothing."""
    while isinstance(rel, nodes.Project):
        rel = rel.input
    return isinstance(rel, nodes.TableScan | nodes.Values | Converter)


def hazards(rel: RelNode, dialect: Dialect) -> int:
    """The fields whose text, once merged into a reader, may fail for a row that was dropped."""
    projects = []
    while isinstance(rel, nodes.Project | nodes.Sort) and not _is_fence(rel):
        projects += [rel] * isinstance(rel, nodes.Project)
        rel = rel.input
    fields = 0
    for project in () if is_bare(rel) else reversed(projects):
        exprs = enumerate(project.expressions)
        fields = field_set([i for i, x in exprs if x.refs & fields or dialect.may_fail(x)])
    return fields


def _is_fence(rel: RelNode) -> bool:
    return isinstance(rel, nodes.Sort) and bool(rel.expressions)


def _needs_fence(reader: RelNode, input: RelNode, dialect: Dialect) -> bool:
    if isinstance(reader, _PASSIVE) or _is_fence(input):
        return False
    if isinstance(reader, nodes.Aggregate):
        is_misread = bool(reader.sets) and _may_be_tied(input, reader.keys)
        return is_misread or bool(hazards(input, dialect) & field_set(reader.keys))
    is_guard = is_delicate(reader, dialect) or (
        isinstance(reader, nodes.Correlate)
        and input is reader.left
        and may_fail_within(reader.right, dialect)
    )
    return (is_guard and not is_bare(input)) or bool(hazards(input, dialect))


def may_fail_within(plan: RelNode, dialect: Dialect) -> bool:
    return any(dialect.may_fail(x) for rel in plan.walk() for x in rel.expressions)


def _may_be_tied(rel: RelNode, fields: Sequence[int]) -> bool:
    """Whether a database could find that one of these fields equals another, or a constant.

    PostgreSQL before 18 goes on believing so above grouping sets, which make each NULL in turn.
    """
    pending = [(rel, fields)]
    while pending:
        rel, fields = pending.pop()
        wanted = field_set(fields)
        if isinstance(rel, nodes.Filter | nodes.Join) and not rel.condition.refs & wanted:
            width = rel.inputs[0].width
            sides = [i for i in fields if i < width], [i - width for i in fields if i >= width]
            pending += zip(rel.inputs, sides, strict=False)
        elif isinstance(rel, nodes.Project):
            read = {x.index for i in fields if isinstance(x := rel.exprs[i], RexInputRef)}
            if len(read) < len(fields):
                return True
            pending.append((rel.input, list(read)))
        elif fields and not isinstance(rel, nodes.TableScan | Converter):
            return True
    return False
