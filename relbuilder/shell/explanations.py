"""The commands that show a query: as a plan, step by step, or in another language."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import relbuilder
from planner.nodes import RelNode
from rex.errors import ProgrammingError

if TYPE_CHECKING:
    from relbuilder.shell.session import Session

FORMS = ("sql", "algebra", "words", "latex", "python", "json", "dot", "mermaid")


def _query(session: Session, given: str) -> str:
    if not (query := given if given.strip() else session.last_query):
        raise ProgrammingError("there is no query yet", "write one after the command")
    session.last_query = query
    return query


def _plan(session: Session, given: str) -> RelNode:
    return session.plan(_query(session, given))


def plan(session: Session, query: str) -> None:
    session.output.text(str(_plan(session, query)), "plan")


def optimize(session: Session, query: str) -> None:
    session.output.text(str(session.db.optimize(_plan(session, query))), "plan")


def trace(session: Session, query: str) -> None:
    from relbuilder.teaching import optimizer_steps

    for number, step in enumerate(optimizer_steps(session.db, _plan(session, query)), 1):
        _section(session, number, step.rule)
        session.output.text("\n".join(filter(None, [step.law, step.formula])))
        session.output.text(step.diff, "plan")


def steps(session: Session, query: str) -> None:
    from relbuilder.teaching import evaluate

    for number, table in enumerate(evaluate(session.db, _plan(session, query)), 1):
        _section(session, number, table.label)
        session.output.text(str(table).removeprefix(f"{table.label}\n"))


def stages(session: Session, query: str) -> None:
    from relbuilder import teaching

    text = session.spelled_out(_query(session, query))
    for number, stage in enumerate(teaching.stages(session.db, text, bags=session.bags), 1):
        _section(session, number, stage.title)
        session.output.text(stage.text, "plan" if stage.plan else None)


def _section(session: Session, number: int, title: str) -> None:
    session.output.heading("\n" * (number > 1) + f"{number}. {title}")


def translate(session: Session, argument: str) -> None:
    form = argument.split()[0]
    write, language = _writer(form.lower())
    session.output.text(write(_plan(session, argument[len(form) :].lstrip())), language)


def _writer(form: str) -> tuple[Callable[[RelNode], str], str | None]:
    """What writes that form, and the language to colour it as."""
    match form:
        case "algebra" | "words" | "latex":
            style = form.replace("algebra", "unicode")
            language = "latex" if form == "latex" else "query"
            return functools.partial(relbuilder.to_algebra, style=style), language
        case "python" | "json":
            return getattr(relbuilder, f"to_{form}"), form
        case "dot" | "mermaid":
            return getattr(relbuilder, f"to_{form}"), None
    return functools.partial(relbuilder.to_sql, dialect=None if form == "sql" else form), "query"
