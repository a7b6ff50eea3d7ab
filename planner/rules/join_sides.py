"""Which input of a join each field comes from, and where it goes when the inputs change."""

from __future__ import annotations

from collections.abc import Iterable

from planner.nodes import Correlate, Join, RelNode
from rex.fields import first_fields, positions, remap

#: For each field of a join that is kept, its ordinal in the new join.
Places = dict[int, int]


def by_side(join: Join | Correlate, fields: int) -> tuple[int, int]:
    """A set of its fields as one for each input, in that input's own numbering."""
    return fields & first_fields(join.left.width), fields >> join.left.width


def has_right(join: Join, fields: int) -> bool:
    """Whether one of these fields comes from the right input."""
    return bool(by_side(join, fields)[1])


def rejoined(
    join: Join, left: RelNode, lefts: Iterable[int], right: RelNode, rights: Iterable[int]
) -> tuple[Join, Places]:
    """The join of other inputs, whose first fields are the `lefts` and `rights` of its own."""
    places = positions(lefts)
    places |= {join.left.width + old: new for new, old in enumerate(rights, left.width)}
    return Join(left, right, remap(join.condition, places), join.kind), places


def without_middle(top: Join, read: int) -> tuple[Join, Places] | None:
    """`(R ⟕ S) ⟕ T` as `R ⟕ T`, unless S has a field that is `read`, or that T is joined on."""
    lower = top.left
    assert isinstance(lower, Join)
    if not top.kind == lower.kind == "left" or top.variable is not None:
        return None
    if has_right(lower, by_side(top, read | top.condition.refs)[0]):
        return None
    return rejoined(top, lower.left, range(lower.left.width), top.right, range(top.right.width))
