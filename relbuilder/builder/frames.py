"""The relations on the builder's stack, with the names by which their fields are found."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from planner import construct
from planner.correlation import outer_accesses, owner, rebinder
from planner.names import matching, member, unique_names
from planner.nodes import RelNode
from planner.nodes.joins import joined_type
from relbuilder.dialects import Dialect
from rex.errors import ProgrammingError, unknown_name
from rex.fields import input_refs
from rex.functions.table import Function
from rex.nodes import (
    CORRELATED,
    SUB_QUERY,
    RexCorrelVariable,
    RexFieldAccess,
    RexInputRef,
    RexNode,
    RexSubQuery,
    flags_of,
    fresh_serial,
)
from rex.type_system import TypeSystem
from rex.types import RelDataType

Aliases = tuple[str, ...]


class Frame:
    """A relation, and for each field its name and the aliases of the tables that it came from.

    Names may repeat after a join, and a step that only renames changes nothing but them.
    """

    __slots__ = ("aliases", "is_renamed", "names", "rel", "serial")

    def __init__(
        self,
        rel: RelNode,
        names: tuple[str, ...] | None = None,
        aliases: tuple[Aliases, ...] | None = None,
        is_renamed: bool = False,
    ) -> None:
        self.rel = rel
        self.names = rel.row_type.names if names is None else names
        self.aliases = ((),) * len(self.names) if aliases is None else aliases
        self.is_renamed = is_renamed
        self.serial: int | None = None

    def over(self, rel: RelNode) -> Frame:
        """The frame of a step that keeps the fields as they are."""
        return Frame(rel, self.names, self.aliases, self.is_renamed)

    def named_rel(self) -> RelNode:
        """The relation, with the names that the user gave."""
        return construct.rename(self.rel, unique_names(self.names)) if self.is_renamed else self.rel

    def variable(self) -> RexCorrelVariable:
        if self.serial is None:
            self.serial = fresh_serial()
        return RexCorrelVariable(self.serial, self.rel.row_type)

    def positions(self, alias: str | None, name: str, ignores_case: bool) -> list[int]:
        found = matching(name, self.names, ignores_case)
        if alias is None:
            return found or matching(name, self.rel.row_type.names, False) * (not self.is_renamed)
        return [i for i in found if matching(alias, self.aliases[i], ignores_case)]

    def label(self, position: int) -> str:
        return ".".join([*self.aliases[position][-1:], self.names[position]])


class Scope(NamedTuple):
    """What the expressions of one step can see: its inputs, and the queries around it."""

    inputs: Sequence[Frame]
    outer: Sequence[Frame]
    system: TypeSystem
    dialect: Dialect
    functions: Mapping[str, Function]
    groups_may_be_empty: bool = True

    def refs(self, input: int) -> tuple[RexInputRef, ...]:
        offset = sum([len(frame.names) for frame in self.inputs[:input]])
        return input_refs(self.inputs[input].rel.row_type, offset)

    def column(self, name: str) -> RexNode:
        """`name`, `alias.name`, or either of them followed by the fields of a ROW."""
        if "." not in name and self.inputs:
            names, types = self.inputs[0].names, self.inputs[0].rel.row_type.types
            for frame in self.inputs[1:]:
                names, types = names + frame.names, types + frame.rel.row_type.types
            if names.count(name) == 1:  # The usual case.
                return RexInputRef(position := names.index(name), types[position])
        parts = name.split(".")
        for end in range(len(parts), 0, -1):
            for start in range(min(end, 2)):
                alias = parts[0] if start else None
                if found := self._find(alias, ".".join(parts[start:end])):
                    for field in parts[end:]:
                        found = member(found, field, self.dialect.ignores_case)
                    return found
        raise self.unknown(name)

    def position(self, name: str) -> int:
        """The field that has this whole name."""
        found = self._find(None, name)
        if not isinstance(found, RexInputRef):
            raise self.unknown(name)
        return found.index

    def _find(self, alias: str | None, name: str) -> RexNode | None:
        for any_case in (False, True)[: 1 + self.dialect.ignores_case]:
            found = [
                (input, position)
                for input, frame in enumerate(self.inputs)
                for position in frame.positions(alias, name, any_case)
            ]
            if len(found) > 1:
                labels = dict.fromkeys(f'col("{self.inputs[i].label(at)}")' for i, at in found)
                hint = 'name each input with as_(), and write col("alias.name")'
                raise ProgrammingError(
                    f'the column "{name}" is ambiguous',
                    f"write {' or '.join(labels)}" if len(labels) == len(found) else hint,
                )
            if found:
                return self.refs(found[0][0])[found[0][1]]
        # Only a qualified name reaches an outer query, so that a slip cannot correlate silently.
        for frame in reversed(self.outer if alias else ()):
            if places := frame.positions(alias, name, self.dialect.ignores_case):
                return RexFieldAccess(frame.variable(), places[0])
        return None

    def unknown(self, name: str) -> ProgrammingError:
        frames = self.inputs
        known = [
            frame.label(i) if "." in name else frame.names[i]
            for frame in frames
            for i in range(len(frame.names))
        ]
        tables = dict.fromkeys(a[-1] for frame in frames for a in frame.aliases if a)
        return unknown_name("column", name, known, " or ".join(tables) or "the input")

    def bind(
        self, exprs: Sequence[RexNode], variables: Sequence[RexCorrelVariable] = ()
    ) -> tuple[list[RexNode], int | None]:
        """`exprs` with one variable for the inputs' row, where they had several; and its number."""
        if not variables and not flags_of(exprs) & CORRELATED:
            return list(exprs), None
        parts = (part for expr in exprs for part in expr.walk(SUB_QUERY))
        used = set(map(owner, outer_accesses(x for x in parts if isinstance(x, RexSubQuery))))
        offsets = {variable.id: 0 for variable in variables}
        row = self.inputs[0].rel.row_type
        for variable in variables:
            if not all(map(RelDataType.admits, variable.type.types, row.types)):
                raise ProgrammingError(f"{variable} was made for another relation than this one")
        for input, frame in enumerate(self.inputs):
            if frame.serial in used and frame.serial not in offsets:
                offsets[frame.serial] = input * len(self.inputs[0].names)
        if (
            not offsets
            or len(offsets) == len(variables) == 1
            or (len(offsets) == len(self.inputs) == 1)
        ):
            return list(exprs), next(iter(offsets), None)
        if len(self.inputs) > 1:
            row = joined_type(row, self.inputs[1].rel.row_type)
        shared = RexCorrelVariable(variables[0].id if variables else fresh_serial(), row)
        for id, offset in offsets.items():
            moved = rebinder(id, lambda x, by=offset: RexFieldAccess(shared, x.index + by))  # type: ignore[misc]
            exprs = list(map(moved.expression, exprs))
        return list(exprs), shared.id
