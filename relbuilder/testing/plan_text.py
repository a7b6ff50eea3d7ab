"""Plan text with more or less detail, and with nothing that differs from run to run."""

from __future__ import annotations

from typing import NamedTuple

from planner.correlation import finished, serials
from planner.explain import explain, operator_text
from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode
from relbuilder.plan_diff.field_names import FieldNames
from rex.nodes import FIRST_FRESH_SERIAL

_TERMS_OF_SHAPE = ("table", "joinType", "all", "operation")


class Detail(NamedTuple):
    #: `book.price` for `$5`.
    names: bool = False
    #: The row type of each operator.
    types: bool = False
    #: The estimated row count of each operator.
    estimates: bool = False
    #: Only the operators, their tables and the kinds of joins.
    shape: bool = False


def settled(plan: RelNode) -> RelNode:
    """The plan without serial numbers that depend on what the process planned before."""
    return finished(plan) if max(serials(plan), default=0) >= FIRST_FRESH_SERIAL else plan


def plan_text(plan: RelNode, detail: Detail, mq: MetadataQuery | None = None) -> str:
    names = FieldNames(plan) if detail.names else None

    def nested(sub_plan: RelNode) -> str:
        return f"\n{explain(sub_plan, describe)}\n"

    def describe(rel: RelNode) -> str:
        if detail.shape:
            terms = [(name, value) for name, value in rel.terms() if name in _TERMS_OF_SHAPE]
            # A Project's terms are its fields, which may have any name.
            text = operator_text(rel, [] if hasattr(rel, "names") else terms)
            text += "".join(f" {{{nested(x)}}}" for x in rel.sub_plans())
        else:
            text = operator_text(rel, names.terms(rel, nested)) if names else operator_text(rel)
        notes = [rel.row_type.text(full=True)] if detail.types else []
        notes += [f"rowcount = {mq.row_count(rel):.1f}"] if mq and detail.estimates else []
        return f"{text}: {', '.join(notes)}" if notes else text

    return explain(plan, describe)
