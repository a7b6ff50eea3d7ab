"""A database's part of a plan as SQL, with gaps for what is known only when it runs."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from planner import nodes
from planner.metadata.needs import needed_fields
from planner.metadata.origins import column_origins
from planner.nodes import RelNode
from planner.tables import TableDescription
from planner.volcano import Converter
from relbuilder.adapters.databases.database import Database, Rows, Usage
from relbuilder.adapters.databases.sent_rows import is_repeated, with_opaque_choices
from relbuilder.adapters.databases.table import DatabaseTable
from relbuilder.engines.execution import Run
from relbuilder.engines.gaps import Constant, WithGaps, filled
from relbuilder.engines.operators import own_inputs
from relbuilder.sql_writer import Sql
from relbuilder.sql_writer.exact import listed_field
from relbuilder.sql_writer.fences import fenced, is_delicate
from relbuilder.sql_writer.statement import query_for_engine
from rex.fields import fields_used, ordinals
from rex.nodes import DYNAMIC
from rex.traversal import postorder


class Given(NamedTuple):
    """What one run fills the gaps from."""

    run: Run
    connection: Any
    rows: Mapping[RelNode, Rows]


class Gap(NamedTuple):
    fill: Callable[[Given], str]
    shown: str | TableDescription = "?"


class Query(WithGaps[Gap]):
    """Rows and keys from elsewhere are written as constants too: COPY takes no parameters."""

    has_table_names = False

    def __init__(self, plan: RelNode, database: Database) -> None:
        super().__init__(database.dialect)
        self.plan, self.database, self.row_type = plan, database, plan.row_type
        self._operators = postorder([plan], own_inputs)
        self.converters = [x for x in self._operators if isinstance(x, Converter)]
        done: dict[RelNode, RelNode] = {x: x for x in self.converters}
        for rel in self._operators:
            if rel not in done:
                done[rel] = fenced(rel.with_inputs([done[x] for x in rel.inputs]), database.dialect)
        written = with_opaque_choices(done[plan])
        self._written = postorder([written], own_inputs)
        self._text = query_for_engine(written, database.dialect, self)

    @property
    def has_values(self) -> bool:
        """Whether it has parameters or inputs."""
        exprs = (
            x for rel in self._operators if not isinstance(rel, nodes.Sort) for x in rel.expressions
        )
        return bool(self.converters) or any(x.flags & DYNAMIC for x in exprs)

    @functools.cached_property
    def labels(self) -> list[str]:
        """What an error calls each column of the result."""
        labels = []
        for field, name in enumerate(self.row_type.names):
            origins = [x for x in column_origins(self.plan, field) if not x.is_derived]
            stored = (
                f'column "{x.table.row_type.names[x.column]}" of table "{x.table.name[-1]}"'
                for x in origins
            )
            labels.append(" or ".join(dict.fromkeys(stored)) or f'column "{name}"')
        return labels

    def text(self, given: Given) -> str:
        @functools.cache
        def fill(number: int) -> str:
            gap = self.gaps[number]
            return gap.sql(given.run.context) if isinstance(gap, Constant) else gap.fill(given)

        text = filled(self._text, fill)
        if len(text.encode()) > self.database.longest_query:
            raise self.database.dialect.lacks("a query of this length")
        return text

    def readable(self, tables: Mapping[tuple[str, ...], DatabaseTable]) -> str:
        def show(number: int) -> str:
            gap = self.gaps[number]
            shown = "?" if isinstance(gap, Constant) else gap.shown
            if isinstance(shown, str):
                return shown
            table = tables.get(shown.name)
            return self._source(table, shown, None) if table else self.database.name(*shown.name)

        return filled(self._text, show)

    def relation(self, rel: RelNode) -> str | None:
        if isinstance(rel, Converter):
            return self.gap(Gap(lambda at: self.database.relation(at.rows[rel], rel.row_type)))
        if not isinstance(rel, nodes.TableScan):
            return None

        def source(at: Given) -> str:
            table = at.run.find_table(rel.table)
            assert isinstance(table, DatabaseTable)
            return self._source(table, rel.table, at.connection)

        return self.gap(Gap(source, rel.table))

    def key_list(self, join: nodes.Join) -> tuple[int, Callable[[Sql], Sql]] | None:
        field = listed_field(join) if isinstance(join.right, Converter) else None
        if field is None:
            return None
        type, database = join.left.row_type.types[field], self.database

        def keys(at: Given) -> str:
            fitting = database.dialect.possible([key for (key,) in at.rows[join.right]], type)
            return database.key_list(fitting, type)

        listed = Sql(self.gap(Gap(keys)))

        def test(value: Sql) -> Sql:
            found = database.dialect.among_keys(value, type, listed)
            is_known = is_repeated(join, self._written)
            return Sql(f"COALESCE({found.text}, FALSE)") if is_known else found

        return field, test

    def _source(self, table: DatabaseTable, described: TableDescription, connection: Any) -> str:
        return self.database.source(connection, table.path, table.layout, self._usages[described])

    @functools.cached_property
    def _usages(self) -> dict[TableDescription, Usage]:
        operators = self._operators
        needed = needed_fields(operators)
        delicate = any(is_delicate(x, self.database.dialect) for x in operators)
        searched, joined = (
            _stored_fields([x for x in operators if isinstance(x, kind)])
            for kind in (nodes.Filter | nodes.Sort | nodes.Join, nodes.Join)
        )
        return {
            x.table: Usage(needed[x], searched[x.table], joined[x.table], delicate)
            for x in operators
            if isinstance(x, nodes.TableScan)
        }


def _stored_fields(operators: Sequence[RelNode]) -> Mapping[TableDescription, int]:
    """The columns of each table that these operators compare."""
    found: dict[TableDescription, int] = defaultdict(int)
    for rel in operators:
        inputs = [(input, field) for input in rel.inputs for field in range(input.width)]
        read = ordinals(fields_used(rel.expressions))
        for position in [key.index for key in rel.order] if isinstance(rel, nodes.Sort) else read:
            for origin in column_origins(*inputs[position]):
                found[origin.table] |= (not origin.is_derived) << origin.column
    return found
