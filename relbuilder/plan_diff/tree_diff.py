"""A diff of two plans by operator: which came, went, moved or changed.

Operators are compared with names for ordinals, so one that moves does not change those around it.
"""

from __future__ import annotations

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator

import attrs

from planner.explain import operator_text
from planner.nodes import Filter, RelNode, TableScan
from relbuilder.logical_plans import logical_class
from relbuilder.plan_diff.field_names import FieldNames

# How alike the words of two lines must be for one to be taken for the other, changed.
_ALIKE = 0.6
# How far up or down, among the changed operators of its kind, one is sought.
_REACH = 20
_LONG_PLAN = 20
_MAX_CONTEXT = 100


@attrs.define(eq=False)
class _Place:
    """An operator, where it stands in the tree."""

    rel: RelNode
    text: str
    parent: _Place | None
    depth: int
    children: list[_Place] = attrs.field(factory=list)
    #: The names of the tables under it.
    tables: frozenset[str] = frozenset()
    #: The same operator in the other plan.
    twin: _Place | None = None

    @property
    def kind(self) -> object:
        return self.rel.table.name if isinstance(self.rel, TableScan) else logical_class(self.rel)

    @property
    def brief(self) -> str:
        is_scan = isinstance(self.rel, TableScan)
        return f"the scan of {min(self.tables)}" if is_scan else self.rel.name

    def ancestors(self) -> Iterator[_Place]:
        place = self.parent
        while place:
            yield place
            place = place.parent


def tree_diff(old: RelNode, new: RelNode) -> str:
    """The new plan, with a word in the margin at each difference. Empty if none shows."""
    olds, news = _places(old), _places(new)
    _pair_up(olds, news)
    moved = _moved(news)
    went: defaultdict[_Place | None, list[_Place]] = defaultdict(list)
    for place in olds:
        if place.twin is None:
            went[_anchor(place)].append(place)

    lines: list[tuple[str, int, str]] = []
    for place in news:
        lines += [("went", place.depth, x.text) for x in went[place]]
        lines += _lines(place, place in moved)
    lines += [("went", x.depth, x.text) for x in went[None]]
    if not any(mark for mark, _, _ in lines):
        return ""
    shown = _abridged(lines) if len(lines) > _LONG_PLAN else lines
    return "\n".join(f"{mark:>7} | {'  ' * min(depth, 40)}{text}" for mark, depth, text in shown)


def changed_operators(old: RelNode, new: RelNode) -> tuple[frozenset[RelNode], frozenset[RelNode]]:
    """Those of the old plan that went, moved or changed; and those of the new that came, or did."""
    olds, news = _places(old), _places(new)
    _pair_up(olds, news)
    moved = _moved(news)
    marked = [place for place in news if _lines(place, place in moved)[0][0]]
    before = [*(x for x in olds if not x.twin), *(x.twin for x in marked if x.twin)]
    return frozenset(x.rel for x in before), frozenset(x.rel for x in marked)


def _places(plan: RelNode) -> list[_Place]:
    """Top down. Sub-queries count as inputs, and a shared sub-plan is opened once."""
    names, opened = FieldNames(plan), set[RelNode]()
    places: list[_Place] = []
    pending: list[tuple[RelNode, _Place | None]] = [(plan, None)]
    while pending:
        rel, parent = pending.pop()
        text = operator_text(rel, names.terms(rel, lambda _: "…"))
        place = _Place(rel, text, parent, parent.depth + 1 if parent else 0)
        places.append(place)
        if parent:
            parent.children.append(place)
        if rel not in opened or rel.depth <= 3:
            opened.add(rel)
            pending += [(x, place) for x in reversed([*rel.inputs, *rel.sub_plans()])]
    for place in reversed(places):
        own = [place.rel.table.name[-1]] if isinstance(place.rel, TableScan) else []
        place.tables = frozenset(own).union(*(child.tables for child in place.children))
    return places


def _pair_up(olds: list[_Place], news: list[_Place]) -> None:
    """Sets the twins, by the surest signs first."""

    def pair_by(key: Callable[[_Place], Hashable]) -> None:
        waiting = defaultdict(list)
        for old in reversed(olds):
            if not old.twin:
                waiting[key(old)].append(old)
        for new in news:
            if not new.twin and (found := waiting[key(new)]):
                old = found.pop()
                old.twin, new.twin = new, old

    pair_by(lambda place: place.rel)
    pair_by(lambda place: (place.text, place.tables))
    pair_by(lambda place: place.text)
    scored = [(_likeness(old, new), old, new) for old, new in _near_pairs(olds, news)]
    _pair_best(each for each in scored if each[0] >= _ALIKE)

    # Scans of one table look alike. Now the operators above them tell which is which.
    leaves = [[x for x in places if not x.rel.inputs] for places in (olds, news)]
    rivals = [(a, b) for a in leaves[0] for b in leaves[1] if a.text == b.text]
    for place in (place for pair in rivals for place in pair):
        if place.twin:
            place.twin.twin = None
            place.twin = None
    _pair_best([(len({x.twin for x in a.ancestors()} & {*b.ancestors()}), a, b) for a, b in rivals])


