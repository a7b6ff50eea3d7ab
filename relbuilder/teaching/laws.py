"""What each step of the optimizer does, as a teacher would say it."""

from __future__ import annotations

import inspect

import attrs

from planner.hep import Phase
from planner.pipeline import Pipeline
from planner.rules import all_rules

_WORDS = {
    "remove_sub_queries": "A sub-query is a join: EXISTS and IN keep the rows that have a match, "
    "NOT EXISTS those that have none, and a single value is joined on as a column.",
    "FILTER_MERGE": "Two selections in a row are one selection with both conditions.",
    "FILTER_PROJECT_TRANSPOSE": "A selection can go before a projection, once its condition is "
    "written in the columns that are there.",
    "FILTER_INTO_JOIN": "A condition on one side of a join can be tested before the join, and a "
    "condition on both sides of a product makes it a join.",
    "JOIN_CONDITION_PUSH": "A part of a join's condition that reads only one side can be tested "
    "before the join, unless that side's rows are kept without a match.",
    "FILTER_AGGREGATE_TRANSPOSE": "A condition on the group keys keeps or drops whole groups, so "
    "it can be tested before grouping.",
    "FILTER_SET_OP_TRANSPOSE": "Selection distributes over union, intersection and difference.",
    "FILTER_SORT_TRANSPOSE": "Selecting before sorting gives the same rows, with fewer to sort.",
    "FILTER_CORRELATE": "A condition on the outer row can be tested before the inner query runs.",
    "push_filters": "Conditions are tested as early as they can be. Constants are worked out, and "
    "what holds for one of two equal columns holds for the other.",
    "filter_shared": "A result that is used twice can leave out the rows that none of its readers "
    "wants.",
    "use_views": "A part of a query that a materialized view answers can be read from that view.",
    "trim_fields": "A column that nothing above reads can be projected away at once.",
    "match_once": "Where repeated rows make no difference, a join that is read for only one side "
    "is a semijoin.",
    "simplify": "An operator that does nothing goes, and neighbours of one kind merge.",
    "PRUNE_EMPTY_PROJECT": "A projection of no rows has no rows.",
    "PRUNE_EMPTY_FILTER": "A selection from no rows has no rows.",
    "PRUNE_EMPTY_SORT": "No rows need no sorting.",
    "PRUNE_EMPTY_SORT_FETCH_ZERO": "A limit of 0 leaves no rows, whatever the input.",
    "PRUNE_EMPTY_AGGREGATE": "No rows make no groups.",
    "PRUNE_EMPTY_JOIN_LEFT": "Nothing matches a left side that has no rows.",
    "PRUNE_EMPTY_JOIN_RIGHT": "Nothing matches a right side that has no rows.",
    "PRUNE_EMPTY_CORRELATE_LEFT": "With no outer rows, the inner query never runs.",
    "PRUNE_EMPTY_UNION": "An input with no rows adds nothing to a union.",
    "PRUNE_EMPTY_MINUS": "Taking away no rows changes nothing, and nothing is left of no rows.",
    "PRUNE_EMPTY_INTERSECT": "Nothing is in common with a relation that has no rows.",
    "FILTER_VALUES_MERGE": "A selection from constant rows can be worked out now.",
    "PROJECT_VALUES_MERGE": "A projection of constant rows can be worked out now.",
    "PROJECT_MERGE": "Two projections in a row are one projection.",
    "UNION_MERGE": "Union is associative, so a union of unions is one union.",
    "INTERSECT_MERGE": "Intersection is associative, so an intersection of intersections is one.",
    "MINUS_MERGE": "Taking away one relation and then another is taking away both.",
    "AGGREGATE_REMOVE": "Grouping by a key makes groups of one row, so no grouping is needed.",
    "AGGREGATE_JOIN_REMOVE": "An outer join keeps every row of one side. If just that side is read "
    "and duplicates do not count, the join is not needed.",
    "AGGREGATE_PROJECT_JOIN_REMOVE": "An outer join is not needed if the projection above it reads "
    "only the side that is kept, and duplicates do not count.",
    "SORT_REMOVE_REDUNDANT": "One row is always in order, and a limit above the number of rows "
    "cuts nothing.",
    "SORT_REMOVE": "Rows that are in order already need no sorting.",
    "SORT_REMOVE_DUPLICATE_KEYS": "A sort key that the earlier ones determine breaks no tie.",
    "SORT_REMOVE_UNSEEN": "An order that the next operator neither keeps nor uses is not needed.",
    "LIMIT_MERGE": "Of two limits in a row, the smaller one counts.",
    "LIMIT_PROJECT_TRANSPOSE": "A projection gives one row for each, so a limit can go before it.",
    "LIMIT_UNION_TRANSPOSE": "The first n rows of a union need at most n from each input.",
    "LIMIT_JOIN_TRANSPOSE": "The first n rows of an outer join need at most n from the side that "
    "it keeps.",
    "JOIN_REDUCE_AGGREGATE": "Only the groups that the join will ask for have to be computed.",
    "order_joins": "Joins are commutative and associative, so they can go in the order whose "
    "intermediate results are expected to be smallest.",
    "group_early": "Rows can be grouped before a join, where that leaves it far fewer.",
    "AGGREGATE_BELOW_JOIN": "If the aggregates read one side of a join, that side can be grouped "
    "first, and the partial results combined after the join.",
    "AGGREGATE_BELOW_PROJECT_JOIN": "One side of a join can be grouped first, also with a "
    "projection between the join and the grouping.",
    "restore_row_type": "The result gets back the column names and types that the query asked for.",
    "translate_tables": "A table that can select or project by itself is asked to.",
    "send_keys": "A source needs to send only the rows whose keys the other side of the join has.",
    "group_at_source": "Rows can be grouped in part before they leave their source.",
    "fetch_once": "A table that is read twice can be fetched once.",
    "choose_physical_plan": "Each operator gets the engine and the algorithm that are expected to "
    "cost least. The rows stay the same.",
}


@attrs.frozen(repr=False)
class Law:
    """What a rule or a pass of the optimizer does."""

    #: That of a rule, in upper case, or of a pass over the whole plan.
    name: str
    words: str
    #: The law in symbols. A pass has none.
    formula: str = ""

    def __repr__(self) -> str:
        return f"{self.name}: {self.words}" + (f"\n  {self.formula}" if self.formula else "")


def law_of(name: str, pipeline: Pipeline) -> Law:
    """A rule or pass of the user's own speaks through its docstring."""
    doc = rule.doc if (rule := all_rules().get(name)) else ""
    for stage, work in pipeline.stages:
        if isinstance(work, Phase):
            doc = next((rule.doc for rule in work.rules if rule.name == name), doc)
        elif stage == name:
            doc = inspect.getdoc(work) or ""
    first, *rest = (" ".join(x.split()) for x in doc.partition(">>>")[0].split("\n\n"))
    formula = first if name.isupper() and " = " in first else ""
    own = " ".join(rest).strip() if formula else first
    return Law(name, _WORDS.get(name) or own or "The plan is replaced by an equal one.", formula)
