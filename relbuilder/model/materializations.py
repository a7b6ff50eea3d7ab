"""A schema's `materializations`: views that are filled when the model is opened."""

from __future__ import annotations

import datetime
import functools
import re
from typing import TYPE_CHECKING

from relbuilder.catalog import Namespace, View
from relbuilder.materialized import MaterializedView
from relbuilder.model.document import Part

if TYPE_CHECKING:
    from relbuilder.connection import Connection

_KEYS = ("view", "table", "sql", "viewSchemaPath", "maxStaleness")
_LENGTH = re.compile(r"(\d{1,8}(?:\.\d+)?) *(?:(second|minute|hour|day|week)s?)?", re.IGNORECASE)


def add_materializations(db: Connection, schema: Namespace, parts: Part) -> None:
    catalog, declared = db.catalog, set[str]()
    for part in parts.items():
        part.allow(_KEYS)
        sql, staleness = part["sql"].sql(), staleness_at(part)
        view, table = part["view"].optional_text(), part["table"].optional_text()
        if not (name := table or view):
            raise part.error('"view" or "table" is missing', "give the materialization a name")
        existing = catalog.key(name, schema.tables)
        is_foreign = existing and not isinstance(schema.tables[existing], MaterializedView)
        if name in declared or (is_foreign and not table):
            raise part["table" if table else "view"].error(f'"{name}" exists already')
        declared.add(name)
        is_alias = view not in (None, name)
        taken = catalog.key(view, schema.tables) if view and is_alias else None
        if taken and not (is_foreign and isinstance(schema.tables[taken], MaterializedView)):
            raise part["view"].error(f'"{taken}" exists already')
        with part["viewSchemaPath"].reporting(), catalog.using(()):
            home = catalog.schema(part["viewSchemaPath"].texts() or schema.path).path
        with part["sql"].reporting(), catalog.using(home):
            if existing and is_foreign:
                own = (*schema.path, view if view and is_alias else f"{existing}$view")
                db.materializations.adopt(own, sql, (*schema.path, existing), staleness)
                continue
            db.materializations.ensure((*schema.path, name), sql, max_staleness=staleness)
        if view and is_alias:
            schema.tables[view] = View(functools.partial(catalog.plan_view, sql, home))


def staleness_at(owner: Part) -> datetime.timedelta | None:
    part = owner["maxStaleness"]
    if not part or isinstance(part.written, datetime.timedelta):
        return part.written  # type: ignore[no-any-return]
    text = str(part.written) if isinstance(part.written, float) else part.text()
    if not (match := _LENGTH.fullmatch(text.strip())):
        raise part.error(f'"{text}" is not a length of time', "write 90 for seconds, or '2 hours'")
    return datetime.timedelta(**{f"{(match[2] or 'second').lower()}s": float(match[1])})
