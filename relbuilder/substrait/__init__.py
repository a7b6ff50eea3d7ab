"""Plans as Substrait, out and in."""

from relbuilder.substrait.reading import from_substrait
from relbuilder.substrait.writing import to_substrait

__all__ = ["from_substrait", "to_substrait"]
