"""Substrait's names for our kinds of join, set operation and order, and a plan's declarations."""

from __future__ import annotations

from planner.nodes import Intersect, Minus, Union
from relbuilder.substrait.messages import Fields

PRODUCER = "relbuilder"
OWN_FUNCTIONS = "extension:relbuilder:functions"
USER_FUNCTIONS = "extension:relbuilder:user_functions"
OWN_TYPES = "extension:relbuilder:types"
#: Marks the advice on a ReadRel that lists the keys on which the plan may rely.
KEYS = "relbuilder/keys"

JOINS = {
    "JOIN_TYPE_INNER": "inner",
    "JOIN_TYPE_LEFT": "left",
    "JOIN_TYPE_RIGHT": "right",
    "JOIN_TYPE_OUTER": "full",
    "JOIN_TYPE_LEFT_SEMI": "semi",
    "JOIN_TYPE_LEFT_ANTI": "anti",
    "JOIN_TYPE_LEFT_MARK": "left_mark",
}
SET_OPERATIONS = {
    "SET_OP_UNION_DISTINCT": (Union, False),
    "SET_OP_UNION_ALL": (Union, True),
    "SET_OP_INTERSECTION_MULTISET": (Intersect, False),
    "SET_OP_INTERSECTION_MULTISET_ALL": (Intersect, True),
    "SET_OP_MINUS_PRIMARY": (Minus, False),
    "SET_OP_MINUS_PRIMARY_ALL": (Minus, True),
}
#: Whether it is descending, and whether NULLs come first.
DIRECTIONS = {
    "SORT_DIRECTION_ASC_NULLS_FIRST": (False, True),
    "SORT_DIRECTION_ASC_NULLS_LAST": (False, False),
    "SORT_DIRECTION_DESC_NULLS_FIRST": (True, True),
    "SORT_DIRECTION_DESC_NULLS_LAST": (True, False),
}

# DataFusion gives the first few variations meanings of its own, whatever a plan declares.
_FIRST_ANCHORS = {"function": 1, "type_variation": 100}


class Declarations:
    """The functions and type variations that a plan being written refers to by number."""

    def __init__(self) -> None:
        self._urns: dict[str, int] = {}
        self._anchors: dict[tuple[str, int, str], int] = {}

    def anchor(self, kind: str, urn: str, name: str) -> int:
        key = kind, self._urns.setdefault(urn, len(self._urns) + 1), name
        return self._anchors.setdefault(key, _FIRST_ANCHORS[kind] + len(self._anchors))

    def fields(self) -> Fields:
        return {
            "extension_urns": [
                {"extension_urn_anchor": anchor, "urn": urn} for urn, anchor in self._urns.items()
            ],
            "extensions": [
                {
                    f"extension_{kind}": {
                        "extension_urn_reference": urn,
                        f"{kind}_anchor": anchor,
                        "name": name,
                    }
                }
                for (kind, urn, name), anchor in self._anchors.items()
            ],
        }
