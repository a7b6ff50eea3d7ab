"""Seeded random tables and queries. Each query has one right answer, and cannot fail."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

INT, TEXT = "INTEGER", "VARCHAR"
COMPARISONS = ("=", "=", "<>", "<", "<=", ">", ">=")
BOUNDS = ("UNBOUNDED PRECEDING", "2 PRECEDING", "1 PRECEDING", "CURRENT ROW")
BOUNDS += ("1 FOLLOWING", "2 FOLLOWING", "UNBOUNDED FOLLOWING")
#: The declaration of each table's `a`, and its number of rows. All have `a`, `b` and `s`.
TABLES = {
    "plain": ("INTEGER", 6),
    "other": ("INTEGER", 4),
    "solid": ("INTEGER NOT NULL", 5),
    "keyed": ("INTEGER PRIMARY KEY", 4),
    "tiny": ("INTEGER", 1),
    "nothing_": ("INTEGER", 0),
}


def random_tables(seed: int) -> list[str]:
    """Statements that make small tables, full of NULLs and duplicates."""
    pick, statements = random.Random(seed).choice, []
    numbers, texts = ["NULL", 0, 1, 1, 2, 3], ["NULL", "'x'", "'x'", "'y'", "''"]
    for name, (first, size) in TABLES.items():
        statements.append(f"CREATE TABLE {name} (a {first}, b INTEGER, s VARCHAR)")
        firsts = [i if "KEY" in first else pick(numbers["NOT" in first :]) for i in range(size)]
        if rows := [f"({a}, {pick(numbers)}, {pick(texts)})" for a in firsts]:
            statements.append(f"INSERT INTO {name} VALUES {', '.join(rows)}")
    return statements


class Column(NamedTuple):
    sql: str
    type: str


class Query(NamedTuple):
    sql: str
    is_ordered: bool


Scope = Sequence[Column]


def random_query(seed: int) -> Query:
    writer = Writer(seed)
    prefix = ""
    if writer.chance(0.15):
        prefix = f"WITH common (a, b, s) AS ({writer.query(writer.types, (), 1)}) "
        writer.tables += ["common"] * 8
    types = [writer.pick(writer.types) for _ in range(writer.pick([1, 2, 3]))]
    sql, is_ordered = prefix + writer.query(types, (), 2), writer.chance(0.3)
    return Query(sql + writer.order(len(types)) * is_ordered, is_ordered)


class Writer:
    """`outer` is the columns of enclosing queries, and `depth` the nesting that is left."""

    #: The columns of every table.
    names: Sequence[str] = "abs"
    types: Sequence[str] = (INT, INT, TEXT)

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.aliases = (f"t{i}" for i in itertools.count())
        self.tables = [*TABLES, "plain", "plain", "other", "solid", "keyed"]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def one_of(self, *choices: Callable[[], str]) -> str:
        return self.pick(choices)()

    def query(self, types: Sequence[str], outer: Scope, depth: int) -> str:
        """A query with columns `c0`, `c1`, ... of those types."""
        if depth and self.chance(0.15):
            kind = self.pick(["UNION", "INTERSECT", "EXCEPT"]) + self.pick(["", " ALL"])
            return f" {kind} ".join(f"({self.nested(types, outer, depth - 1)})" for _ in "ab")
        source, scope = self.source(outer, depth)
        where = ""
        if self.chance(0.8 if outer else 0.5):
            where = f" WHERE {self.correlated(scope, outer, depth)}"
        if self.chance(0.3):
            values, rest = self.grouping(types, scope)
        else:
            values, rest = [self.value(type, [*scope, *scope, *outer], depth) for type in types], ""
            if INT in types and self.chance(0.2):
                values[types.index(INT)] = self.window(scope)
        items = ", ".join(f"{value} AS c{i}" for i, value in enumerate(values))
        return f"SELECT {'DISTINCT ' * self.chance(0.15)}{items} FROM {source}{where}{rest}"

    def nested(self, types: Sequence[str], outer: Scope, depth: int) -> str:
        return self.query(types, outer, depth) + self.order(len(types)) * self.chance(0.12)

    def order(self, width: int) -> str:
        """By every column, so that a limit leaves no choice."""
        keys = self.sort_keys([f"c{i}" for i in range(width)])
        limits = ["", " LIMIT 0", " LIMIT 1", " LIMIT 2", " LIMIT 3 OFFSET 1", " OFFSET 2"]
        return f" ORDER BY {keys}{self.pick(limits)}"

    def sort_keys(self, keys: Sequence[str]) -> str:
        directions = ["", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"]
        return ", ".join(k + self.pick(directions) for k in self.random.sample(keys, len(keys)))

    def source(self, outer: Scope, depth: int) -> tuple[str, list[Column]]:
        sql, scope = self.table(outer, depth)
        for _ in range(self.pick([0, 0, 1, 1, 2] if depth == 2 else [0, 0, 0, 1])):
            kind = self.pick(["INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "CROSS"])
            if depth and kind in ("CROSS", "LEFT") and self.chance(0.3):
                table, added = self.derived([*scope, *outer], depth - 1)
                sql += f" {kind} JOIN LATERAL {table}" + " ON TRUE" * (kind == "LEFT")
            else:
                table, added = self.table(outer, depth)
                on = self.correlated(added, scope, int(depth and kind == "INNER"))
                sql += f" {kind} JOIN {table}" + f" ON {on}" * (kind != "CROSS")
            scope = [*scope, *added]
        return sql, scope

    def table(self, outer: Scope, depth: int) -> tuple[str, list[Column]]:
        if depth and self.chance(0.25):
            return self.derived(outer, depth - 1)
        alias = next(self.aliases)
        columns = zip(self.names, self.types, strict=True)
        return f"{self.pick(self.tables)} AS {alias}", [
            Column(f"{alias}.{n}", t) for n, t in columns
        ]

    def derived(self, outer: Scope, depth: int) -> tuple[str, list[Column]]:
        alias, types = next(self.aliases), self.types
        columns = [Column(f"{alias}.c{i}", type) for i, type in enumerate(types)]
        return f"({self.nested(types, outer, depth)}) AS {alias}", columns

    def grouping(self, types: Sequence[str], scope: Scope) -> tuple[list[str], str]:
        keys = self.random.sample(scope, self.pick([0, 1, 1, 2, 3]))
        names = ", ".join(key.sql for key in keys)
        rest, results = f" GROUP BY {names}" if keys else "", list(keys)
        if keys and self.chance(0.3):
            sets = f"GROUPING SETS (({names}), ({keys[0].sql}), {self.pick(['()', keys[-1].sql])})"
            rest = " GROUP BY " + self.pick([f"ROLLUP ({names})", f"CUBE ({names})", sets])
            results.append(Column(f"GROUPING({names})", INT))
        results += [Column(self.aggregate(type, scope), type) for type in self.types]
        if self.chance(0.25):
            rest += f" HAVING {self.condition(results, 0)}"
        values = [self.value(type, results, 0) for type in types]
        if not keys:
            values[0] = self.aggregate(types[0], scope)
        return values, rest

    def aggregate(self, type: str, scope: Scope) -> str:
        name = self.pick(["MIN", "MAX"] + ["SUM", "SUM", "COUNT", "COUNT"] * (type == INT))
        argument = "DISTINCT " * self.chance(0.2) + self.column(type, scope)
        if name == "COUNT" and self.chance(0.5):
            argument = "*"
        where = f" FILTER (WHERE {self.condition(scope, 0)})" if self.chance(0.15) else ""
        return f"{name}({argument}){where}"

    def window(self, scope: Scope) -> str:
        """A call that tells tied rows apart is ordered by every column."""
        value, unit = self.column(INT, scope), self.pick(["ROWS", "RANGE", "GROUPS"])
        partition = f"PARTITION BY {self.pick(scope).sql} " * self.chance(0.5)
        total = self.sort_keys([column.sql for column in scope])
        partial = self.sort_keys([self.column(INT, scope)])
        start = self.random.randrange(len(BOUNDS) - 1)
        frame = f"BETWEEN {BOUNDS[start]} AND {self.pick(BOUNDS[max(start, 1) :])}"
        frame += self.pick(["", "", "", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES"])
        framed = f"{total if unit == 'ROWS' else partial} {unit} {frame}"
        nulls = " IGNORE NULLS" * self.chance(0.3)
        function, order = self.pick(
            [
                (self.pick(["RANK()", "DENSE_RANK()"]), partial),
                (self.pick(["ROW_NUMBER()", "NTILE(3)"]), total),
                (f"{self.pick(['LAG', 'LEAD'])}({value}{self.pick(['', ', 2', ', 1, 9'])})", total),
                (f"{self.pick(['FIRST', 'LAST'])}_VALUE({value}{nulls})", f"{total} ROWS {frame}"),
                (f"NTH_VALUE({value}, 2)", f"{total} ROWS {frame}"),
                (self.aggregate(INT, scope), self.pick(["", partial])),
                *[(self.aggregate(INT, scope), framed)] * 3,
            ]
        )
        return f"{function} OVER ({partition}{order and 'ORDER BY '}{order})"

    def column(self, type: str, scope: Scope) -> str:
        return self.pick([column.sql for column in scope if column.type == type])

    def constant(self, type: str) -> str:
        if self.chance(0.08):
            return f"CAST(NULL AS {type})"
        return self.pick(["0", "1", "2", "3"] if type == INT else ["'x'", "'y'", "''"])

    def value(self, type: str, scope: Scope, depth: int) -> str:
        def part() -> str:
            return self.constant(type) if self.chance(0.4) else self.value(type, scope, 0)

        if depth and self.chance(0.12):
            return self.scalar_query(type, scope, depth - 1)
        if self.chance(0.75):
            return self.column(type, scope)
        return self.one_of(
            lambda: f"({part()} {self.pick('+-') if type == INT else '||'} {part()})",
            lambda: f"CASE WHEN {self.condition(scope, depth)} THEN {part()} ELSE {part()} END",
            lambda: f"CASE WHEN {self.condition(scope, depth)} THEN {part()} END",
            lambda: f"{self.pick(['COALESCE', 'NULLIF'])}({part()}, {part()})",
        )

    def scalar_query(self, type: str, outer: Scope, depth: int) -> str:
        if self.chance(0.3):
            return f"({self.query([type], outer, depth)} ORDER BY {self.sort_keys(['c0'])} LIMIT 1)"
        source, scope = self.source(outer, depth)
        condition = self.correlated(scope, outer, depth)
        return f"(SELECT {self.aggregate(type, scope)} FROM {source} WHERE {condition})"

    def correlated(self, scope: Scope, outer: Scope, depth: int) -> str:
        """A condition that most often compares a column of each scope."""
        if not outer or self.chance(0.2):
            return self.condition([*scope, *outer], depth)
        type = self.pick(self.types)
        comparison = self.pick([*COMPARISONS, *"======", "IS NOT DISTINCT FROM"])
        link = f"({self.column(type, scope)} {comparison} {self.value(type, outer, 0)})"
        if self.chance(0.5):
            return link
        return f"{link} {self.pick(['AND', 'AND', 'OR'])} {self.correlated(scope, outer, depth)}"

    def condition(self, scope: Scope, depth: int) -> str:
        type, negation = self.pick(self.types), self.pick(["", "NOT "])
        comparison = self.pick(COMPARISONS)

        def value() -> str:
            return self.value(type, scope, 0)

        def other() -> str:
            return self.constant(type) if self.chance(0.6) else value()

        def condition() -> str:
            return self.condition(scope, depth)

        def rows() -> str:
            return self.nested([type], scope if self.chance(0.7) else (), depth - 1)

        if depth and self.chance(0.4):
            sql = self.one_of(
                lambda: f"{negation}EXISTS ({rows()})",
                lambda: f"{value()} {negation}IN ({rows()})",
                lambda: f"{value()} {comparison} {self.pick(['ANY', 'ALL'])} ({rows()})",
                lambda: f"{value()} {comparison} {self.scalar_query(type, scope, depth - 1)}",
            )
        else:
            sql = self.one_of(
                *[lambda: f"{value()} {comparison} {other()}"] * 4,
                lambda: f"{value()} IS {negation}NULL",
                lambda: f"{value()} IS {negation}DISTINCT FROM {other()}",
                lambda: f"{value()} {negation}IN ({other()}, {other()})",
                lambda: f"{value()} {negation}BETWEEN {other()} AND {other()}",
                lambda: f"{condition()} AND {condition()}",
                lambda: f"{condition()} OR {condition()}",
                lambda: f"NOT {condition()}",
                lambda: f"{condition()} IS {negation}{self.pick(['TRUE', 'FALSE', 'NULL'])}",
            )
        return f"({sql})"
