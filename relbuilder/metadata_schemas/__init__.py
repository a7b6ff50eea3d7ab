"""The schemas that list a connection's catalog: `metadata` and `information_schema`."""

from __future__ import annotations

from relbuilder.catalog import Catalog, Namespace
from relbuilder.dialects import Dialect
from relbuilder.metadata_schemas import jdbc, standard
from relbuilder.metadata_schemas.listings import ListingTable

_LISTINGS = {"metadata": jdbc.LISTINGS, "information_schema": standard.LISTINGS}


def metadata_schema(name: str, catalog: Catalog, dialect: Dialect) -> Namespace:
    """Its names are as the dialect folds them, so that none needs quotes."""
    schema = Namespace((name,))
    for listing in _LISTINGS[name]:
        schema.tables[dialect.fold(listing.name)] = ListingTable(listing, catalog, dialect)
    return schema
