"""The way into the database, which is made ready on first use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from sqlalchemy import create_engine

from store.db import setup
from store.db.transaction import Transaction, translated_errors
from store.progress import Progress
from store.server.embedded import EmbeddedServer
from store.server.url import checked_url, describe, open_connection
from store.support.paths import data_home

_SETTINGS = """
    select set_config('search_path', concat_ws(', ', 'store', (
               select extnamespace::regnamespace::text from pg_extension where extname = 'vector'
           )), true),
           set_config('timezone', 'UTC', true),
           set_config('jit', 'off', true),
           set_config('work_mem', '64MB', true),
           set_config('idle_in_transaction_session_timeout', '0', true)
"""


class Database:
    def __init__(self, url: str | None, progress: Progress) -> None:
        url = url or os.environ.get("STORE_DATABASE_URL")
        self.embedded = None if url else EmbeddedServer(data_home(), progress)
        self._url = self.embedded.url if self.embedded else checked_url(url or "")
        self._is_ready = False
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            pool_pre_ping=True,
            max_overflow=-1,
            use_native_hstore=False,
        )

    def url(self) -> str:
        if self.embedded:
            self.embedded.start()
        return self._url

    @property
    def description(self) -> str:
        return f"embedded, in {self.embedded.home}" if self.embedded else describe(self._url)

    def prepare(self, *, upgrade: bool = False) -> None:
        if upgrade or not self._is_ready:
            with self.unprepared() as transaction:
                setup.prepare(transaction, may_upgrade=upgrade or self.embedded is not None)
            self._is_ready = True

    @contextmanager
    def write(self, *, commit: bool = True) -> Iterator[Transaction]:
        """Without `commit` it is a dry run: its own statements see its changes, and nobody else."""
        self.prepare()
        with self.unprepared() as transaction:
            yield transaction
            if not commit:
                transaction.connection.rollback()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """Every statement sees the same moment, and waits for no writer."""
        self.prepare()
        with self.unprepared("repeatable read, read only") as transaction:
            yield transaction

    @contextmanager
    def unprepared(self, mode: str = "read committed") -> Iterator[Transaction]:
        with translated_errors(), self._engine.connect() as connection:
            transaction = Transaction(connection)
            try:
                transaction.execute(f"set transaction isolation level {mode}")
                transaction.execute(_SETTINGS)
                yield transaction
                connection.commit()
            except BaseException:
                # Closing rolls back too, and unlike a rollback it cannot fail and hide the cause.
                connection.invalidate()
                raise

    def close(self) -> None:
        self._engine.dispose()

    def _connect(self) -> psycopg.Connection:
        return open_connection(self.url())
