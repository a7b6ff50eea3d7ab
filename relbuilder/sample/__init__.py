"""A small lending library to try queries on: `author`, `book`, `reader` and `loan`."""

from __future__ import annotations

from importlib import resources

from relbuilder.connection import Connection, connect

__all__ = ["connect_sample", "sample_script"]


def sample_script() -> str:
    """The SQL that creates and fills the tables. PostgreSQL and DuckDB run it too."""
    return resources.files(__name__).joinpath("library.sql").read_text(encoding="utf-8")


def connect_sample(*, dialect: str | None = None, engine: str = "auto") -> Connection:
    """A new connection with its own copy of the sample tables.

    >>> connect_sample().execute("SELECT COUNT(*) FROM book").fetchall()
    [(10,)]
    """
    db = connect(dialect=dialect, engine=engine)
    db.executescript(sample_script())
    db.commit()
    return db
