"""Reads the command line, runs what it asks for, and turns errors into exit codes."""

from __future__ import annotations

import argparse
import ast
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from relbuilder import row_formats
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
    add("files", nargs="*", metavar="FILE", help="a table named for the file, or NAME=FILE")
    add("-c", "--command", metavar="SQL", help="the SQL to run (default: standard input)")
    add("--format", choices=("table", "csv", "json"), default="table", help="default: table")
    add("--formulas", choices=("escape", "keep"), help="for CSV text that a spreadsheet would run")
    add(
        "--csv",
        action="append",
        default=[],
        type=_csv_option,
        metavar="OPTION=VALUE",
        help="how to read the CSV files, such as skip=2",
    )
    add("--sample", action="store_true", help="add the sample tables")
    add("--dialect", help="how the SQL is written: calcite, postgres, mysql, duckdb, ...")
    add("--engine", choices=("auto", "python", "duckdb"), default="auto", help="default: auto")
    add("--version", action="store_true", help="print the version and exit")
    return parser


def _csv_option(text: str) -> tuple[str, Any]:
    """An option as Python spells it, and so as errors suggest it. Text needs no quotes."""
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write OPTION=VALUE, such as skip=2")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError):
        return name, {"\\t": "\t", "true": True, "false": False}.get(value, value)


def main(argv: Sequence[str] | None = None) -> int:
    """The exit code: 1 if a query or a file is wrong, and 2 if the command line is."""
    parser = _parser()
    arguments = parser.parse_intermixed_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows would write a pipe in its code page, and change the line ends inside cells.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    try:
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
    return 0


def _run(arguments: argparse.Namespace) -> None:
    from relbuilder.connection import connect
    from relbuilder.sample import connect_sample

    open_connection = connect_sample if arguments.sample else connect
    with open_connection(dialect=arguments.dialect, engine=arguments.engine) as db:
        for name, table in _tables(arguments.files, dict(arguments.csv)).items():
            db.register(name, table)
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


def _tables(files: Sequence[str], csv_options: dict[str, Any]) -> dict[str, Any]:
    from relbuilder.adapters import CsvTable, table_of

    tables: dict[str, Any] = {}
    for file in files:
        name, _, path = file.partition("=")
        if not path or not name.isidentifier() or os.path.exists(file):
            name, path = Path(file.removesuffix(".gz")).stem, file
        if name.casefold() in map(str.casefold, tables):
            raise ProgrammingError(f'two files would be the table "{name}"', "write NAME=FILE")
        table = table_of(path)
        tables[name] = CsvTable(path, **csv_options) if isinstance(table, CsvTable) else table
    return tables
