"""Where a database is and who logs in, from a URL of SQLAlchemy's or of JDBC's."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from urllib.parse import parse_qsl, unquote

import attrs

from relbuilder.passwords import PASSWORD_SETTING, SECRET_NAME, Masks
from rex.errors import ProgrammingError

_KINDS = {"postgres": "postgresql", "mariadb": "mysql", "sqlite3": "sqlite"}
_START = re.compile(r"(?P<jdbc>jdbc:)?(?P<kind>[a-z]\w+)(?:\+(?P<driver>\w+))?:", re.IGNORECASE)
# People leave a password unescaped, so it runs to the last @ that is not in an option.
_SERVER = re.compile(
    r"""//(?:(?P<user>[^:/?]*)(?::(?P<password>(?:(?!\?\w+=).)*))?@)?
    (?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[^:/?@;]*))(?::(?P<port>\d{1,5}))?
    (?:/(?P<path>[^?]*))?(?:\?(?P<options>.*))?""",
    re.VERBOSE | re.DOTALL,
)
_EXAMPLES = "write postgresql://user:password@host:5432/name, mysql://... or sqlite:///file.db"


@attrs.frozen(repr=False)
class Address:
    """It prints without its password and its options.

    >>> Address.of("jdbc:postgresql://db.example:5433/shop?user=ada&password=secret")
    postgresql://ada@db.example:5433/shop
    """

    kind: str
    #: The name of a database, or the path of a file.
    path: str = ""
    driver: str | None = None
    host: str | None = None
    port: int | None = None
    user: str | None = None
    password: str | None = None
    options: Mapping[str, str] = attrs.field(factory=dict)
    #: Its options are those of a Java driver, and most mean nothing to ours.
    is_jdbc: bool = False

    def __attrs_post_init__(self) -> None:
        # These two are shown in every message.
        if PASSWORD_SETTING.search(f"{self.host} {self.path}"):
            raise ProgrammingError("the database's URL has its password out of place", _EXAMPLES)

    @staticmethod
    def of(
        url: str | os.PathLike[str], user: str | None = None, password: str | None = None
    ) -> Address:
        if not isinstance(url, str | os.PathLike):
            raise ProgrammingError(f"a database's URL is text, not {type(url).__name__}", _EXAMPLES)
        start = _START.match(url.strip()) if isinstance(url, str) else None
        if start is None and isinstance(url, str) and "://" in url:
            raise ProgrammingError("the database's URL cannot be read", _EXAMPLES)
        if start is None:
            return Address("sqlite", os.fspath(url))
        kind, rest = start["kind"].lower(), start.string[start.end() :]
        kind, is_jdbc = _KINDS.get(kind, kind), bool(start["jdbc"])
        if kind in ("sqlite", "duckdb") and not re.match("//[^/]*@", rest):
            path, _, query = (rest if is_jdbc else re.sub("^///?", "", rest)).partition("?")
            path = unquote(path[5:]) if path.startswith("file:") else path
            return Address(kind, path, options=dict(parse_qsl(query)), is_jdbc=is_jdbc)
        is_name = is_jdbc and kind == "postgresql" and re.match(r"\w*(\?|$)", rest)
        found = _SERVER.fullmatch(f"///{rest}" if is_name else rest)
        if found is None:
            raise ProgrammingError("the database's URL cannot be read", _EXAMPLES)
        parts = {name: unquote(text) for name, text in found.groupdict().items() if text}
        options = dict(parse_qsl(found["options"] or ""))
        login = {name: options.pop(name, parts.get(name)) for name in ("user", "password")}
        return Address(
            kind,
            parts.get("path", ""),
            start["driver"],
            parts.get("host", parts.get("ipv6")),
            int(parts["port"]) if "port" in parts else None,
            user or login["user"],
            password or login["password"],
            options,
            is_jdbc,
        )

    def __repr__(self) -> str:
        user, port = f"{self.user}@" if self.user else "", f":{self.port}" if self.port else ""
        return f"{self.kind}://{user}{self.host or ''}{port}/{self.path}"

    def explaining(self, problem: object) -> str:
        """A driver's message, with where it comes from and without secrets."""
        options = (value for name, value in self.options.items() if SECRET_NAME.search(name))
        return f"{self}: {Masks([self.password, *options]).masked(str(problem))}"
