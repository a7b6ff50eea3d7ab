"""What was typed in earlier sessions, without its passwords."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from prompt_toolkit.history import FileHistory

from relbuilder.shell.commands import full_name

_PASSWORD = re.compile(r"passw|pwd|://\S*:\S*@|(secret|token|key|auth\w*)\W?\s*(=\S|:)", re.I)
_SQL_PASSWORD = re.compile(r"""(passw\w*|pwd)\W?\s*[=:'"]|://\S*:\S*@""", re.I)
# What was meant as a !connect counts too, however it was misspelt.
_COMMAND = re.compile(
    r"""((?:^|;)[ \t]*(?:![ \t]*(\w+)|\W?conn(?:ect)?)[ \t]+(?:"[^"]*"|'[^']*'|\S+)).*""",
    re.IGNORECASE | re.MULTILINE,
)


def without_secrets(entry: str) -> str | None:
    """What may be kept of an entry: None, if it has a password that cannot be cut off its end."""

    def name(command: re.Match[str]) -> str:
        return full_name(command[2] or "") or "connect"

    opens = any(name(command) in ("connect", "load") for command in _COMMAND.finditer(entry))
    if (_PASSWORD if opens else _SQL_PASSWORD).search(entry):
        return None
    return _COMMAND.sub(lambda command: command[1 if name(command) == "connect" else 0], entry)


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
