"""The answer to each of the page's questions. They are worked out in the worker process."""

from __future__ import annotations

import functools
from collections.abc import Callable

import attrs

from planner.construct.by_name import operands_of
from planner.nodes import RelNode
from relbuilder import teaching
from relbuilder.algebra import to_algebra
from relbuilder.connection import Connection
from relbuilder.graphs.svg import to_svg
from relbuilder.lab.labels import folded_label, label
from relbuilder.lab.messages import Json, Question, error_json, rows_json
from relbuilder.python_writer import to_python
from relbuilder.row_formats import row_count
from relbuilder.sql_writer import to_sql
from relbuilder.teaching.limits import cancelled_after
from rex.errors import Error, ProgrammingError

_MAX_STEPS = 200
_picture = functools.partial(to_svg, label=folded_label, inputs=operands_of)


@attrs.frozen
class Views:
    db: Connection
    sheet: teaching.Sheet | None
    max_rows: int
    seconds: float

    def answer(self, name: str, question: Question) -> Json:
        language = teaching.language_of(question.text)
        try:
            return {"language": language, **VIEWS[name](self, question)}
        except Error as error:
            return {"language": language, "error": error_json(error, question.text)}

    def _read(self, question: Question) -> RelNode:
        return teaching.read_query(self.db, question.text, bags=question.bags)

    def check(self, question: Question) -> Json:
        self._read(question)
        return {}

    def rows(self, question: Question) -> Json:
        return {"rows": self._first_rows(self._read(question))}

    def _first_rows(self, plan: RelNode) -> Json:
        with self.db.execute(plan) as cursor:
            rows = cursor.fetchmany(self.max_rows + 1)
        count = len(rows) if len(rows) <= self.max_rows else None
        return rows_json(plan.row_type.names, rows[: self.max_rows], count)

    def plan(self, question: Question) -> Json:
        """The operators are in the order by which the picture numbers them."""
        plan = self._read(question)
        try:
            with cancelled_after(self.seconds / 2):
                tables = teaching.evaluate(self.db, plan, self.max_rows)
        except teaching.LimitExceeded:
            return self._result_alone(plan)
        operators = [
            {
                "label": folded_label(table.rel),
                "note": table.note,
                "rows": rows_json(table.columns, table.rows, table.count)
                if table.rows or table.count is not None
                else None,
            }
            for table in tables
        ]
        counts = {table.rel: row_count(table.count) for table in tables if table.count is not None}
        return {"picture": _picture(plan, note=counts.get), "operators": operators}

    def _result_alone(self, plan: RelNode) -> Json:
        """A query can be quick though a part of it is huge, if the optimizer avoids that part."""
        note = "Not every operator could be evaluated in time, so only the result is shown."
        operators = [
            {
                "label": folded_label(rel),
                "note": note,
                "rows": self._first_rows(rel) if rel is plan else None,
            }
            for rel in plan.walk(sub_queries=True)
        ]
        return {"picture": _picture(plan), "operators": operators}

    def sql(self, question: Question) -> Json:
        return {"text": self._sql(self._read(question))}

    def _sql(self, plan: RelNode) -> str:
        """In the dialect that the editor reads, if that is one that can be written."""
        return to_sql(plan, None if self.db.dialect.is_calcite else self.db.dialect.name)

    def algebra(self, question: Question) -> Json:
        return {"text": to_algebra(self._read(question))}

    def translations(self, question: Question) -> Json:
        """A form that cannot say this query fails alone."""
        plan = self._read(question)

        @functools.cache
        def stages() -> dict[str, str]:
            found = teaching.stages(self.db, question.text, bags=question.bags)
            return {stage.name: stage.text for stage in found}

        def form(title: str, language: str, write: Callable[[], str]) -> Json:
            try:
                return {"title": title, "language": language, "text": write()}
            except Error as error:
                return {"title": title, "error": error_json(error)}

        forms = [
            form("Algebra", "algebra", lambda: to_algebra(plan)),
            form("Algebra in words", "algebra", lambda: to_algebra(plan, "words")),
            form("SQL", "sql", lambda: self._sql(plan)),
            form("LaTeX", "latex", lambda: to_algebra(plan, "latex")),
            form("Builder code", "python", lambda: to_python(plan)),
            form("Plan text", "plan", lambda: str(plan)),
            form("Optimized plan", "plan", lambda: stages()["optimized"]),
            form("Physical plan", "plan", lambda: stages()["physical"]),
            form("Syntax tree", "plan", lambda: stages()["parsed"]),
            form("What runs", "code", lambda: stages()["code"]),
        ]
        return {"forms": forms}

    def optimizer(self, question: Question) -> Json:
        """The switches are those of the rules that took a step, and of those that are off."""
        plan, laws = self._read(question), teaching.optimizer_rules(self.db)
        # An old link may name a rule that is no more.
        off = [law.name for law in laws if law.name in question.without]
        steps = teaching.optimizer_steps(self.db, plan, off)
        in_use = {*off, *(step.rule for step in steps)}
        rules = [
            {"rule": law.name, "title": _title(law.name), "law": law.words}
            for law in laws
            if law.name in in_use
        ]
        shown = [*steps[:-1][: _MAX_STEPS - 1], *steps[-1:]]
        left_out = len(steps) - len(shown)
        return {"steps": list(map(_step_json, shown)), "left_out": left_out, "rules": rules}

    def grade(self, question: Question) -> Json:
        if self.sheet is None:
            raise ProgrammingError("there are no exercises", "give a sheet with --exercises")
        exercise = self.sheet[question.exercise]
        try:
            grade = exercise.grade(self.db, question.text, seconds=self.seconds / 2)
        except Error:
            # Its message may quote the reference.
            hint = "`relbuilder grade` tells the teacher why"
            raise ProgrammingError("the reference answer cannot be run", hint) from None
        if grade.error and grade.verdict != "wrong":
            raise grade.error
        return {"verdict": grade.verdict, "message": grade.message, **_evidence(grade)}


VIEWS: dict[str, Callable[[Views, Question], Json]] = {
    "check": Views.check,
    "rows": Views.rows,
    "plan": Views.plan,
    "sql": Views.sql,
    "algebra": Views.algebra,
    "translations": Views.translations,
    "optimizer": Views.optimizer,
    "grade": Views.grade,
}


def _title(rule: str) -> str:
    return rule.replace("_", " ").capitalize()


def _step_json(step: teaching.OptimizerStep) -> Json:
    def algorithm(rel: RelNode) -> str | None:
        return None if rel.convention == "Logical" else rel.name

    return {
        "rule": step.rule,
        "title": _title(step.rule),
        "law": step.law,
        "formula": step.formula,
        "before": to_svg(step.before, label=label, marked=step.changed_before),
        "after": to_svg(step.after, label=label, note=algorithm, marked=step.changed),
    }


def _evidence(grade: teaching.Grade) -> Json:
    if not (found := grade.counterexample):
        return {}
    tables = [
        {"title": name, "rows": rows_json(found.table_columns[name], rows, len(rows))}
        for name, rows in found.tables.items()
    ]
    expected, given = (
        {"error": error_json(rows)}
        if isinstance(rows, Error)
        else {"rows": rows_json(names, rows, len(rows))}
        for names, rows in zip(found.columns, found.answers, strict=True)
    )
    return {"tables": tables, "expected": expected, "given": given, "inserts": found.inserts()}
