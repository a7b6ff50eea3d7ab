"""A model's values, each of which knows its place, so that a mistake can name it."""

from __future__ import annotations

import contextlib
import copy
import os
import traceback
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from relbuilder.model.json_places import Steps
from relbuilder.model.secrets import Secrets
from relbuilder.model.syntax import BadSyntax, Parsed, parse_json, parse_yaml
from rex.errors import Error, OperationalError, ProgrammingError, Span, unknown_name

_MAX_DEPTH = 32
#: Marks an error that names its place already, which is nearer to the fault than any around it.
_IS_LOCATED = "is_in_model"
_KINDS: dict[type, str] = {Mapping: "an object", str: "a string", bool: "true or false"}
_KINDS |= {list: "a list", tuple: "a list", int: "a number", float: "a number"}


class Document:
    """Where a model came from."""

    def __init__(self, name: str, folder: Path, text: str = "") -> None:
        #: Empty for a model that the user did not write, whose places would mean nothing.
        self.name = name
        self.text = text
        #: What its paths are relative to.
        self.folder = folder
        self.secrets = Secrets()
        self._parsed = Parsed(None, tuple)

    def parse(self, is_yaml: bool) -> Part:
        try:
            self._parsed = (parse_yaml if is_yaml else parse_json)(self.text)
        except BadSyntax as error:
            problem, offset = error.args
            raise ProgrammingError(f"{self._line(offset)}: {problem}") from None
        except RecursionError:
            raise ProgrammingError(f"{self.name}: the model is nested too deeply") from None
        return Part(self, (), self._parsed.value)

    def _line(self, offset: int) -> str:
        span = Span(self.text, offset, offset)
        return f"{self.name}, line {span.line}, column {span.column}"

    def place(self, steps: Steps) -> str:
        """Of what is missing, the line is that of the nearest thing around it."""
        offsets = [at for found, at in self._parsed.places() if found == steps[: len(found)]]
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
        where = self._line(offsets[-1]) if offsets else self.name
        return f"{where}, at {path.removeprefix('.')}" if path else where


