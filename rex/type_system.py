"""The type rules in which dialects differ. They shape a plan; its meaning never needs them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from rex import types
from rex.errors import ProgrammingError
from rex.interning import Node, node
from rex.types import RelDataType


@node
class TypeSystem(Node):
    """How a dialect types expressions, and which conversions it writes into the plan."""

    dialect: str = "default"
    max_precision: int = types.MAX_PRECISION
    time_precision: int = 6
    #: SUM widens its operand; AVG, and a division with a DECIMAL, give DOUBLE.
    widens: bool = True
    #: Strings of mixed length unite as a padded CHAR, not as VARCHAR.
    pads: bool = False
    #: A cast to a smaller scale rounds.
    rounds: bool = True
    #: Which conversions of operands appear as casts. The others are implied by the call.
    #: With "between families", a literal also takes the type of what it is compared with.
    casts: Literal["none", "between families", "all"] = "between families"

    def decimal(self, whole_digits: int, scale: int) -> RelDataType:
        """The DECIMAL with room for these digits, as far as the greatest precision allows."""
        scale = min(scale, self.max_precision)
        return types.decimal(max(1, min(whole_digits + scale, self.max_precision)), scale)

    def least_restrictive(self, given: Sequence[RelDataType]) -> RelDataType | None:
        """The narrowest type that holds the values of all, if they are of one family.

        >>> DEFAULT.least_restrictive([types.INTEGER, types.decimal(4, 2), types.NULL])
        <DECIMAL(12, 2)>
        """
        distinct = iter(dict.fromkeys(given))
        common: RelDataType | None = next(distinct, None)
        for other in distinct:
            common = common and self._unite(common, other)
        return common

    def common_type(self, given: Sequence[RelDataType]) -> RelDataType | None:
        """As `least_restrictive`, but text gives way to any type that it can be read as."""
        if common := self.least_restrictive(given):
            return common
        yielding = ("STRING", "BINARY") if any(t.name == "UUID" for t in given) else ("STRING",)
        typed = self.least_restrictive([type for type in given if type.family not in yielding])
        if typed is None or typed.name in types.NESTED:
            return None
        return typed.with_nullable(any(type.nullable for type in given))

    def check_text_as(self, common: RelDataType) -> None:
        """A column of text does not become one of numbers unasked: '007' would come out as 7."""
        if common.family == "NUMBER" and self.casts != "all":
            raise ProgrammingError(
                "one column cannot hold both text and numbers", "cast one to the other's type"
            )

    def _unite(self, a: RelDataType, b: RelDataType) -> RelDataType | None:
        if a.name in types.UNTYPED or b.name in types.UNTYPED:
            return (b if a.name in types.UNTYPED else a).with_nullable(True)
        if a.family != b.family or len(a.types) != len(b.types):
            return None
        if a.types:
            system = self.replace(pads=False) if a.name == "ROW" else self
            parts = [system._unite(*pair) for pair in zip(a.types, b.types, strict=True)]
            common = None if None in parts else a.replace(types=parts)
        elif a.is_like(b):
            common = a
        elif a.family == "NUMBER":
            common = self._unite_numbers(a, b)
        elif a.family in ("STRING", "BINARY"):
            common = self._unite_strings(a, b)
        elif a.name in types.INTERVALS:
            common = types.MONTHS if a.name == types.YEAR_MONTH else types.DURATION
        else:
            # By length of name: DATE, TIMESTAMP, then the timestamp with a zone.
            name = max(a.name, b.name, key=len)
            common = types.sized(name, max(a.precision or 0, b.precision or 0))
        return common and common.with_nullable(a.nullable or b.nullable)

    def _unite_numbers(self, a: RelDataType, b: RelDataType) -> RelDataType:
        names = {a.name, b.name}
        if names <= types.INTEGERS:
            return a if a.digits >= b.digits else b
        if names <= types.EXACT:
            whole = max(a.whole_digits, b.whole_digits)
            scale = max(a.fraction_digits, b.fraction_digits)
            return self.decimal(whole, scale)
        return types.DOUBLE if self.widens or names & {"DOUBLE", "DECIMAL"} else types.REAL

    def _unite_strings(self, a: RelDataType, b: RelDataType) -> RelDataType:
        length = None if None in (a.precision, b.precision) else max(a.digits, b.digits)
        if self.pads and a.name == b.name == "CHAR":
            return types.sized("CHAR", length)
        return types.sized("VARCHAR" if a.family == "STRING" else "VARBINARY", length)


DEFAULT = TypeSystem()
CALCITE = TypeSystem(
    "calcite",
    max_precision=19,
    time_precision=0,
    widens=False,
    pads=True,
    rounds=False,
    casts="all",
)
