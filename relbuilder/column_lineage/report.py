"""The lineage of a plan, by the names of tables and columns."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, get_args

import attrs

from planner.nodes import RelNode, TableModify, TableScan
from planner.nodes.base import checked_plan
from relbuilder.column_lineage.flow import Field, Flow, Role


class SourceColumn(NamedTuple):
    """A column of a table. The table's name has its schemas before it, with dots between."""

    table: str
    column: str

    def __repr__(self) -> str:
        return f"{self.table}.{self.column}"


@attrs.frozen(repr=False)
class Lineage:
    """Where a plan's values come from, and what else decides its rows. Lists are sorted."""

    #: For each output column, the columns from which its values are copied or computed.
    columns: dict[str, list[SourceColumn]]
    #: For each of "filter", "join", "group" and "order", all the columns that are used so.
    roles: dict[Role, list[SourceColumn]]

    @property
    def indirect(self) -> dict[SourceColumn, list[Role]]:
        """The columns that have a role and reach no output column, each with its roles."""
        direct = {column for found in self.columns.values() for column in found}
        others = {column for found in self.roles.values() for column in found} - direct
        return {x: [role for role in self.roles if x in self.roles[role]] for x in sorted(others)}

    def __repr__(self) -> str:
        indirect = self.indirect
        only = {role: [x for x in found if x in indirect] for role, found in self.roles.items()}
        lines = [
            f"{name} <- {_listed(found) or '(no column)'}" for name, found in self.columns.items()
        ]
        lines += [f"only to {role}: {_listed(found)}" for role, found in only.items() if found]
        return "\n".join(lines)


def _listed(columns: list[SourceColumn]) -> str:
    return ", ".join(map(str, columns))


def lineage(plan: RelNode) -> Lineage:
    """For each output column its source columns, and apart from them those that shape the rows.

    For an INSERT or UPDATE, the output columns are those that it writes.

    >>> from relbuilder.sample import connect_sample
    >>> lineage(connect_sample().plan("SELECT price * 2 AS p FROM book WHERE genre = 'novel'"))
    p <- book.price
    only to filter: book.genre
    """
    flow = Flow(checked_plan(plan))

    def columns(fields: Iterable[Field]) -> list[SourceColumn]:
        return sorted(
            {
                SourceColumn(".".join(rel.table.name), rel.row_type.names[field])
                for rel, field in flow.behind(fields)
                if isinstance(rel, TableScan) and not rel.table.is_transient
            }
        )

    used: dict[Role, list[Field]] = {role: [] for role in get_args(Role)}
    for role, fields in flow.influences():
        used[role] += fields
    outputs = {name: columns(fields) for name, fields in _outputs(plan).items()}
    return Lineage(outputs, {role: columns(fields) for role, fields in used.items()})


def _outputs(plan: RelNode) -> dict[str, list[Field]]:
    if not isinstance(plan, TableModify):
        return {name: [(plan, i)] for i, name in enumerate(plan.row_type.names)}
    names, input = plan.table.row_type.names, plan.input
    inserts = plan.operation == "INSERT" or plan.inserts
    written = {name: [(input, i)] for i, name in enumerate(names) if inserts}
    for i, column in enumerate(plan.columns, len(names) * (1 + plan.inserts)):
        written.setdefault(names[column], []).append((input, i))
    return written
