"""The factories for search indexes, MongoDB and Redis. They take our operands, or Calcite's."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from planner.tables import Table
from relbuilder.adapters.mongodb import MongoSchema
from relbuilder.adapters.redis import RedisSchema
from relbuilder.adapters.redis.members import FORMATS, MembersTable
from relbuilder.adapters.search import SearchSchema
from relbuilder.catalog import Schema
from relbuilder.model.document import Part

_COMMON = ("url", "user", "username", "password", "tables", "sample", "baseDirectory")


def _options(part: Part) -> dict[str, Any]:
    options = {key: part[key].value() for key in ("tables", "sample") if part[key]}
    user = part["user"].optional_text() or part["username"].optional_text()
    return {**options, "user": user, "password": part["password"].optional_text()}


def search(name: str, operand: Mapping[str, Any]) -> SearchSchema:
    part = Part.of(operand)
    part.allow((*_COMMON, "index", "hosts", "coordinates", "pathPrefix"))
    url = part["url"].text() if not (part["hosts"] or part["coordinates"]) else _first_node(part)
    # A node's own address starts with http.
    for plain, ours in [("https://", "elasticsearch+https://"), ("http://", "elasticsearch://")]:
        url = ours + url.removeprefix(plain) if url.startswith(plain) else url
    if prefix := part["pathPrefix"].optional_text():
        url = f"{url.rstrip('/')}/{prefix.strip('/')}"
    return SearchSchema(url, part["index"].optional_text() or "*", **_options(part))


def _first_node(part: Part) -> str:
    """Calcite's `hosts` is a list, and its `coordinates` a map of ports, written inside a text."""
    given = part["hosts"] or part["coordinates"]
    with given.reporting():
        nodes = given.value()
        nodes = json.loads(nodes.replace("'", '"')) if isinstance(nodes, str) else nodes
    if not nodes:
        raise given.error("it names no host")
    host = str(next(iter(nodes)))
    host += f":{nodes[host]}" if isinstance(nodes, dict) else ""
    return host if "://" in host else f"http://{host}"


def mongodb(name: str, operand: Mapping[str, Any]) -> MongoSchema:
    part, login = Part.of(operand), {"authMechanism": "authMechanism", "authDatabase": "authSource"}
    part.allow((*_COMMON, "database", "host", *login))
    if part["host"]:
        options = urlencode({ours: part[key].text() for key, ours in login.items() if part[key]})
        url = f"mongodb://{part['host'].text()}/?{options}".removesuffix("?")
    else:
        url = part["url"].text()
    return MongoSchema(url, part["database"].optional_text(), **_options(part))


def redis(name: str, operand: Mapping[str, Any]) -> RedisSchema:
    part = Part.of(operand)
    part.allow((*_COMMON, "host", "port", "database"))
    if not part["host"]:
        return RedisSchema(part["url"].text(), **_options(part))
    place = f"{part['host'].text()}:{part['port'].value() or 6379}/{part['database'].value() or 0}"
    return RedisSchema(f"redis://{place}", **_options(part))


def calcite_search(name: str, operand: Mapping[str, Any]) -> Schema:
    schema = search(name, operand)
    schema.has_map = True
    return schema


def calcite_mongodb(name: str, operand: Mapping[str, Any]) -> Schema:
    schema = mongodb(name, operand)
    schema.has_map = True
    return schema


def calcite_redis_table(name: str, operand: Mapping[str, Any]) -> Table:
    """The table's name is its key, or a pattern of keys."""
    part, schema = Part.of(operand), getattr(operand, "schema", None)
    part.allow(("dataFormat", "keyDelimiter", "fields", "baseDirectory"))
    if not isinstance(schema, RedisSchema):
        raise part.error("this table is not in a schema of Redis", 'give it the factory "redis"')
    format = part["dataFormat"].required().choice(FORMATS, "json")
    columns: dict[str, Any] = {"key": {"type": str, "path": "0"}} if format == "raw" else {}
    for position, field in enumerate(part["fields"].required().items() if not columns else ()):
        field.allow(("name", "type", "mapping"))
        column, path = field["name"].text(), field["mapping"].value()
        default = position if format == "csv" else column
        type = field["type"].optional_text() or str
        columns[column] = {"type": type, "path": str(default if path is None else path)}
    delimiter = part["keyDelimiter"].optional_text() or ":"
    return MembersTable(schema.store, name, format, delimiter, columns)
