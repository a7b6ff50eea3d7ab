"""Reads the command line, runs what it asks for, and turns errors into exit codes."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from relbuilder import row_formats
from relbuilder.shell.sources import Sources, add_arguments
from rex.errors import Error, ProgrammingError

_EXAMPLES = """\
examples:
  relbuilder demo
  relbuilder sales.csv -c "SELECT region, SUM(amount) FROM sales GROUP BY region"
  relbuilder s=2024-sales.csv --csv date_format=%d/%m/%Y --format json < report.sql
  relbuilder --sample -c "EXPLAIN PLAN FOR SELECT title FROM book WHERE price > 20"
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="relbuilder",
        usage="%(prog)s demo\n       %(prog)s [FILE ...] [-c SQL] [options]",
        description="Runs SQL over CSV and Parquet files, and prints the last statement's rows.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("-c", "--command", metavar="SQL", help="the SQL to run (default: standard input)")
    add("--format", choices=("table", "csv", "json"), default="table", help="default: table")
    add("--formulas", choices=("escape", "keep"), help="for CSV text that a spreadsheet would run")
    add_arguments(parser)
    add("--version", action="store_true", help="print the version and exit")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """The exit code: 1 if a query or a file is wrong, and 2 if the command line is."""
    argv = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows would write a pipe in its code page, and change the line ends inside cells.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    try:
        if argv and argv[0] in ("grade", "lab"):
            code = importlib.import_module(f"relbuilder.shell.{argv[0]}").main(argv[1:]) or 0
        else:
            code = _shell(argv)
        sys.stdout.flush()
    except (Error, UnicodeError) as error:
        print(f"relbuilder: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        # Python flushes once more as it exits, and would report that failure too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 141
        print(f"relbuilder: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return code


def _shell(argv: Sequence[str]) -> int:
    parser = _parser()
    arguments = parser.parse_intermixed_args(argv)
    if arguments.version:
        from importlib import metadata

        print("relbuilder", metadata.version("relbuilder"))
    elif arguments.files == ["demo"]:
        from relbuilder.shell.demo import show_demo

        show_demo(arguments.engine)
    elif arguments.command is None and sys.stdin.isatty():
        parser.error("give SQL with -c or on standard input, or try `relbuilder demo`")
    else:
        _run(arguments)
    return 0


def _run(arguments: argparse.Namespace) -> None:
    with Sources.from_arguments(arguments).connect() as db:
        sql = sys.stdin.read() if arguments.command is None else arguments.command
        if not (sql := sql.removeprefix("\ufeff")).strip():
            raise ProgrammingError("there is no SQL to run", "give it with -c or on standard input")
        cursor = db.executescript(sql)
        if cursor.description is not None:
            names = [column.name for column in cursor.description]
            if arguments.format == "csv":
                lines = row_formats.as_csv(names, cursor, arguments.formulas)
            else:
                write = row_formats.as_json if arguments.format == "json" else row_formats.as_table
                lines = write(names, cursor)
            sys.stdout.writelines(f"{line}\n" for line in lines)
