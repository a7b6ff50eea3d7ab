"""What the tables declare of their rows, on which an answer may rely."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from planner import construct
from planner.names import matching
from planner.nodes import Filter, RelNode, TableScan, fields_of
from planner.tables import Table, TableDescription
from relbuilder.adapters.databases.table import DatabaseTable
from relbuilder.adapters.memory import MemoryTable
from relbuilder.adapters.modifiable import Columns
from relbuilder.catalog import Catalog
from relbuilder.connection import Connection
from relbuilder.counterexamples import counterexample
from relbuilder.counterexamples.constraints import Constraints, Reference, references_in
from relbuilder.counterexamples.databases import Name, Row, tables_of
from relbuilder.counterexamples.mending import Mender
from rex import and_, call, cast, or_
from rex.compiler import row_function
from rex.errors import DataError, ProgrammingError
from rex.fields import field_set, map_fields
from rex.nodes import FALSE, RexInputRef, RexNode


def given_references(db: Connection, references: Mapping[str, str]) -> list[Reference]:
    """Raises for a table that is misspelt, which the search would take for one that is not read."""
    columns = (column for pair in references.items() for column in pair)
    paths = dict.fromkeys(
        tuple(x.split(".")[:-1]) for x in map(str.upper if db.dialect.is_calcite else str, columns)
    )
    with db.turns.lock:
        return references_in(references, tables_of(db.catalog.scan(x)[1] for x in paths if x))


def declared(db: Connection, plans: Sequence[RelNode], given: Sequence[Reference]) -> Constraints:
    """The constraints of the tables that the plans read, and the `given` ones."""
    tables = tables_of(plans)
    references, checks, unique, hints = list[Reference](), {}, {}, []
    with db.turns.lock, db.catalog.using(()):  # These are full names.
        for name, described in tables.items():
            table, reached = db.catalog.find(name)[1], _reached(db.catalog, described, given)
            references += [each for each in reached if each.parent in tables]
            if keys := [key for key in _unique(table) if key not in described.keys]:
                unique[name] = keys
            inherited = (x for each in reached for x in _inherited(db.catalog, described, each))
            conditions = [*_checks(table), *inherited]
            if conditions and (nearest := _keeper(table, described, conditions)):
                checks[name] = nearest
            # A NULL in any one column of a foreign key frees the others.
            freeing = dict.fromkeys(i for x in reached if x.fields[1:] for i in x.fields)
            if conditions or freeing:
                rows = Filter(TableScan(described), and_(conditions))
                hints.append(construct.project(rows, [fields_of(rows)[i] for i in freeing]))
    return Constraints(tables, references, checks, unique, hints)


def _unique(table: object) -> Sequence[Columns]:
    if isinstance(table, DatabaseTable):
        return table.layout.unique
    return table.unique if isinstance(table, MemoryTable) else ()


def _checks(table: object) -> list[RexNode]:
    return [check.condition for check in table.checks] if isinstance(table, MemoryTable) else []


def _foreign_keys(catalog: Catalog, name: Name, given: Sequence[Reference]) -> Iterator[Reference]:
    """CREATE TABLE does not check a foreign key, so one may name what is not there."""
    yield from (each for each in given if each.child == name)
    table = catalog.find(name)[1]
    if not isinstance(table, MemoryTable):
        return
    for key in table.foreign_keys:
        with contextlib.suppress(ProgrammingError), catalog.using(name[:-1]):
            parent, other = catalog.find(key.table)
            if isinstance(other, Table):
                primary_key = other.primary_key if isinstance(other, MemoryTable) else ()
                targets = _places(other, key.targets) if key.targets else primary_key
                if targets and len(fields := _places(table, key.columns)) == len(targets):
                    yield Reference(name, fields, parent, targets)


def _places(table: Table, columns: Iterable[str]) -> Columns:
    found = [matching(column, table.row_type.names, True) for column in columns]
    return tuple(places[0] for places in found) if all(found) else ()


def _reached(
    catalog: Catalog, table: TableDescription, given: Sequence[Reference]
) -> list[Reference]:
    """The table's foreign keys, and those that follow: a parent's key may refer to a third."""
    name = table.name
    reached = list(_foreign_keys(catalog, name, given))
    for _, fields, parent, targets in reached:  # It grows meanwhile.
        own = dict(zip(targets, fields, strict=True))
        for onward in _foreign_keys(catalog, parent, given):
            # A row with a NULL in one of the other fields has no parent.
            others = (own[i] for i in own.keys() - set(onward.fields))
            may_be_null = any(table.row_type.types[i].nullable for i in others)
            if own.keys() >= set(onward.fields) and not may_be_null:
                implied = onward._replace(child=name, fields=tuple(own[i] for i in onward.fields))
                reached += [implied] * (implied not in reached)
    return reached


def _inherited(catalog: Catalog, child: TableDescription, reference: Reference) -> list[RexNode]:
    """The parent's checks of its key alone, as checks of the child's row."""
    refs = [RexInputRef(i, child.row_type.types[i]) for i in reference.fields]
    own = dict(zip(reference.targets, refs, strict=True))
    has_no_parent = [call("IS NULL", ref) for ref in refs if ref.type.nullable]

    def in_child(ref: RexInputRef) -> RexNode:
        return cast(own[ref.index], ref.type)

    checks = _checks(catalog.find(reference.parent)[1])
    of_key = (x for x in checks if not x.refs & ~field_set(own))
    return [or_([*has_no_parent, map_fields(x, in_child)]) for x in of_key]


def _keeper(
    table: object, described: TableDescription, conditions: list[RexNode]
) -> Callable[[Row], Row] | None:
    """What gives the nearest row that passes the checks, if any row is found that does."""
    test = and_([call("IS NOT FALSE", x) for x in conditions])
    passes = row_function(test)

    def allows(row: Row) -> bool:
        with contextlib.suppress(DataError):
            return bool(passes(row))
        return False

    own = table.scan() if isinstance(table, MemoryTable) else ()
    if not (example := next(filter(allows, own), None)):
        if not (found := counterexample(*(Filter(TableScan(described), x) for x in (test, FALSE)))):
            return None
        [[example]] = found.tables.values()
    return Mender(test, allows, example, described.row_type.types)
