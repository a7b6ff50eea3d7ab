"""What Tab offers: commands, paths, tables, their columns, keywords, functions and symbols."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from relbuilder.algebra import SYMBOLS
from relbuilder.metadata_schemas.contents import row_type_of, table_paths
from relbuilder.shell.commands import COMMANDS, command_named
from relbuilder.shell.session import Session
from relbuilder.shell.vocabulary import SQL_WORDS
from relbuilder.sql.tokens import reader
from rex.errors import Error
from rex.functions.table import FUNCTIONS

_NAME = r'(?:"[^"]*"|`[^`]*`|(?![σπργτδ])\w+)'
_TYPED = re.compile(rf"((?:{_NAME}\.)*)(\"[^\"]*|`[^`]*|\\?(?![σπργτδ])\w*|)\Z")
_COMMAND = re.compile(r"\s*!(\w*)(\s+(.*?)(\S*))?\Z")
_BEFORE_TABLE = re.compile(r"(?i)(\b(from|join|into|update|table)|^!\w+|[⋈⟕⟖⟗×÷∪∩−])\s+\Z")
_BEFORE_SQL = re.compile(r"(?i)\b(select|insert|update|delete|create|with)\b")
_FEW_TABLES = 12


class Names(Completer):
    def __init__(self, session: Session) -> None:
        self._session = session

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        line = _COMMAND.match(document.current_line_before_cursor)
        command = command_named(line[1]) if line else None
        if line and not line[2]:
            summaries = ((name, each.summary) for name, each in COMMANDS.items())
            yield from _starting(line[1], summaries)
        elif line and command and command.choices and not line[3]:
            yield from _starting(line[4], ((choice, "") for choice in command.choices))
        elif line and command and command.takes == "file":
            path = Document(line[4].rpartition("=")[2])
            yield from PathCompleter(expanduser=True).get_completions(path, event)
        else:
            # A source that is down is reported when a query uses it.
            with contextlib.suppress(Error):
                yield from self._names(document, bool(command and command.takes != "query"))

    def _names(self, document: Document, only_tables: bool) -> Iterator[Completion]:
        line = document.current_line_before_cursor
        # Quotes that are closed must not be taken for the start of a name.
        if line.startswith("'", word_start := _open_from(line)):
            return
        typed = _TYPED.search(line, word_start)
        assert typed
        qualifier, start = [_bare(x) for x in re.findall(_NAME, typed[1])], typed[2]
        before = document.text_before_cursor.removesuffix(typed[0])
        if not qualifier and not only_tables and not _BEFORE_SQL.search(before):
            word = start.removeprefix("\\").lower()
            for each in SYMBOLS if word else ():
                if each.word.startswith(word):
                    yield Completion(each.symbol, -len(start), display_meta=each.meaning)
        wants_table = only_tables or bool(_BEFORE_TABLE.search(before))
        offers = {} if wants_table else self._columns(document.text, qualifier)
        for name, kind in (offers | self._tables(qualifier)).items():
            if name.casefold().startswith(_bare(start).casefold()) and name.isprintable():
                yield Completion(self._quoted(name), -len(start), name, kind)
        if start and not (qualifier or only_tables or (wants_table and before[:1] != "!")):
            yield from self._words(start, is_first=not before.strip())

    def _words(self, start: str, is_first: bool) -> Iterator[Completion]:
        """Keywords and functions, in the case that is being typed."""
        functions = [] if is_first else sorted({*FUNCTIONS, *self._session.db.catalog.functions})
        words = dict.fromkeys(filter(str.isidentifier, functions), "function")
        words |= dict.fromkeys(SQL_WORDS, "")
        spell = str.lower if start.islower() else str.upper
        return _starting(start, ((spell(word), kind) for word, kind in words.items()))

    def _tables(self, qualifier: Sequence[str]) -> dict[str, str]:
        """The tables and schemas whose names may follow the qualifier."""
        catalog, found = self._session.db.catalog, dict[str, str]()
        paths = table_paths(catalog)
        for length in range(len(catalog.default), -1, -1):
            prefix = [name.casefold() for name in (*catalog.default[:length], *qualifier)]
            for path in paths:
                if [x.casefold() for x in path[:-1][: len(prefix)]] == prefix:
                    name, *rest = path[len(prefix) :]
                    found.setdefault(name, "schema" if rest else "table")
        return found | dict.fromkeys([] if qualifier else self._session.definitions.names, "table")

    def _columns(self, text: str, qualifier: Sequence[str]) -> dict[str, str]:
        """Those of the tables that the entry names: of the one that the qualifier means, if any."""
        catalog = self._session.db.catalog
        names = [_bare(name).casefold() for name in re.findall(_NAME, text)]
        names = [name for name in names if name != "as"]
        if qualifier:
            alias = qualifier[-1].casefold()
            names = [alias, *(a for a, b in itertools.pairwise(names) if b == alias)]
        paths = table_paths(catalog)
        named = [path for path in paths if path[-1].casefold() in names]
        # `SELECT na` comes before its FROM.
        if not named and not qualifier and len(paths) <= _FEW_TABLES:
            named = paths
        found: dict[str, str] = {}
        for path in named:
            with contextlib.suppress(Error):
                row = row_type_of(catalog, path)
                found |= dict(zip(row.names, map(str, row.types), strict=True))
        return found

    def _quoted(self, name: str) -> str:
        dialect = self._session.db.dialect
        is_found = dialect.ignores_case or dialect.fold(name) == name
        if name.isidentifier() and is_found and name.upper() not in SQL_WORDS:
            return name
        grammar = reader(dialect).grammar
        start, end = grammar.IDENTIFIER_START, grammar.IDENTIFIER_END
        return start + name.replace(end, end * 2) + end


def _open_from(line: str) -> int:
    """Where the last word of the line starts, which may have quotes that are still open."""
    words = re.finditer(r"""'[^']*'?|(?:"[^"]*"?|`[^`]*`?|[\w.\\]+)+""", line)
    return next((word.start() for word in words if word.end() == len(line)), len(line))


def _bare(name: str) -> str:
    return name.strip('"`')


def _starting(start: str, offers: Iterable[tuple[str, str]]) -> Iterator[Completion]:
    for word, meaning in offers:
        if word.lower().startswith(start.lower()):
            yield Completion(word, -len(start), display_meta=meaning)
