"""A view as the JSON of its manifest. This is a stored format, which later releases must open."""

from __future__ import annotations

import datetime
import json
from collections.abc import Callable

from planner.materialization import Link
from planner.nodes import RelNode
from planner.tables import Table
from relbuilder.catalog import Catalog
from relbuilder.materialized.folder import Record
from relbuilder.materialized.freshness import Sources
from relbuilder.materialized.view import Copy, Definition, Effort, MaterializedView
from relbuilder.plan_json import from_json, to_json
from rex.types import RelDataType


def record_of(view: MaterializedView, copy: Copy | None) -> Record:
    name, sql, dialect, schema, columns, staleness = view.definition
    definition = {
        "name": name,
        "query": {"sql": sql, "dialect": dialect, "schema": schema}
        if sql
        else {"plan": _json(view.plan)},
        "columns": columns,
        "max_staleness_seconds": None if staleness is None else staleness.total_seconds(),
    }
    if copy is None:
        return {"definition": definition, "copy": None}
    copy.sources.digest_all()
    stored = {
        "answers": _json(copy.core),
        "plan": _json(copy.plan),
        "rows": copy.rows,
        "refreshed_at": copy.sources.moment,
        "sources": [{"name": x, "digest": digest} for x, digest in copy.sources.digests.items()],
        "links": [link._asdict() for link in sorted(copy.links, key=repr)],
        "effort": copy.effort._asdict(),
    }
    return {"definition": definition, "copy": stored}


def definition_of(record: Record) -> Definition:
    query, seconds = record["query"], record["max_staleness_seconds"]
    return Definition(
        tuple(record["name"]),
        query.get("sql"),
        query.get("dialect"),
        tuple(query.get("schema", ())),
        tuple(record["columns"]),
        None if seconds is None else datetime.timedelta(seconds=seconds),
    )


def copy_of(
    record: Record, name: tuple[str, ...], catalog: Catalog, load: Callable[[RelDataType], Table]
) -> Copy:
    core, plan = (plan_of(record[key], catalog) for key in ("answers", "plan"))
    digests = {tuple(source["name"]): source["digest"] for source in record["sources"]}
    links = frozenset(
        Link(**{key: value if value is None else tuple(value) for key, value in link.items()})  # type: ignore[arg-type]
        for link in record["links"]
    )
    sources = Sources(plan, catalog, record["refreshed_at"], digests)
    effort = Effort(**record.get("effort", {}))
    effort, rows = effort._replace(views=tuple(effort.views)), record["rows"]
    return Copy(name, core, plan, rows, links, sources, lambda: load(plan.row_type), effort)


def plan_of(document: Record, catalog: Catalog) -> RelNode:
    return from_json(json.dumps(document), catalog.functions)


def _json(plan: RelNode) -> Record:
    return dict(json.loads(to_json(plan)))
