"""Types as SQL spells them, such as `DECIMAL(7, 2)` or `ROW(a INTEGER NOT NULL) ARRAY`."""

from __future__ import annotations

import functools
import re

from planner.names import unique_names
from relbuilder.dialects import Dialect
from rex import types
from rex.errors import NotSupportedError, ProgrammingError, unknown_name
from rex.intervals import SIZES
from rex.text import quoted
from rex.types import RelDataType

_TOKEN = re.compile(r'"(?:[^"]|"")*"|`[^`]*`|[\w$]+|\S')
_MAX_NESTING = 32
_MAX_LENGTH = 1 << 30
_SPELLINGS = {
    "BOOLEAN": "BOOLEAN, BOOL",
    "TINYINT": "TINYINT, INT1",
    "SMALLINT": "SMALLINT, INT2, SHORT",
    "INTEGER": "INTEGER, INT, INT4, MEDIUMINT",
    "BIGINT": "BIGINT, INT8, INT64, LONG, SIGNED, SIGNED INTEGER",
    "REAL": "REAL, FLOAT4",
    "DOUBLE": "DOUBLE, DOUBLE PRECISION, FLOAT, FLOAT8, FLOAT64",
    "DECIMAL": "DECIMAL, DEC, NUMERIC, NUMBER",
    "CHAR": "CHAR, CHARACTER, NCHAR",
    "VARCHAR": "VARCHAR, CHARACTER VARYING, CHAR VARYING, TEXT, STRING, NVARCHAR, VARCHAR2, CLOB, "
    "JSON, JSONB",
    "BINARY": "BINARY",
    "VARBINARY": "VARBINARY, BINARY VARYING, BLOB, BYTEA, BYTES",
    "DATE": "DATE",
    "TIME": "TIME",
    "TIMESTAMP": "TIMESTAMP, DATETIME, TIMESTAMP_NTZ",
    types.ZONED: f"TIMESTAMPTZ, TIMESTAMP_LTZ, {types.ZONED}",
    "UUID": "UUID",
    "SYMBOL": "SYMBOL",
    "NULL": "NULL",
}
_NAMES = {word: name for name, words in _SPELLINGS.items() for word in words.split(", ")}
# Where a dialect's name means another type than it does in the standard.
_OWN_NAMES = {
    "sqlite": {"INTEGER": "BIGINT", "INT": "BIGINT", "REAL": "DOUBLE", "CHAR": "VARCHAR"},
    "duckdb": {"FLOAT": "REAL", "CHAR": "VARCHAR"},
    "mysql": {"FLOAT": "REAL", "REAL": "DOUBLE", "CHAR": "VARCHAR"},
    "spark": {"FLOAT": "REAL"},
}
#: The words with which the name of a type can begin.


@functools.lru_cache(maxsize=512)
def parse_type(text: str, dialect: Dialect) -> RelDataType:
    """The type that `text` names. It is NOT NULL unless NULL follows it.

    >>> from relbuilder.dialects import dialect_named
    >>> parse_type("numeric(7, 2) null", dialect_named(None))
    <DECIMAL(7, 2)>
    """
    reader = TypeReader(_TOKEN.findall(text), dialect)
    type = reader.type_and_nullability(False)
    if reader.position < len(reader.words):
        raise ProgrammingError(f'"{text}" is not a type')
    return type


def type_text(type: RelDataType) -> str:
    """The text that `parse_type` reads as `type`, in any dialect of our own."""

    def part(of: RelDataType) -> str:
        return type_text(of.with_nullable(False)) + " NOT NULL" * (not of.nullable)

    if type.name == "ROW":
        names = map(quoted, type.names)
        text = f"ROW({', '.join(map('{} {}'.format, names, map(part, type.types)))})"
    elif type.name == "MAP":
        text = f"MAP({', '.join(map(part, type.types))})"
    else:
        text = f"{part(type.element)} {type.name}" if type.types else str(type)
    return text + " NULL" * type.nullable


def split_words(text: str) -> list[str]:
    return _TOKEN.findall(text)


