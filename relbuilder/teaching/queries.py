"""A query in any of the three languages, as a plan that only reads."""

from __future__ import annotations

import re
from typing import Literal

from planner.nodes import RelNode, TableModify
from relbuilder.connection import Connection
from relbuilder.teaching.builder_code import read_code
from relbuilder.teaching.pasted import tidied
from rex.errors import ProgrammingError, unknown_name

Language = Literal["sql", "algebra", "python"]
Query = str | RelNode

LANGUAGES: dict[Language, str] = {"sql": "SQL", "algebra": "algebra", "python": "builder code"}
MAX_CHARACTERS = 1_000_000

_COMMENT = re.compile(r"(?:--|#|//)[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_QUOTED = re.compile(rf"""'[^'\n]*'|"[^"\n]*"|{_COMMENT.pattern}""")
_DIRECTIVE = re.compile(r"\W*use\s+(bags|sets)\b", re.IGNORECASE)
_PYTHON = re.compile(
    r"\.\s*(?:scan|stream|values|push|function_scan)\s*\(|\A\s*(?:from\s+[\w.]+\s+)?import\s"
    r"|\A[\s(]*+(?:\w++\s*=[\s(]*+)?b\s*\.\s*\w+\s*\(|\A\s*def\s+\w+\(|\b__import__\b"
)


def language_of(text: str) -> Language:
    """
    >>> [language_of(x) for x in ("SELECT * FROM book", "π title (book)", 'b.scan("book")')]
    ['sql', 'algebra', 'python']
    """
    from relbuilder.algebra import is_algebra

    text = tidied(_checked(text))
    if _PYTHON.search(_QUOTED.sub(" ", text)):
        return "python"
    return "algebra" if is_algebra(text) else "sql"


def read_query(
    db: Connection, text: Query, language: str | None = None, bags: bool = False
) -> RelNode:
    """The logical plan of SQL, algebra or builder code. Anything but a query is an error.

    Builder code is never run as Python. `bags` says how to read algebra.

    >>> from relbuilder.sample import connect_sample
    >>> print(read_query(connect_sample(), 'b.scan("book").project("title")'))
    LogicalProject(title=[$1])
      LogicalTableScan(table=[[book]])
    """
    plan = text if isinstance(text, RelNode) else _read(db, _checked(text), language, bags)
    if isinstance(plan, TableModify):
        raise _not_a_query()
    return plan


def is_blank(query: Query) -> bool:
    """Whether it has nothing but comments, as a template that was not filled in."""
    return isinstance(query, str) and not _COMMENT.sub("", query).strip("\ufeff; \t\r\n")


def is_over_sets(query: Query, bags: bool) -> bool:
    """Whether it is algebra whose relations are sets."""
    if not isinstance(query, str) or language_of(query) != "algebra":
        return False
    directive = _DIRECTIVE.match(_COMMENT.sub(" ", query))
    return directive[1].lower() == "sets" if directive else not bags


def known_language(language: str) -> Language:
    for known, title in LANGUAGES.items():
        if str(language).lower() in (known, title, title.split()[0]):
            return known
    raise unknown_name("language", str(language), LANGUAGES)


def _read(db: Connection, text: str, language: str | None, bags: bool) -> RelNode:
    if is_blank(text):
        raise ProgrammingError("there is no query in this text")
    known = known_language(language) if language else language_of(text)
    try:
        return _read_as(known, db, text, bags)
    except ProgrammingError as first:
        # Only now, since `#` and `//` are operators in some dialects.
        if (plain := tidied(text)) == text:
            raise
        try:
            return _read_as(known, db, plain, bags)
        except ProgrammingError as second:
            # The first shows the text as it was written.
            raise (first if first.message == second.message else second) from None


def _read_as(language: Language, db: Connection, text: str, bags: bool) -> RelNode:
    match language:
        case "python":
            return read_code(db, text)
        case "algebra":
            return db.algebra(text, bags=bags)
    from sqlglot import exp

    from relbuilder.sql import parse_one

    statement = parse_one(text, db.dialect)
    if isinstance(statement.tree, exp.Condition | exp.Alias):
        hint = "start with SELECT, or with an operator such as π"
        raise ProgrammingError("this is not a query", hint, statement.start)
    if statement.explain or not isinstance(statement.tree, exp.Query):
        raise _not_a_query().locate(statement.start)
    return db.plan(text)


def _checked(text: str) -> str:
    if not isinstance(text, str):
        raise ProgrammingError(f"a query is text or a plan, not a {type(text).__name__}")
    if len(text) > MAX_CHARACTERS:
        raise ProgrammingError(f"a query may have up to {MAX_CHARACTERS:,} characters")
    return text.removeprefix("\ufeff")


def _not_a_query() -> ProgrammingError:
    return ProgrammingError("only a query can be given here", "nothing may change the tables")
