"""`${NAME}` in a model, and keeping what it stands for out of messages."""

from __future__ import annotations

import os
import re
from urllib.parse import quote, unquote

from rex.errors import ProgrammingError

_VARIABLE = re.compile(r"\$(?P<escape>\$)?\{(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}")
_BEFORE_URL_PASSWORD = re.compile(r"(://[^/@\s]*:|://.*[?&]password=)\Z", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/@:\s]*:(\S+)@|\b(?:password|pwd)=([^&;\s]+)", re.IGNORECASE)
_SECRET_KEY = re.compile(r"password|passwd|secret|token|api_?key", re.IGNORECASE)


class Secrets:
    """The values of the variables that one model has used, and the passwords written in it."""

    def __init__(self) -> None:
        self._masks: dict[str, str] = {}

    def expanded(self, text: str, key: object = "") -> str:
        """The text under `key`, with the environment's value for each `${NAME}`."""
        result = _VARIABLE.sub(self._value, text)
        if _SECRET_KEY.search(str(key)):
            self._add(result, "***")
        for match in _URL_PASSWORD.finditer(result):
            self._add(unquote(match[1] or match[2]), "***")
        return result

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
        self._add(value, f"${{{name}}}")
        # An @ or a & would end the password, and the rest would be taken for a host or an option.
        is_in_url = _BEFORE_URL_PASSWORD.search(match.string, 0, match.start())
        return quote(value, safe="") if is_in_url else value

    def _add(self, secret: str, mask: str) -> None:
        if secret.strip():
            for form in (secret, repr(secret)[1:-1], quote(secret, safe="")):
                self._masks.setdefault(form.lower(), mask)

    def masked(self, text: str) -> str:
        """The text with none of the secrets. A very short one is hidden only as a whole word."""
        if not self._masks:
            return text
        forms = sorted(self._masks, key=len, reverse=True)
        patterns = (rf"(?<!\w){re.escape(x)}(?!\w)" if len(x) < 4 else re.escape(x) for x in forms)
        pattern = re.compile("|".join(patterns), re.IGNORECASE)
        return pattern.sub(lambda match: self._masks.get(match[0].lower(), "***"), text)
