"""The marks of a class as a file. Whatever students wrote stays text in each format."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence

from relbuilder.row_formats import as_csv, harmless
from relbuilder.teaching.marking import Mark

_MARKUP = re.compile(r"[\\`*_\[\]<>|&#~$!@:]")


def by_student(marks: Sequence[Mark]) -> dict[str, list[Mark]]:
    grouped: dict[str, list[Mark]] = {}
    for mark in marks:
        grouped.setdefault(mark.student, []).append(mark)
    return grouped


def score(marks: Sequence[Mark]) -> int:
    return sum(bool(mark.grade) for mark in marks)


def _record(mark: Mark) -> dict[str, str]:
    return {
        "student": mark.student,
        "exercise": mark.exercise.id,
        "verdict": mark.grade.verdict,
        "message": mark.grade.message,
        "file": mark.answer.file,
        "answer": mark.answer.text,
        "counterexample": mark.grade.evidence,
    }


def _csv(marks: Sequence[Mark], notes: Sequence[str]) -> str:
    records = [{**_record(mark), "points": int(bool(mark.grade))} for mark in marks]
    rows = ([None if x == "" else x for x in record.values()] for record in records)
    # Without the mark in front, a spreadsheet would misread σ and π.
    return "\ufeff" + "".join(f"{line}\r\n" for line in as_csv(list(records[0]), rows, "escape"))


def _json(marks: Sequence[Mark], notes: Sequence[str]) -> str:
    scores = {student: score(own) for student, own in by_student(marks).items()}
    report = {"scores": scores, "answers": list(map(_record, marks)), "not_read": notes}
    return json.dumps(report, ensure_ascii=False, indent=2) + "\n"


def _markdown(marks: Sequence[Mark], notes: Sequence[str]) -> str:
    return "\n\n".join(_paragraphs(by_student(marks), notes)) + "\n"


def _paragraphs(students: dict[str, list[Mark]], notes: Sequence[str]) -> Iterator[str]:
    ids = [_inline(mark.exercise.id) for mark in next(iter(students.values()))]
    rows = [["Student", *ids, "Right"], ["---"] * (len(ids) + 2)]
    for student, own in students.items():
        rows.append([_inline(student), *(x.grade.verdict for x in own), str(score(own))])
    yield "# Marks"
    yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    if notes:
        yield from ("## Not read", _block("\n".join(notes)))
    for student, own in students.items():
        yield f"## {_inline(student)}: {score(own)} of {len(own)}"
        for mark in (x for x in own if x.grade.verdict not in ("right", "missing")):
            yield f"### Exercise {_inline(mark.exercise.id)}"
            yield from (_block(text) for text in (mark.answer.text, str(mark.grade)) if text)


def _inline(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(harmless(text).split()))


def _block(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{harmless(text)}\n{fence}"


#: By the suffix of the file. Each takes the marks, and the notes on files that were not read.
REPORTS: dict[str, Callable[[Sequence[Mark], Sequence[str]], str]] = {
    ".csv": _csv,
    ".json": _json,
    ".md": _markdown,
}
