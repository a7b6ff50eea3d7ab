"""SQL's data types, each with its precision, scale and nullability."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rex.errors import ProgrammingError
from rex.interning import Node, derived, node

MAX_PRECISION = 38
#: Each step of a query can wrap a type once more, or double it: `SELECT * FROM t AS a, t AS b`.
MAX_NESTING, MAX_FIELDS, MAX_PARTS = 130, 100_000, 1_000_000
ZONED = "TIMESTAMP_WITH_LOCAL_TIME_ZONE"
YEAR_MONTH = "INTERVAL_YEAR_MONTH"
DAY_TIME = "INTERVAL_DAY_TIME"

INTEGER_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64}
_INTEGER_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INTEGER": 10, "BIGINT": 19}

INTEGERS = frozenset(INTEGER_BITS)
EXACT = INTEGERS | {"DECIMAL"}
APPROXIMATE = frozenset({"REAL", "DOUBLE"})
NUMBERS = EXACT | APPROXIMATE
STRINGS = frozenset({"CHAR", "VARCHAR"})
BINARIES = frozenset({"BINARY", "VARBINARY"})
TIMESTAMPS = frozenset({"TIMESTAMP", ZONED})
DATES = TIMESTAMPS | {"DATE"}
DATETIMES = DATES | {"TIME"}
INTERVALS = frozenset({YEAR_MONTH, DAY_TIME})
LISTS = frozenset({"ARRAY", "MULTISET"})
NESTED = LISTS | {"MAP", "ROW"}
# The types of a bare NULL and of a `?`, until their context gives them a real one.
UNTYPED = frozenset({"NULL", "UNKNOWN"})

_FAMILIES = {
    **{name: name for name in ("BOOLEAN", "TIME", "UUID", "SYMBOL", "FUNCTION")},
    **{name: name for name in INTERVALS | NESTED | UNTYPED},
    **dict.fromkeys(NUMBERS, "NUMBER"),
    **dict.fromkeys(STRINGS, "STRING"),
    **dict.fromkeys(BINARIES, "BINARY"),
    **dict.fromkeys(DATES, "DATE"),
}


@node
class RelDataType(Node):
    """The type of a value, or of the rows of a relation (a ROW).

    `types` holds what a nested type is made of: an ARRAY's element, a MAP's key and value, a
    ROW's fields. `names` names a ROW's fields. `unit` is an interval's qualifier, such as
    `DAY TO SECOND`.

    >>> print(decimal(7, 2), "/", array_of(INTEGER).full_text)
    DECIMAL(7, 2) / INTEGER NOT NULL ARRAY NOT NULL
    """

    name: str
    nullable: bool = False
    precision: int | None = None
    scale: int | None = None
    types: tuple[RelDataType, ...] = ()
    names: tuple[str, ...] = ()
    unit: str = ""
    #: How many levels of types, and how many types in all, it is made of.
    depth = size = 0

    def __attrs_post_init__(self) -> None:
        if self.name not in _FAMILIES:
            raise ProgrammingError(f"no type named {self.name}")
        self.__dict__["family"] = _FAMILIES[self.name]
        if self.name == "DECIMAL" and not (
            1 <= (self.precision or 0) <= MAX_PRECISION
            and self.scale is not None
            and 0 <= self.scale <= self.digits
        ):
            hint = f"the precision is 1 to {MAX_PRECISION}, and the scale 0 to the precision"
            raise ProgrammingError(f"{self} is not a valid type", hint)
        if self.name == "ROW" and len(self.names) != len(self.types):
            raise ProgrammingError(f"{len(self.names)} names for {len(self.types)} fields")
        if self.types:
            self._measure()

    def _measure(self) -> None:
        depth, size = 1, len(self.types)
        for part in filter(operator.attrgetter("types"), self.types):
            depth, size = max(depth, part.depth + 1), size + part.size
        if depth > MAX_NESTING:
            raise ProgrammingError(f"a value may be nested {MAX_NESTING} levels deep")
        if len(self.types) > MAX_FIELDS or size > MAX_PARTS:
            raise ProgrammingError(
                f"a row may have {MAX_FIELDS:,} columns, and {MAX_PARTS:,} with their own fields",
                "keep only the columns that are needed",
            )
        self.__dict__.update(depth=depth, size=size)

    if TYPE_CHECKING:

        @property
        def family(self) -> str:
            """Types of one family compare with each other without a change of meaning."""

    @property
    def element(self) -> RelDataType:
        """The element of an ARRAY or MULTISET, or the value of a MAP."""
        return self.types[-1]

    @property
    def digits(self) -> int:
        """The precision of an exact number."""
        return _INTEGER_DIGITS.get(self.name) or self.precision or 0

    @property
    def fraction_digits(self) -> int:
        """How many digits come after the point."""
        return self.scale or 0

    @property
    def whole_digits(self) -> int:
        """How many digits come before the point."""
        return self.digits - self.fraction_digits

    def with_nullable(self, nullable: bool) -> RelDataType:
        """This type, with or without NULL among its values."""
        if nullable == self.nullable:
            return self
        return _with_other_nullability(self)

    @derived
    def shape(self) -> tuple[object, ...]:
        """Equal for types that differ only in what may be NULL."""
        parts = tuple([part.shape for part in self.types])
        return self.name, self.precision, self.scale, parts, self.names, self.unit

    def is_like(self, other: RelDataType) -> bool:
        """Whether the two have the same `shape`."""
        return self is other or self.shape == other.shape

    def admits(self, other: RelDataType) -> bool:
        """Whether every value of `other` is, as it stands, a value of this type."""
        return self is other or (
            self.shape == other.shape
            and self.nullable >= other.nullable
            and all(map(RelDataType.admits, self.types, other.types))
        )

    @property
    def full_text(self) -> str:
        """Its text, with NOT NULL if that holds."""
        return str(self) if self.nullable else f"{self} NOT NULL"

    def __str__(self) -> str:
        return self.text(full=False)

    def text(self, full: bool) -> str:
        """As Calcite spells the type; `full` adds NOT NULL to the fields of a ROW."""
        if self.name == "ROW":
            types = (t.text(full) + " NOT NULL" * (full > t.nullable) for t in self.types)
            return f"RecordType({', '.join(map('{} {}'.format, types, self.names))})"
        if self.types:
            parts = ", ".join(t.text(True) + " NOT NULL" * (not t.nullable) for t in self.types)
            return f"{parts} {self.name}" if self.name in LISTS else f"({parts}) {self.name}"
        if self.unit:
            return f"INTERVAL {self.unit}"
        sizes = ", ".join(str(size) for size in (self.precision, self.scale) if size is not None)
        return f"{self.name}({sizes})" if sizes else self.name

    def __repr__(self) -> str:
        return f"<{self.full_text}>"


@functools.lru_cache(maxsize=512)
def _with_other_nullability(type: RelDataType) -> RelDataType:
    return type.replace(nullable=not type.nullable)


BOOLEAN = RelDataType("BOOLEAN")
TINYINT = RelDataType("TINYINT")
SMALLINT = RelDataType("SMALLINT")
INTEGER = RelDataType("INTEGER")
BIGINT = RelDataType("BIGINT")
REAL = RelDataType("REAL")
DOUBLE = RelDataType("DOUBLE")
VARCHAR = RelDataType("VARCHAR")
VARBINARY = RelDataType("VARBINARY")
DATE = RelDataType("DATE")
TIME = RelDataType("TIME", precision=6)
TIMESTAMP = RelDataType("TIMESTAMP", precision=6)
TIMESTAMP_TZ = RelDataType(ZONED, precision=6)
MONTHS = RelDataType(YEAR_MONTH, unit="YEAR TO MONTH")
DURATION = RelDataType(DAY_TIME, unit="DAY TO SECOND")
UUID = RelDataType("UUID")
SYMBOL = RelDataType("SYMBOL")
NULL = RelDataType("NULL", nullable=True)
UNKNOWN = RelDataType("UNKNOWN", nullable=True)


@functools.lru_cache(maxsize=512)
def sized(name: str, precision: int | None) -> RelDataType:
    """A string, binary, time or timestamp type of the given length or precision."""
    return RelDataType(name, False, precision, None, (), (), "")


@functools.lru_cache(maxsize=512)
def decimal(precision: int, scale: int = 0) -> RelDataType:
    return RelDataType("DECIMAL", False, precision, scale, (), (), "")


def interval(unit: str) -> RelDataType:
    """The interval type with a qualifier such as `MONTH` or `HOUR TO SECOND`."""
    return RelDataType(YEAR_MONTH if unit.startswith(("YEAR", "MONTH")) else DAY_TIME, unit=unit)


def array_of(element: RelDataType) -> RelDataType:
    return RelDataType("ARRAY", types=(element,))


def multiset_of(element: RelDataType) -> RelDataType:
    return RelDataType("MULTISET", types=(element,))


def map_of(key: RelDataType, value: RelDataType) -> RelDataType:
    return RelDataType("MAP", types=(key, value))


def row_of(names: Iterable[str], types: Iterable[RelDataType]) -> RelDataType:
    return RelDataType("ROW", False, None, None, tuple(types), tuple(names), "")
