"""What `connect` takes for a model: a file, text, a dict, a URL or a folder."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relbuilder.adapters.files import formats
from relbuilder.adapters.files.paths import absolute, reading
from relbuilder.adapters.text import Source
from relbuilder.dialects import Dialect
from relbuilder.model.document import Document, Part
from relbuilder.model.loading import Loader
from relbuilder.model.properties import PREFIX, dialect_of, read_properties, schema_model
from relbuilder.model.recognition import JSON_SUFFIXES, URL, YAML_SUFFIXES
from rex.errors import ProgrammingError

if TYPE_CHECKING:
    from relbuilder.connection import Connection

_LARGEST = 16 << 20
_JSON_START = re.compile(r"[\s\ufeff]*(\{|/[/*])")
_DATA_HINT = "add data with db.register(name, data), or connect to its folder"


def open_model(
    model: Any, dialect: Dialect, connect: Callable[[Dialect], Connection]
) -> Connection:
    """A connection from `connect`, with the model's schemas."""
    root: Part | None
    default = None
    if isinstance(model, str) and model.lower().startswith(PREFIX):
        properties = read_properties(model)
        dialect, default = dialect_of(properties, dialect), properties["schema"]
        if (root := schema_model(properties)) is None and properties["model"]:
            root = _model_named(properties["model"])
    else:
        root = _model_of(model)
    db = connect(dialect)
    try:
        loader = Loader(db)
        if root is not None:
            loader.load(root)
        if default:
            loader.use(default)
    except BaseException:
        db.close()
        raise
    return db


def _model_named(property: Part) -> Part:
    if property.written.startswith("inline:"):
        return _model_of(property.written)  # Its `${NAME}` are filled in once it is parsed.
    with property.reporting():
        root = _model_of(property.text())
    root.document.name = property.document.secrets.masked(root.document.name)
    return root


def _model_of(model: Any) -> Part:
    if isinstance(model, Mapping):
        return Part(Document("the model", Path.cwd()), (), model)
    if isinstance(model, str) and (model.startswith("inline:") or model.lstrip()[:1] == "{"):
        text = model.removeprefix("inline:")
        return Document("the inline model", Path.cwd(), text).parse(not _JSON_START.match(text))
    if isinstance(model, str) and URL.match(model):
        return _of_one_schema("db", type="jdbc", jdbcUrl=model)
    if not isinstance(model, str | os.PathLike):
        raise ProgrammingError(f"a {type(model).__name__} is not a model", _DATA_HINT)
    if not model or "\n" in str(model):
        raise ProgrammingError("this is not the path of a model", 'begin its text with "inline:"')
    path = absolute(model)
    with reading(path):
        return _model_in(path, os.fspath(model))


def _model_in(path: Path, name: str) -> Part:
    if path.is_dir():
        folder = Path(os.path.normpath(path)).name or "files"
        return _of_one_schema(folder, factory="folder", operand={"directory": path})
    with path.open("rb") as file:
        if file.read(16) == b"SQLite format 3\0":
            return _of_one_schema("db", type="jdbc", jdbcUrl=f"sqlite:///{path}")
    suffix = path.suffix.lower()
    if formats.split_name(path)[1] not in (None, "json", "txt"):
        raise ProgrammingError(f"{name} is a file of data, not a model", _DATA_HINT)
    if path.stat().st_size > _LARGEST:
        raise ProgrammingError(f"{name} is over the {_LARGEST >> 20} MB of a model", _DATA_HINT)
    with Source(path, None).text() as opened:
        text = opened.read()
    is_yaml = suffix in YAML_SUFFIXES or not (suffix in JSON_SUFFIXES or _JSON_START.match(text))
    return Document(name, path.parent, text).parse(is_yaml)


def _of_one_schema(name: str, **keys: Any) -> Part:
    document = Document("", Path.cwd())
    return Part(document, (), {"defaultSchema": [name], "schemas": [{"name": name, **keys}]})
