"""The classes that a document may name, and their fields.

Their names, the names of their fields and the fields' defaults are the format. A test pins them.
"""

from __future__ import annotations

import functools
import typing
from typing import Any, NamedTuple

import attrs

from planner import nodes
from planner.nodes import RelNode
from planner.nodes.marks import ConditionalCorrelate
from planner.sharing import Shared
from planner.tables import TableDescription
from relbuilder.engines import operators
from relbuilder.engines.python import nodes as python_nodes
from rex import nodes as rex
from rex.functions.table import AggregateFunction, Operator
from rex.interning import Node
from rex.sarg import Sarg
from rex.types import RelDataType

FORMAT = "relbuilder-plan"
VERSION = 1

_LOGICAL = (
    *(nodes.TableScan, nodes.Values, nodes.Filter, nodes.Project, nodes.Calc, nodes.Sort),
    *(nodes.Aggregate, nodes.Window, nodes.Join, nodes.AsofJoin, nodes.Correlate),
    *(nodes.Union, nodes.Intersect, nodes.Minus, nodes.RepeatUnion, nodes.TableSpool),
    *(nodes.Uncollect, nodes.Sample, nodes.Snapshot, nodes.Exchange, nodes.SortExchange),
    *(nodes.TableFunctionScan, nodes.TableModify, nodes.Delta, nodes.Match, nodes.Combine),
    *(ConditionalCorrelate, Shared),
)
_PHYSICAL = (
    operators.converter_class("DuckDB", operators.PYTHON),
    operators.converter_class(operators.PYTHON, "DuckDB"),
    *(operators.physical_class("DuckDB", logical) for logical in operators.LOGICAL),
    *(x for x in vars(python_nodes).values() if isinstance(x, type) and issubclass(x, _LOGICAL)),
)
_EXPRESSIONS = (
    *(rex.RexInputRef, rex.RexLiteral, rex.RexDynamicParam, rex.RexCall, rex.RexAggregate),
    *(rex.RexOver, rex.RexSubQuery, rex.RexCorrelVariable, rex.RexFieldAccess),
    *(rex.RexLambda, rex.RexLambdaRef, rex.RexPatternFieldRef),
)
_PARTS = (RelDataType, TableDescription, nodes.FieldOrder, rex.SortKey, rex.Frame, rex.Bound, Sarg)

CLASSES: dict[str, type[Node]] = {
    cls.__name__: cls for cls in (*_LOGICAL, *_PHYSICAL, *_EXPRESSIONS, *_PARTS)
}


class Field(NamedTuple):
    #: Its annotation, which says how it is written and what may be read into it.
    kind: Any
    #: `attrs.NOTHING` if it has none. A field that has its default is not written.
    default: Any


@functools.cache
def fields_of(cls: type) -> dict[str, Field]:
    # `rex.nodes` cannot import these three.
    late = {"Operator": Operator, "AggregateFunction": AggregateFunction, "Plan": RelNode}
    kinds = typing.get_type_hints(cls, localns=late)
    return {x.name: Field(kinds[x.name], x.default) for x in attrs.fields(cls)}
