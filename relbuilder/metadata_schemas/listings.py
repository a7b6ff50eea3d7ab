"""A table whose rows tell of the catalog."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

from planner.comparisons import Comparison
from planner.tables import FilterableTable, Row
from relbuilder.catalog import Catalog
from relbuilder.dialects import Dialect
from relbuilder.metadata_schemas import contents
from relbuilder.metadata_schemas.contents import Listed
from relbuilder.python_types import row_type
from rex.nodes import RexNode
from rex.types import RelDataType

Facts = Iterable[Mapping[str, Any]]

_SCHEMA_COLUMNS = ("table_schem", "table_schema", "constraint_schema", "schema_name")


class Listing(NamedTuple):
    name: str
    #: Their names. One that ends in `#` holds a number.
    columns: str
    #: The rows for one schema or table. A column that a row leaves out is NULL.
    rows: Callable[[Listed], Facts]
    needs: Literal["schemas", "tables", "plans"] = "tables"
    #: A schema that is listed though it is not among the catalog's own.
    also: str | None = None
    #: Columns that come again at the end, as Calcite spells them: `tableName` for `TABLE_NAME`.
    twins: str = ""


class ListingTable(FilterableTable):
    """It takes conditions on the names of schemas and tables, so that no other table is opened."""

    is_trusted = True

    def __init__(self, listing: Listing, catalog: Catalog, dialect: Dialect) -> None:
        self._listing, self._catalog = listing, catalog
        written = listing.columns.split()
        self._names = [name.rstrip("#").lower() for name in written]
        kinds = ["INTEGER" if x[-1] == "#" else "VARCHAR" for x in written]
        columns = {
            dialect.fold(x.rstrip("#")): kind for x, kind in zip(written, kinds, strict=True)
        }
        for twin in listing.twins.split():
            self._names.append(name := re.sub("(?=[A-Z])", "_", twin).lower())
            columns[twin] = kinds[self._names.index(name)]
        self._row_type = row_type(columns)
        self._listed: list[Listed] | None = None

    @property
    def row_type(self) -> RelDataType:
        return self._row_type

    def as_it_is_now(self) -> Self:
        """Rows may be fetched later, on any thread, when the catalog is not ours to read."""
        now = copy.copy(self)
        now._listed = list(self._list())
        return now

    def _list(self) -> Iterator[Listed]:
        catalog, listing = self._catalog, self._listing
        contents.attempt(catalog.look_again)
        schemas = list(contents.schemas(catalog))
        if listing.also and (own := catalog.metadata_schema(listing.also)):
            schemas.append(own)
        for schema in schemas:
            if listing.needs != "schemas":
                yield from contents.tables(catalog, schema, listing.needs == "plans")
            elif schema.path or schema.tables:
                yield Listed(".".join(schema.path), "", None)

    def takes(self, condition: RexNode) -> bool:
        test = Comparison.of(condition)
        return test is not None and self._names[test.field] in (*_SCHEMA_COLUMNS, "table_name")

    def scan_where(self, filters: Sequence[RexNode], fields: Sequence[int]) -> Iterator[Row]:
        tests = list(filter(None, map(Comparison.of, filters)))
        for listed in self._list() if self._listed is None else self._listed:
            names = {**dict.fromkeys(_SCHEMA_COLUMNS, listed.schema), "table_name": listed.name}
            if all(test.holds(names[self._names[test.field]]) for test in tests):
                for facts in self._listing.rows(listed):
                    row = {**names, **facts}
                    yield tuple([row.get(self._names[field]) for field in fields])