class TypeReader:
    """Reads one type from the start of `words`, and stops where it ends."""

    def __init__(self, words: list[str], dialect: Dialect) -> None:
        self.words, self.dialect = words, dialect
        self.position = self._depth = 0

    def type_and_nullability(self, nullable: bool) -> RelDataType:
        type = self.type()
        return type.with_nullable(not self._take("NOT NULL") and (self._take("NULL") or nullable))

    def type(self) -> RelDataType:
        outer = self._depth
        self._deeper()
        type = self._nested() or self._scalar()
        while True:
            start = self.position
            nullable = not self._take("NOT NULL")
            if self._take("ARRAY") or self._take("[ ]"):
                type = types.array_of(type.with_nullable(nullable))
            elif self._take("MULTISET"):
                type = types.multiset_of(type.with_nullable(nullable))
            else:
                self.position, self._depth = start, outer
                return type
            self._deeper()

    def _deeper(self) -> None:
        self._depth += 1
        if self._depth > _MAX_NESTING:
            raise ProgrammingError(f"a type may be nested {_MAX_NESTING} levels deep")

    def _take(self, phrase: str) -> bool:
        wanted = phrase.split()
        found = self.words[self.position : self.position + len(wanted)]
        if [word.upper() for word in found] != wanted:
            return False
        self.position += len(wanted)
        return True

    def _next(self) -> str:
        if self.position == len(self.words):
            raise ProgrammingError("the type is not complete")
        self.position += 1
        return self.words[self.position - 1]

    def _expect(self, word: str) -> None:
        if (found := self._next()) != word:
            raise ProgrammingError(f"expected {word} in the type, not {found}")

    def _nested(self) -> RelDataType | None:
        kind = next((k for k in ("ROW", "STRUCT", "MAP", "ARRAY") if self._take(k)), None)
        if kind is None:
            return None
        closer = ">" if self._take("<") else ")"
        if closer == ")":
            self._expect("(")
        names, parts = [], list[RelDataType]()
        while not parts or self._take(","):
            if kind in ("ROW", "STRUCT"):
                names.append(self._field_name())
                self._take(":")
            parts.append(self.type_and_nullability(True))
        self._expect(closer)
        if names:
            return types.row_of(unique_names(names), parts)
        if len(parts) != (2 if kind == "MAP" else 1):
            raise ProgrammingError(f"{kind} is not made of {len(parts)} type(s)")
        return RelDataType(kind, types=tuple(parts))

    def _field_name(self) -> str:
        word = self._next()
        return word[1:-1].replace('""', '"') if word[0] in '"`' else self.dialect.fold(word)

    def _scalar(self) -> RelDataType:
        if self._take("INTERVAL"):
            return types.interval(self.interval_unit() or "DAY TO SECOND")
        word = self._next().upper()
        if (pair := " ".join([word, *self.words[self.position :][:1]]).upper()) in _NAMES:
            word, self.position = pair, self.position + (pair != word)
        name = _OWN_NAMES.get(self.dialect.name, {}).get(word) or _NAMES.get(word)
        if name is None:
            if word in ("GEOMETRY", "VARIANT", "HUGEINT", "UNSIGNED", "TIMETZ", "SERIAL", "ANY"):
                raise NotSupportedError(f"the type {word} is not supported")
            raise unknown_name("type", word, _NAMES)
        sizes = self._sizes()
        if name in types.DATETIMES:
            self._take("WITHOUT TIME ZONE")
            if self._take("WITH TIME ZONE") or self._take("WITH LOCAL TIME ZONE"):
                if name != "TIMESTAMP":
                    raise NotSupportedError(f"{name} with a time zone is not supported")
                name = types.ZONED
        if self._take("CHARACTER SET"):
            self._next()
        if self._take("UNSIGNED"):
            raise NotSupportedError("unsigned types are not supported", "use a wider signed one")
        return self._sized(name, sizes)

    def _sizes(self) -> list[int]:
        sizes: list[int] = []
        if self._take("("):
            while not sizes or self._take(","):
                word = self._next()
                if not word.isdecimal() or len(word) > 10 or int(word) > _MAX_LENGTH:
                    raise ProgrammingError(f"{word} is not a valid size for a type")
                sizes.append(int(word))
            self._expect(")")
        return sizes

    def _sized(self, name: str, sizes: list[int]) -> RelDataType:
        system = self.dialect.system
        if len(sizes) > 1 + (name == "DECIMAL"):
            raise ProgrammingError(f"{name} does not take {len(sizes)} sizes")
        if name == "DECIMAL":
            # With no size given, the standard's scale of 0 would silently drop every fraction.
            unsized = {"calcite": [19, 0], "duckdb": [18, 3], "mysql": [10, 0], "spark": [10, 0]}
            return types.decimal(*(sizes or unsized.get(self.dialect.name, [38, 9])))
        if name in types.DATETIMES and name != "DATE":
            return types.sized(name, min(sizes[0] if sizes else system.time_precision, 6))
        if name in types.STRINGS | types.BINARIES and self.dialect.name not in ("sqlite", "duckdb"):
            return types.sized(
                name, sizes[0] if sizes else 1 if name in ("CHAR", "BINARY") else None
            )
        return RelDataType({"BINARY": "VARBINARY", "CHAR": "VARCHAR"}.get(name, name))

    def interval_unit(self) -> str | None:
        """An interval's qualifier, such as `DAY(3) TO SECOND`, if one comes next."""
        fields: list[str] = []
        while not fields or (len(fields) == 1 and self._take("TO")):
            field = next(
                (name for name in SIZES if self._take(name) or self._take(f"{name}S")), None
            )
            if field is None:
                if fields:
                    raise ProgrammingError("expected a unit of time after TO")
                return None
            sizes = ", ".join(map(str, self._sizes()))
            fields.append(f"{field}({sizes})" if sizes else field)
        order = [list(SIZES).index(field.partition("(")[0]) for field in fields]
        if len(order) == 2 and (order[0] >= order[1] or (order[0] < 2) != (order[1] < 2)):
            raise ProgrammingError(f"there is no INTERVAL {' TO '.join(fields)}")
        return " TO ".join(fields)
