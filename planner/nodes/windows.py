"""Window calls as an operator of their own. Plans are made, and run, with them in a Project."""

from __future__ import annotations

import itertools

from planner.names import unique_names
from planner.nodes.base import RelNode, Terms, check_expressions
from planner.nodes.core import FieldOrder, Project, fields_of, list_text, set_text
from rex import types
from rex.errors import ProgrammingError
from rex.interning import node
from rex.nodes import WINDOW, Bound, Frame, RexInputRef, RexNode, RexOver, SortKey
from rex.text import node_text
from rex.windows import DEFAULT_FRAME

Spec = tuple[frozenset[RexNode], tuple[SortKey, ...], Frame]


def spec_of(over: RexOver) -> Spec:
    """What calls must share to be computed together. ROW_NUMBER counts rows, and not peers."""
    is_numbering = over.call.function.name == "ROW_NUMBER"
    return frozenset(over.partition), over.order, Frame("ROWS") if is_numbering else over.frame


@node
class Window(RelNode):
    """Each row of `input`, and after its fields the results of `calls`, under `names`.

    Each call is a window call whose operands are fields or constants.
    """

    input: RelNode
    calls: tuple[RexNode, ...]
    names: tuple[str, ...]

    @property
    def overs(self) -> list[RexOver]:
        return [each for each in self.calls if isinstance(each, RexOver)]

    def derive_row_type(self) -> types.RelDataType:
        row = self.input.row_type
        check_expressions(self, self.calls, row.types, allowed=WINDOW)
        operands = (x for each in self.calls for x in each.operands)
        if not 0 < len(self.overs) == len(self.calls) == len(self.names) or any(
            x.refs and not isinstance(x, RexInputRef) for x in operands
        ):
            raise ProgrammingError(
                f"{self.name} takes named window calls over fields and constants"
            )
        names = unique_names([*row.names, *self.names])
        return types.row_of(names, [*row.types, *(each.type for each in self.calls)])

    def as_project(self) -> Project:
        return Project(self.input, (*fields_of(self.input), *self.calls), self.row_type.names)

    def terms(self) -> Terms:
        """Calls are listed by window. Constants are numbered as if they followed the fields."""
        operands = (x for each in self.calls for x in each.operands if not x.refs)
        numbers = {x: i for i, x in enumerate(dict.fromkeys(operands), self.input.width)}

        def number(operand: RexNode) -> int:
            return operand.index if isinstance(operand, RexInputRef) else numbers[operand]

        terms: list[tuple[str, object]] = []
        for spec, overs in itertools.groupby(self.overs, spec_of):
            partition, order, frame = spec
            keys = [FieldOrder(number(k.expr), k.descending, k.nulls_first) for k in order]
            calls = [node_text(x.call, lambda operand: f"${number(operand)}") for x in overs]
            parts = [f"partition {set_text(sorted(map(number, partition)))}"] * bool(partition)
            parts += [f"order by {list_text(keys)}"] * bool(keys)
            parts += [_frame_text(frame)] * (frame is not DEFAULT_FRAME)
            parts.append(f"aggs {list_text(calls)}")
            terms.append((f"window#{len(terms)}", f"window({' '.join(parts)})"))
        return terms + [("constants", list_text(list(numbers)))] * bool(numbers)


def _frame_text(frame: Frame) -> str:
    def bound(end: Bound) -> str:
        return end.side if end.side == "CURRENT ROW" else f"{end.offset or 'UNBOUNDED'} {end.side}"

    text = f"{frame.unit.lower()} between {bound(frame.lower)} and {bound(frame.upper)}"
    return text if frame.exclude == "NO OTHERS" else f"{text} EXCLUDE {frame.exclude}"
