"""A `Select` as text: a clause to a line, and a part to a line where a clause is long."""

from __future__ import annotations

import re
from collections.abc import Sequence

from relbuilder.sql_writer.dialect import Dialect
from relbuilder.sql_writer.fragments import AND, MARK, Sql
from relbuilder.sql_writer.names import Names
from relbuilder.sql_writer.select import Select

_WIDTH = 88
_SHORT_QUERY = 60
_MARKS = re.compile(f"{MARK}.*?{MARK}")

#: The name of the column that a relation with no fields has in SQL.
NO_COLUMN = "present"


def width(text: str) -> int:
    return len(_MARKS.sub("", text)) if MARK in text else len(text)


def indented(text: str) -> str:
    return "  " + text.replace("\n", "\n  ")


def bracketed(query: str) -> str:
    if len(query) < 4 * _SHORT_QUERY and width(query) <= _SHORT_QUERY and "\n " not in query:
        return "(" + query.replace("\n", " ") + ")"
    return f"(\n{indented(query)}\n)"


def _fits(line: str) -> bool:
    return "\n" not in line and width(line) <= _WIDTH


def listing(keyword: str, parts: Sequence[str]) -> str:
    line = f"{keyword} {', '.join(parts)}"
    return line if len(parts) < 2 or _fits(line) else f"{keyword}\n" + indented(",\n".join(parts))


def conditions(keyword: str, terms: Sequence[Sql]) -> str:
    parts = [term.within(AND) for term in terms] if terms[1:] else [terms[0].text]
    line = f"{keyword} {' AND '.join(parts)}"
    if len(parts) < 2 or _fits(line):
        return line
    return f"{keyword} " + "\nAND ".join(parts).replace("\n", "\n  ")


def query_text(
    select: Select, given: Sequence[str | None], dialect: Dialect, names: Names, bare: bool = True
) -> str:
    """The query, with the `given` names for its columns. None stands for any name.

    With `bare`, a set operation to which nothing was added stands alone.
    """
    aliases = {
        i: name
        for i, (column, name) in enumerate(zip(select.columns, given, strict=True))
        if name is not None and (select.computed >> i & 1 or not names.is_named(column, name))
    }
    order = _order(select, given, dialect)
    is_star = dialect.for_people and select.columns == select.star and not aliases and select.star
    orders_output = not any(MARK in key for key in order)
    if select.joins:
        # To SQLite, a column with no alias is ambiguous here if two of the tables have its name.
        order = _order(select, [aliases.get(i) for i in range(len(given))], dialect)
    ending = [listing("ORDER BY", order)] if order else []
    ending += dialect.limit(select.fetch, select.offset)
    if bare and select.whole and is_star and select.is_bare and orders_output:
        return "\n".join([select.whole, *ending])

    texts = [column.text for column in select.columns]
    is_distinct = (
        dialect.for_people
        and select.group
        and set(select.group) == set(texts)
        and not select.having
        and orders_output
    )
    if dialect.for_people and aliases:
        _keep_columns_apart(select, [*map(dialect.quoted, aliases.values())], order, names)
    for i, name in aliases.items():
        texts[i] += f" AS {dialect.quoted(name)}"
    if is_star and (is_distinct or select.group is None):
        texts = ["*"]
    lines = [listing("SELECT" + " DISTINCT" * bool(is_distinct), texts or [f"1 AS {NO_COLUMN}"])]
    if select.source:
        lines += [f"FROM {select.source}", *select.joins]
    elif select.where:
        lines += dialect.from_nothing
    if select.where:
        lines.append(conditions("WHERE", select.where))
    if select.group is not None and not is_distinct and (select.group or not dialect.for_people):
        lines.append(listing("GROUP BY", select.group or ["()"]))
    if select.having:
        lines.append(conditions("HAVING", select.having))
    return "\n".join(lines + ending)


def _order(select: Select, given: Sequence[str | None], dialect: Dialect) -> list[str]:
    named: dict[str, str] = {}
    if select.order and dialect.for_people:
        folded = [name and name.lower() for name in given]
        for column, name in zip(select.columns, given, strict=True):
            if name and folded.count(name.lower()) == 1:
                named.setdefault(column.text, dialect.quoted(name))
    return [dialect.ordering(each, named.get(each.key.text)) for each in select.order]


def _keep_columns_apart(
    select: Select, aliases: Sequence[str], order: Sequence[str], names: Names
) -> None:
    """In the later clauses, some databases take a bare column for an alias of the same name."""
    windows = [column.text for column in select.columns if " OVER " in column.text]
    later = " ".join([*(select.group or ()), *(x.text for x in select.having), *order, *windows])
    if later and re.search(f"{MARK}({'|'.join(map(re.escape, aliases))})(?!\\w)", later, re.I):
        names.qualify(select.qualifier)
