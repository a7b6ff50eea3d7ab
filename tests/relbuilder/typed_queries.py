"""Random queries with more types, functions and kinds of source than those of `random_queries`.

Floats are small multiples of a power of two, so that a sum is the same in any order.
"""

from __future__ import annotations

import random
import re

from .random_queries import INT, TABLES, TEXT, Column, Query, Scope, Writer

DECIMAL, DOUBLE, DATE, TRUTH = "DECIMAL(12, 2)", "DOUBLE PRECISION", "DATE", "BOOLEAN"
COLUMNS = {"a": INT, "b": INT, "s": TEXT, "n": DECIMAL, "x": DOUBLE, "d": DATE, "t": TRUTH}
_DAYS = ["2023-12-31", "2024-01-01", "2024-01-31", "2024-02-29", "2024-02-29"]
CONSTANTS = {
    INT: ["-3", "-1", "0", "1", "1", "2", "7"],
    TEXT: ["''", "'x'", "'x'", "'X'", "'x '", "'xy'", "'_%'", "' y x'", "'€'"],
    DECIMAL: ["-2.50", "0.00", "0.05", "1.00", "1.00", "1.25", "2.50"],
    DOUBLE: [f"CAST({x} AS {DOUBLE})" for x in (-2.5, -0.5, 0, 1, 1, 1.25, 2.5)],
    DATE: [f"DATE '{day}'" for day in _DAYS],
    TRUTH: ["TRUE", "FALSE"],
}
#: By the type that they give. `$s` stands for any value of the type of the column `s`.
CALLS = {
    INT: """
        ($a + $a); ($a - $a); ($a * $a); (- $a); ABS($a); ($a / 2); ($a / -2); MOD($a, 3);
        ($a / NULLIF($a, 0)); CASE WHEN $a = 0 THEN 1 ELSE 0 END; CAST(SIGN($n) AS INTEGER);
        CAST(FLOOR($n) AS INTEGER); CAST(CEIL($x) AS INTEGER); CAST($t AS INTEGER);
        CAST(CAST($a AS VARCHAR) AS INTEGER); CHAR_LENGTH($s); POSITION($s IN $s); ASCII($s || 'a');
        CAST(EXTRACT(YEAR FROM $d) - 2020 AS INTEGER); CAST(EXTRACT(MONTH FROM $d) AS INTEGER);
        CAST(EXTRACT(DAY FROM $d) AS INTEGER); CAST(EXTRACT(QUARTER FROM $d) AS INTEGER);
        CASE $s WHEN $s THEN $a WHEN 'x' THEN $a END""",
    TEXT: """
        ($s || $s); UPPER($s); LOWER($s); TRIM($s); LTRIM($s); RTRIM($s); REVERSE($s);
        TRIM(LEADING 'x' FROM $s); REPLACE($s, 'x', $s); SUBSTRING($s FROM 2); LEFT($s, 1);
        SUBSTRING($s FROM 1 FOR 1); RIGHT($s, 2); REPEAT($s, 2); LPAD($s, 3, 'x');
        CAST($a AS VARCHAR); CAST($d AS VARCHAR); CASE $a WHEN 1 THEN 'xy' WHEN $a THEN 'x' END""",
    DECIMAL: """
        ($n + $n); ($n - $n); ($n * $a); ($n + $a); ($n * 0.5); (- $n); ABS($n); ROUND($n);
        ROUND($n, 1); FLOOR($n); CEIL($n); MOD($n, 2); CAST($a AS DECIMAL(12, 2));
        CAST($n AS DECIMAL(12, 1)); COALESCE($a, $n); CASE WHEN $t THEN $n ELSE $a END""",
    DOUBLE: """
        ($x + $x); ($x - $x); ($x * $x); ($x * $a); ($x / 4); (- $x); ABS($x); FLOOR($x); CEIL($x);
        CAST($a AS DOUBLE PRECISION); COALESCE($x, $a); POWER($x, 2)""",
    DATE: """
        CAST($d + INTERVAL '1' DAY AS DATE); CAST($d - INTERVAL '1' MONTH AS DATE);
        CAST($d + INTERVAL '1' YEAR AS DATE); CAST(DATE_TRUNC('month', $d) AS DATE);
        CAST(DATE_TRUNC('year', $d) AS DATE); CAST(CAST($d AS VARCHAR) AS DATE);
        CAST(CAST($d AS TIMESTAMP) + INTERVAL '36' HOUR AS DATE)""",
    TRUTH: """
        (NOT $t); ($t AND $t); ($t OR $t); ($a < $n); ($n = $a); ($x >= $a); ($n <> $x);
        ($a > 0.5); ($a = 1.0); ($n <= 1.245); ($a IN (1, 2.5, $n)); ($a BETWEEN -1.5 AND $n);
        ($s LIKE 'x%'); ($s LIKE '_'); ($s NOT LIKE '%x'); ($s LIKE $s); ($s ILIKE '%X%');
        ($s LIKE '!_%' ESCAPE '!'); STARTS_WITH($s, $s); ($d < TIMESTAMP '2024-01-31 12:00:00');
        (EXTRACT(YEAR FROM $d) = 2024); ($d >= '2024-01-31');
        ((COALESCE($a, 0), COALESCE($n, 0)) IN ((1, 1.00), (0, COALESCE($n, 0))))""",
}
AGGREGATES = {
    INT: "COUNT($s); COUNT(DISTINCT $n); COUNT(DISTINCT $x); SUM(DISTINCT $a); COUNT(DISTINCT $d)",
    TEXT: "MIN($s); MAX($s)",
    DECIMAL: "SUM($n); SUM(DISTINCT $n); MIN($n); MAX($n)",
    DOUBLE: "SUM($x); SUM(DISTINCT $x); MAX($x); ROUND(AVG($a) * 64 + 0.001); FLOOR(AVG($x))",
    DATE: "MIN($d); MAX($d)",
    TRUTH: "BOOL_AND($t); BOOL_OR($t)",
}


