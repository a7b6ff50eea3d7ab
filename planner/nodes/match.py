"""The operator of MATCH_RECOGNIZE."""

from __future__ import annotations

from collections.abc import Sequence

from planner.nodes.base import RelNode, Terms
from planner.nodes.core import FieldOrder, check_ordinals, list_text
from rex.errors import ProgrammingError
from rex.interning import node
from rex.nodes import RexNode
from rex.types import RelDataType


def kept_fields(
    input: RelNode,
    partition: Sequence[int],
    order: Sequence[FieldOrder],
    all_rows: bool,
    has_measures: bool,
) -> Sequence[int]:
    rest = [*(key.index for key in order), *range(input.width)] if all_rows else []
    return list(dict.fromkeys([*partition, *rest])) if has_measures else range(input.width)


@node
class Match(RelNode):
    """MATCH_RECOGNIZE: the runs of rows, within each partition and in order, that fit a pattern."""

    input: RelNode
    type: RelDataType
    pattern: RexNode
    #: The condition of each of `variables`. One that has none matches any row.
    variables: tuple[str, ...]
    definitions: tuple[RexNode, ...]
    #: The last fields of the output.
    measures: tuple[RexNode, ...]
    after: RexNode
    partition: tuple[int, ...] = ()
    order: tuple[FieldOrder, ...] = ()
    subsets: tuple[tuple[str, tuple[str, ...]], ...] = ()
    all_rows: bool = False
    strict_start: bool = False
    strict_end: bool = False
    #: WITHIN: how far a row of a match may lie from its first, by the first key of `order`.
    interval: RexNode | None = None
    #: With `all_rows`, "OMIT EMPTY MATCHES" or "WITH UNMATCHED ROWS". Else empty matches show.
    showing: str = ""

    @property
    def kept(self) -> Sequence[int]:
        """The fields of `input` that come before the measures."""
        return kept_fields(
            self.input, self.partition, self.order, self.all_rows, bool(self.measures)
        )

    def derive_row_type(self) -> RelDataType:
        check_ordinals(self, [*self.partition, *(key.index for key in self.order)], self.input)
        lacks_fields = len(self.measures) > len(self.type.types)
        if lacks_fields or len(self.variables) != len(self.definitions):
            hint = "give a definition for each variable, and a field for each measure"
            raise ProgrammingError(f"the parts of {self.name} differ in number", hint)
        return self.type

    def terms(self) -> Terms:
        return [
            ("partition", list_text(self.partition)),
            ("order", list_text(self.order)),
            ("outputFields", list_text(self.type.names)),
            ("allRows", self.all_rows),
            *([("showing", self.showing)] if self.showing else []),
            ("after", self.after),
            ("pattern", self.pattern),
            ("isStrictStarts", self.strict_start),
            ("isStrictEnds", self.strict_end),
            *([("interval", self.interval)] if self.interval else []),
            ("subsets", list_text([list_text(sorted(members)) for _, members in self.subsets])),
            ("patternDefinitions", list_text(self.definitions)),
            ("inputFields", list_text(self.input.row_type.names)),
        ]
