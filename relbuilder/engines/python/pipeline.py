"""The body of one generated function, as operators add to it from the scan upwards."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence

from rex.compiler import Compiler
from rex.nodes import TRUE, RexNode

# The parser refuses parentheses that are nested very deeply.
_MAX_NESTED_CODE = 120


def tuple_of(parts: Iterable[str]) -> str:
    """Code for a tuple. It also serves as the target of an assignment."""
    return "(" + "".join([f"{part}, " for part in parts]) + ")"


class Pipeline:
    """Statements that end inside a loop, at a point that is reached once for each row.

    There `fields` has a name for each field that is needed, and `continue` drops the row.
    """

    def __init__(self, compiler: Compiler) -> None:
        self.compiler = compiler
        self.fields: dict[int, str] = {}
        self.depth = 0
        self._before: list[str] = []
        self._loop: list[str] = []
        self._source = ("", "")

    def add(self, *statements: str) -> None:
        indent = "    " * (self.depth + 1)
        self._loop += map(indent.__add__, statements)

    def open(self, header: str) -> None:
        """Starts a block that holds all that follows."""
        self.add(header)
        self.depth += 1

    @contextlib.contextmanager
    def block(self, header: str) -> Iterator[None]:
        """A block that ends, with any opened inside it, where the `with` statement does."""
        depth = self.depth
        self.open(header)
        yield
        self.depth = depth

    def prepare(self, prefix: str, code: str) -> str:
        """A variable that is set once, before the outermost loop."""
        self.set(name := self.compiler.name(prefix), code)
        return name

    def set(self, name: str, code: str) -> None:
        self._before.append(f"    {name} = {code}")

    def store(self, code: str, prefix: str = "v") -> str:
        """A name for the value of `code`, which is evaluated here."""
        if code.isidentifier() and code != "None":
            return code
        name = self.compiler.name(prefix)
        self.add(f"{name} = {code}")
        return name

    def names(self, layout: Iterable[int]) -> dict[int, str]:
        """A new variable for each of those fields."""
        return {field: self.compiler.name("f") for field in layout}

    def each(self, rows: str, layout: Iterable[int]) -> dict[int, str]:
        """Opens a loop over tuples that hold the fields in `layout`, and gives their names."""
        fields = self.names(layout)
        self._source = rows, tuple_of(fields.values())
        self.open(f"for {self._source[1]} in {rows}:")
        self.add("if stop: run.cancellation.check()")
        return fields

    def end_loops(self) -> None:
        """What follows runs once, after the last row."""
        self._before += self._loop
        self._loop, self.depth, self.fields = [], 0, {}

    def value(self, expr: RexNode) -> str:
        return self.compiler.value(expr, self.fields)

    def test(self, condition: RexNode) -> str:
        return self.compiler.test(condition, self.fields)

    def keep_if(self, condition: RexNode) -> None:
        if condition is not TRUE:
            self.add(f"if not {self.test(condition)}: continue")

    def row(self, layout: Sequence[int]) -> str:
        return tuple_of([self.fields[field] for field in layout])

    def source_of(self, row: str) -> str | None:
        """The rows that it reads, if to yield `row` would only pass them on."""
        rows, target = self._source
        is_bare = not self._before and len(self._loop) == 2 and row == target
        return rows if is_bare and len(rows) < _MAX_NESTED_CODE else None

    def start_with(self, statements: Iterable[str]) -> None:
        self._before[:0] = [f"    {statement}" for statement in statements]

    def lines(self) -> list[str]:
        return ["    stop = run.cancellation.flag", *self._before, *self._loop]
