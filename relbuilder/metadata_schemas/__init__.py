"""The schemas that list a connection's catalog: `metadata` and `information_schema`."""

from __future__ import annotations

from typing import Any

from relbuilder.catalog import Catalog, Namespace
from relbuilder.catalog.entries import Entries, makers
from relbuilder.dialects import Dialect
from relbuilder.metadata_schemas import jdbc, standard
from relbuilder.metadata_schemas.listings import ListingTable
from rex.errors import NotSupportedError

_LISTINGS = {"metadata": jdbc.LISTINGS, "information_schema": standard.LISTINGS}


def metadata_schema(name: str, catalog: Catalog, dialect: Dialect) -> Namespace:
    """Its names are as the dialect folds them, so that none needs quotes."""
    schema = Namespace((name,))
    listings = {dialect.fold(listing.name): listing for listing in _LISTINGS[name]}
    tables = makers(listings, lambda _, listing: ListingTable(listing, catalog, dialect))
    schema.tables, schema.schemas = _Fixed(name, lambda: tables), _Fixed(name, dict)
    return schema


class _Fixed(Entries[Any]):
    def __setitem__(self, name: str, entry: Any) -> None:
        raise NotSupportedError(f'the schema "{self._schema}" is read-only', "use another schema")
