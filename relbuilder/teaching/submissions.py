"""A folder of answers as students hand them in: a folder or a file for each, named in any way."""

from __future__ import annotations

import contextlib
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import attrs

from relbuilder.adapters.files.compression import compression_of
from relbuilder.adapters.text import read_text
from relbuilder.teaching.exercises import QUERY_SUFFIXES, Sheet, natural_order
from relbuilder.teaching.pasted import tidied
from relbuilder.teaching.queries import MAX_CHARACTERS, is_blank
from rex.errors import DataError, Error, OperationalError, ProgrammingError

_SUFFIXES = (*QUERY_SUFFIXES, ".txt", ".md", "")
_LITTER = re.compile(r"[.~].*|__MACOSX|__pycache__|.*~|thumbs\.db|desktop\.ini", re.I)
_WORD = r"(?:exercise|question|problem|task|answer|solution|query|ex|q)[\s._#-]*"
_ID = r"(?P<id>\w+(?:[.-]\w+)*)"
_COMMENT = r"(?:--|#|//|/\*)[-#/*= \t]*"
# The lines that can start an answer, the surest first. `rest` is a part of that answer.
_MARKERS = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"{_COMMENT}{_WORD}{_ID}.*",
        rf"{_COMMENT}\(?{_ID}[.:)]?[-#/*= \t]*",
        rf"\**{_WORD}{_ID}[.:)]?\**(?P<rest>.*)",
        rf"{_COMMENT}\(?{_ID}(?:[.:)]|\s+-)\s.*",
        rf"\(?{_ID}[.:)](?P<rest>\s.*|)",
    )
]
_SURE_MARKERS = 3
_MAX_MARKER = 200
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp1253", "mac_roman", "cp932", "cp936", "cp949")
_OPERATORS = "σ π ρ γ τ δ × ÷ ∪ ∩ ∧ ∨ ¬ ≠ ≤ ≥ → ←"
_FENCED = re.compile(r"^[ \t]*```[^`\n]*\n(.*?)^[ \t]*```", re.M | re.S)


class Answer(NamedTuple):
    #: Its path, from the folder of all the answers.
    file: str
    text: str
    #: Why it cannot be graded, if so.
    problem: str = ""


@attrs.frozen
class Submissions:
    #: By student, and then by the id of the exercise.
    answers: dict[str, dict[str, Answer]]
    #: A line on each file, or part of one, that was not taken for an answer.
    notes: list[str]


def read_submissions(folder: Path, sheet: Sheet, skip: Collection[Path] = ()) -> Submissions:
    """`skip` has the teacher's own files, which may lie among the answers."""
    if not folder.exists():
        raise OperationalError(f"{folder}: there is no such folder")
    reader = _Reader(sheet, folder if folder.is_dir() else folder.parent, skip)
    for entry in reader.entries(folder) if folder.is_dir() else [folder]:
        if entry.is_dir():
            reader.read_student(entry)
        else:
            reader.read_file(entry, None)
    if not reader.found:
        hint = "give a folder that has a folder or a file for each student"
        raise ProgrammingError(f"there are no answers in {folder}", hint)
    answers = {
        student: {id: _only(given) for id, given in reader.found[student].items()}
        for student in sorted(reader.found, key=natural_order)
    }
    return Submissions(answers, reader.notes)


def _only(answers: list[Answer]) -> Answer:
    """To choose among several would let a student hand in every guess."""
    given = list({x.text: x for x in answers if x.problem or not is_blank(x.text)}.values())
    if len(given) > 1:
        files = " and ".join(dict.fromkeys(answer.file for answer in given))
        return given[0]._replace(problem=f"there are {len(given)} different answers, in {files}")
    return (given or answers)[0]


def _unfenced(text: str) -> str:
    """In Markdown, the answer is the code block."""
    fenced = _FENCED.search(text) if text.count("```") == 2 else None
    return (fenced[1] if fenced else text).strip("\n")


def _in_code_pages(data: bytes) -> list[str]:
    return [re.sub(r"\r\n?", "\n", data.decode(page, "replace")) for page in _CODE_PAGES]


def _foreign_words(text: str) -> set[str]:
    return {word for word in re.findall(r"[^\W_]+|\S", text) if not word.isascii()}


def _key(id: str) -> tuple[str, ...]:
    """The same for `02-B` and `2b`."""
    return tuple(part.lstrip("0") for part in re.findall(r"\d+|[^\W\d_]+", id.casefold()))


