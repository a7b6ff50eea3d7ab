"""`relbuilder grade`: marks a folder of answers, and reports on them."""

from __future__ import annotations

import argparse
import os
import textwrap
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from relbuilder.row_formats import as_table, harmless
from relbuilder.shell.sources import Sources, add_arguments
from relbuilder.teaching import COURSE, load_exercises
from relbuilder.teaching.marking import Mark, Marker
from relbuilder.teaching.reports import REPORTS, by_student, score
from relbuilder.teaching.submissions import read_submissions
from rex.errors import OperationalError

_SIGNS = {"right": "✓", "wrong": "✗", "malformed": "!", "too slow": "T", "missing": "·"}
_EXAMPLES = """\
examples:
  relbuilder grade course answers/
  relbuilder grade week3.md answers/ shop.sql --report marks.csv
  relbuilder grade reference.sql answers/ model.json --details
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="relbuilder grade",
        description="Marks answers in SQL, algebra or builder code.\n"
        "With no MODEL or FILE, they are about the sample tables.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "sheet",
        metavar="SHEET",
        help='a sheet of exercises, a reference answer, a folder of those, or "course"',
    )
    add("answers", metavar="ANSWERS", type=Path, help="has a folder or a file for each student")
    add(
        "--report",
        action="append",
        default=[],
        type=_report_path,
        metavar="FILE",
        help="also write the marks to a .csv, .md or .json file",
    )
    add("--details", action="store_true", help="print each counterexample")
    add("--seconds", type=float, default=10, help="the time that an answer may take (10)")
    add("--megabytes", type=int, default=1024, help="the memory that it may take (1024)")
    jobs = min(4, (os.cpu_count() or 1) // 2)
    add("--jobs", type=int, default=jobs, metavar="N", help="how many to grade at once")
    add_arguments(parser)
    return parser


def _report_path(text: str) -> Path:
    path = Path(text)
    if path.suffix.lower() not in REPORTS:
        raise argparse.ArgumentTypeError(f"its name must end in one of {' '.join(REPORTS)}")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path


def main(argv: Sequence[str]) -> int:
    """The exit code is 0 once all are marked, however many are wrong."""
    parser = _parser()
    given = parser.parse_intermixed_args(argv)
    inputs = [Path(file) for file in (given.sheet, *given.files)]
    for report in given.report:
        if any(os.path.realpath(report) == os.path.realpath(path) for path in inputs):
            parser.error(f"the report would replace {report}")
    is_course = given.sheet == "course" and not os.path.isfile(given.sheet)
    sheet = COURSE if is_course else load_exercises(given.sheet)
    submissions = read_submissions(given.answers, sheet, [*inputs, *given.report])
    connect = Sources.from_arguments(given).or_sample().connect
    errors = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with (
        Marker(
            connect,
            sheet,
            seconds=given.seconds,
            megabytes=given.megabytes,
            jobs=max(given.jobs, 1),
        ) as marker,
        Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar,
    ):
        total = len(submissions.answers) * len(sheet)
        marks = list(bar.track(marker.marks(submissions), total, description="Grading"))
    try:
        for path in given.report:
            text = REPORTS[path.suffix.lower()](marks, submissions.notes)
            path.write_text(text, "utf-8", "replace", newline="")
    except OSError as error:
        raise OperationalError(f"{error.filename}: {error.strerror}") from None
    finally:
        print(harmless(_summary(marks, submissions.notes, given.details)))
    return 0


def _summary(marks: Sequence[Mark], notes: Sequence[str], has_details: bool) -> str:
    reasons = []
    for student, exercise, _, grade in marks:
        if grade.verdict not in ("right", "missing"):
            head, _, rest = str(grade).partition("\n")
            reasons.append(f"{student}, {exercise.id}. {head}")
            reasons += [textwrap.indent(rest, "  ") + "\n"] * bool(has_details and rest)
    students = by_student(marks)
    ids = [mark.exercise.id for mark in next(iter(students.values()))]
    rows = [
        [student, *(_SIGNS[mark.grade.verdict] for mark in own), f"{score(own)}/{len(own)}"]
        for student, own in students.items()
    ]
    verdicts = [mark.grade.verdict for mark in marks]
    counts = (f"{sign} {verdicts.count(x)} {x}" for x, sign in _SIGNS.items() if x in verdicts)
    parts = [
        reasons,
        [f"Not read: {note}" for note in notes],
        [*as_table(["student", *ids, "right"], rows, counted=False)],
        ["   ".join(counts)],
    ]
    return "\n\n".join("\n".join(lines).rstrip() for lines in parts if lines)
