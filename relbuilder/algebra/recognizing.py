"""Telling algebra from SQL, and a finished entry from one that goes on."""

from __future__ import annotations

import contextlib
import re

from relbuilder.algebra.meanings import is_function
from relbuilder.algebra.parsing import ASSIGNS, INFIXES, PREFIXES, parse, phrase_at
from relbuilder.algebra.symbols import RADB, RADB_COMMANDS
from relbuilder.algebra.tokens import TOKEN, Lexeme, Source, Unfinished
from rex.errors import Error

_SQL_STARTS = """
    select with values table from insert update delete merge create drop alter truncate explain
    describe show analyze use set begin start commit rollback call copy pragma
""".split()  # noqa: SIM905
_METHOD_CALL = re.compile(r"[\s(]*(?:RelBuilder|\w+\s*\.\w+)\(")


def is_algebra(text: str) -> bool:
    """Whether the text starts as algebra does. Anything else is best read as SQL.

    >>> [is_algebra(x) for x in ("σ a > 1 (R)", "R join S", "R", "SELECT 1", "SELEC 1")]
    [True, True, True, False, False]
    """
    source = Source(text)
    with contextlib.suppress(Error):
        source.cut()
    lexemes = [x for x in source.lexemes if x.sign != "(" and x.kind != "end"]
    if not lexemes:
        found = next((x for x in TOKEN.finditer(source.plain) if x.lastgroup != "space"), None)
        return bool(found and (found.lastgroup == "command" or found[0] == "{"))
    lexemes += [Lexeme("end", "", 0, 0)] * 2
    first, second = lexemes[:2]
    start, link = phrase_at(lexemes, 0)[0], phrase_at(lexemes, 1)[0]
    if start in PREFIXES or start.startswith("use ") or first.kind == "table":
        return True
    if first.kind != "name" or (first.word in _SQL_STARTS and second.sign not in ASSIGNS):
        return False
    if second.kind == "end":  # Unless the rest could not be cut into lexemes.
        rest = source.plain[first.end :].lstrip().removeprefix("\\")
        return source.lexemes[-1].kind == "end" or rest.startswith((*RADB, *RADB_COMMANDS))
    if link in ASSIGNS:  # Builder code assigns too, and goes on to call a method.
        return not _METHOD_CALL.match(source.plain, second.end)
    return link in INFIXES or link in ("-", "/", ";") or second.text == "U"


def is_complete(text: str) -> bool:
    """Whether more lines would not help: the text ends in a query, or has a mistake already.

    >>> [is_complete(x) for x in ("π a (R)", "π a (R", "R ⋈", "A = π a (R)", "R ) S")]
    [True, False, False, False, True]
    """
    source = Source(text)
    try:
        script = parse(source, lambda path: len(path) == 1, is_function)
    except Error as error:
        return not isinstance(error, Unfinished)
    statements = [x for x in script.children if x is not None]
    if statements and source.lexemes[-2].sign == ";":
        return not _is(statements[-1], "directive")
    return (
        not source.is_radb
        and bool(statements)
        and not _is(statements[-1], "assignment", "directive")
    )


def _is(statement: object, *kinds: str) -> bool:
    return getattr(statement, "data", None) in kinds