def random_tables(seed: int) -> list[str]:
    pick, statements = random.Random(seed).choice, []
    rest = list(COLUMNS.items())[1:]
    for name, (first, size) in TABLES.items():
        declared = ", ".join(f"{column} {type}" for column, type in rest)
        statements.append(f"CREATE TABLE {name} (a {first}, {declared})")
        for i in range(size):
            a = str(i) if "KEY" in first else pick(CONSTANTS[INT] + ["NULL"] * ("NOT" not in first))
            row = [a, *(pick([*CONSTANTS[type], "NULL"]) for _, type in rest)]
            statements.append(f"INSERT INTO {name} VALUES ({', '.join(row)})")
    return statements


def random_query(seed: int) -> Query:
    writer = TypedWriter(seed)
    prefix = writer.recursion() if writer.chance(0.08) else ""
    types = [writer.pick(writer.types) for _ in range(writer.pick([1, 2, 3]))]
    sql, is_ordered = prefix + writer.query(types, (), writer.pick([0, 1, 1])), writer.chance(0.3)
    return Query(sql + writer.order(len(types)) * is_ordered, is_ordered)


class TypedWriter(Writer):
    names, types = tuple(COLUMNS), tuple(COLUMNS.values())

    def filled(self, templates: str, scope: Scope) -> str:
        def operand(slot: re.Match[str]) -> str:
            type = COLUMNS[slot[1]]
            return self.constant(type) if self.chance(0.2) else self.value(type, scope, 0)

        return re.sub(r"\$(\w)", operand, self.pick(templates.split(";")).strip())

    def recursion(self) -> str:
        """Its `a` counts the steps."""
        scope = [Column(f"{t}.{name}", type) for t in "rk" for name, type in COLUMNS.items()]
        rest = (f"CAST({self.value(type, scope, 0)} AS {type})" for type in self.types[1:])
        step = f"SELECT r.a + 1, {', '.join(rest)} FROM steps AS r JOIN keyed AS k ON k.a = r.a"
        step += f" WHERE {self.condition(scope, 0)}" * self.chance(0.5)
        first = self.pick(list(TABLES))
        self.tables += ["steps"] * 20
        union = self.pick(["UNION", "UNION ALL"])
        return f"WITH RECURSIVE steps AS (SELECT * FROM {first} {union} {step}) "

    def source(self, outer: Scope, depth: int) -> tuple[str, list[Column]]:
        sql, scope = super().source(outer, depth)
        if self.chance(0.3):
            kind, alias = self.pick(["INNER", "LEFT", "RIGHT", "FULL"]), next(self.aliases)
            table, added = self.table(outer, 0)
            if self.chance(0.3):
                rows = (f"({', '.join(map(self.constant, self.types))})" for _ in "abc")
                table = f"(VALUES {', '.join(rows)}) AS {alias} ({', '.join(COLUMNS)})"
                added = [Column(f"{alias}.{name}", type) for name, type in COLUMNS.items()]
            sql += f" {kind} JOIN {table} ON {self.correlated(added, scope, 0)}"
            scope += added
        return sql, scope

    def aggregate(self, type: str, scope: Scope) -> str:
        if type == INT and self.chance(0.5):
            return super().aggregate(type, scope)
        call = self.pick(AGGREGATES[type].split(";")).strip()
        if call.count("(") == 1 and self.chance(0.2):
            call += " FILTER (WHERE $t)"
        return re.sub(r"\$(\w)", lambda slot: self.value(COLUMNS[slot[1]], scope, 0), call)

    def constant(self, type: str) -> str:
        return f"CAST(NULL AS {type})" if self.chance(0.08) else self.pick(CONSTANTS[type])

    def value(self, type: str, scope: Scope, depth: int) -> str:
        if depth and self.chance(0.12):
            return self.scalar_query(type, scope, depth - 1)
        if self.chance(0.68):
            return self.column(type, scope)
        if self.chance(0.75):
            return self.filled(CALLS[type], scope)
        if type == TRUTH:
            return self.condition(scope, depth)
        own = "$" + self.names[self.types.index(type)]
        choices = "COALESCE(?, ?); NULLIF(?, ?); CASE WHEN $t THEN ? ELSE ? END"
        return self.filled(choices.replace("?", own), scope)

    def condition(self, scope: Scope, depth: int) -> str:
        if self.chance(0.25):
            return self.filled(f"{CALLS[TRUTH]}; $t; $t", scope)
        return super().condition(scope, depth)
