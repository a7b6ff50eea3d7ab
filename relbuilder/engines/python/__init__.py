"""The engine that runs a plan as generated Python.

`implementation` offers algorithms to the planner. `program` then walks the physical plan, and
has `rows`, `joins`, `aggregates`, `sets` and `patterns` write each operator into the loop of its
input.
"""

from relbuilder.engines.python import aggregates, joins, rows, sets  # noqa: F401
from relbuilder.engines.python.implementation import PythonConvention
from relbuilder.engines.python.nodes import CustomScan, PythonOperator
from relbuilder.engines.python.patterns import writing  # noqa: F401
from relbuilder.engines.python.program import Program

__all__ = ["CustomScan", "Program", "PythonConvention", "PythonOperator"]
