"""Seeded random queries give SQLite's rows: optimized, unoptimized, and with rules left out.

SQLite runs a sub-query once for each row, which makes it a fair judge of decorrelation. Every
division in these queries is guarded, so an error is a rewrite that moved one ahead of its guard.
"""

import itertools
import random
import sqlite3
from collections import Counter

import pytest

from planner import HepPlanner, rules
from planner.hep import Phase
from planner.pipeline import DEFAULT
from relbuilder import connect

SCHEMA = """
CREATE TABLE r (a INTEGER, b INTEGER, c INTEGER);
CREATE TABLE s (a INTEGER, b INTEGER, c INTEGER NOT NULL);
CREATE TABLE k (a INTEGER NOT NULL PRIMARY KEY, b INTEGER, c INTEGER);
CREATE TABLE e (a INTEGER, b INTEGER, c INTEGER);
INSERT INTO r VALUES (0, 1, 2), (1, 1, NULL), (1, 1, NULL), (2, NULL, 0), (NULL, 0, 3), (3, 2, 1);
INSERT INTO s VALUES (1, 0, 1), (1, 2, 3), (NULL, NULL, 0), (2, 2, 2), (4, NULL, 2);
INSERT INTO k VALUES (0, 1, NULL), (1, 0, 2), (2, 1, 2), (3, NULL, 1);
"""
COMPARISONS = ["=", "=", "=", "=", "<", ">=", "<>", "IS NOT DISTINCT FROM"]


