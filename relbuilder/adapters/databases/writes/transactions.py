"""A transaction on the pinned connection of a database, and its savepoints."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from relbuilder.adapters.modifiable import Transaction
from rex.errors import Error, OperationalError

if TYPE_CHECKING:
    from relbuilder.adapters.databases.writes.writer import Writer


class DatabaseTransaction(Transaction):
    def __init__(self, writer: Writer) -> None:
        self.writer, self._pool = writer, writer.database.pool
        self.unsaved = str(writer.database.address)
        #: The database has undone more than one statement, as some do after a deadlock.
        self.is_lost = False
        for is_last_try in (False, True):
            try:
                with self._pool.turn, writer.database.translated():
                    self._connection = self._pool.pin()
                    return self.send(*writer.beginning)
            except BaseException as error:
                # The server may have hung up on the connections that were idle.
                self._pool.unpin(is_sound=False)
                self._pool.close_idle()
                if is_last_try or not isinstance(error, OperationalError):
                    raise

    def send(self, *statements: str) -> None:
        with self.writer.database.translated(), self._pool.lease() as connection:
            for statement in statements:
                connection.cursor().execute(statement)

    def check(self) -> None:
        # While another thread reads, the connection's state says nothing of the transaction.
        with self._pool.turn:
            is_pinned = self._pool.pinned is self._connection and not self._pool.is_lost
            is_open = is_pinned and self.writer.is_in_transaction(self._connection)
        if self.is_lost or not is_open:
            raise OperationalError(
                f"{self.unsaved} has rolled back every write since the last commit",
                "call rollback(), and write them again",
            )

    def savepoint(self) -> Transaction:
        return _Savepoint(self, 1)

    def commit(self) -> None:
        with self._pool.turn:
            self.check()
            self.send("COMMIT")
            try:
                self.writer.end(is_committed=True)
            finally:
                self._pool.unpin()

    def rollback(self) -> None:
        if self._pool.pinned is not self._connection:
            return
        is_sound = False
        with self._pool.turn:
            # If this fails, closing the connection rolls back too.
            with contextlib.suppress(Error):
                self.send("ROLLBACK")
                is_sound = True
            self._pool.unpin(is_sound)
        self.writer.end(is_committed=False)


class _Savepoint(Transaction):
    def __init__(self, whole: DatabaseTransaction, depth: int) -> None:
        self._whole, self._depth, self._name = whole, depth, f"SAVEPOINT relbuilder_{depth}"
        self._stand_ins = dict(whole.writer.stand_ins)
        whole.check()
        whole.send(self._name)

    def savepoint(self) -> Transaction:
        return _Savepoint(self._whole, self._depth + 1)

    def commit(self) -> None:
        self._whole.send(f"RELEASE {self._name}")

    def rollback(self) -> None:
        self._whole.writer.stand_ins = self._stand_ins
        try:
            self._whole.send(f"ROLLBACK TO {self._name}", f"RELEASE {self._name}")
        except Error:
            self._whole.is_lost = True
