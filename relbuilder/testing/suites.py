"""A folder of `.sql` files as snapshot tests.

A file holds one query, or several that each follow a `-- name:` line. Files whose names start
with `_` set up the tables. A `-- snapshot:` line says what to hold, and `-- dialect:` how to read.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from relbuilder.adapters.text import read_text
from relbuilder.connection import Connection, connect
from relbuilder.testing.plan_text import Detail
from rex.errors import Error

if TYPE_CHECKING:
    from relbuilder.testing.snapshots import PlanSnapshot

_DATA = (".csv", ".tsv", ".parquet")
_NAME = re.compile(r"^--[ \t]*name:[ \t]*(\S+)[ \t]*$", re.MULTILINE)
_COMMENT = re.compile(r"^\s*--.*$", re.MULTILINE)
_CONNECTIONS = pytest.StashKey[dict[tuple[Path, str | None], Connection]]()


class SqlFile(pytest.File):
    def __init__(self, *, suite: Path, **arguments: Any) -> None:
        super().__init__(**arguments)
        inner = self.path.resolve().parents
        #: From the suite's own folder down to this file's.
        self._folders = [folder for folder in reversed(inner) if folder.is_relative_to(suite)]

    def collect(self) -> Iterator[pytest.Function]:
        text = read_text(self.path)
        top, *pieces = _NAME.split(text)
        names = pieces[::2]
        if len(set(names)) < len(names) or (names and _COMMENT.sub("", top).strip()):
            raise self.CollectError(f"each query in {self.path.name} needs a name of its own")
        defaults = "\n".join([*map(read_text, self._scripts()), top])
        start = len(top)
        for name, sql in zip(names or ["plan"], pieces[1::2] or [top], strict=True):
            start = text.index(sql, start) if names else 0
            # Blank lines in front, so that an error gives the line in the file.
            placed = "\n" * text.count("\n", 0, start) + sql
            start += len(sql)
            test = self._test(placed, f"{defaults}\n{sql}")
            yield SqlTest.from_parent(self, name=name, callobj=test)

    def _test(self, sql: str, settings: str) -> Callable[..., None]:
        words = _setting("snapshot", settings).replace(",", " ").split()
        parts = [word for word in words if word not in Detail._fields]
        detail = {word: True for word in words if word in Detail._fields}

        def plan(request: pytest.FixtureRequest, plan_snapshot: PlanSnapshot) -> None:
            try:
                db = request.getfixturevalue("plan_db")
            except pytest.FixtureLookupError as error:
                if error.argname != "plan_db":
                    raise
                db = None
            db = db or self._connection(_setting("dialect", settings) or None)
            search = not self.config.option.plan_no_search
            plan_snapshot(db, *parts, name=None, **detail).assert_match(sql, search)

        return plan

    def _scripts(self) -> list[Path]:
        return [path for folder in self._folders for path in sorted(folder.glob("_*.[sS][qQ][lL]"))]

    def _connection(self, dialect: str | None) -> Connection:
        """One for each folder and dialect. Its tests can share it, since none of them writes."""
        connections, key = (
            self.config.stash.setdefault(_CONNECTIONS, {}),
            (self.path.parent, dialect),
        )
        if key not in connections:
            db = connect(dialect=dialect)
            self.config.add_cleanup(db.close)
            for path in (path for folder in self._folders for path in sorted(folder.iterdir())):
                if path.suffix.lower() in _DATA:
                    db.register(path.stem, path)
            for script in self._scripts():
                try:
                    db.executescript(read_text(script))
                except Error as error:
                    error.message = f"in {script.name}: {error.message}"
                    raise
            connections[key] = db
        return connections[key]


class SqlTest(pytest.Function):
    """A function, so that it has fixtures and syrupy counts it. Its reports show no Python."""

    def repr_failure(self, excinfo: Any) -> Any:  # type: ignore[override]
        if isinstance(excinfo.value, AssertionError | Error):
            return str(excinfo.value)
        return super().repr_failure(excinfo)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name}::{self.name}"


def _setting(name: str, text: str) -> str:
    """What the last line of the form `-- name: ...` says."""
    found: list[str] = re.findall(rf"^--[ \t]*{name}:(.*)$", text, re.MULTILINE)
    return found[-1].strip() if found else ""
