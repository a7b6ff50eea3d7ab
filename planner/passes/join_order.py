"""Putting each tree of joins in a cheap order: take it apart, search, and put it together."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

from planner import construct
from planner.conditions import swapped
from planner.metadata.columns import Column, divisors, key_divisor
from planner.metadata.query import MetadataQuery
from planner.metadata.selectivity import column_of, fan_out, key_sides, selectivity
from planner.nodes import Filter, Join, Project, RelNode, fields_of
from planner.passes.filters import push_filters
from planner.passes.join_graph import Condition, JoinGraph, Leaf, is_join_tree
from planner.passes.join_search import Attachment, Edge, JoinSearch, Tree
from planner.passes.self_joins import merge_self_joins
from planner.passes.trimming import MERGING
from planner.recursion import Recursive, run
from rex.calls import and_, equals, is_call
from rex.fields import field_set, ordinals, positions, remap
from rex.functions.comparison import EQUALS, IS_NOT_DISTINCT_FROM
from rex.nodes import TRUE, RexInputRef, RexNode
from rex.traversal import postorder

#: A relation, and the number that each of its fields has in the graph.
Built = tuple[RelNode, list[int]]


def order_joins(plan: RelNode, mq: MetadataQuery) -> RelNode:
    """Orders all joins by estimated cost, with the smaller input of each on the right.

    Filters must have been pushed down.
    """
    return _reordered(plan, mq, lambda _: True)


def avoid_cross_products(plan: RelNode, mq: MetadataQuery) -> RelNode:
    """As `order_joins`, for just those trees that have a cross product."""
    return _reordered(plan, mq, _has_cross_product)


def _has_cross_product(tree: RelNode) -> bool:
    joins = postorder([tree], lambda rel: rel.inputs if is_join_tree(rel) else ())
    return any(isinstance(rel, Join) and rel.condition is TRUE for rel in joins)


def _reordered(plan: RelNode, mq: MetadataQuery, wanted: Callable[[RelNode], bool]) -> RelNode:
    done: dict[RelNode, RelNode] = {}

    def visit(rel: RelNode) -> Recursive[RelNode]:
        if rel in done or not rel.holds(Join):
            return done.get(rel, rel)
        if is_join_tree(rel) and wanted(rel):
            graph = JoinGraph(visit)
            output = yield graph.add(rel)
            merge_self_joins(graph)
            joined, numbers = _Assembly(graph, mq).best()
            refs, places = fields_of(joined), positions(numbers)
            exprs = [refs[places[number]] for number in output.fields]
            done[rel] = construct.project(joined, exprs, rel.row_type.names, settings=MERGING)
            return done[rel]
        inputs = []
        for input in rel.inputs:
            inputs.append((yield visit(input)))
        if isinstance(rel, Project) and inputs[0] is not rel.input:
            done[rel] = construct.project(inputs[0], rel.exprs, rel.names, settings=MERGING)
        else:
            done[rel] = rel.with_inputs(inputs)
        return done[rel]

    return run(visit(plan))


class _Assembly:
    """Describes a graph to the search, and builds the tree that it finds."""

    def __init__(self, graph: JoinGraph, mq: MetadataQuery) -> None:
        self.mq, self.leaves, self.classes = mq, graph.leaves, graph.classes
        self.homes = {n: (leaf, i) for leaf in self.leaves for i, n in enumerate(leaf.fields)}
        #: The conditions between leaves, each with the set of leaves that it needs.
        self.conditions = [(self.leaves_with(x.needs), x) for x in graph.conditions]
        for i, leaf in enumerate(self.leaves):
            if leaf.kind == "inner":
                self.filter_leaf(leaf, 1 << i)
        attachments = {
            1 << i: self.attachment(leaf)
            for i, leaf in enumerate(self.leaves)
            if leaf.kind != "inner"
        }
        if len(self.leaves) < 3:  # There is one tree, so its size needs no estimate.
            self.search = JoinSearch([()] * len(self.classes), [], attachments)
            return
        edges = [self.edge(leaves, x) for leaves, x in self.conditions] + self.compound_keys()
        self.search = JoinSearch(list(map(self.members, self.classes)), edges, attachments)

    def best(self) -> Built:
        parts = []
        for i, leaf in enumerate(self.leaves):
            classes = sum([1 << k for k, each in enumerate(self.classes) if each & leaf.members])
            parts.append(Tree(0, max(self.mq.row_count(leaf.rel), 1), 1 << i, classes))
        return run(self.build(self.search.best(parts)))

    def leaves_with(self, numbers: int) -> int:
        return sum([1 << i for i, leaf in enumerate(self.leaves) if leaf.members & numbers])

    def column(self, number: int) -> Column:
        if number not in self.homes:
            return Column.unknown(2)  # A mark.
        leaf, field = self.homes[number]
        column = self.mq.column(leaf.rel, field)
        return column.padded() if leaf.kind == "left" else column

    def ref(self, number: int) -> RexInputRef:
        leaf, field = self.homes[number]
        return RexInputRef(number, leaf.rel.row_type.types[field])

    def filter_leaf(self, leaf: Leaf, bit: int) -> None:
        """Applies what holds in one leaf, such as `a.x = a.y` from `a.x = b.z AND a.y = b.z`."""
        terms: list[RexNode] = []
        for each in self.classes:
            if (each & leaf.members).bit_count() > 1:
                first, *others = map(self.ref, ordinals(each & leaf.members))
                terms += [equals(first, other) for other in others]
        terms += [condition.term for leaves, condition in self.conditions if leaves == bit]
        if terms:
            leaf.rel = push_filters(Filter(leaf.rel, remap(and_(terms), positions(leaf.fields))))

    def members(self, equal: int) -> list[tuple[float, int]]:
        numbers = ordinals(equal)
        each = divisors(list(map(self.column, numbers)))
        return [(d, self.leaves_with(1 << n)) for d, n in zip(each, numbers, strict=True)]

    def attachment(self, leaf: Leaf) -> Attachment:
        rows = fan_out(leaf.kind, leaf.on, self.column, leaf.members, self.mq.row_count(leaf.rel))
        has_key = any(key_sides(term, leaf.members) for term in leaf.on)
        return Attachment(self.leaves_with(leaf.needs), rows, has_key)

    def edge(self, leaves: int, condition: Condition) -> Edge:
        term = condition.term
        if is_call(term, EQUALS, IS_NOT_DISTINCT_FROM) and not condition.is_late:
            a, b = (self.leaves_with(operand.refs) for operand in term.operands)
            if a and b and not a & b:
                sides = [column_of(operand, self.column) for operand in term.operands]
                return Edge(leaves, 1 / max(divisors(sides)), a)
        return Edge(leaves, selectivity(term, self.column))

    def compound_keys(self) -> list[Edge]:
        """Corrections for leaves that share several classes, which are then not independent."""
        found: dict[int, Edge] = {}
        owned = [[each for each in self.classes if each & x.members] for x in self.leaves]
        several = [i for i, classes in enumerate(owned) if len(classes) > 1]
        for i, k in itertools.combinations(several, 2):
            shared = [each for each in owned[i] if each in owned[k]]
            if len(shared) > 1 and k not in found:
                a, b = self.leaves[i].members, self.leaves[k].members
                pairs = [(self.column(_last(x & a)), self.column(_last(x & b))) for x in shared]
                apart = math.prod(max(divisors(pair)) for pair in pairs)
                found[k] = Edge(1 << i | 1 << k, apart / key_divisor(pairs))
        return list(found.values())

    def build(self, tree: Tree) -> Recursive[Built]:
        if not tree.inputs:
            leaf = self.leaves[_last(tree.leaves)]
            return leaf.rel, leaf.fields
        a, b = tree.inputs
        attached = self.leaves[_last(b.leaves)] if b.leaves in self.search.attachments else None
        if not attached and a.rows < b.rows:
            a, b = b, a
        left, lefts = yield self.build(a)
        right, rights = yield self.build(b)
        due = [x for needs, x in self.conditions if self.search.applies(needs, a.leaves, b.leaves)]
        if attached:
            kind, on, after, numbers = attached.kind, attached.on, due, lefts + attached.output
        else:
            on = self.keys(lefts, rights) + [x.term for x in due if not x.is_late]
            kind, after, numbers = "inner", [x for x in due if x.is_late], lefts + rights
        join = Join(left, right, remap(and_(on), positions(lefts + rights)), kind)
        if kind == "left" and a.rows < b.rows:
            join, numbers = swapped(join)[0], rights + lefts
        if not after:
            return join, numbers
        return Filter(join, remap(and_(x.term for x in after), positions(numbers))), numbers

    def keys(self, lefts: list[int], rights: list[int]) -> list[RexNode]:
        a, b = field_set(lefts), field_set(rights)
        shared = (each for each in self.classes if each & a and each & b)
        return [equals(self.ref(_last(x & a)), self.ref(_last(x & b))) for x in shared]


def _last(members: int) -> int:
    return members.bit_length() - 1
