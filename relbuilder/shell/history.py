"""What was typed in earlier sessions, without its passwords."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from prompt_toolkit.history import FileHistory

from relbuilder.shell.commands import COMMANDS

_PASSWORD = re.compile(r"passw|pwd|://\S*:\S*@|(secret|token|key|auth\w*)\W?\s*(=\S|:)", re.I)
_SQL_PASSWORD = re.compile(r"""(passw\w*|pwd)\W?\s*[=:'"]|://\S*:\S*@""", re.I)
# What was meant as a !connect counts too, however it was misspelt.
_LOGIN = re.compile(
    r"^(\s*(?:!\s*\w*|\W?conn\w*)[ \t]+(?:\"[^\"]*\"|'[^']*'|\S+)|\s*jdbc:\S+).*", re.I
)


def without_secrets(entry: str) -> str | None:
    """What may be kept of an entry: None, if it has a password that cannot be cut off its end."""
    lines = []
    is_about_sources = False
    for line in entry.split("\n"):
        name = re.match(r"\s*(?:!(\w*))?", line)[1]  # type: ignore[index]
        if name == "load":
            is_about_sources = True
        elif (name == "connect" or name not in COMMANDS) and (login := _LOGIN.match(line)):
            is_about_sources, line = True, login[1]
        lines.append(line)
    secret = _PASSWORD if is_about_sources else _SQL_PASSWORD
    return None if secret.search(entry) else "\n".join(lines)


class History(FileHistory):
    """A file that only its owner can read. The shell works without it, if it must."""

    def __init__(self) -> None:
        super().__init__(
            os.environ.get("RELBUILDER_HISTORY") or Path("~/.relbuilder_history").expanduser()
        )

    def load_history_strings(self) -> Iterable[str]:
        try:
            return super().load_history_strings()
        except OSError:
            return []

    def store_string(self, string: str) -> None:
        if kept := without_secrets(string):
            with contextlib.suppress(OSError, UnicodeError):
                os.close(os.open(self.filename, os.O_CREAT | os.O_WRONLY, 0o600))
                super().store_string(kept)
