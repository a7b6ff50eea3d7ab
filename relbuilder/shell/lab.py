"""`relbuilder lab`: starts the page, and opens it in a browser."""

from __future__ import annotations

import argparse
import contextlib
import socket
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Sequence
from pathlib import Path

from relbuilder.shell import sources
from rex.errors import OperationalError

#: Always the same, so that a link works tomorrow, and on a student's machine.
_PORT = 8642


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="relbuilder lab",
        description="Serves a page, to this machine only, for exploring algebra, SQL and the "
        "optimizer. With no MODEL or FILE it has the sample tables and their exercises.",
    )
    sources.add_arguments(parser)
    add = parser.add_argument
    add("--exercises", metavar="FILE", help="a sheet of exercises, as for `relbuilder grade`")
    add("--port", type=int, help=f"default: {_PORT}, or a free one if that is taken")
    add("--no-browser", action="store_true", help="only print the page's address")
    add("--seconds", type=float, default=10, help="how long a query may take (default: 10)")
    add("--rows", type=int, default=200, help="how many rows a table shows (default: 200)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments = parser.parse_intermixed_args(argv)
    if not (arguments.rows > 0 and arguments.seconds > 0):
        parser.error("--rows and --seconds take a number above 0")

    from relbuilder.lab import Lab
    from relbuilder.lab.examples import EXAMPLES
    from relbuilder.teaching import COURSE, load_exercises

    given = sources.Sources.from_arguments(arguments).or_sample()
    # Another dialect reads names and numbers in its own way, and these were written for ours.
    is_sample = given.sample and not given.files and not given.dialect
    course = COURSE if is_sample else None
    lab = Lab(
        given.connect,
        sheet=load_exercises(arguments.exercises) if arguments.exercises else course,
        examples=EXAMPLES if is_sample else {},
        seconds=arguments.seconds,
        rows=arguments.rows,
    )
    with (
        _listener(arguments.port) as listener,
        lab,
        tempfile.TemporaryDirectory(prefix="relbuilder-lab-") as private,
        contextlib.suppress(KeyboardInterrupt),
    ):
        address = "http://{}:{}/?token={}".format(*listener.getsockname(), lab.token)
        print(f"The lab is at {address} (Ctrl-C stops it)", flush=True)
        if sys.stdout.isatty() and not arguments.no_browser:
            # Other users can read the browser's command line, so the token goes by a file.
            page = Path(private, "open.html")
            page.write_text(f'<meta http-equiv="refresh" content="0; url={address}">')
            threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        lab.serve(listener)
    return 0


def _listener(port: int | None) -> socket.socket:
    from relbuilder.lab import listen

    if port is None:
        with contextlib.suppress(OperationalError):
            return listen(_PORT)
    return listen(port or 0)
