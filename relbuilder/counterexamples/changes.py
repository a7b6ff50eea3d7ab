"""Small random changes to a database, drawn from what the plans mention."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

from planner.metadata.needs import needed_fields
from planner.metadata.origins import column_origins
from planner.nodes import RelNode, Sort, TableScan
from planner.tables import TableDescription
from relbuilder.counterexamples.atoms import Atom, constants
from relbuilder.counterexamples.databases import (
    Column,
    Database,
    Name,
    Row,
    keyed,
    size,
    with_value,
)
from relbuilder.counterexamples.outlines import outlines
from relbuilder.counterexamples.values import around, fitted, holding, moved, ordinary
from relbuilder.counterexamples.witnesses import Witnesses
from rex.fields import ordinals
from rex.types import RelDataType
from rex.values import Context

_MOST_COPIES = 250
_MAX_CONSTANTS = 60
_MOST_ROWS = 1_200


class Changes:
    """Every database that it gives fits the types, keys and NOT NULL of its tables."""

    def __init__(
        self,
        plans: Sequence[RelNode],
        tables: dict[Name, TableDescription],
        context: Context,
        random: Random,
    ) -> None:
        self._tables, self._random = tables, random
        self._types: dict[Column, RelDataType] = {
            (name, i): type
            for name, table in tables.items()
            for i, type in enumerate(table.row_type.types)
        }
        atom_of = functools.cache(lambda expr: Atom(expr, context))
        ways = dict.fromkeys(way for plan in plans for way in outlines(plan))
        self._witnesses = [Witnesses(way, atom_of) for way in ways]
        #: For each column, itself and those that it is equated with.
        self._joined = {column: [column] for column in self._types}
        #: For each column, those that any one test reads along with it.
        self._compared: dict[Column, list[Column]] = {column: [] for column in self._types}
        self._hints: dict[Column, list[Any]] = {column: [] for column in self._types}
        self._read: dict[Name, list[int]] = {name: [] for name in tables}
        self._counts: list[int] = []
        for witnesses in self._witnesses:
            for atom in witnesses.atoms:
                self._learn_from_test(atom, witnesses.columns)
        for plan in plans:
            self._learn_from_plan(plan)
        self._hints = {
            column: fitted((x for other in joined for x in self._hints[other]), self._types[column])
            for column, joined in self._joined.items()
        }
        self._learn_nested(plans)
        self._ordinary = {
            (name, i): ordinary(type)[: None if i in self._read[name] else 1]
            for (name, i), type in self._types.items()
        }

    def _learn_from_test(self, atom: Atom, columns: list[Column]) -> None:
        for field in atom.fields:
            self._hints[columns[field]] += atom.hints[field]
            self._compared[columns[field]] += [columns[i] for i in atom.fields]
        if atom.equates and atom.pair:
            left, right = (self._joined[columns[field]] for field in atom.pair)
            if left is not right:
                left += right
                self._joined.update(dict.fromkeys(right, left))

    def _learn_from_plan(self, plan: RelNode) -> None:
        operators = plan.walk()
        needed = needed_fields(operators)
        for rel in operators:
            if isinstance(rel, TableScan) and not rel.table.is_transient:
                keys = (field for key in rel.table.keys for field in key)
                read = {*self._read[rel.table.name], *ordinals(needed[rel]), *keys}
                self._read[rel.table.name] = sorted(read)
            fields = [(input, i) for input in rel.inputs for i in range(input.width)]
            for part in (x for expr in rel.expressions for x in expr.walk()):
                named = [value for x in part.operands if not x.refs for value in constants(x)]
                if named and part.refs:
                    self._learn_from_call(named, [fields[i] for i in ordinals(part.refs)])
            if isinstance(rel, Sort):
                bounds = [x for expr in rel.expressions for x in constants(expr)]
                self._learn_counts([*bounds, sum(x for x in bounds if isinstance(x, int))])

    def _learn_from_call(self, named: list[Any], fields: list[tuple[RelNode, int]]) -> None:
        origins = [origin for rel, field in fields for origin in column_origins(rel, field)]
        # What no column holds as it is may be a count or a rank.
        if all(origin.is_derived for origin in origins):
            self._learn_counts(named)
        for table, field, _ in origins:
            if type := self._types.get((table.name, field)):
                alike = [x for x in named if isinstance(x, str) == (type.family == "STRING")]
                self._hints[table.name, field] += around(alike[:_MAX_CONSTANTS], type)

    def _learn_nested(self, plans: Sequence[RelNode]) -> None:
        """What is read from inside a nested value is not traced, so any constant may matter."""
        exprs = [expr for plan in plans for rel in plan.walk() for expr in rel.expressions]
        for column, type in self._types.items():
            if type.types:
                named = [value for expr in exprs for value in constants(expr)]
                self._hints[column] = holding(named[:_MAX_CONSTANTS], type)

    def _learn_counts(self, named: list[Any]) -> None:
        self._counts += [x for x in named if type(x) is int and 1 < x <= _MOST_COPIES]

    def empty(self) -> Database:
        return {name: [] for name in self._tables}

    def of(self, database: Database) -> Database:
        """A database that differs a little from this one."""
        random = self._random
        changes: list[Callable[[Database, Name, int], Database]] = [
            *[self._set_value] * 5,
            *[self._copy_row] * 4,
            *[self._replace_everywhere, self._copy_family, self._drop_row] * 2,
            self._copy_often,
            self._copy_all,
            self._add_row,
        ]
        for _ in range(random.choice((1, 1, 2, 2, 3, 4))):
            filled = [name for name, rows in database.items() if rows and self._read[name]]
            if filled and random.random() < 0.95:
                name = random.choice(filled)
                at = random.randrange(len(database[name]))
                database = random.choice(changes)(database, name, at)
            elif database:
                database = self._add_row(database, random.choice(list(database)), 0)
        return database

    def with_witness(self, database: Database) -> Database:
        """With more rows, which by themselves are likely to give a row of one of the plans."""
        random = self._random
        sharing = random.choice((0, 0.5, 0.9))

        def draw(column: Column) -> Any:
            name, field = column
            if database[name] and random.random() < sharing:
                return database[name][-1][field]
            return random.choice(self._ordinary[column])

        rows = random.choice(self._witnesses).make(random, draw)
        return self._with_rows(database, rows)

    def _with_rows(self, database: Database, rows: Sequence[tuple[Name, Row]]) -> Database:
        changed = dict(database)
        for name in dict.fromkeys(name for name, _ in rows):
            added = [row for table, row in rows if table == name]
            changed[name] = keyed(self._tables[name], database[name] + added)
        return changed

    def _value(self, database: Database, column: Column, old: Any) -> Any:
        """A value for a column: a constant, a plain value, NULL, or one like another at hand."""
        random, type = self._random, self._types[column]
        chance = random.random()
        if chance < 0.15 and type.nullable:
            return None
        if chance < 0.45 and self._hints[column]:
            return random.choice(self._hints[column])
        if chance < 0.75:
            name, field = other = random.choice(
                random.choice((self._joined[column], self._compared[column] or [column]))
            )
            near = random.choice(database[name])[field] if database[name] else None
            if not self._types[other].is_like(type):
                near = next(iter(fitted([near], type)), None)
            if random.random() < 0.4:
                near = moved(random.choice((near, old)), random.choice((1, -1)), type)
            if near is not None:
                return near
        return random.choice(ordinary(type))

    def _varied(self, database: Database, name: Name, row: Row) -> Row:
        field = self._random.choice(self._read[name])
        return with_value(row, field, self._value(database, (name, field), row[field]))

    def _set_value(self, database: Database, name: Name, at: int) -> Database:
        rows = list(database[name])
        rows[at] = self._varied(database, name, rows[at])
        return {**database, name: keyed(self._tables[name], rows)}

    def _drop_row(self, database: Database, name: Name, at: int) -> Database:
        return {**database, name: database[name][:at] + database[name][at + 1 :]}

    def _add_row(self, database: Database, name: Name, _: int) -> Database:
        row = tuple(
            self._value(database, (name, i), None) if i in self._read[name] else ordinary(type)[0]
            for i, type in enumerate(self._tables[name].row_type.types)
        )
        return self._with_rows(database, [(name, row)])

    def _fresh(self, column: Column, old: Any, serial: int) -> Any:
        type = self._types[column]
        value = moved(ordinary(type)[0] if old is None else old, serial, type)
        return self._random.choice(ordinary(type)) if value is None else value

    def _copies(
        self, name: Name, row: Row, count: int, also: Sequence[int] = (), new_keys: bool = True
    ) -> list[Row]:
        """Rows like this one, but for a field of each key, and the fields in `also`."""
        random = self._random
        fields = [
            *(random.choice(key) for key in self._tables[name].keys if key and new_keys),
            *also,
        ]
        copies, first = [], random.randrange(1, 9)
        for serial in range(first, first + count):
            copy = row
            for field in fields:
                copy = with_value(copy, field, self._fresh((name, field), row[field], serial))
            copies.append(copy)
        return copies

    def _copy_row(self, database: Database, name: Name, at: int) -> Database:
        [copy] = self._copies(name, database[name][at], 1)
        for _ in range(self._random.randrange(3)):
            copy = self._varied(database, name, copy)
        return self._with_rows(database, [(name, copy)])

    def _count(self) -> int:
        """How many copies to make: a few, or enough to reach a number that a plan names."""
        random = self._random
        count = random.choice(self._counts) if self._counts else 0
        # Large databases are slow, so they get about as much time as small ones, not as many turns.
        if count and random.random() < 6 / count:
            return count - random.randrange(2)
        return random.randrange(1, 5)

    def _copy_often(self, database: Database, name: Name, at: int) -> Database:
        if self._random.random() < 0.5:
            return self._copy_family(database, name, at, self._count())
        also = self._random.sample(self._read[name], self._random.randrange(2))
        copies = self._copies(name, database[name][at], self._count(), also)
        return self._with_rows(database, [(name, copy) for copy in copies])

    def _holders(self, database: Database, column: Column, value: Any) -> list[tuple[Column, int]]:
        """Where a value stands, in a column and in the like ones that it is joined with."""
        return [
            ((name, field), at)
            for name, field in self._joined[column]
            if self._types[name, field].is_like(self._types[column])
            for at, row in enumerate(database[name])
            if row[field] == value
        ]

    def _replace_everywhere(self, database: Database, name: Name, at: int) -> Database:
        """Changes a value, and keeps the rows that joined on it together."""
        field = self._random.choice(self._read[name])
        old = database[name][at][field]
        new = self._value(database, (name, field), old)
        changed = dict(database)
        holders = self._holders(database, (name, field), old)
        for (table, i), place in holders:
            if new is not None or self._types[table, i].nullable:
                rows = changed[table] = list(changed[table])
                rows[place] = with_value(rows[place], i, new)
        return changed | {x: keyed(self._tables[x], changed[x]) for (x, _), _ in holders}

    def _copy_family(self, database: Database, name: Name, at: int, count: int = 1) -> Database:
        """Copies a row under a new key, with the rows that join on that: an order and its lines."""
        random = self._random
        keys = [field for key in self._tables[name].keys for field in key]
        field = random.choice(keys if keys and random.random() < 0.7 else self._read[name])
        old, first = database[name][at][field], random.randrange(1, 9)
        fresh = [self._fresh((name, field), old, first + i) for i in range(count)]
        rows = []
        for (table, i), place in self._holders(database, (name, field), old)[:8]:
            row = database[table][place]
            is_enough = all(i in key for key in self._tables[table].keys)
            also = random.sample(self._read[table], random.randrange(2)) if count > 1 else []
            copies = self._copies(table, row, count, also, new_keys=not is_enough)
            if count == 1 and random.random() < 0.5:
                copies = [self._varied(database, table, copies[0])]
            rows += [(table, with_value(x, i, new)) for x, new in zip(copies, fresh, strict=True)]
        return self._with_rows(database, rows)

    def _copy_all(self, database: Database, name: Name, _: int) -> Database:
        """Repeats the database under new keys, so that a plan that gave one row gives several."""
        random = self._random
        count = self._count() if random.random() < 0.5 else 1
        keys = [(x, i) for x, table in self._tables.items() for key in table.keys for i in key]
        chosen = [column for column in keys if random.random() < 0.5]
        chosen.append((name, random.choice(self._read[name])))
        renewed = dict.fromkeys(other for column in chosen for other in self._joined[column])
        rows = []
        for table in database if count * size(database) <= _MOST_ROWS else ():
            fields = [field for owner, field in renewed if owner == table]
            for serial, row in itertools.product(range(count), database[table] if fields else ()):
                for i in fields:
                    row = with_value(row, i, self._fresh((table, i), row[i], 7 * serial + 7))
                rows.append((table, row))
        return self._with_rows(database, rows)
