"""Row patterns have no algebra of their own, so `match` takes SQL's clauses as a string."""

from __future__ import annotations

import re
from collections.abc import Mapping

from planner.correlation import adopted
from planner.nodes import Match, RelNode, TableScan
from planner.tables import TableDescription
from relbuilder.adapters.memory import MemoryTable
from relbuilder.algebra.tokens import QUOTED, STRING
from relbuilder.catalog import Catalog
from relbuilder.dialects import dialect_named
from rex.errors import Error, ProgrammingError
from rex.functions.table import Function

_LINE_BREAK = re.compile(rf"({STRING}|{QUOTED})|\n *")


def clauses_of(rel: Match) -> str:
    from relbuilder.sql_writer import to_sql

    scan = TableScan(TableDescription(("input",), rel.input.row_type, (), False))
    sql = _LINE_BREAK.sub(lambda found: found[1] or " ", to_sql(rel.replace(input=scan)))
    return sql.partition("MATCH_RECOGNIZE (")[2].rpartition(")")[0].strip()


def matched(clauses: str, input: RelNode, functions: Mapping[str, Function]) -> RelNode:
    from relbuilder.sql import parse_one

    dialect = dialect_named(None)
    catalog = Catalog(dialect)
    catalog.root.tables["input"] = MemoryTable(input.row_type)
    catalog.root.functions.update(functions)
    try:
        rel = parse_one(f"SELECT * FROM input MATCH_RECOGNIZE ({clauses}\n)", dialect).plan(catalog)
    except Error as error:
        error.at = None  # That place is in the SQL, which the user did not write.
        raise
    if not isinstance(rel, Match) or not isinstance(rel.input, TableScan):
        raise ProgrammingError("match takes the clauses of one MATCH_RECOGNIZE")
    return adopted(rel).with_inputs([input])
