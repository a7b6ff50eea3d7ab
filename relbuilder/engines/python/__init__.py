"""The engine that runs a plan as generated Python.

`implementation` chooses each operator's algorithm. `program` then walks the physical plan, and
has `rows`, `joins`, `aggregates` and `sets` write each operator into the loop of its input.
"""

from relbuilder.engines.python import aggregates, joins, rows, sets  # noqa: F401
from relbuilder.engines.python.implementation import in_python
from relbuilder.engines.python.program import Program

__all__ = ["Program", "in_python"]
