"""The way to a server, whose password stays out of every message; and the schema of its tables."""

from __future__ import annotations

import abc
import contextlib
import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar
from urllib.parse import unquote

from planner.tables import Table
from relbuilder.catalog import Schema
from relbuilder.passwords import PASSWORD_SETTING, Masks
from rex.errors import Error, OperationalError, ProgrammingError, unknown_name

_URL = re.compile(r"(?P<scheme>[\w+]+)://((?P<login>.*)@)?(?P<place>[^?#]*)(?P<options>.*)", re.S)
_SECRET_OPTION = re.compile(r"(?:password|token|key)[=:]([^&;,]+)", re.IGNORECASE)


class DocumentStore(abc.ABC):
    """A maker's client: the one that is given, or one that is made from a URL on first use."""

    product: str
    schemes: ClassVar[tuple[str, ...]]

    def __init__(self, url: Any, user: str | None = None, password: str | None = None) -> None:
        self.user, self.password, self._masks = user, password, Masks([password])
        self.is_own = isinstance(url, str)
        if not self.is_own:
            self.client, self.url, self.address = url, "", f"its {type(url).__name__}"
            return
        parts = _URL.fullmatch(url)
        if (
            not parts
            or parts["scheme"] not in self.schemes
            or PASSWORD_SETTING.search(parts["place"])
        ):
            hint = f"write {self.schemes[0]}://user:password@host:port"
            raise ProgrammingError(f"this is no URL of {self.product}", hint)
        if re.search("[/?#]", login := parts["login"] or ""):
            # A client would take the start of the password for a host, and go there.
            hint = "write / as %2F, ? as %3F and # as %23; and in an option, @ as %40"
            raise ProgrammingError("the URL has a /, ? or # before its last @", hint)
        name, _, secret = login.partition(":")
        self.user, self.password = user or unquote(name), password or unquote(secret)
        self._masks = Masks([secret, self.password, *_SECRET_OPTION.findall(parts["options"])])
        self.address = f"{parts['scheme']}://{parts['place']}"
        #: It has no user and no password.
        self.url = self.address + parts["options"]

    @abc.abstractmethod
    def connect(self) -> Any:
        """A new client."""

    @functools.cached_property
    def client(self) -> Any:
        return self.connect()

    def close(self) -> None:
        if self.is_own and (client := vars(self).pop("client", None)) is not None:
            client.close()

    @contextlib.contextmanager
    def reporting(self, doing: str) -> Iterator[None]:
        """Whatever the client raises inside becomes an error of ours."""
        try:
            yield
            return
        except Error:
            raise
        except Exception as error:
            problem = self._masks.masked(str(error) or type(error).__name__)
        message = f"{self.product} at {self.address} failed {doing}: {problem:.600}"
        raise OperationalError(message) from None


class DocumentSchema(Schema, abc.ABC):
    """The tables that a server has, and those that are declared. Each has a dict of options."""

    is_read_only = True
    table_options: ClassVar[tuple[str, ...]]

    def __init__(
        self, store: DocumentStore, tables: Mapping[str, Mapping[str, Any]] | None
    ) -> None:
        self.store, self._declared = store, dict(tables or {})
        #: Whether each table has Calcite's column `_MAP`.
        self.has_map = False
        self._listed: set[str] | None = None
        for name, options in self._declared.items():
            self.table(name, options)

    @abc.abstractmethod
    def found_tables(self) -> Mapping[str, Mapping[str, Any]]:
        """The options of each table that needs no declaration."""

    @abc.abstractmethod
    def make_table(self, name: str, options: Mapping[str, Any]) -> Any:
        """A `DocumentTable`. The options are among `table_options`."""

    def table(self, name: str, options: Mapping[str, Any]) -> Any:
        if not isinstance(options, Mapping):
            raise ProgrammingError(f'the table "{name}" takes a dict', 'write {"columns": {...}}')
        if unknown := [key for key in options if key not in self.table_options]:
            raise unknown_name("option", unknown[0], self.table_options, f'the table "{name}"')
        table = self.make_table(name, options)
        table.has_map = self.has_map
        return table

    def tables(self) -> Mapping[str, Table]:
        every = self._every_table()
        self._listed = set(every)
        return {name: self.table(name, options) for name, options in every.items()}

    def look_again(self) -> None:
        # The name may have nothing to do with a server that is down.
        with contextlib.suppress(OperationalError):
            if self._listed is not None and self._listed != set(self._every_table()):
                self.changed()

    def _every_table(self) -> Mapping[str, Mapping[str, Any]]:
        with self.store.reporting("listing its tables"):
            return {**self.found_tables(), **self._declared}

    def close(self) -> None:
        self.store.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} at {self.store.address}>"
