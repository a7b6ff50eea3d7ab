"""A sheet of exercises, as a teacher types it: Markdown, with each reference in a code block."""

from __future__ import annotations

import contextlib
import os
import re
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from relbuilder.adapters.text import read_text
from relbuilder.connection import Connection
from relbuilder.teaching.examining import Grade
from relbuilder.teaching.grading import grade
from relbuilder.teaching.queries import Query, known_language
from rex.errors import ProgrammingError, Span, naming, unknown_name

QUERY_SUFFIXES = (".sql", ".ra", ".py")

_HEADING = re.compile(r" {0,3}(#{1,6})\s*(\S.*?)[\s#]*")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})[^`]*")
_SETTING = re.compile(
    r"[-*\s]*(hint|language|bags|duplicates|order|columns|references?)\**\s*:\**(.*)", re.I
)
_NUMBERED = re.compile(
    r"(?:(?:exercise|question|problem|task)\s*)?(\w*\d\w*(?:\.\d\w*)*)[.:)]?\s*(.*)", re.I
)
_NAMED = re.compile(r"([\w-]+)[.:)]\s+(.*)")
_REFERENCE = re.compile(r"\s*(\w+(?:\.\w+)+)\s*(?:->|→)\s*(\w+(?:\.\w+)+)\s*")
_CHOICES: dict[str, dict[str, Any]] = {
    "bags": {"yes": True, "no": False},
    "duplicates": {"count": True, "ignore": False},
    "order": {"count": True, "ignore": False},
    "columns": {"any": "any", "position": "position", "names": "names"},
}


@attrs.frozen(repr=False)
class Exercise:
    """A question, with the reference query that answers it."""

    #: What an answer is filed under, such as "3" or "2b".
    id: str
    title: str
    question: str
    reference: str
    hint: str = ""
    #: The keywords that it gives to `grade`.
    options: Mapping[str, Any] = attrs.field(factory=dict, hash=False)

    @property
    def bags(self) -> bool:
        """Whether its algebra is read as bags."""
        return bool(self.options.get("bags"))

    def blaming_reference(self) -> contextlib.AbstractContextManager[None]:
        """Makes an error inside say whose reference is at fault."""
        return naming(f"the reference of exercise {self.id}")

    def grade(self, db: Connection, answer: Query, **options: Any) -> Grade:
        """Grades an answer by the exercise's options, or by those given in their place."""
        return grade(db, answer, self.reference, **{**self.options, **options})

    def __repr__(self) -> str:
        return f"{self.id}. {self.title}\n{self.question}".strip()


@attrs.frozen(repr=False)
class Sheet:
    """Its exercises can be iterated over, and looked up by id: `sheet[3]` is `sheet["3"]`."""

    title: str
    exercises: tuple[Exercise, ...]

    def __iter__(self) -> Iterator[Exercise]:
        return iter(self.exercises)

    def __len__(self) -> int:
        return len(self.exercises)

    def __getitem__(self, id: str | int) -> Exercise:
        for exercise in self:
            if exercise.id.casefold() == str(id).casefold():
                return exercise
        raise unknown_name("exercise", str(id), [exercise.id for exercise in self])

    def __repr__(self) -> str:
        return "\n\n".join([self.title, *map(str, self)]).strip()


def load_exercises(path: str | os.PathLike[str]) -> Sheet:
    """A sheet; or a file of a query, or a folder of them, as references named for their files."""
    path = Path(path)
    files = sorted(path.iterdir(), key=lambda x: natural_order(x.name)) if path.is_dir() else [path]
    queries = [x for x in files if x.suffix.lower() in QUERY_SUFFIXES and x.name[0] != "."]
    if queries:
        exercises = {x.stem: Exercise(x.stem, "", "", read_text(x)) for x in queries}
        if len(exercises) < len(queries):
            raise ProgrammingError(f"{path}: two references have one name")
        return Sheet(path.stem, tuple(exercises.values()))
    text = read_text(path)
    with naming(str(path)):
        return parse_exercises(text)


def natural_order(name: str) -> list[str]:
    """A sort key that puts 9 before 10."""
    return [
        part.zfill(20) if part.isdigit() else part.casefold() for part in re.split(r"(\d+)", name)
    ]


@attrs.define
class _Section:
    """A heading, and what follows it."""

    level: int
    heading: str
    at: Span
    prose: list[str] = attrs.field(factory=list)
    blocks: list[str] = attrs.field(factory=list)
    settings: dict[str, Any] = attrs.field(factory=dict)


def parse_exercises(text: str) -> Sheet:
    """A heading with a code block under it is an exercise, and its last block is the reference.

    The settings under any other heading hold for the exercises below it.

    >>> parse_exercises("## 2b. Titles\\nList them.\\n```\\nπ title (book)\\n```")["2b"].reference
    'π title (book)'
    """
    sections = _sections(text)
    exercises: dict[str, Exercise] = {}
    above: list[_Section] = []
    for section, following in zip(sections, [*sections[1:], None], strict=True):
        above = [x for x in above if x.level < section.level] + [section]
        is_leaf = section.level and not (following and following.level > section.level)
        if is_leaf and section.blocks:
            exercise = _exercise(above, len(exercises) + 1)
            if exercises.setdefault(exercise.id.casefold(), exercise) is not exercise:
                raise ProgrammingError(f'two exercises are called "{exercise.id}"', at=section.at)
        elif is_leaf and section.level > 1 and _NUMBERED.fullmatch(section.heading):
            hint = "put it between two lines of ```"
            raise ProgrammingError("this exercise has no reference answer", hint, section.at)
    if not exercises:
        hint = (
            "write a heading such as ## 1. Title, the question, and the reference between ``` lines"
        )
        raise ProgrammingError("there is no exercise in this sheet", hint)
    title = next((x.heading for x in sections if x.level == 1 and not x.blocks), "")
    return Sheet(title, tuple(exercises.values()))


def _exercise(sections: list[_Section], number: int) -> Exercise:
    own = sections[-1]
    options = {key: value for section in sections for key, value in section.settings.items()}
    if references := {k: v for x in sections for k, v in x.settings.get("references", {}).items()}:
        options["references"] = references
    named = _NUMBERED.fullmatch(own.heading) or _NAMED.fullmatch(own.heading)
    id, title = named.groups() if named else (str(number), own.heading)
    prose = "\n".join(own.prose).split("\0")
    examples = [f"```\n{block}\n```" for block in own.blocks[:-1]]
    question = "".join(x + y for x, y in zip(prose, [*examples, "", ""], strict=True))
    question = re.sub(r"\n{3,}", "\n\n", question).strip()
    hint = options.pop("hint", "")
    return Exercise(id, title.lstrip("-–— "), question, own.blocks[-1], hint, options)


def _sections(text: str) -> list[_Section]:
    sections = [_Section(0, "", Span(text, 0, 0))]
    lines = (Span(text, *match.span()) for match in re.finditer(r"^.*$", text, re.M))
    for at in lines:
        line, section = _text(at), sections[-1]
        if fence := _FENCE.fullmatch(line):
            section.blocks.append(_block(lines, fence[1], at))
            section.prose.append("\0")
        elif heading := _HEADING.fullmatch(line):
            sections.append(_Section(len(heading[1]), heading[2], at))
        elif (setting := _SETTING.fullmatch(line)) and setting[2].strip():
            try:
                _set(section.settings, setting[1].lower(), setting[2].strip())
            except ProgrammingError as error:
                raise error.locate(at) from None
        elif not setting:
            section.prose.append(line.replace("\0", ""))
    return sections


def _text(at: Span) -> str:
    return at.text[at.start : at.end].rstrip()


def _block(lines: Iterator[Span], fence: str, start: Span) -> str:
    body: list[str] = []
    for line in map(_text, lines):
        if line.strip().startswith(fence):
            return textwrap.dedent("\n".join(body)).strip()
        body.append(line)
    raise ProgrammingError("this code block never ends", f"close it with {fence}", start)


def _set(settings: dict[str, Any], key: str, value: str) -> None:
    word = value.strip("`. ").lower()
    if key == "hint":
        settings[key] = value
    elif key == "language":
        settings[key] = None if word == "any" else known_language(word)
    elif key in _CHOICES:
        if word not in _CHOICES[key]:
            raise unknown_name("choice", word, _CHOICES[key], key)
        settings[key] = _CHOICES[key][word]
    else:
        for part in re.split("[,;]", value.replace("`", "").rstrip(",;. ")):
            if not (pair := _REFERENCE.fullmatch(part)):
                hint = "write one as loan.book_id -> book.book_id"
                raise ProgrammingError(f'"{part.strip()}" is not a foreign key', hint)
            settings.setdefault("references", {})[pair[1]] = pair[2]
