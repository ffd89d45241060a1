"""The database as a whole."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from store.admin.results import CollectionStatus, SqlResult, Status
from store.api.base import Base
from store.errors import StoreError, UsageError


class DatabaseMethods(Base):
    def status(self) -> Status:
        """The server, its collections, and which of their results are out of date."""
        from store.admin.status import status

        return status(self._context)

    def describe(self) -> CollectionStatus:
        """This collection's part of `status`."""
        from store.admin.status import describe

        with self._context.reading() as (transaction, collection):
            return describe(transaction, collection)

    def sql(
        self,
        query: str,
        parameters: Sequence[Any] | Mapping[str, Any] | None = None,
        *,
        write: bool = False,
    ) -> SqlResult:
        """Runs a statement, read-only unless `write`. `parameters` fill placeholders: %s or %(name)s."""
        from store.admin.user_sql import run_sql

        return run_sql(self._context.database, query, parameters, write=write)

    def url(self) -> str:
        """For psql and psycopg. Starts and sets up the embedded server if need be."""
        database = self._context.database
        if database.embedded:
            database.prepare()
        return database.url()

    def listen(
        self, host: str | None = None, port: int | None = None, *, off: bool = False
    ) -> str | None:
        """Opens the embedded server on TCP, and returns the URL of a role that can only read the views.

        By default it listens where it did before, or else on 127.0.0.1:5433. `off` closes it again.
        A change restarts the server.
        """
        from store.admin.listen import listen, stop_listening

        if not off:
            return listen(self._context, host, port)
        if host or port:
            raise UsageError("--off takes no --host or --port.")
        stop_listening(self._context)
        return None

    def stop(self) -> bool:
        """Stops the embedded server. False if it was not running."""
        embedded = self._context.database.embedded
        if embedded is None:
            raise StoreError(
                "store stops only its embedded server, and a database URL names another."
            )
        self.close()
        return embedded.stop()

    def upgrade(self) -> None:
        """Brings the database's schema up to this release's."""
        self._context.database.prepare(upgrade=True)

    def backup(self, path: str | PathLike[str]) -> None:
        """Saves every collection to a new file."""
        from store.admin.backup import backup

        backup(self._context, Path(path))

    def restore(self, path: str | PathLike[str]) -> None:
        """Loads a backup into a database that has no collections."""
        from store.admin.backup import restore

        restore(self._context, Path(path))
