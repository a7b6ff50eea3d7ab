"""Which operators of a plan are streams, and which of their fields are timed."""

from __future__ import annotations

from collections.abc import Mapping

from planner import nodes
from planner.nodes import Calc, Join, Match, RelNode
from planner.nodes.joins import keeps_right, pads_left, pads_right
from planner.nodes.sessions import Sessions
from planner.patterns.automaton import sure_variables
from planner.patterns.readings import Navigation, formula_of, members_of
from planner.streams.monotonicity import is_monotonic, with_least
from planner.streams.sliding_frames import sliding_frame, waits_for_rows
from planner.tables import TableDescription
from rex import types
from rex.nodes import RexInputRef, RexLiteral, RexNode
from rex.traversal import postorder
from rex.windows import window_calls

Fields = frozenset[int]


class Timing:
    """It knows the operators that `arranging` makes. `times` has each stream's event time."""

    def __init__(self, times: Mapping[TableDescription, int]) -> None:
        self._times = times
        self._timed: dict[RelNode, Fields | None] = {}
        #: The least values of the fields that come from constant rows, as the steps of HOP do.
        self._least: dict[RelNode, Mapping[int, RexLiteral]] = {}

    def is_stream(self, rel: RelNode) -> bool:
        if rel not in self._timed:
            unseen = postorder([rel], lambda x: [y for y in x.inputs if y not in self._timed])
            for each in unseen:
                self._least[each] = self._least_values(each)
                self._timed[each] = self._derive(each)
        return self._timed[rel] is not None

    def timed(self, rel: RelNode) -> Fields:
        return (self.is_stream(rel) and self._timed[rel]) or frozenset()

    def bounds(self, rel: Calc) -> dict[int, RexNode]:
        """The lower bound of each timed field, as an expression of the input's lower bounds."""
        timed, least = self.timed(rel.input), self._least[rel.input]
        exprs = (with_least(expr, least) if least else expr for expr in rel.exprs)
        return {field: x for field, x in enumerate(exprs) if is_monotonic(x, timed)}

    def closing_keys(self, rel: nodes.Aggregate | Calc) -> list[int]:
        """The timed fields of the input on which all rows of a group or a partition agree."""
        timed = self.timed(rel.input)
        if isinstance(rel, nodes.Aggregate):
            return sorted(timed.intersection(*rel.grouping_sets))
        keys = window_calls(rel.exprs)[0].partition
        return [key.index for key in keys if isinstance(key, RexInputRef) and key.index in timed]

    def is_sliding(self, rel: Calc) -> bool:
        return all(sliding_frame(over, self.timed(rel.input)) for over in window_calls(rel.exprs))

    def match_times(self, rel: Match) -> dict[int, int]:
        """The timed field of the input from which each timed field of a Match comes.

        Without WITHIN, a partition that falls silent in mid-match would hold time back for ever.
        """
        if not rel.interval:
            return {}
        sources = dict(enumerate(rel.kept))
        sure, members = sure_variables(rel.pattern), members_of(rel)
        for field, measure in enumerate(rel.measures, len(rel.kept)):
            match formula_of(measure, rel):
                case RexInputRef(), [Navigation(variable, RexInputRef(index), is_final, _, 0, 0)]:
                    is_whole = (is_final or not rel.all_rows) and not rel.showing
                    if is_whole and sure & {variable, *members[variable]}:
                        sources[field] = index
        return {field: index for field, index in sources.items() if index in self.timed(rel.input)}

    def _derive(self, rel: RelNode) -> Fields | None:
        if isinstance(rel, nodes.TableScan):
            return frozenset([self._times[rel.table]]) if rel.table in self._times else None
        if not any(map(self.is_stream, rel.inputs)):
            return None
        first = self.timed(rel.inputs[0])
        match rel:
            case Calc() if window_calls(rel.exprs):
                frames = [sliding_frame(over, first) for over in window_calls(rel.exprs)]
                keys = frozenset(self.closing_keys(rel))
                if not self.is_sliding(rel):
                    return keys
                waits = any(frame and waits_for_rows(frame) for frame in frames)
                return keys if waits and window_calls(rel.exprs)[0].partition else first
            case Calc():
                return frozenset(self.bounds(rel))
            case nodes.Aggregate(keys=keys):
                return frozenset(map(keys.index, self.closing_keys(rel)))
            case Join(left, right, _, kind):
                lefts = frozenset() if pads_left(kind) else first
                is_kept = keeps_right(kind) and not pads_right(kind)
                return lefts | {left.width + field for field in self.timed(right) if is_kept}
            case nodes.Union():
                return first.intersection(*map(self.timed, rel.inputs))
            case Sessions(input):
                return first | {input.width, input.width + 1}
            case Match():
                return frozenset(self.match_times(rel))
            case nodes.Sort() | nodes.Sample() | nodes.AsofJoin() | nodes.Correlate():
                return first
        return frozenset()

    def _least_values(self, rel: RelNode) -> Mapping[int, RexLiteral]:
        match rel:
            case nodes.Values(type, rows) if rows:
                spans = (i for i, field in enumerate(type.types) if field is types.DURATION)
                return {i: min((row[i] for row in rows), key=lambda x: x.value) for i in spans}
            case Join(left, right, _, "inner"):
                rights = {left.width + i: value for i, value in self._least[right].items()}
                return {**self._least[left], **rights}
            case Calc(input, exprs):
                refs = ((i, x.index) for i, x in enumerate(exprs) if isinstance(x, RexInputRef))
                return {i: self._least[input][at] for i, at in refs if at in self._least[input]}
        return {}
