"""Watching a planner work, and checking each thing that it does."""

from __future__ import annotations

from typing import NamedTuple

from planner.correlation import free_accesses, owner
from planner.matching import Rule
from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode
from rex.errors import Error, InternalError, ProgrammingError
from rex.types import RelDataType


class Step(NamedTuple):
    """One rewrite: the name of the rule or pass, and the whole plan before and after it."""

    rule: str
    before: RelNode
    after: RelNode

    def __str__(self) -> str:
        return f"{self.rule}\n{self.after}"


def check_rewrite(rule: str, before: RelNode, after: object) -> None:
    """Raises unless `after` can stand where `before` stood. Operators check themselves."""
    if not isinstance(after, RelNode):
        raise fault(rule, f"gave {after!r}, which is not a plan", before)
    old, new = before.row_type, after.row_type
    if len(old.types) != len(new.types) or not all(map(RelDataType.admits, old.types, new.types)):
        change = f"changed the row type from {old.text(True)} to {new.text(True)}"
        raise fault(rule, change, before, after)
    if loose := {*map(owner, free_accesses(after))} - {*map(owner, free_accesses(before))}:
        raise fault(rule, f"left $cor{min(loose)} with no operator to bind it", before, after)


def fired(rule: Rule, rel: RelNode, mq: MetadataQuery) -> RelNode | None:
    """What a rule makes of a plan. If it fails, the error names it and shows the plan."""
    try:
        return rule(rel, mq)
    except ProgrammingError as error:
        raise fault(rule.name, f"made an invalid plan: {error}", rel) from error
    except Error:
        raise
    except Exception as error:
        raise fault(rule.name, f"raised {error!r}", rel) from error


def fault(rule: str, what: str, before: RelNode, after: RelNode | None = None) -> InternalError:
    plans = f"\nbefore:\n{before}" + (f"\nafter:\n{after}" if after else "")
    return InternalError(f"{rule} {what}{plans}")
