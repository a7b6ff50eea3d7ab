"""Reads the objects of a JSON file a few at a time, whether or not an array holds them."""

from __future__ import annotations

import collections
import functools
import itertools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from relbuilder.adapters.text import Source
from rex.errors import DataError

_BLOCK_SIZE = 1 << 17
#: A parser that fails this near the end of a block may only have met half a word or an escape.
_LONGEST_TOKEN = 16
_GAP = re.compile(r"(?:[ \t\r\n]+|/\*.*?\*/|//[^\n]*\n)*+", re.DOTALL)
_BETWEEN = {False: re.compile(r"\r?\n(?={)"), True: re.compile(r"[ \t\r\n]*,[ \t\r\n]*(?={)")}


class Fraction(str):
    """A number with a point or an exponent, as it is written. A float might lose digits."""

    __slots__ = ()


class _RepeatedKey(ValueError):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise _RepeatedKey(collections.Counter(key for key, _ in pairs).most_common(1)[0][0])
    return found


#: Loses nothing: neither a digit, nor the first value of a key that is given twice.
EXACT = json.JSONDecoder(parse_float=Fraction, parse_constant=Fraction, object_pairs_hook=_object)
QUICK = json.JSONDecoder()


class Batch:
    """The objects that start in one stretch of text."""

    def __init__(self, source: Source, text: str, line: int, before: int) -> None:
        self.records: list[dict[str, Any]] = []
        self.starts: list[int] = []
        self.source, self.text, self._line, self._before = source, text, line, before

    def line_at(self, position: int) -> int:
        return self._line + self.text.count("\n", 0, position)

    @functools.cached_property
    def lines(self) -> list[int]:
        gaps = (self.text.count("\n", a, b) for a, b in itertools.pairwise([0, *self.starts]))
        return list(itertools.accumulate(gaps, initial=self._line))[1:]

    def error(self, index: int, problem: str, hint: str = "") -> DataError:
        """An array may be written on a single line, so the record is named too."""
        problem = f"record {self._before + index + 1}: {problem}"
        return self.source.error(self.lines[index], problem, hint)


class Records:
    """One pass over a file."""

    def __init__(self, source: Source, decoder: json.JSONDecoder) -> None:
        self._source, self._decoder = source, decoder
        self.is_array = False
        #: Whether all that was read is JSON so plain that every reader finds the same objects.
        self.is_regular = True
        #: The characters that may come next, outside any record.
        self._expected = "[{"

    def batches(self, skip: Callable[[str], int] | None = None) -> Iterator[Batch]:
        """`skip` is offered whole lines of a long file, and says how many records it has taken."""
        text, line, count, is_last = "", 1, 0, False
        with self._source.text() as file:
            while not is_last:
                # A record longer than a block is parsed anew, with twice the text each time.
                block = file.read(max(_BLOCK_SIZE, len(text)))
                is_last, text = not block, text + block
                self._source.refuse_binary(text[:2], line)
                is_usual = self._expected == "{" and len(text) < 2 * _BLOCK_SIZE
                if skip and count and is_usual and len(block) == _BLOCK_SIZE:
                    lines = text[: text.rfind("\n") + 1]
                    if skipped := skip(lines):
                        text, line = text[len(lines) :], line + lines.count("\n")
                        count += skipped
                        continue
                batch = Batch(self._source, text + "\n" * is_last, line, count)
                self.is_regular &= len(text) < 16 * _BLOCK_SIZE
                end = self._fill(batch, is_last)
                if batch.records:
                    yield batch
                text, line, count = text[end:], batch.line_at(end), count + len(batch.records)
        if "]" in self._expected:
            raise self._source.error(line - 1, "the array has no end", "is the file cut short?")

    def _fill(self, batch: Batch, is_last: bool) -> int:
        """Parses as much of the text as is whole, and says how much that is."""
        text, position = batch.text, 0
        while True:
            gap = _GAP.match(text, position)
            assert gap
            self.is_regular &= "/" not in gap[0]
            position = gap.end()
            mark = text[position : position + 1]
            if not mark or (not is_last and text[position : position + 2] in ("/", "/*", "//")):
                return position
            if mark not in self._expected:
                raise self._unexpected(batch, position)
            if mark == "{":
                position, is_whole = self._run(batch, position, is_last)
                if not is_whole:
                    return position
            else:
                # A comma before the bracket is forgiven, as it is in what people type.
                self.is_regular &= mark != "]" or self._expected == ",]"
                self.is_array, position = True, position + 1
                self._expected = "" if mark == "]" else "{]"

    def _run(self, batch: Batch, position: int, is_last: bool) -> tuple[int, bool]:
        """Parses objects for as long as they follow each other in the usual way."""
        text, decode, between = batch.text, self._decoder.raw_decode, _BETWEEN[self.is_array].match
        add_record, add_start = batch.records.append, batch.starts.append
        try:
            while True:
                record, end = decode(text, position)
                add_record(record)
                add_start(position)
                if not (gap := between(text, end)):
                    self._expected = ",]" if self.is_array else "{"
                    return end, True
                position = gap.end()
        except json.JSONDecodeError as error:
            is_cut = error.pos > len(text) - _LONGEST_TOKEN or "Unterminated" in error.msg
            if is_cut and not is_last:
                self._expected = "{]" if self.is_array else "{"
                return position, False
            if error.pos >= len(text) - 1:
                problem = "the record has no end"
            else:
                position, problem = error.pos, error.msg.removesuffix(" at")
            problem = f"this is not JSON: {problem}, at {_excerpt(text, position)}"
        except _RepeatedKey as error:
            problem = f'a record has the key "{error}" twice'
        except ValueError:
            problem = "a number has thousands of digits"
        except RecursionError:
            problem = "values are nested too deeply"
        raise self._source.error(batch.line_at(position), problem)

    def _unexpected(self, batch: Batch, position: int) -> DataError:
        wanted = {"": "nothing more", ",]": "a comma"}.get(self._expected, "an object")
        problem = f"expected {wanted}, not {_excerpt(batch.text, position)}"
        hint = 'a table is an array of objects, or an object on each line: {"id": 1}'
        return self._source.error(batch.line_at(position), problem, hint)


def _excerpt(text: str, position: int) -> str:
    return repr(text[position : position + 30].partition("\n")[0])


def text_of(value: Any) -> str | None:
    """A string as it is, and any other value of the `EXACT` decoder as its JSON."""
    return value if value is None or value.__class__ is str else _json(value)


def _json(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_json, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{_json(key)}:{_json(item)}' for key, item in value.items())}}}"
    return str(value) if isinstance(value, Fraction) else json.dumps(value, ensure_ascii=False)
