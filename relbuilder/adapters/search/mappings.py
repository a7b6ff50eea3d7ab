"""What a mapping says: the type of each field, and how truly the index holds its values."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from relbuilder.adapters.documents.columns import type_of
from relbuilder.adapters.documents.fields import Field
from rex import types
from rex.errors import NotSupportedError
from rex.types import RelDataType

Path = tuple[str, ...]
Spec = Mapping[str, Any]

INTEGERS = {
    "long": types.BIGINT,
    "integer": types.INTEGER,
    "short": types.SMALLINT,
    "byte": types.TINYINT,
}
DATES = {"date": types.sized("TIMESTAMP", 3), "date_nanos": types.TIMESTAMP}
_TEXTS = ("keyword", "text", "match_only_text", "wildcard", "constant_keyword", "ip", "version")
_TYPES = {
    **INTEGERS,
    **DATES,
    **dict.fromkeys(("double", "float", "half_float", "scaled_float"), types.DOUBLE),
    **dict.fromkeys((*_TEXTS, "search_as_you_type", "binary"), types.VARCHAR),
    "unsigned_long": types.decimal(20),
    "boolean": types.BOOLEAN,
}
#: The types of column that each type of field can be searched for.
_SEARCHED = {
    **dict.fromkeys(INTEGERS, types.INTEGERS),
    **dict.fromkeys(("double", "float"), ("DOUBLE",)),
    "keyword": ("VARCHAR",),
    "boolean": ("BOOLEAN",),
    "date": types.DATES,
}


class Indexed(NamedTuple):
    """The field of the index that stands for a column."""

    name: str
    spec: Spec
    #: Whether it can be sorted and grouped by, and holds values without rounding them.
    is_exact: bool
    #: Whether a document may have a value that it lacks, as one that is past `ignore_above`.
    has_gaps: bool
    #: A field of the index that has a value in those gaps.
    witness: str | None

    @property
    def kind(self) -> str:
        return str(self.spec["type"])

    @property
    def truncates(self) -> bool:
        """Whether the index has 5 for a document that says 5.7."""
        return self.kind in INTEGERS and self.spec.get("coerce", True)


class Mappings:
    """Those of all the indexes that one name stands for."""

    def __init__(self, reply: Mapping[str, Any]) -> None:
        self._specs: dict[Path, list[Spec]] = {}
        self._copied: set[str] = set()
        #: For each index, the values that all its documents have, even those that do not say so.
        self.constants: dict[str, dict[Path, Any]] = {}
        self._indexes, self._is_dynamic = len(reply), True
        for index, each in sorted(reply.items()):
            source = each["mappings"].get("_source", {})
            if not source.get("enabled", True):
                raise NotSupportedError(f'the index "{index}" does not keep its _source')
            self._is_dynamic &= _maps_all(each["mappings"])
            for path, spec in _fields(each["mappings"]):
                self._is_dynamic &= _maps_all(spec)
                if spec.get("type") != "alias" and _is_kept(path, spec, source):
                    self._specs.setdefault(path, []).append(spec)
                if spec.get("type") == "constant_keyword" and "value" in spec:
                    self.constants.setdefault(index, {})[path] = spec["value"]
                targets = spec.get("copy_to", ())
                self._copied.update([targets] if isinstance(targets, str) else targets)

    def dates(self, under: Path) -> list[Path]:
        found = (path for path in self._specs if path[: len(under)] == under)
        return [path for path in found if self._kind(path) in DATES]

    def _kind(self, path: Path) -> str | None:
        """None if it has no mapping, or the indexes disagree."""
        kinds = {spec.get("type", "object") for spec in self._specs.get(path, ())}
        for widest in (["long", *INTEGERS], ["double", "float", *INTEGERS], _TEXTS):
            if len(kinds) > 1 and kinds <= set(widest):
                return widest[0]
        return kinds.pop() if len(kinds) == 1 else None

    def members(self, path: Path, bodies: Sequence[Any]) -> dict[str, RelDataType | None]:
        """The types of an object's fields. A mapping does not say which hold arrays: samples do."""
        names = [x[-1] for x in self._specs if x[:-1] == path]
        objects = [body for body in bodies if isinstance(body, dict)]
        unmapped = (key for body in objects for key in body if key not in names)
        return {
            name: self._type((*path, name), [body.get(name) for body in objects])
            for name in dict.fromkeys([*names, *unmapped])
        }

    def _type(self, path: Path, sampled: Sequence[Any]) -> RelDataType | None:
        """None stands for JSON, which is what a shape, a range or a vector is read as."""
        kind, present = self._kind(path), [value for value in sampled if value is not None]
        items = [x for value in present for x in (value if isinstance(value, list) else [value])]
        type = _TYPES.get(kind or "")
        if kind in ("object", "nested") and (members := self.members(path, items)):
            fallback = types.VARCHAR.with_nullable(True)
            type = types.row_of(members, [each or fallback for each in members.values()])
        if type is None:
            is_unmapped = path not in self._specs and present
            return type_of(present, lambda value, _: value) if is_unmapped else None
        if kind == "nested" or 2 * sum(isinstance(x, list) for x in present) > len(present):
            type = types.array_of(type.with_nullable(True))
        return type.with_nullable(True)

    def indexed(self, field: Field) -> Indexed | None:
        """None if the index cannot be trusted to find the field's values."""
        own, *others = self._specs.get(field.path) or [{}]
        if field.as_json or field.name in self._copied or any(spec != own for spec in others):
            return None
        parents = (field.path[:depth] for depth in range(1, len(field.path)))
        if any(self._kind(parent) != "object" for parent in parents):
            return None
        parts = ((f"{field.name}.{name}", spec) for name, spec in own.get("fields", {}).items())
        for name, spec in [(field.name, own), *parts]:
            if not _is_searchable(spec, field.type):
                continue
            # An index may not map the field, or may have begun to after some documents came.
            is_everywhere = self._is_dynamic and 1 + len(others) == self._indexes
            # A sub-field may have been added later too.
            has_gaps = not is_everywhere or spec is not own or "ignore_above" in spec
            is_witness = is_everywhere and own.get("index", True) and "ignore_above" not in own
            witness = field.name if is_witness else None
            return Indexed(name, spec, _is_exact(spec["type"], field.type), has_gaps, witness)
        return None


