"""`%relbuilder`, `%sql` and `%algebra`."""

from __future__ import annotations

import argparse
import contextlib
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_cell_magic, line_magic, magics_class, no_var_expand

from relbuilder import teaching
from relbuilder.connection import Connection, Cursor, connect
from relbuilder.notebook.tables import SHOWN_ROWS
from relbuilder.shell.sources import Sources, add_arguments, words
from rex.errors import Error

_VIEWS = ("plan", "optimize", "trace", "steps", "stages")
# Only our own options count, since `--` also starts a comment.
_OPTION = re.compile(rf"\s*--(?:({'|'.join(_VIEWS)}|bags)\b|(db|to)[= ]\s*(\w+))")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


@magics_class
class RelBuilderMagics(Magics):
    """No variable is expanded into a query: `{` and `$` belong to it, and data stays data."""

    _opened: Connection | None = None
    _empty: Connection | None = None

    @line_magic
    def relbuilder(self, line: str) -> Connection:
        """Opens the connection that the magics use: `%relbuilder [MODEL or FILE ...] [--sample]`.

        The arguments are those of the `relbuilder` command. Alone, it gives the one in use.
        """
        parser = _Parser("%relbuilder", add_help=False)
        add_arguments(parser)
        if line.strip():
            sources = Sources.from_arguments(parser.parse_intermixed_args(words(line)))
            with _without_traceback():
                self._opened = sources.connect()
        return self._connection(None)

    @line_cell_magic
    @no_var_expand
    def sql(self, line: str, cell: str = "") -> Any:
        """Runs SQL: `%sql [OPTIONS] QUERY`, or `%%sql [OPTIONS]` above a script.

        --plan, --optimize, --trace, --steps, --stages   give that, and not the rows
        --db NAME   uses the connection in that variable
        --to NAME   also assigns the result to that variable
        """
        return self._run(line, cell, is_algebra=False)

    @line_cell_magic
    @no_var_expand
    def algebra(self, line: str, cell: str = "") -> Any:
        """Runs relational algebra, with the options of `%sql`. `--bags` keeps duplicates."""
        return self._run(line, cell, is_algebra=True)

    def _run(self, line: str, cell: str, is_algebra: bool) -> Any:
        options = {}
        while option := _OPTION.match(line):
            options[option[1] or option[2]] = option[3]
            line = line[option.end() :]
        if unknown := re.match(r"\s*--\w+", line):
            known = ", ".join(f"--{name}" for name in (*_VIEWS, "bags", "db NAME", "to NAME"))
            raise UsageError(f"no option {unknown[0].strip()}; choose from {known}")
        text = f"{line}\n{cell}" if line.strip() and cell else cell or line
        if not text.strip():
            raise UsageError("there is no query to run")
        db = self._connection(options.get("db"))
        with _without_traceback():
            view = next((name for name in options if name in _VIEWS), None)
            result = _result(db, text, view, is_algebra, "bags" in options)
        if "to" in options:
            self._variables[options["to"]] = result
        return result

    @property
    def _variables(self) -> Any:
        assert self.shell
        return self.shell.user_ns

    def _connection(self, name: str | None) -> Connection:
        found = {
            variable: value
            for variable, value in self._variables.items()
            if isinstance(value, Connection) and (name or not variable.startswith("_"))
        }
        if name and name not in found:
            raise UsageError(f"{name} is not a variable that holds a connection")
        if chosen := found[name] if name else self._opened or found.get("db"):
            return chosen
        if len(set(found.values())) > 1:
            raise UsageError(f"say which connection with --db: {', '.join(found)}")
        self._empty = self._empty or connect()
        return next(iter(found.values()), self._empty)


def _result(db: Connection, text: str, view: str | None, is_algebra: bool, bags: bool) -> Any:
    if view is None:
        cursor = db.execute(db.algebra(text, bags=bags)) if is_algebra else db.executescript(text)
        return _started(cursor)
    plan = db.algebra(text, bags=bags) if is_algebra else db.plan(text)
    match view:
        case "optimize":
            return db.optimize(plan)
        case "trace":
            return teaching.optimizer_steps(db, plan)
        case "steps":
            return teaching.evaluate(db, plan)
        case "stages":
            return teaching.stages(db, text, language="algebra" if is_algebra else "sql", bags=bags)
    return plan


def _started(cursor: Cursor) -> Cursor:
    """An error in the rows that are shown must fail the cell, and not just its display."""
    if cursor.description is not None and not cursor.is_stream:
        cursor.peek(SHOWN_ROWS + 1)
    return cursor


@contextlib.contextmanager
def _without_traceback() -> Iterator[None]:
    """IPython asks an exception how to show itself. The place in the query says enough."""
    try:
        yield
    except Error as error:
        lines = [f"{type(error).__name__}: {error}"]
        error._render_traceback_ = lambda: lines  # type: ignore[attr-defined]
        raise
