"""Keeping passwords out of messages."""

from __future__ import annotations

import re
from collections.abc import Iterable
from urllib.parse import quote

from rex.errors import Error

#: Finds the name of an option or a key whose value is secret.
SECRET_NAME = re.compile(r"passw|pwd|secret|token|api_?key|odbc_connect", re.IGNORECASE)
#: Finds a password as ODBC, .NET and libpq write it.
PASSWORD_SETTING = re.compile(r"(?:password|pwd)\s*=", re.IGNORECASE)
_WORD = r"(?<![^\W_]){}(?![^\W_])"


class Masks:
    """Secrets, and what to show for each. A library's message may quote what it was given."""

    def __init__(self, secrets: Iterable[str | None] = ()) -> None:
        self._masks: dict[str, str] = {}
        for secret in filter(None, secrets):
            self.add(secret)

    def add(self, secret: str, mask: str = "***") -> None:
        if secret.strip():
            for form in (secret, repr(secret)[1:-1], quote(secret, safe="")):
                self._masks.setdefault(form.lower(), mask)

    def masked(self, text: str) -> str:
        """The text with none of the secrets. A very short one is hidden only as a whole word.

        >>> Masks(["p@ss", "a"]).masked("a bad login: p%40ss")
        '*** bad login: ***'
        """
        if not self._masks:
            return text
        forms = sorted(self._masks, key=len, reverse=True)
        words = (_WORD.format(re.escape(x)) if len(x) < 4 else re.escape(x) for x in forms)
        pattern = re.compile("|".join(words), re.IGNORECASE)
        return pattern.sub(lambda match: self._masks.get(match[0].lower(), "***"), text)

    def hide_in(self, error: Error) -> None:
        """Masks an error that was caused by one that quotes a secret, and drops that cause."""
        causes: list[BaseException] = []
        cause = error.__cause__ or error.__context__
        while cause and cause not in causes:
            causes.append(cause)
            cause = cause.__cause__ or cause.__context__
        text = " ".join(f"{cause} {cause!r}" for cause in causes)
        if self.masked(text) != text:
            error.message, error.hint = self.masked(error.message), self.masked(error.hint)
            error.args, error.__cause__, error.__context__ = (error.message,), None, None
