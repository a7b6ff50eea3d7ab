"""A connection's transaction: one for each store that it has written to, kept in step."""

from __future__ import annotations

import contextlib
import warnings
import weakref
from collections.abc import Callable, Iterable
from typing import TypeVar

from relbuilder.adapters.modifiable import Store, Transaction
from rex.errors import Error, NotSupportedError, OperationalError

T = TypeVar("T")
Level = dict[Store, Transaction]


class Transactions:
    """Levels nest. The outermost that has a store has its transaction, the rest savepoints."""

    def __init__(self) -> None:
        self._levels: list[Level] = [{}]
        # A program may end without closing its connection.
        weakref.finalize(self, _abandon, self._levels[0])

    def join(self, store: Store | None) -> None:
        if store is not None and store not in self._levels[-1]:
            outer = [level[store] for level in self._levels if store in level]
            others = [x.unsaved for level in self._levels for x in level.values() if x.unsaved]
            self._levels[-1][store] = joined = outer[-1].savepoint() if outer else store.begin()
            # One could commit and the other fail. The level that this error ends undoes the begin.
            if others and joined.unsaved and not outer:
                raise NotSupportedError(
                    f"a transaction can write to one database, and this one has written to "
                    f"{others[0]}",
                    f"commit before writing to {joined.unsaved}",
                )

    def level(self, work: Callable[[], T]) -> T:
        """Undoes the writes of `work`, and only those, if it ends with an error.

        It is no context manager, since Ctrl-C can leave one of those to be ended much later.
        """
        depth, outer, inner = len(self._levels), self._levels[-1], Level()
        try:
            self._levels.append(inner)
            result = work()
            for store, transaction in list(inner.items()):
                is_savepoint = outer.setdefault(store, transaction) is not transaction
                del inner[store]
                if is_savepoint:
                    transaction.commit()
            return result
        except BaseException:
            _roll_back(x for store, x in inner.items() if outer.get(store) is not x)
            raise
        finally:
            del self._levels[depth:]

    def commit(self) -> None:
        """If it fails, what has not been committed is still here, to be rolled back."""
        level = self._levels[0]
        lasting = {store: each for store, each in level.items() if each.unsaved}
        saved: list[str] = []
        for store, transaction in (lasting | level).items():
            name = transaction.unsaved
            try:
                transaction.commit()
            except Error as error:
                if not saved:
                    raise
                raise OperationalError(
                    f"the commit succeeded in {', '.join(saved)}, but failed in {name}: {error}",
                    "the rest was rolled back; repeat only those writes",
                ) from error
            del level[store]
            saved += filter(None, [name])

    def rollback(self) -> None:
        transactions = list(self._levels[0].values())
        self._levels[0].clear()
        _roll_back(transactions)

    @property
    def unsaved(self) -> list[str]:
        """The names of the stores that would lose writes if the connection were closed now."""
        return [each.unsaved for each in self._levels[0].values() if each.unsaved]

    def close(self) -> None:
        _abandon(self._levels[0])


def _roll_back(transactions: Iterable[Transaction]) -> None:
    """One store that fails must not keep the others from their rollback."""
    with contextlib.ExitStack() as stack:
        for transaction in transactions:
            stack.callback(transaction.rollback)


def _abandon(level: Level) -> None:
    """A table in memory keeps its rows: another connection may have it too."""
    transactions = [each for each in level.values() if each.unsaved]
    names = ", ".join(str(each.unsaved) for each in transactions)
    level.clear()
    _roll_back(transactions)
    if names:
        hint = "call commit() first, or use `with connect() as db:`"
        warnings.warn(f"uncommitted writes to {names} were rolled back; {hint}", stacklevel=4)