class Writer:
    """Every query has the columns a, b and c. `outer` lists the columns of enclosing queries."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.aliases = (f"t{i}" for i in itertools.count())
        self.tables = ["r", "r", "s", "s", "k", "k", "k", "e"]

    def chance(self, probability):
        return self.random.random() < probability

    def statement(self):
        if self.chance(0.8):
            return self.query([], 3)
        shared = self.query([], 1)
        self.tables += ["w"] * 8
        return f"WITH w AS ({shared}) {self.query([], 2)}"

    def query(self, outer, depth):
        if depth and self.chance(0.12):
            operator = self.pick(["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT"])
            return f"{self.select(outer, depth - 1)} {operator} {self.select(outer, depth - 1)}"
        text = self.select(outer, depth)
        if self.chance(0.15):
            keys = ", ".join(f"{i} {self.pick(['', 'DESC'])} NULLS LAST" for i in (1, 2, 3))
            text += f" ORDER BY {keys} LIMIT {self.pick([1, 2, 3])} OFFSET {self.pick([0, 0, 1])}"
        return text

    def select(self, outer, depth):
        source, own = self.source(outer, depth)
        terms = [self.condition(own, outer, depth) for _ in range(self.pick([0, 1, 1, 2]))]
        where = f" WHERE {' AND '.join(terms)}" if terms else ""
        key, other = self.pick(own), self.pick(own)
        call = self.pick(["COUNT(*)", *(f"{f}({other})" for f in ("COUNT", "SUM", "MIN", "MAX"))])
        if self.chance(0.15):
            columns = [key, call, f"COUNT(DISTINCT {self.pick(own)})"]
            where += f" GROUP BY {key}" + self.pick(["", f", {other}", f" HAVING {call} > 1"])
        elif self.chance(0.12):
            columns = [call, f"{call} + {self.pick([*outer, '1'])}", f"MAX({key})"]
        else:
            columns = [self.value(own, outer, depth) for _ in range(3)]
            if self.chance(0.1):
                columns[1:] = key, f"{call} OVER (PARTITION BY {key} ORDER BY {other} NULLS LAST)"
        named = ", ".join(f"{x} AS {name}" for x, name in zip(columns, "abc", strict=True))
        return f"SELECT {'DISTINCT ' * self.chance(0.1)}{named} FROM {source}{where}"

    def source(self, outer, depth):
        text, own = self.table(outer, depth)
        for _ in range(self.pick([0, 0, 1, 1, 2] if depth else [0, 0, 1])):
            table, added = self.table(outer, depth - 1)
            kind = self.pick(["", "", "", "LEFT", "LEFT", "RIGHT", "FULL"])
            on = f"{self.pick(own)} {self.pick(COMPARISONS)} {self.pick(added)}"
            if self.chance(0.25):
                on = f"{own[0]} = {added[0]}"
            own += added
            if self.chance(0.35):
                on += f" {self.pick(['AND', 'AND', 'OR'])} {self.condition(own, outer, depth - 1)}"
            text += f" {kind} JOIN {table} ON {on}"
        return text, own

    def table(self, outer, depth):
        alias = next(self.aliases)
        is_derived = depth > 0 and self.chance(0.35)
        source = f"({self.query(outer, depth - 1)})" if is_derived else self.pick(self.tables)
        return f"{source} AS {alias}", [f"{alias}.{name}" for name in "abc"]

    def column(self, own, outer):
        return self.pick(outer if outer and self.chance(0.3) else own)

    def value(self, own, outer, depth):
        x, y = self.pick(own), self.column(own, outer)
        if self.chance(0.7):
            return x
        if depth > 0 and self.chance(0.3):
            return self.scalar(own + outer, depth - 1)
        if depth > 0 and self.chance(0.2):
            test = self.condition(own, outer, depth)
            return f"CASE WHEN {test} THEN 1 WHEN NOT ({test}) THEN 0 END"
        guarded = f"(SELECT SUM(z.c / {y}) FROM s AS z WHERE z.a = {x})"
        return self.pick(
            [y, "1", f"{x} + {y}", f"COALESCE({x}, 1)", f"CASE WHEN {y} <> 0 THEN {guarded} END"]
        )

    def scalar(self, outer, depth):
        alias = next(self.aliases)
        call = self.pick(["COUNT(*)", f"MAX({alias}.b)", f"SUM({alias}.a)", "COUNT(*) + 1"])
        if self.chance(0.2):
            return f"(SELECT {alias}.b FROM k AS {alias} WHERE {alias}.a = {self.pick(outer)})"
        where = self.pick(["", f" WHERE {alias}.c {self.pick(COMPARISONS)} {self.pick(outer)}"])
        return f"(SELECT {call} FROM ({self.query(outer, depth)}) AS {alias}{where})"

    def condition(self, own, outer, depth):
        x, y, number = self.pick(own), self.column(own, outer), self.random.randrange(3)
        compare, negate = self.pick(COMPARISONS), self.pick(["", "NOT "])
        if outer and self.chance(0.4):
            return f"{x} {compare} {self.pick(outer)}"
        if depth > 0 and self.chance(0.4):
            inner, alias = self.query(own + outer, depth - 1), next(self.aliases)
            return self.pick(
                [
                    f"{negate}EXISTS ({inner})",
                    f"{x} {negate}IN (SELECT {alias}.b FROM ({inner}) AS {alias})",
                    f"{x} {compare} {self.scalar(own + outer, depth - 1)}",
                ]
            )
        if self.chance(0.2):
            a, b, c = (self.condition(own, outer, depth - 1) for _ in range(3))
            return f"(({a} AND {b}) OR ({self.pick([a, c])} AND {c}))"
        return self.pick(
            [
                f"{x} {compare} {number}",
                f"{x} {compare} {y}",
                f"{x} IS {negate}NULL",
                f"COALESCE({x}, 1) {compare} 1",
                f"({y} <> 0 AND 6 / {y} > 2)",
                f"({x} > {y} AND 6 / ({x} - {y}) > 2)",
            ]
        )


@pytest.fixture(scope="module")
def databases():
    ours, theirs = connect(engine="python"), sqlite3.connect(":memory:")
    for each in (ours, theirs):
        each.executescript(SCHEMA)
    yield ours, theirs
    ours.close()
    theirs.close()


def check(seed, ours, theirs):
    sql = Writer(seed).statement()
    expected = Counter(theirs.execute(sql).fetchall())
    plan = ours.plan(sql)
    left_out = random.Random(seed).sample(DEFAULT.names(), 12)
    fewer = DEFAULT.without(*left_out).checked()(plan)
    for result, optimize in ((plan, True), (plan, False), (fewer, False)):
        assert result.row_type == plan.row_type
        assert Counter(ours.execute(result, optimize=optimize).fetchall()) == expected, sql


@pytest.mark.skipif(sqlite3.sqlite_version_info < (3, 39), reason="SQLite lacks FULL JOIN")
@pytest.mark.parametrize("seed", range(100))
def test_rows_are_those_of_sqlite(seed, databases):
    check(seed, *databases)


def check_named_rules(seed, ours, theirs):
    """Applies rules picked at random, a few times each, and compares the rows as it goes."""
    sql, chance = Writer(seed).statement(), random.Random(seed)
    expected, plan, fired = Counter(theirs.execute(sql).fetchall()), ours.plan(sql), []
    for _ in range(4):
        for rule in chance.sample(list(rules.all_rules().values()), 60):
            before, plan = plan, HepPlanner(Phase([rule], limit=2), check=True).optimize(plan)
            fired += [rule] * (plan is not before)
        rows = ours.execute(plan, optimize=False).fetchall()
        assert Counter(rows) == expected, (sql, fired)


@pytest.mark.skipif(sqlite3.sqlite_version_info < (3, 39), reason="SQLite lacks FULL JOIN")
@pytest.mark.parametrize("seed", range(40))
def test_named_rules_keep_the_rows(seed, databases):
    check_named_rules(seed, *databases)
