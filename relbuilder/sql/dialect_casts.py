"""What a cast, or storing a value in a column, means in each dialect."""

from __future__ import annotations

import datetime
import re

from relbuilder.dialects import dialect_named
from relbuilder.sql import unlimited_decimals
from relbuilder.sql.scope import Scope
from rex import casts, types
from rex.calls import call, is_null, or_
from rex.errors import NotSupportedError
from rex.functions.arithmetic import ROUND
from rex.functions.conversion import CAST
from rex.literals import literal
from rex.nodes import RexCall, RexLiteral, RexNode
from rex.type_system import TypeSystem
from rex.types import RelDataType

JSON_TYPES = ("JSON", "JSONB")
_OFFSET = r"(:[0-9][0-9.]*) ?[-+][0-9][0-9]:?[0-9]* *$"


def cast(
    expr: RexNode, type: RelDataType, spelled: str, scope: Scope, null_on_error: bool = False
) -> RexNode:
    """A written cast. `type` is nullable unless the cast says NOT NULL.

    `spelled` is the type's name, if it is written as one word with no size.
    """
    dialect = scope.dialect
    if dialect.name == "postgres" and spelled in ("NUMERIC", "DECIMAL", "DEC"):
        type = unlimited_decimals.own_type(expr).with_nullable(type.nullable)
    if dialect.name == "duckdb" and type.name == "TIMESTAMP" and type.precision:
        type = type.replace(precision=3 if type.precision <= 3 else 6)
    if type.family == "STRING":
        expr = truth_as_text(expr, scope)
    expr = prepared(expr, type, dialect.system, null_on_error)
    result = casts.written_cast(expr, type, dialect.system, null_on_error=null_on_error)
    if spelled in JSON_TYPES and dialect.name in ("postgres", "duckdb", "mysql"):
        result = _checked_json(result, scope, null_on_error)
    return result if type.nullable else casts.cast_exactly(result, type)


def truth_as_text(expr: RexNode, scope: Scope) -> RexNode:
    """A truth as the dialect writes it. Any other value stays, if its text will be right."""
    has_own_places = not expr.refs or (isinstance(expr, RexCall) and expr.op in (CAST, ROUND))
    if unlimited_decimals.is_unsized(expr.type, scope.dialect.name) and not has_own_places:
        hint = "give it a number of places, as in ROUND(x, 2)"
        raise NotSupportedError("a NUMERIC with no size cannot be turned into text", hint)
    if expr.type.name != "BOOLEAN" or not scope.dialect.sqlglot_name:
        return expr
    if scope.dialect.name in ("sqlite", "mysql"):
        return casts.cast(casts.cast(expr, types.INTEGER), types.VARCHAR)
    return scope.call("LOWER", casts.cast(expr, types.VARCHAR))


def prepared(
    expr: RexNode, type: RelDataType, system: TypeSystem, null_on_error: bool = False
) -> RexNode:
    """`expr`, changed so that our cast to `type` gives what the dialect's does."""
    given, dialect = expr.type, dialect_named(system.dialect)
    has_fraction = given.name in types.APPROXIMATE or given.fraction_digits
    if type.name in types.INTEGERS and has_fraction and dialect.rounds_to_integer:
        rounding = "ROUND_EVEN" if given.name in types.APPROXIMATE else "ROUND"
        return call(rounding, expr, literal(0), system=system)
    if type.name not in types.DATETIMES or dialect.name not in ("postgres", "mysql", "duckdb"):
        return expr
    if isinstance(expr, RexLiteral) and isinstance(expr.value, str):
        expr = literal(local_time(expr.value, type, dialect.name), system)
    elif given.family == "STRING" and _ignores_offset(type, dialect.name):
        expr = call("REGEXP_REPLACE", expr, literal(_OFFSET), literal(r"\1"), system=system)
    places = 6 if type.precision is None else type.precision
    is_finer = given.name in types.DATETIMES and (given.precision or 0) > places
    if places < 6 and (is_finer or given.family == "STRING"):
        expr = casts.written_cast(
            expr, types.sized(type.name, 6), system, null_on_error=null_on_error
        )
        half = datetime.timedelta(microseconds=10 ** (6 - places) // 2)
        return call("+", expr, literal(half), system=system)
    return expr


def storable(expr: RexNode, type: RelDataType, system: TypeSystem, is_declared: bool) -> RexNode:
    """As `prepared`, for a column. The dialect may keep places that we have no room for."""
    given, places = expr.type, type.fraction_digits
    if given.name not in types.APPROXIMATE and given.fraction_digits <= places:
        return prepared(expr, type, system)
    if not is_declared and type.name in types.EXACT:
        problem = f"a column found to be {type} keeps {places} place(s): ROUND the value, or "
        problem += "declare the types with CREATE TABLE"
    elif system.dialect == "sqlite" and type.name in types.INTEGERS:
        problem = "a number with a fraction cannot be stored in an integer column"
    elif unlimited_decimals.is_unsized(type, system.dialect):
        problem = f"a NUMERIC with no size keeps {places} places: ROUND the value, or give a scale"
    else:
        return prepared(expr, type, system)
    fits = or_([is_null(expr), call("=", expr, call("ROUND", expr, literal(places)))])
    return call("CASE", call("$THROW_UNLESS", fits, literal(problem)), expr, literal(None))


def local_time(text: str, type: RelDataType, dialect: str) -> str:
    """The text of a date or time, without its offset from UTC if the dialect ignores that."""
    return re.sub(_OFFSET, r"\1", text) if _ignores_offset(type, dialect) else text


def beside(other: RexNode, expr: RexNode, scope: Scope) -> RexNode:
    """`expr`, to be compared with `other`. Text is read as a cast to that type would read it."""
    if other.type.name not in types.DATETIMES or not isinstance(expr, RexLiteral):
        return expr
    text = isinstance(expr.value, str) and local_time(expr.value, other.type, scope.dialect.name)
    return literal(text, scope.settings.system) if text and text != expr.value else expr


def _ignores_offset(type: RelDataType, dialect: str) -> bool:
    return dialect in ("postgres", "duckdb") and type.name != types.ZONED


def _checked_json(text: RexNode, scope: Scope, null_on_error: bool) -> RexNode:
    is_valid = or_([is_null(text), scope.call("IS JSON VALUE", text)])
    if not null_on_error:
        is_valid = scope.call("$THROW_UNLESS", is_valid, literal("this text is not valid JSON"))
    return scope.call("FORMAT JSON", scope.call("CASE", is_valid, text, literal(None)))
