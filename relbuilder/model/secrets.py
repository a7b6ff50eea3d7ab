"""`${NAME}` in a model, and keeping what it stands for out of messages."""

from __future__ import annotations

import os
import re
from urllib.parse import quote, unquote

from relbuilder.passwords import SECRET_NAME, Masks
from rex.errors import ProgrammingError

_VARIABLE = re.compile(r"\$(?P<escape>\$)?\{(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}")
_BEFORE_URL_PASSWORD = re.compile(r"(://[^/@\s]*:|://.*[?&]password=)\Z", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/@:\s]*:(\S+)@|\b(?:password|pwd)=([^&;\s]+)", re.IGNORECASE)


class Secrets(Masks):
    """The values of the variables that one model has used, and the passwords written in it."""

    def __init__(self) -> None:
        super().__init__()
        #: Those that stay hidden in the errors of queries too. A port or a folder is no secret.
        self.passwords = Masks()

    def expanded(self, text: str, key: object = "") -> str:
        """The text under `key`, with the environment's value for each `${NAME}`."""
        result = _VARIABLE.sub(self._value, text)
        if SECRET_NAME.search(str(key)):
            self._add_password(result)
        for match in _URL_PASSWORD.finditer(result):
            self._add_password(unquote(match[1] or match[2]))
        return result

    def _add_password(self, password: str) -> None:
        self.add(password)
        self.passwords.add(password)

    def _value(self, match: re.Match[str]) -> str:
        if match["escape"]:
            return match[0][1:]
        name, default = match["name"], match["default"]
        value = os.environ.get(name)
        if not value and default is not None:
            return default
        if value is None:
            hint = f"set it, or give a default with ${{{name}:-default}}"
            raise ProgrammingError(f"the environment variable {name} is not set", hint)
        self.add(value, f"${{{name}}}")
        if SECRET_NAME.search(name) or name.upper().endswith(("KEY", "PASS", "PW")):
            self._add_password(value)
        # An @ or a & would end the password, and the rest would be taken for a host or an option.
        is_in_url = _BEFORE_URL_PASSWORD.search(match.string, 0, match.start())
        return quote(value, safe="") if is_in_url else value