def _near_pairs(olds: list[_Place], news: list[_Place]) -> Iterator[tuple[_Place, _Place]]:
    """Of operators that have no twin. To try every pair would take minutes in a long plan."""
    by_kind = defaultdict(list)
    for old in olds:
        if not old.twin:
            by_kind[old.kind].append(old)
    single = [new for new in news if not new.twin]
    totals, seen = Counter(new.kind for new in single), Counter[object]()
    for new in single:
        rivals, total = by_kind[new.kind], totals[new.kind]
        # It stands for this share of the old ones.
        start, stop = ((seen[new.kind] + i) * len(rivals) // total for i in (0, 1))
        seen[new.kind] += 1
        yield from ((old, new) for old in rivals[max(start - _REACH, 0) : stop + _REACH])


def _pair_best(scored: Iterable[tuple[float, _Place, _Place]]) -> None:
    for _, old, new in sorted(scored, key=lambda each: -each[0]):
        if not old.twin and not new.twin:
            old.twin, new.twin = new, old


def _likeness(old: _Place, new: _Place) -> float:
    """That of their terms, and more if they stand in the same place."""
    was, now = (re.findall(r"[\w.]+|[<>=]+", x.text.partition("(")[2]) for x in (old, new))
    inputs = [child.twin for child in old.children]
    is_in_place = inputs == new.children or (old.tables == new.tables and old.depth == new.depth)
    return difflib.SequenceMatcher(None, was, now).ratio() + _ALIKE * is_in_place


def _moved(news: list[_Place]) -> set[_Place]:
    """The fewest operators whose moving explains every change in which is above which."""
    crossed: defaultdict[_Place, set[_Place]] = defaultdict(set)
    for place in news:
        if place.twin:
            now = {x for x in place.ancestors() if x.twin}
            before = {x.twin for x in place.twin.ancestors() if x.twin}
            for other in now ^ before:
                crossed[place].add(other)
                crossed[other].add(place)

    def mobility(x: _Place) -> tuple[int, ...]:
        """A filter passes a join or a project, and not the other way round. A scan stays."""
        return bool(x.children), len(crossed[x]), -len(x.children), x.kind is Filter

    moved = set()
    while suspects := [place for place in news if crossed[place]]:
        mover = max(suspects, key=mobility)
        moved.add(mover)
        for other in crossed.pop(mover):
            crossed[other].discard(mover)
    return moved


def _anchor(gone: _Place) -> _Place | None:
    """The operator of the new plan before which to show one that went."""
    place = gone
    while place.children and not place.twin:
        place = place.children[0]
    return place.twin


def _lines(place: _Place, has_moved: bool) -> list[tuple[str, int, str]]:
    old, depth = place.twin, place.depth
    text = place.text + " over the same as above" * bool(place.rel.inputs and not place.children)
    if old is None:
        return [("came", depth, text)]
    is_changed = old.text != place.text
    mark, notes = "moved" if has_moved else "changed" * is_changed, []
    if has_moved and old.parent and [x.twin for x in old.children] == place.children:
        notes.append(f"was under {old.parent.brief}")
    elif has_moved:
        notes.append(f"was above {' and '.join(x.brief for x in old.children) or 'nothing'}")
    if _is_swapped(old, place):
        mark = mark or "swapped"
        notes.append("its inputs changed places")
    text += f"   <- {'; '.join(notes)}" if notes else ""
    return [(mark, depth, text), *[("was", depth, old.text)] * is_changed]


def _is_swapped(old: _Place, new: _Place) -> bool:
    """Whether it has the same inputs, or inputs over the same tables, in another order."""
    signs: list[Callable[[_Place], Hashable]] = [lambda x: x.rel, lambda x: x.tables]
    for sign in signs:
        was, now = ([sign(x) for x in place.children] for place in (old, new))
        if was != now and Counter(was) == Counter(now):
            return True
    return False


def _abridged(lines: list[tuple[str, int, str]]) -> list[tuple[str, int, str]]:
    """Only the marked lines and their neighbours, which are cut to fit a screen."""
    kept: list[tuple[str, int, str]] = []
    for i, (mark, depth, text) in enumerate(lines):
        if mark:
            kept.append((mark, depth, text))
        elif any(near[0] for near in lines[max(i - 2, 0) : i + 3]):
            kept.append((mark, depth, text[:_MAX_CONTEXT] + "…" * (len(text) > _MAX_CONTEXT)))
        elif not kept or kept[-1][2] != "…":
            kept.append((mark, depth, "…"))
    return kept
