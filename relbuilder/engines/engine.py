"""What runs operators outside Python: DuckDB, a database, a search index, a cluster."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from planner.metadata.query import MetadataQuery
from planner.nodes import RelNode
from planner.tables import Table
from planner.volcano import row_steps
from relbuilder.engines.execution import FindTable, Prepared

if TYPE_CHECKING:
    from relbuilder.catalog import Schema


class Costs(NamedTuple):
    """Microseconds. They are constants, so that a plan never depends on the machine."""

    #: To send one query and get its first rows.
    start: float = 500.0
    #: For one comparison, lookup or append, as `planner.volcano.row_steps` counts them.
    per_step: float = 0.03
    #: To fetch one value.
    per_value: float = 0.1
    #: To send one value.
    per_sent_value: float = 0.5
    #: What it adds to fetch a value as a Python object, and not as Arrow.
    per_python_value: float = 0.0


class Engine(abc.ABC):
    """A calling convention. The planner gives it the operators that are cheaper there.

    A table belongs to it through its `engine` attribute. The engine then gets connected parts of
    plans, each of which scans at least one of its tables. Their operators are subclasses of the
    logical ones, so `match` works on both. Rows that are sent to it come from a
    `planner.volcano.Converter`.
    """

    #: The first part of its operators' names: "Jdbc" gives `JdbcFilter`.
    name: ClassVar[str]
    costs: Costs = Costs()

    @abc.abstractmethod
    def supports(self, rel: RelNode, find_table: FindTable) -> bool:
        """Whether it gives this logical operator exactly our meaning, if it has the inputs.

        It is asked about the scans of its own tables too.
        """

    def accepts(self, rel: RelNode, position: int) -> bool:
        """Whether that input of a supported operator may be computed elsewhere and sent to it.

        To be given a join's keys, accept the right input of a semi-join.
        """
        return False

    def cost(self, rel: RelNode, mq: MetadataQuery) -> float:
        """The microseconds that a logical operator takes there, without its inputs."""
        return self.costs.per_step * row_steps(rel, type(rel), mq)

    @abc.abstractmethod
    def prepare(self, plan: RelNode, prepare_input: Callable[[RelNode], Prepared]) -> Prepared:
        """Compiles its part of a plan. `prepare_input` compiles the input of a converter."""

    def moment(self) -> contextlib.AbstractContextManager[object]:
        """Held while several of its parts run. They find what it gives in `run.moments`."""
        return contextlib.nullcontext()

    def describe(self, plan: RelNode) -> str:
        """The query that it would send for its part of a plan, for people to read."""
        return ""

    def schemas(self) -> Mapping[str, Schema]:
        """What a connection that is opened with this engine has from the start."""
        return {}

    def table_of(self, data: Any) -> Table | None:
        """For `db.register`: a table for data that only this engine can read, or else None."""
        return None

    def close(self) -> None:  # noqa: B027
        """Frees what it holds. Only the engine that a connection was opened with is closed."""
