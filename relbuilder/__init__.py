"""Relational algebra in Python: build plans in code or SQL, optimize them, run them."""

from typing import TYPE_CHECKING, Any

from relbuilder import lazy_names

if TYPE_CHECKING:
    from planner.comparisons import Comparison as Comparison
    from planner.nodes import RelNode as RelNode
    from planner.tables import FilterableTable as FilterableTable
    from planner.tables import ProjectableTable as ProjectableTable
    from planner.tables import ScannableTable as ScannableTable
    from planner.tables import Statistics as Statistics
    from planner.tables import Table as Table
    from planner.tables import TranslatableTable as TranslatableTable
    from relbuilder.adapters.databases import DatabaseSchema as DatabaseSchema
    from relbuilder.adapters.modifiable import ModifiableTable as ModifiableTable
    from relbuilder.adapters.modifiable import Store as Store
    from relbuilder.adapters.modifiable import Transaction as Transaction
    from relbuilder.algebra import to_algebra as to_algebra
    from relbuilder.builder import Expr as Expr
    from relbuilder.builder import RelBuilder as RelBuilder
    from relbuilder.builder import col as col
    from relbuilder.builder import lit as lit
    from relbuilder.catalog import ModifiableSchema as ModifiableSchema
    from relbuilder.catalog import Schema as Schema
    from relbuilder.catalog import SchemaFactory as SchemaFactory
    from relbuilder.catalog import TableFactory as TableFactory
    from relbuilder.column_lineage import lineage as lineage
    from relbuilder.connection import *  # noqa: F403
    from relbuilder.counterexamples import check_rule as check_rule
    from relbuilder.counterexamples import counterexample as counterexample
    from relbuilder.engines.cancellation import time_limit as time_limit
    from relbuilder.engines.engine import Engine as Engine
    from relbuilder.engines.python import CustomScan as CustomScan
    from relbuilder.graphs import to_dot as to_dot
    from relbuilder.graphs import to_mermaid as to_mermaid
    from relbuilder.graphs import to_svg as to_svg
    from relbuilder.plan_json import to_json as to_json
    from relbuilder.python_types import row_type as row_type
    from relbuilder.python_writer import to_python as to_python
    from relbuilder.sql_writer import to_sql as to_sql
    from relbuilder.streams import FileStream as FileStream
    from relbuilder.streams import Stream as Stream
    from relbuilder.streams import Watermark as Watermark
    from relbuilder.substrait import to_substrait as to_substrait
    from rex.errors import DatabaseError as DatabaseError
    from rex.errors import DataError as DataError
    from rex.errors import Error as Error
    from rex.errors import IntegrityError as IntegrityError
    from rex.errors import InterfaceError as InterfaceError
    from rex.errors import InternalError as InternalError
    from rex.errors import NotSupportedError as NotSupportedError
    from rex.errors import OperationalError as OperationalError
    from rex.errors import ProgrammingError as ProgrammingError
    from rex.errors import Warning as Warning

apilevel = "2.0"
threadsafety = 2
paramstyle = "qmark"

# Loaded on first use, so that the pytest plugin costs nothing to those who do not use it.
_HOMES = {
    "relbuilder.builder": "RelBuilder Expr col lit",
    "relbuilder.connection": "connect Connection Cursor Date Time Timestamp Binary DateFromTicks "
    "TimeFromTicks TimestampFromTicks STRING BINARY NUMBER DATETIME ROWID",
    "planner.tables": "Table ScannableTable ProjectableTable FilterableTable "
    "TranslatableTable Statistics",
    "planner.comparisons": "Comparison",
    "relbuilder.catalog": "Schema ModifiableSchema SchemaFactory TableFactory",
    "relbuilder.adapters.databases": "DatabaseSchema",
    "relbuilder.adapters.modifiable": "ModifiableTable Store Transaction",
    "relbuilder.engines.cancellation": "time_limit",
    "relbuilder.engines.engine": "Engine",
    "relbuilder.engines.python": "CustomScan",
    "relbuilder.python_types": "row_type",
    "relbuilder.plan_json": "to_json",
    "relbuilder.column_lineage": "lineage",
    "relbuilder.graphs": "to_dot to_mermaid to_svg",
    "relbuilder.counterexamples": "counterexample check_rule",
    "relbuilder.sql_writer": "to_sql",
    "relbuilder.algebra": "to_algebra",
    "planner.nodes": "RelNode",
    "relbuilder.python_writer": "to_python",
    "relbuilder.streams": "Stream FileStream Watermark",
    "relbuilder.substrait": "to_substrait",
    "rex.errors": "Warning Error InterfaceError DatabaseError DataError OperationalError "
    "IntegrityError InternalError ProgrammingError NotSupportedError",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}


def load_ipython_extension(ipython: Any) -> None:
    """`%load_ext relbuilder` adds the magics for SQL and algebra."""
    from relbuilder.notebook.magics import RelBuilderMagics

    ipython.register_magics(RelBuilderMagics)


if not TYPE_CHECKING:
    __all__ = [*_HOME_OF, "apilevel", "paramstyle", "threadsafety"]
    __getattr__ = lazy_names.loader(__name__, _HOME_OF)

    def __dir__() -> list[str]:
        return __all__