def _maps_all(spec: Spec) -> bool:
    return str(spec.get("dynamic", True)).lower() in ("true", "strict")


def _is_searchable(spec: Spec, type: RelDataType) -> bool:
    is_kept = spec.get("index", True) and spec.get("doc_values", True)
    is_changed = spec.keys() & {"normalizer", "script"}
    return is_kept and not is_changed and type.name in _SEARCHED.get(spec.get("type", ""), ())


def _is_exact(kind: str, type: RelDataType) -> bool:
    """Not if the index rounds values, or cannot show which are too long or fine for the column."""
    if kind == "date":
        return type.name != "DATE" and type.digits >= 3
    return kind != "float" and not type.precision


def _fields(mapping: Spec) -> Iterator[tuple[Path, Spec]]:
    pending: list[tuple[Path, Spec]] = [((), mapping)]
    for path, spec in pending:
        for name, member in spec.get("properties", {}).items():
            pending.append(((*path, *name.split(".")), member))
            yield pending[-1]


def _is_kept(path: Path, spec: Spec, source: Spec) -> bool:
    names = [".".join(path[: depth + 1]) for depth in range(len(path))]

    def is_in(patterns: Sequence[str]) -> bool:
        return any(fnmatch.fnmatchcase(name, each) for name in names for each in patterns)

    is_included = "properties" in spec or is_in(source.get("includes") or ["*"])
    return is_included and not is_in(source.get("excludes", ()))
