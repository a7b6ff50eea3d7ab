"""A MongoDB database as a schema."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from relbuilder.adapters.documents.stores import DocumentSchema, DocumentStore
from relbuilder.adapters.documents.tables import SAMPLE, DocumentTable
from relbuilder.extras import optional_module
from rex.errors import ProgrammingError


class MongoStore(DocumentStore):
    product = "MongoDB"
    schemes = ("mongodb", "mongodb+srv")

    def connect(self) -> Any:
        options: dict[str, Any] = {}
        if self.user:
            options |= {"username": self.user, "password": self.password or None}
        if "serverselectiontimeoutms" not in self.url.lower():
            options["serverSelectionTimeoutMS"] = 5000
        return optional_module("pymongo", "mongodb").MongoClient(self.url, **options)


class MongoSchema(DocumentSchema):
    """Each collection and view of one database is a table.

    `url` may be a `MongoClient`, which is then left open. `database` is the URL's by default.
    `tables` gives a table its `columns`, its `sample`, or a `collection` of another name.
    """

    table_options = ("collection", "columns", "sample")

    def __init__(
        self,
        url: Any,
        database: str | None = None,
        *,
        tables: Mapping[str, Mapping[str, Any]] | None = None,
        sample: int | None = SAMPLE,
        user: str | None = None,
        password: str | None = None,
    ) -> None:
        optional_module("pymongo", "mongodb")
        store = MongoStore(url, user, password)
        if store.is_own and not (database or urlsplit(store.url).path.strip("/")):
            raise ProgrammingError("the URL names no database", "write mongodb://host/database")
        self._database_name, self._sample = database, sample
        super().__init__(store, tables)

    def found_tables(self) -> Mapping[str, Mapping[str, Any]]:
        names = self._database().list_collection_names(authorizedCollections=True)
        return {name: {} for name in sorted(names) if not name.startswith("system.")}

    def make_table(self, name: str, options: Mapping[str, Any]) -> DocumentTable:
        from relbuilder.adapters.mongodb.table import MongoTable

        return MongoTable(
            self.store,
            self._database,
            options.get("collection", name),
            options.get("columns"),
            options.get("sample", self._sample),
        )

    def _database(self) -> Any:
        return self.store.client.get_database(self._database_name)
