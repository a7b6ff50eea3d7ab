"""Search arguments: the set of values that a group of comparisons lets through."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterable
from typing import Any

from rex.interning import Node, derived, node

# A cut lies between values, so a range is just two cuts and needs no open and closed ends.
# It is (0, value, 0) just below a value, (0, value, 1) just above it, or one of the two ends.
Cut = tuple[Any, ...]
Range = tuple[Cut, Cut]
LOWEST: Cut = (-1,)
HIGHEST: Cut = (1,)


def below(value: Any) -> Cut:
    return 0, value, 0


def above(value: Any) -> Cut:
    return 0, value, 1


@node
class Sarg(Node):
    """Sorted, disjoint ranges, and what the search gives for NULL (None is UNKNOWN).

    >>> print(Sarg.of_comparison(">", 5) & ~Sarg.of_points([7]))
    Sarg[(5..7), (7..+∞)]
    """

    ranges: tuple[Range, ...]
    null_as: bool | None = None

    @staticmethod
    def _identify(ranges: tuple[Range, ...], null_as: bool | None) -> Any:
        # Python equates 1, 1.0 and Decimal("1.00"), which print differently.
        return repr(ranges), null_as

    @staticmethod
    def of_ranges(ranges: Iterable[Range], null_as: bool | None = None) -> Sarg:
        """The values in any of these ranges, which may overlap."""
        merged: list[Range] = []
        for low, high in sorted(ranges):
            if merged and low <= merged[-1][1]:
                merged[-1] = merged[-1][0], max(high, merged[-1][1])
            elif low < high:
                merged.append((low, high))
        return Sarg(tuple(merged), null_as)

    @staticmethod
    def of_points(values: Iterable[Any]) -> Sarg:
        """Just these values."""
        return Sarg(tuple((below(value), above(value)) for value in sorted(set(values))), None)

    @staticmethod
    def of_comparison(operator: str, value: Any) -> Sarg:
        """The values `x` for which `x operator value` holds."""
        if operator == "<>":
            return Sarg(((LOWEST, below(value)), (above(value), HIGHEST)), None)
        low = LOWEST if "<" in operator else above(value) if operator == ">" else below(value)
        high = HIGHEST if ">" in operator else below(value) if operator == "<" else above(value)
        return Sarg(((low, high),), None)

    @staticmethod
    def any_of(sargs: Iterable[Sarg]) -> Sarg:
        """Their union, as for OR."""
        sargs = list(sargs)
        nulls = {sarg.null_as for sarg in sargs}
        null_as = True if True in nulls else None if None in nulls else False
        return Sarg.of_ranges((range for sarg in sargs for range in sarg.ranges), null_as)

    @staticmethod
    def all_of(sargs: Iterable[Sarg]) -> Sarg:
        """Their intersection, as for AND."""
        return ~Sarg.any_of(~sarg for sarg in sargs)

    def __and__(self, other: Sarg) -> Sarg:
        return Sarg.all_of((self, other))

    def __invert__(self) -> Sarg:
        cuts = [LOWEST, *self._cuts, HIGHEST]
        gaps = tuple(gap for gap in zip(cuts[::2], cuts[1::2], strict=True) if gap[0] != gap[1])
        return Sarg(gaps, None if self.null_as is None else not self.null_as)

    def __contains__(self, value: Any) -> bool:
        if value != value:  # NaN lies above every number.
            return bool(self.ranges) and self.ranges[-1][1] == HIGHEST
        return bisect.bisect_right(self._cuts, (0, value, 0)) % 2 == 1

    def map(self, convert: Callable[[Any], Any]) -> Sarg:
        """The same search over converted values. `convert` must keep their order."""
        cuts = [(0, convert(cut[1]), cut[2]) if cut[0] == 0 else cut for cut in self._cuts]
        return Sarg.of_ranges(zip(cuts[::2], cuts[1::2], strict=True), self.null_as)

    @derived
    def _cuts(self) -> list[Cut]:
        return [cut for range in self.ranges for cut in range]

    @derived
    def points(self) -> tuple[Any, ...] | None:
        """The values, if each range holds just one."""
        if all(low[:2] == high[:2] for low, high in self.ranges):
            return tuple(low[1] for low, _ in self.ranges)
        return None

    @property
    def is_all(self) -> bool:
        """Whether it holds every value that is not NULL."""
        return self.ranges == ((LOWEST, HIGHEST),)

    @property
    def is_one_comparison(self) -> bool:
        """Whether its ranges are those of `x < 5`, `x = 5`, `x <> 5` or the like."""
        match self._cuts:
            case [low, high]:
                return (low == LOWEST) != (high == HIGHEST) or low[:2] == high[:2]
            case [low, before, after, high]:
                return (low, before[:2], high) == (LOWEST, after[:2], HIGHEST)
        return False

    def comparisons(self) -> list[list[tuple[str, Any]]]:
        """For each range, the comparisons (operator, value) that together say it."""
        return [
            [("=", low[1])]
            if low[:2] == high[:2]
            else [(">" if cut[2] else ">=", cut[1]) for cut in [low] if cut != LOWEST]
            + [("<=" if cut[2] else "<", cut[1]) for cut in [high] if cut != HIGHEST]
            for low, high in self.ranges
        ]

    def text(self, show: Callable[[Any], str] = str) -> str:
        def spell(low: Cut, high: Cut) -> str:
            if low[:2] == high[:2]:
                return show(low[1])
            start = "(-∞" if low == LOWEST else "[("[low[2]] + show(low[1])
            return start + ".." + ("+∞)" if high == HIGHEST else show(high[1]) + ")]"[high[2]])

        nulls = "" if self.null_as is None else f"; NULL AS {str(self.null_as).upper()}"
        return f"Sarg[{', '.join(spell(*range) for range in self.ranges)}{nulls}]"

    __repr__ = text
