"""A connection and its settings, on which entries run: at the prompt, or from a script."""

from __future__ import annotations

import collections
import contextlib
import time
from collections.abc import Iterator

from planner.nodes import RelNode
from relbuilder.shell.commands import run_command
from relbuilder.shell.definitions import SEPARATOR, Definitions, is_definition
from relbuilder.shell.entries import COMMAND, Entry, entries, is_algebra
from relbuilder.shell.interrupts import on_interrupt
from relbuilder.shell.output import Output
from relbuilder.shell.sources import Sources, read_script
from rex.errors import Error, ProgrammingError, Span, naming

_MAX_NESTED_SCRIPTS = 20


class Session:
    def __init__(self, sources: Sources, output: Output, bags: bool = False) -> None:
        self.sources, self.output = sources, output
        self.db = sources.connect()
        #: Whether algebra keeps duplicates.
        self.bags = bags
        #: What a command works on when it is given no query.
        self.last_query: str | None = None
        self.definitions = Definitions()
        self._depth = 0

    def reconnect(self, model: str) -> None:
        """The old connection stays if the new one fails."""
        sources = self.sources._replace(files=(model,), sample=False)
        old, self.db, self.sources = self.db, sources.connect(), sources
        old.close()

    def close(self) -> None:
        self.db.close()

    def run(self, text: str, *, prints_all: bool = True) -> None:
        """Runs the entries in turn, until one fails.

        Without `prints_all`, input that is nothing but SQL prints only its last statement's rows.
        """
        found = list(entries(text, self.db.dialect))
        prints_all = prints_all or any(entry.kind != "sql" for entry in found)
        with on_interrupt(lambda: self.db.cancel()):
            for entry in found:
                with _placing(entry, text):
                    self._run_entry(entry, prints_all or entry is found[-1])

    def run_file(self, file: str) -> None:
        if self._depth == _MAX_NESTED_SCRIPTS:
            raise ProgrammingError(
                f"scripts may run each other at most {_MAX_NESTED_SCRIPTS} deep",
                f"does {file} run itself?",
            )
        text = read_script(file)
        self._depth += 1
        try:
            with naming(file):
                self.run(text)
        finally:
            self._depth -= 1

    def plan(self, query: str) -> RelNode:
        if not is_algebra(query):
            return self.db.plan(query)
        return self.db.algebra(self.spelled_out(query), bags=self.bags)

    def spelled_out(self, query: str) -> str:
        """The query, with the earlier definitions that it uses."""
        return self.definitions.before(query) if is_algebra(query) else query

    def _run_entry(self, entry: Entry, is_printed: bool) -> None:
        started = time.perf_counter()
        with self.output.working():
            if command := COMMAND.match(entry.text):
                run_command(self, command[1], entry.text[command.end() :])
            else:
                self._run_query(entry, is_printed)
        self.output.elapsed(time.perf_counter() - started)

    def _run_query(self, entry: Entry, is_printed: bool) -> None:
        self.last_query = entry.text
        query = self.plan(entry.text) if entry.kind == "algebra" else entry.text
        if entry.kind == "algebra" and is_definition(entry.text):
            self.definitions.add(entry.text)
            if entry.is_ended:
                return self.output.note("(Defined)")
        with self.db.execute(query) as cursor:
            if is_printed or cursor.is_stream:
                self.output.result(cursor)
            elif cursor.description is not None:
                collections.deque(cursor, maxlen=0)


@contextlib.contextmanager
def _placing(entry: Entry, text: str) -> Iterator[None]:
    """Makes an error's line and column those of the whole input."""
    try:
        yield
    except Error as error:
        # What was read may lack a command's name, or have definitions in front.
        if (at := error.at) and entry.text.endswith(own := at.text.rpartition(SEPARATOR)[2]):
            shift = entry.start + len(entry.text) - len(at.text)
            if at.start >= len(at.text) - len(own):
                error.at = Span(text, at.start + shift, at.end + shift)
        raise
