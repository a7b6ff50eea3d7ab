"""Plans as builder code."""

from relbuilder.python_writer.program import to_python

__all__ = ["to_python"]
