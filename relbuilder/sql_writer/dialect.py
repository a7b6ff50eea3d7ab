"""What the writer must know of a dialect, besides the spellings in the function table."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any, ClassVar

from relbuilder.sql_writer.fragments import Sql
from rex.errors import NotSupportedError
from rex.functions.table import FUNCTIONS, Computed
from rex.nodes import RexNode
from rex.types import RelDataType


class Dialect(abc.ABC):
    """A method raises `NotSupportedError` for what the dialect cannot say with our meaning."""

    #: Its name in sqlglot, and in the `sql=` of a function.
    name: ClassVar[str]
    #: The aggregate and window functions that templates may call, in upper case.
    aggregates: ClassVar[frozenset[str]]
    #: A number from 0 up to 1, drawn anew for each row.
    random: ClassVar[str]

    @abc.abstractmethod
    def quoted(self, name: str) -> str:
        """A printable name, as an identifier."""

    @abc.abstractmethod
    def type_name(self, type: RelDataType) -> str: ...

    @abc.abstractmethod
    def literal(self, value: Any, type: RelDataType) -> Sql:
        """A constant of just that type."""

    @abc.abstractmethod
    def compares_alike(self, type: RelDataType) -> bool:
        """Whether it groups and sorts values of this type as we do."""

    @abc.abstractmethod
    def field(self, row: Sql, type: RelDataType, index: int) -> Sql:
        """A field of a ROW of that type."""

    @abc.abstractmethod
    def function(self, parameters: list[str], body: Sql) -> Sql:
        """A lambda."""

    @abc.abstractmethod
    def unnested(
        self,
        collections: Sequence[Sql],
        given: Sequence[RelDataType],
        ordinality: bool,
        keeps_empty: bool,
    ) -> list[Sql]:
        """Columns that make a row of each element, as `Uncollect` does. A MAP gives two."""

    def spelling(self, function: Computed, call: RexNode) -> str:
        """The template for a call of `function`."""
        found = function.sql.get(self.name, function.sql.get("", f"{function.name}({{*}})"))
        template = found(call) if callable(found) else found
        is_built_in = function in FUNCTIONS.get((function.called or (function.name,))[0], ())
        if template is None or not is_built_in:
            raise self.lacks(f"this call of {function.name}")
        return template

    def require_comparable(self, type: RelDataType) -> None:
        if not self.compares_alike(type):
            raise self.lacks(f"a comparison of {type} values")

    def lacks(self, what: str) -> NotSupportedError:
        return NotSupportedError(f"{what} cannot be written for {self.name} with the same meaning")