class Part:
    """One value of a model. That of a key that is not there is None."""

    def __init__(self, document: Document, steps: Steps, written: Any) -> None:
        self.document, self.steps = document, steps
        #: Parts from elsewhere that stand for some of its keys.
        self.lent: Mapping[str, Part] = {}
        #: With its `${NAME}` still in it.
        self.written = written
        if len(steps) > _MAX_DEPTH:  # Also of YAML in which a value holds itself.
            raise self.error(f"a model may be nested {_MAX_DEPTH} levels deep")

    @staticmethod
    def of(values: Mapping[str, Any]) -> Part:
        """The part that an operand came from, or a new one for a plain dict."""
        if isinstance(values, Operand):
            return values.part
        folder = Path(values.get("baseDirectory", "")).absolute()
        return Part(Document("the model", folder), (), values)

    def __bool__(self) -> bool:
        return self.written is not None

    def __getitem__(self, key: str) -> Part:
        own = Part(self.document, (*self.steps, key), self._as(Mapping, {}).get(key))
        return own or self.lent.get(key, own)

    def items(self) -> list[Part]:
        written = self._as(tuple if isinstance(self.written, tuple) else list, [])
        return [Part(self.document, (*self.steps, i), item) for i, item in enumerate(written)]

    def names(self) -> list[str]:
        return list(map(str, self._as(Mapping, {})))

    def allow(self, known: Collection[str]) -> None:
        """Refuses any other key."""
        for key in self.names():
            if key not in known:
                raise self.unknown_key(key, known)

    def unknown_key(self, key: str, known: Collection[str]) -> Error:
        return self[key].located(unknown_name("key", key, known))

    def required(self) -> Part:
        if self.written in (None, ""):
            problem = "is missing" if self.written is None else "is empty"
            raise self.error(
                f'"{self.steps[-1]}" {problem}' if self.steps else "the model is empty"
            )
        return self

    def text(self) -> str:
        """A whole number serves too, since YAML needs no quotes around a name or a password."""
        written = self.required().written
        is_text = type(written) is int or isinstance(written, os.PathLike)
        text = str(written) if is_text else self._as(str, "")
        with self.reporting():
            return self.document.secrets.expanded(text, self.steps[-1])

    def optional_text(self) -> str | None:
        return None if self.written in (None, "") else self.text()

    def texts(self) -> list[str]:
        """One string, or a list of them."""
        return [each.optional_text() or "" for each in self.lines()]

    def sql(self) -> str:
        """A query, as one string or as a list of its lines."""
        return "\n".join(self.required().texts())

    def lines(self) -> list[Part]:
        return self.items() if isinstance(self.written, list | tuple) else [self] * bool(self)

    def choice(self, choices: Collection[str], default: str) -> str:
        """One of `choices`, which may be written in any case."""
        text = self.optional_text() or default
        for choice in choices:
            if choice.lower() == text.lower():
                return choice
        raise self.located(unknown_name(str(self.steps[-1]), text, choices))

    def flag(self, default: bool) -> bool:
        if isinstance(self.written, str):
            return self.choice(("true", "false"), str(default)) == "true"
        return bool(self._as(bool, default))

    def path(self) -> Path:
        return self.document.folder / os.path.expanduser(self.text())

    def value(self) -> Any:
        """A copy in plain lists and dicts, with the environment's values."""
        if type(self.written) is dict:
            parts = {
                k: Part(self.document, (*self.steps, str(k)), v) for k, v in self.written.items()
            }
            return {key: part.value() for key, part in parts.items()}
        if type(self.written) is list:
            return [item.value() for item in self.items()]
        return self.text() if self.written and type(self.written) is str else self.written

    def _as(self, kind: type, default: Any) -> Any:
        if self and not isinstance(self.written, kind):
            found = (name for each, name in _KINDS.items() if isinstance(self.written, each))
            problem = f"expected {_KINDS[kind]}, not {next(found, type(self.written).__name__)}"
            raise self.error(problem, "put it in quotes" if kind is str else "")
        return self.written if self else default

    def error(self, message: str, hint: str = "") -> Error:
        return self.located(ProgrammingError(message, hint))

    def located(self, error: Error) -> Error:
        """A like error that names this place, and holds no secret."""
        if hasattr(error, _IS_LOCATED):
            return error
        masked, result = self.document.secrets.masked, copy.copy(error)
        place = f"{self.document.place(self.steps)}: " if self.document.name else ""
        result.message = place + masked(error.message)
        result.hint, result.args = masked(error.hint), (result.message,)
        result.at = error.at if error.at and masked(error.at.text) == error.at.text else None
        setattr(result, _IS_LOCATED, True)
        return result

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        """Whatever fails inside, be it a user's code, is an error at this place."""
        try:
            yield
        except Exception as error:
            if hasattr(error, _IS_LOCATED):
                raise
            trace = "".join(traceback.format_exception(error))
            is_safe = self.document.secrets.masked(trace) == trace
            if isinstance(error, Error):
                raise self.located(error) from (error.__cause__ if is_safe else None)
            kind = OperationalError if isinstance(error, OSError) else ProgrammingError
            ours = kind(f"{type(error).__name__}: {error}")
            raise self.located(ours) from (error if is_safe else None)


class Operand(dict[str, Any]):
    """What a factory is given: the model's `operand`, and `baseDirectory`."""

    #: For a table's factory: the `Schema` that the table is declared in.
    schema: object = None

    def __init__(self, part: Part, **lent: Part) -> None:
        base, document = part["baseDirectory"], copy.copy(part.document)
        document.folder = base.path() if base else document.folder
        self.part = Part(document, part.steps, part.written)
        self.part.lent = lent
        values = {key: each.value() for key, each in lent.items() if each}
        super().__init__({**values, **(part.value() or {})}, baseDirectory=document.folder)

    def __repr__(self) -> str:
        return self.part.document.secrets.masked(super().__repr__())