class _Reader:
    def __init__(self, sheet: Sheet, root: Path, skip: Collection[Path]) -> None:
        self._root, self._skip = root, {os.path.realpath(path) for path in skip}
        self._ids = {_key(re.sub(rf"(?i)^{_WORD}(?=\d)", "", x.id)): x.id for x in sheet}
        self._ids |= {_key(x.id): x.id for x in sheet}
        self._only_id = sheet.exercises[0].id if len(sheet) == 1 else None
        self._expected = _foreign_words(" ".join([_OPERATORS, *(str(x.reference) for x in sheet)]))
        self.found: dict[str, defaultdict[str, list[Answer]]] = {}
        self.notes: list[str] = []

    def entries(self, folder: Path) -> Iterator[Path]:
        try:
            paths = sorted(folder.iterdir())
        except OSError as error:
            return self._note(folder, str(error.strerror))
        for path in paths:
            # A link could lead to the references, or to any other file of the teacher's.
            if path.is_symlink() or not (path.is_dir() or path.is_file()):
                self._note(path, "it is a link, or not an ordinary file")
            elif not _LITTER.fullmatch(path.name) and os.path.realpath(path) not in self._skip:
                yield path

    def read_student(self, folder: Path) -> None:
        self._answers_of(folder.name)
        pending = [folder]
        while pending:
            for path in self.entries(pending.pop()):
                if path.is_dir():
                    pending.append(path)
                else:
                    self.read_file(path, folder.name)

    def read_file(self, path: Path, student: str | None) -> None:
        """A file that is not in a student's folder has the student's name."""
        if path.suffix.lower() not in _SUFFIXES:
            return self._note(path, f"it is not one of {' '.join(_SUFFIXES).strip()}")
        stem = re.sub(r"(?i)\.(sql|ra|py)$", "", path.stem)  # Notepad adds .txt to any name.
        stem = re.sub(r"(?<=\d) ?\(\d+\)$", "", stem)  # A browser numbers a second download.
        whole = self._read(path)
        named = self._id(stem) if student else None
        parts = self._parts(whole)
        if named and not {id for id, _ in parts if id != named} & self._sure_ids(whole):
            parts = parts if [id for id, _ in parts] == [named] else [(named, whole)]
        elif not parts and self._only_id:
            parts = [(self._only_id, whole)]
        elif (ending := self._id_at_end(stem)) and {id for id, _ in parts} <= {ending[1]}:
            stem, parts = ending[0], parts or [(ending[1], whole)]
        answers = self._answers_of(student or stem)
        if not parts:
            hint = "start each answer with a line such as -- Exercise 1"
            self._note(path, whole.problem or f"it names no exercise; {hint}")
        for id, answer in parts:
            if id in self._ids.values():
                answers[id].append(answer._replace(text=_unfenced(answer.text)))
            else:
                self._note(path, f"the sheet has no exercise {id}")

    def _answers_of(self, student: str) -> defaultdict[str, list[Answer]]:
        return self.found.setdefault(_printable(student), defaultdict(list))

    def _read(self, path: Path) -> Answer:
        file = self._name(path)
        if path.stat().st_size > MAX_CHARACTERS:
            return Answer(file, "", f"the file has over {MAX_CHARACTERS:,} bytes")
        # Its size says nothing of what it unpacks to, and no worker's limits hold here.
        with contextlib.suppress(OSError):  # Reading it says what is wrong.
            if compression_of(path) != "none":
                return Answer(file, "", "the file is compressed, and not text")
        try:
            return Answer(file, self._text(path))
        except Error as error:
            return Answer(file, "", _printable(str(error).replace(str(path), file)))

    def _text(self, path: Path) -> str:
        """An answer is too short to show its code page, but it shares words with the references."""
        try:
            text = read_text(path)
            data = path.read_bytes()
            is_unicode = b"\0" in data or "\ufffd" not in data.decode(errors="replace")
            readings = [text, *([] if is_unicode else _in_code_pages(data))]
        except DataError:
            # The doubt does not matter if it is only about comments.
            readings = [
                text
                for text in _in_code_pages(path.read_bytes())
                if "\0" not in text and _foreign_words(tidied(text)) <= self._expected
            ]
            if not readings:
                raise
        # A Mac may save ö as an o and two dots.
        readings += [unicodedata.normalize("NFC", text) for text in readings]
        return max(readings, key=lambda text: len(_foreign_words(tidied(text)) & self._expected))

    def _id(self, name: str) -> str | None:
        return self._ids.get(_key(name)) or self._ids.get(_key(re.sub(f"(?i)^{_WORD}", "", name)))

    def _id_at_end(self, stem: str) -> tuple[str, str] | None:
        """`ada_q3` is Ada's answer to exercise 3."""
        for gap in re.finditer(r"[\s._-]+", stem):
            if gap.start() and (id := self._id(stem[gap.end() :])):
                return stem[: gap.start()], id
        return None

    def _markers(self, lines: list[str]) -> Iterator[tuple[int, int, str, str]]:
        """How unsure each is, its line, its exercise, and the rest of its line."""
        for number, line in enumerate(map(str.strip, lines)):
            for rank, marker in enumerate(_MARKERS):
                if match := marker.fullmatch(line[:_MAX_MARKER]):
                    is_stray = rank == 0 and match["id"][0].isdigit()
                    if id := self._id(match["id"]) or match["id"] * is_stray:
                        rest = line[match.start("rest") :] if "rest" in marker.groupindex else ""
                        yield rank, number, id, rest.strip()
                        break

    def _sure_ids(self, whole: Answer) -> set[str]:
        markers = self._markers(whole.text.split("\n"))
        return {id for rank, _, id, _ in markers if rank < _SURE_MARKERS}

    def _parts(self, whole: Answer) -> list[tuple[str, Answer]]:
        """`-- 2. Join them` may be a comment and `2)` a piece of SQL, so surer markers win."""
        lines, sure = whole.text.split("\n"), self._sure_ids(whole)
        markers, headings = [], set()
        for marker in self._markers(lines):
            rank, number, id, _ = marker
            if rank < _SURE_MARKERS or number - 1 in headings:
                headings.add(number)  # Numbered comments right under a marker are its steps.
            if rank < _SURE_MARKERS or not (id in sure or number in headings):
                markers.append(marker)
        markers = [x for x in markers if x[0] < len(_MARKERS) - 1] or markers
        ends = [number for _, number, _, _ in markers[1:]] + [len(lines)]
        return [
            (id, whole._replace(text="\n".join([rest, *lines[start + 1 : end]])))
            for (_, start, id, rest), end in zip(markers, ends, strict=False)
        ]

    def _name(self, path: Path) -> str:
        return _printable(path.relative_to(self._root).as_posix())

    def _note(self, path: Path, problem: str) -> None:
        self.notes.append(f"{self._name(path)}: {problem}")


def _printable(name: str) -> str:
    """A name from an archive may be in any encoding."""
    return name.encode(errors="replace").decode()
