"""All that builder code from a stranger can name. Nothing here reads a file or runs a query."""

from __future__ import annotations

import ast
import datetime
import decimal
import uuid
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from relbuilder.builder import AggCall, Expr, GroupKey, OverCall, RelBuilder, col, lit
from relbuilder.connection import Connection
from rex.errors import ProgrammingError, unknown_name
from rex.values import Months

_METHODS: dict[type, str] = {
    RelBuilder: """
        build fork push push_all peek size clear let with_ transform as_
        literal parameter field dot fields variable call and_ or_ not_ is_null is_not_null equals
        not_equals less_than less_than_or_equal greater_than greater_than_or_equal is_distinct_from
        is_not_distinct_from between cast alias desc nulls_first nulls_last
        lateral in_ some all exists unique scalar_query array_query multiset_query map_query
        scan stream values empty filter project project_plus project_except project_named rename
        convert permute sort limit sort_limit aggregate aggregate_rex distinct pivot unpivot
        join semi_join anti_join natural_join divide asof_join correlate union intersect minus
        combine transient_scan repeat_union
        cursor descriptor function_scan uncollect sample snapshot exchange sort_exchange
        group_key aggregate_call count count_star sum avg min max literal_agg
        unbounded_preceding preceding current_row following unbounded_following
        match pattern_field pattern_concat pattern_alter pattern_quantify pattern_permute
        pattern_exclude""",
    Expr: """
        call is_null is_not_null between isin like cast as_ asc desc nulls_first nulls_last
        aggregate count sum avg mean min max""",
    AggCall: "to_rex let distinct filter sort unique approximate ignore_nulls pre_operands over",
    OverCall: """
        to_rex let partition_by order_by rows_between range_between rows_unbounded range_unbounded
        rows_to range_to rows_from range_from exclude allow_partial null_when_count_zero
        groups_between""",
    GroupKey: "alias group_key_count",
}
_DATES = (datetime.date, datetime.datetime, datetime.time)
_MODULES = {
    "datetime": "date datetime time timedelta",
    "decimal": "Decimal",
    "uuid": "UUID",
    "relbuilder": "RelBuilder col lit connect",
    "relbuilder.builder": "RelBuilder col lit",
    "relbuilder.sample": "connect_sample",
    "rex.values": "Months",
}


class _Module(NamedTuple):
    """What `import` gives in place of a module."""

    functions: Mapping[str, Any]


def names(db: Connection) -> dict[str, Any]:
    """The names that need no import. Every connection is the one that the question is about."""
    makers = (*_DATES, datetime.timedelta, decimal.Decimal, uuid.UUID, Months, float, abs, col, lit)
    return {
        **{maker.__name__: maker for maker in makers},
        "RelBuilder": lambda _=None: RelBuilder(db),
        "db": None,
        "connect": lambda: None,
        "connect_sample": lambda: None,
        "print": lambda *values: values[-1] if values else None,
    }


def imported(statement: ast.stmt, alias: ast.alias, known: Mapping[str, Any]) -> dict[str, Any]:
    """The names that one part of an import statement binds. No module is loaded."""
    module = str(statement.module) if isinstance(statement, ast.ImportFrom) else alias.name
    if module not in _MODULES:
        hint = f"builder code can import from {', '.join(_MODULES)}"
        raise ProgrammingError(f'"{module}" cannot be imported here', hint)
    functions = {name: known[name] for name in _MODULES[module].split()}
    if isinstance(statement, ast.Import):
        return {alias.asname or module: _Module(functions)}
    if alias.name == "*":
        return functions
    if alias.name not in functions:
        raise unknown_name("name", alias.name, functions, f"{module}, for builder code")
    return {alias.asname or alias.name: functions[alias.name]}


def method(owner: Any, name: str) -> Callable[..., Any]:
    if isinstance(owner, _Module):
        if name not in owner.functions:
            raise unknown_name("function", name, owner.functions)
        return owner.functions[name]  # type: ignore[no-any-return]
    if name == "execute":
        raise ProgrammingError("execute() cannot be called here", "end with build() instead")
    known = [x for kind, text in _METHODS.items() if isinstance(owner, kind) for x in text.split()]
    known += ["fromisoformat"] * any(owner is kind for kind in _DATES)
    if name not in known:
        raise unknown_name("method", name, known)
    return getattr(owner, name)  # type: ignore[no-any-return]
