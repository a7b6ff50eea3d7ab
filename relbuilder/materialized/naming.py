"""A view's place in the catalog, and the plan that its definition stands for there."""

from __future__ import annotations

from collections.abc import Callable

from planner import construct
from planner.names import unique_names
from planner.nodes import Delta, RelNode, TableModify
from relbuilder.catalog import Catalog
from relbuilder.connection.parameters import declared_in
from relbuilder.dialects import dialect_named
from relbuilder.logical_plans import logical_plan
from relbuilder.materialized.view import Definition, MaterializedView
from rex.errors import ProgrammingError
from rex.nodes import VOLATILE


def query_of(
    definition: Definition, given: RelNode | None, catalog: Catalog
) -> Callable[[], RelNode]:
    def query() -> RelNode:
        dialect = dialect_named(definition.dialect)
        plan = (
            logical_plan(given)
            if given
            else catalog.plan_view(definition.sql or "", definition.schema, dialect)
        )
        if declared_in(plan) or any(isinstance(x, TableModify | Delta) for x in plan.walk()):
            raise ProgrammingError(
                "a materialized view is a query with no parameters and no STREAM"
            )
        if plan.flags & VOLATILE:
            hint = "keep one draw of it with CREATE TABLE ... AS"
            raise ProgrammingError("a materialized view cannot be random", hint)
        names = definition.columns or plan.row_type.names
        if len(names) != plan.width:
            raise ProgrammingError(f"the view has {plan.width} column(s), and {len(names)} name(s)")
        return construct.rename(plan, unique_names(names))

    return query


def add_view(view: MaterializedView, catalog: Catalog, undoable: bool) -> None:
    *path, name = view.definition.name
    with catalog.using(()):
        tables = catalog.schema(path).tables
    if name in tables and not isinstance(tables[name], MaterializedView):
        raise ProgrammingError(f'"{name}" exists already', "DROP it first, or choose another name")
    catalog.put(tables, name, view, undoable)
    catalog.put(catalog.materialized, view.name, view, undoable)


def remove_view(view: MaterializedView, catalog: Catalog, undoable: bool) -> None:
    with catalog.using(()):
        found = catalog.lookup(view.definition.name, lambda schema: schema.tables)
    if found and found[0].tables[found[1]] is view:
        catalog.put(found[0].tables, found[1], None, undoable)
    catalog.put(catalog.materialized, view.name, None, undoable)
