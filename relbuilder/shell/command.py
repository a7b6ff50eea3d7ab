"""Reads the command line, runs what it asks for, and turns errors into exit codes."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from relbuilder.row_formats import harmless
from relbuilder.shell.output import FORMATS, FORMULAS, Output
from relbuilder.shell.sources import Sources, add_arguments, is_script
from rex.errors import Error, ProgrammingError

if TYPE_CHECKING:
    from relbuilder.shell.session import Session

_USAGE = """\
%(prog)s [MODEL or FILE ...] [-c QUERY | -f SCRIPT] [options]
       %(prog)s lab [MODEL or FILE ...]   the page for learning algebra
       %(prog)s grade ...                 marks a folder of answers
       %(prog)s demo"""
_EXAMPLES = """\
examples:
  relbuilder --sample
  relbuilder sales.csv -c "SELECT region, SUM(amount) FROM sales GROUP BY region"
  relbuilder s=2024-sales.csv --csv date_format=%d/%m/%Y --format json < report.sql
  relbuilder --sample -c "pi title (sigma price > 20 (book))"
  relbuilder model.json -f report.sql
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="relbuilder",
        usage=_USAGE,
        description="A shell for SQL and relational algebra over files and databases.\n"
        "With -c, a script or a pipe, it prints only results.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("-c", "--command", metavar="QUERY", help="SQL, algebra or !commands to run")
    add("-f", "--run", metavar="SCRIPT", help="a file of them to run")
    add = parser.add_argument
    add("--all", action="store_true", help="print the rows of each SQL statement, not the last")
    add("--format", choices=FORMATS, default="table", help="default: table")
    add("--formulas", choices=FORMULAS, help="for CSV text that a spreadsheet would run")
    add("--bags", action="store_true", help="algebra keeps duplicates")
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
            code = _shell(_parser().parse_intermixed_args(argv))
        sys.stdout.flush()
    except (Error, UnicodeError) as error:
        print(f"relbuilder: {harmless(str(error))}", file=sys.stderr)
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


def _shell(arguments: argparse.Namespace) -> int:
    if arguments.version:
        from importlib import metadata

        print("relbuilder", metadata.version("relbuilder"))
    elif arguments.files == ["demo"]:
        from relbuilder.shell.demo import show_demo

        show_demo(arguments.engine)
    else:
        from relbuilder.shell.commands import Quit
        from relbuilder.shell.session import Session

        # The session runs the scripts itself, since they may have commands and results.
        files = tuple(file for file in arguments.files if not _is_input(file))
        sources = Sources.from_arguments(arguments)._replace(files=files)
        session = Session(sources, Output(arguments.format, arguments.formulas), arguments.bags)
        with contextlib.closing(session):
            with contextlib.suppress(Quit):
                _run(session, arguments)
            session.db.commit()
    return 0


def _is_input(file: str) -> bool:
    return is_script(file) or file.lower().endswith(".ra")


def _run(session: Session, arguments: argparse.Namespace) -> None:
    scripts = list(filter(_is_input, arguments.files))
    for script in [*scripts, *filter(None, [arguments.run])]:
        session.run_file(script)
        if script in scripts:
            session.db.commit()
    if arguments.command is not None:
        text = arguments.command
    elif arguments.run is not None or session.output.has_written:
        return
    elif sys.stdin.isatty():
        from relbuilder.shell.prompt import interact

        return interact(session)
    else:
        text = sys.stdin.read()
    if not (text.removeprefix("\ufeff").strip() or scripts):
        raise ProgrammingError("there is no SQL to run", "give it with -c or on standard input")
    session.run(text.removeprefix("\ufeff"), prints_all=arguments.all)
