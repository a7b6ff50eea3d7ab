"""Input, cut into entries: `!` commands, SQL statements and algebra."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from sqlglot import TokenError, TokenType

from relbuilder.dialects import Dialect
from relbuilder.shell.commands import COMMANDS, command_named
from relbuilder.sql.tokens import reader, statements
from rex.errors import Error

_NOTHING = re.compile(r"(?:[\s;\ufeff]+|(?:--|//)[^\r\n]*|/\*(?:(?!/\*).)*?\*/)*+", re.DOTALL)
#: radb has a few commands too, after a backslash.
COMMAND = re.compile(r"(?:!|\\(?=(?:list|help|quit|source)\b))(\w*|\?)[ \t]*")
_LINE_END = re.compile(r"[\r\n]|\Z")
# Only a whole name counts here, since `!` may also mean NOT.
_COMMAND_LINE = re.compile(rf"[ \t]*!(?:{'|'.join(COMMANDS)})\b")
_LATEX = re.compile(r"(?:[\s$(]|\\\[)*+\\(?:(?:begin|text|math[a-z]+)\{|[a-z]+_\{)")
_PLAINLY_SQL = re.compile(r"(select|with|insert|create|explain)\s+[\w*]", re.IGNORECASE)


class Entry(NamedTuple):
    kind: Literal["command", "sql", "algebra"]
    #: Without the `;` that ends it.
    text: str
    #: Where it starts in the input.
    start: int
    #: False if it was the end of the input that ended it.
    is_ended: bool


def entries(text: str, dialect: Dialect) -> Iterator[Entry]:
    """
    >>> from relbuilder.dialects import dialect_named
    >>> for entry in entries("!tables\\nVALUES ';'; γ a; count(*) → n (R)", dialect_named(None)):
    ...     print(entry.kind, entry.text)
    command !tables
    sql VALUES ';'
    algebra γ a; count(*) → n (R)
    """
    end = 0
    while (start := _end_of(_NOTHING, text, end)) < len(text):
        if command := COMMAND.match(text, start):
            end = _LINE_END.search(text, start).start()  # type: ignore[union-attr]
            found = command_named(command[1])
            if found and found.takes == "query" and text[command.end() : end].strip():
                end = _query(text, command.end(), dialect)[1] or len(text)
            yield Entry("command", text[start:end].rstrip().removesuffix(";"), start, True)
        else:
            kind, found_end = _query(text, start, dialect)
            end = found_end or len(text)
            if not _is_comment(text[start:end], dialect):
                yield Entry(kind, text[start:end], start, found_end is not None)


def _is_comment(text: str, dialect: Dialect) -> bool:
    """One that only the dialect knows: after a `#`, or with another inside it."""
    with contextlib.suppress(Error):
        return text[0] in "#/{" and not any(statements(text, dialect))
    return False


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _query(text: str, start: int, dialect: Dialect) -> tuple[Literal["sql", "algebra"], int | None]:
    end = _sql_end(text, start, dialect)
    # LaTeX has `\;` for a space, so the part before SQL's end may be too short to tell.
    if _LATEX.match(text, start) or is_algebra(text[start:end]):
        return "algebra", _algebra_end(text, start)
    return "sql", end


def _sql_end(text: str, start: int, dialect: Dialect) -> int | None:
    """Only the dialect's tokenizer knows its quotes. It is given little more than the statement."""
    grammar, tokenizer, _ = reader(dialect)
    stop = start
    while stop < len(text):
        stop = text.find(";", 2 * stop - start) + 1 or len(text)
        scanner = tokenizer(grammar)
        try:
            tokens = scanner.tokenize(text[start:stop])
        except TokenError:
            tokens = scanner.tokens
        for token in tokens:
            if token.token_type is TokenType.SEMICOLON:
                return start + token.start
            if token.text == "!" and (line := _command_line(text, start + token.start)) > start:
                return line
    return None


def _algebra_end(text: str, start: int) -> int | None:
    """A `;` also separates the two lists of a γ."""
    from relbuilder.algebra import is_complete
    from relbuilder.algebra.tokens import TOKEN

    for token in TOKEN.finditer(text, start):
        is_semicolon = token[0] == ";" and text[token.start() - 1] != "\\"
        if is_semicolon and is_complete(text[start : token.end()]):
            return token.start()
        if token[0] == "!" and (line := _command_line(text, token.start())) > start:
            return line
    return None


def _command_line(text: str, at: int) -> int:
    """Where the line starts, if a command starts it at that place; else -1."""
    line = text.rfind("\n", 0, at) + 1
    line = text.rfind("\r", line, at) + 1 or line
    return line if _COMMAND_LINE.match(text, line) and not text[line:at].strip() else -1


def is_algebra(text: str) -> bool:
    """Most SQL does not have to wait for algebra's parser to be imported."""
    if _PLAINLY_SQL.match(text):
        return False
    from relbuilder import algebra

    return algebra.is_algebra(text)
