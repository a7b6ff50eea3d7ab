"""`[MODEL or FILE ...]`: what a command works on, and the connection that has it all."""

from __future__ import annotations

import argparse
import ast
import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from rex.errors import ProgrammingError, naming

if TYPE_CHECKING:
    from relbuilder.connection import Connection

_DATA_SET_HEADER = re.compile(r"^[ \t]*group(@\w+)?[ \t]*(:|\[\[)", re.MULTILINE)
_DATA_SET_TABLE = re.compile(r"^[ \t]*\w+\s*=\s*\{", re.MULTILINE)
_WORD = re.compile(r""""([^"]*)"|'([^']*)'|(\S*inline:.*\}\S*|\S+)""")
_SQLITE = b"SQLite format 3\0"
_HEAD_BYTES = 1 << 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments that `Sources.from_arguments` reads."""
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        metavar="MODEL or FILE",
        help="a model, a database URL, a .sql script, a RelaX data set, or data: "
        "a file, folder or pattern, named for itself or as NAME=FILE",
    )
    add(
        "--csv",
        action="append",
        default=[],
        type=_csv_option,
        metavar="OPTION=VALUE",
        help="how to read the CSV files, such as skip=2",
    )
    add("--group", metavar="NAME", help="which group of a RelaX data set to load")
    add("--sample", action="store_true", help="add the sample tables")
    add("--dialect", help="how the SQL is written: calcite, postgres, mysql, duckdb, ...")
    add("--engine", default="auto", help="auto (the default), python, duckdb, ...")


def _csv_option(text: str) -> tuple[str, Any]:
    """An option as Python spells it, and so as errors suggest it. Text needs no quotes."""
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write OPTION=VALUE, such as skip=2")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError):
        return name, {"\\t": "\t", "true": True, "false": False}.get(value, value)


class Sources(NamedTuple):
    """It pickles, so that a worker process can open a connection of its own.

    >>> Sources(sample=True).connect().execute("SELECT COUNT(*) FROM book").fetchall()
    [(10,)]
    """

    files: tuple[str, ...] = ()
    csv_options: tuple[tuple[str, Any], ...] = ()
    group: str | None = None
    sample: bool = False
    dialect: str | None = None
    engine: str = "auto"

    @classmethod
    def from_arguments(cls, given: argparse.Namespace) -> Self:
        files, options = tuple(given.files), tuple(given.csv)
        return cls(files, options, given.group, given.sample, given.dialect, given.engine)

    def __repr__(self) -> str:
        # A URL or an inline model may hold a password.
        return f"<Sources: {len(self.files)} given>"

    def or_sample(self) -> Self:
        """The sample tables, if nothing else was given."""
        return self if self.files else self._replace(sample=True)

    def connect(self) -> Connection:
        """A new connection: the model, then the sample and the data, and then the scripts."""
        from relbuilder.connection import connect
        from relbuilder.sample import sample_script

        models = [file for file in self.files if _is_model(file)]
        if len(models) > 1:
            raise ProgrammingError(
                "only one model or database URL can be given", "list the others in the model"
            )
        scripts = [file for file in self.files if is_script(file)]
        with contextlib.ExitStack() as on_error:
            db = on_error.enter_context(connect(*models, dialect=self.dialect, engine=self.engine))
            if self.sample:
                db.executescript(sample_script())
            if data := [file for file in self.files if file not in models + scripts]:
                self.add_data(db, data)
            for script in scripts:
                text = read_script(script)
                with naming(script):
                    db.executescript(text).close()
            db.commit()
            on_error.pop_all()
        return db

    def add_data(self, db: Connection, files: Sequence[str]) -> None:
        """Registers files, folders, patterns and data sets."""
        from relbuilder.adapters import FolderSchema, file_table, schema_of

        options, taken, folders = dict(self.csv_options), set(), []
        for file in files:
            if _is_data_set(file):
                with naming(file):
                    db.load_dataset(Path(file), self.group)
                continue
            name, path = _name_and_path(file)
            if name.casefold() in taken:
                raise ProgrammingError(f'two files would be the table "{name}"', "write NAME=FILE")
            taken.add(name.casefold())
            if isinstance(schema_of(path), FolderSchema):
                db.register(name, FolderSchema(path, **options))
                folders.append(name)
            else:
                db.register(name, file_table(path, **options))
        if len(folders) == 1 and not db.catalog.default:
            db.catalog.default = (folders[0],)
            db.catalog.changed()


def words(line: str) -> list[str]:
    """Quotes hold a word together. A backslash is part of a path, and escapes nothing."""
    return ["".join(parts) for parts in _WORD.findall(line)]


def is_script(file: str) -> bool:
    return file.lower().endswith(".sql") and not _is_model(file)


def read_script(file: str) -> str:
    from relbuilder.adapters.text import read_text

    return read_text(Path(file).expanduser(), keeps_line_ends=True)


def _is_model(file: str) -> bool:
    from relbuilder.model.recognition import is_model

    return is_model(file) or _head(file, len(_SQLITE)) == _SQLITE


def _is_data_set(file: str) -> bool:
    """RelaX's files have no suffix of their own, and `.txt` is also one of CSV's."""
    if Path(file).suffix.lower() not in ("", ".txt", ".relax"):
        return False
    # The marks are ASCII, and without its zeros UTF-16 reads as ASCII too.
    head = _head(file, _HEAD_BYTES).replace(b"\0", b"").decode("ascii", "ignore")
    return file.lower().endswith(".relax") or bool(
        _DATA_SET_HEADER.search(head) or _DATA_SET_TABLE.search(head)
    )


def _head(file: str, size: int) -> bytes:
    """Nothing for a pipe, which could not be read again, or for a file whose reader will fail."""
    if os.path.isfile(file):
        with contextlib.suppress(OSError), open(file, "rb") as opened:
            return opened.read(size)
    return b""


def _name_and_path(file: str) -> tuple[str, str]:
    """
    >>> [_name_and_path(file)[0] for file in ("a/b.csv.gz", "c=d.csv", "logs/*.csv", "e-*.csv")]
    ['b', 'c', 'logs', 'e']
    """
    from relbuilder.adapters.files.formats import is_pattern, split_name

    name, _, path = file.partition("=")
    if path and name.isidentifier() and not os.path.exists(file):
        return name, path
    if is_pattern(Path(file)):
        fixed = re.split(r"[*?[]", file)[0].rstrip("-_. ")
        return Path(os.path.abspath(fixed)).name, file
    return split_name(Path(os.path.abspath(file)))[0], file
