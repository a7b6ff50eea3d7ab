"""A schema's `lattices`, with the keys that Calcite gives them."""

from __future__ import annotations

import contextlib
import math
from typing import TYPE_CHECKING

from relbuilder.catalog import Namespace
from relbuilder.lattices.declaring import Declaration, quoted
from relbuilder.lattices.lattices import DEFAULT_MAX_ROWS
from relbuilder.lattices.tiles import LISTED
from relbuilder.model.document import Part
from relbuilder.model.materializations import staleness_at
from rex.errors import ProgrammingError

if TYPE_CHECKING:
    from relbuilder.connection import Connection

_KEYS = (
    *("name", "sql", "auto", "algorithm", "algorithmMaxMillis", "rowCountEstimate"),
    *("statisticProvider", "defaultMeasures", "tiles"),
    *("dimensions", "workload", "maxRows", "maxStaleness"),
)


def add_lattices(db: Connection, schema: Namespace, parts: Part) -> None:
    for part in parts.items():
        part.allow(_KEYS)
        with part.reporting():
            _add_lattice(db, schema, part)


def _add_lattice(db: Connection, schema: Namespace, part: Part) -> None:
    name, sql = part["name"].text(), part["sql"].sql()
    with part["sql"].reporting():
        read = _Expressions(Declaration(sql, schema.path, db.catalog), db)
    millis, workload = _number(part["algorithmMaxMillis"], least=-1), part["workload"]
    max_rows = _number(part["maxRows"])
    lattice = db.lattices.create(
        (*schema.path, name),
        sql,
        dimensions=read.dimensions(part["dimensions"]) if part["dimensions"] else None,
        measures=read.measures(part["defaultMeasures"]),
        on_demand=part["auto"].flag(True),
        max_rows=DEFAULT_MAX_ROWS if max_rows is None else int(max_rows),
        max_staleness=staleness_at(part),
    )
    lattice.row_count_estimate = _number(part["rowCountEstimate"])
    listed = set()
    for tile in part["tiles"].items():
        tile.allow(("dimensions", "measures"))
        measures = read.measures(tile["measures"]) or None
        with tile.reporting():
            listed.add(lattice.add_tile(read.dimensions(tile["dimensions"]), measures).name)
    for name, view in db.materializations.items():
        if name.startswith(f"{lattice.name}${LISTED}$") and name not in listed:
            db.materializations.discard(view)  # It was stored for an earlier form of the model.
    queries = [query.sql() for query in workload.items()]
    for query, written in zip(queries, workload.items(), strict=True):
        with written.reporting():
            db.plan(query)
    if part["algorithm"].flag(bool(queries)):
        seconds = None if millis is None or millis < 0 else millis / 1000
        lattice.recommend_once(queries or None, seconds)


class _Expressions:
    """Dimensions and measures as SQL. Each is checked here, where its place is known."""

    def __init__(self, declaration: Declaration, db: Connection) -> None:
        self._declaration, self._catalog = declaration, db.catalog

    def dimensions(self, parts: Part) -> list[str]:
        return list(map(self._column, parts.items()))

    def measures(self, parts: Part) -> list[str]:
        return list(map(self._measure, parts.items()))

    def _column(self, part: Part) -> str:
        """A column's exact name, a table's alias and such a name, or else an expression."""
        texts = part.required().texts()
        exact = ".".join(quoted(text, self._catalog) for text in texts)
        with contextlib.suppress(ProgrammingError):
            self._declaration.dimension(exact)
            return exact
        with part.reporting():
            self._declaration.dimension(".".join(texts))
        return ".".join(texts)

    def _measure(self, part: Part) -> str:
        if isinstance(part.written, str):
            text = part.text()
        else:
            part.allow(("agg", "args"))
            args = part["args"]
            columns = args.items() if isinstance(args.written, list) else filter(None, [args])
            text = f"{part['agg'].text()}({', '.join(map(self._column, columns)) or '*'})"
        with part.reporting():
            self._declaration.measure(text)
        return text


def _number(part: Part, least: int = 0) -> float | None:
    if not part:
        return None
    with contextlib.suppress(ValueError):
        number = part.written if isinstance(part.written, float) else float(part.text())
        if least <= number < math.inf:
            return number
    raise part.error(f"expected a number, of at least {least}")
