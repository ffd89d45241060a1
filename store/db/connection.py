"""The way into the database, which is made ready on first use."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import psycopg
from sqlalchemy import Connection, create_engine
from sqlalchemy.exc import ProgrammingError

from store.db import dashboard, repair, setup
from store.db.leases import Leases
from store.db.transaction import Transaction, translated_errors
from store.progress import Progress
from store.server.embedded import EmbeddedServer
from store.server.url import EXACT_OUTPUT, NO_TIME_LIMIT, checked_url, describe, open_connection
from store.support.paths import data_home
from store.support.periodic import Repeater

# Returns the server's limit on idle transactions first, in seconds.
_SETTINGS = f"""
    select extract(epoch from current_setting('idle_in_transaction_session_timeout')::interval),
           set_config('search_path', concat_ws(', ', 'store', (
               select extnamespace::regnamespace::text from pg_extension where extname = 'vector'
           )), true),
           set_config('timezone', 'UTC', true),
           set_config('jit', 'off', true),
           set_config('work_mem', '64MB', true),
           {EXACT_OUTPUT},
           {NO_TIME_LIMIT}
"""
# An analysis needs two at once and anything else one, so threads that share a Store cannot deadlock.
_MOST_CONNECTIONS = 10
_SECONDS_TO_WAIT_FOR_ONE = 3600  # the others may be in long analyses


class Database:
    def __init__(self, url: str | None, progress: Progress, *, read_only: bool = False) -> None:
        """With `read_only`, every transaction is declared so, and the server refuses any write."""
        self.is_read_only = read_only
        url = url or os.environ.get("STORE_DATABASE_URL")
        self.embedded = None if url else EmbeddedServer(data_home(), progress)
        self._url = self.embedded.url if self.embedded else checked_url(url or "")
        self._is_ready = False
        self._idle_limit = 0.0
        self.leases = Leases(self._connect, read_only=read_only)
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            pool_pre_ping=True,
            pool_size=_MOST_CONNECTIONS,
            max_overflow=0,
            pool_timeout=_SECONDS_TO_WAIT_FOR_ONE,
            pool_use_lifo=True,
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
            # The embedded database is set up and upgraded by whatever opens it.
            is_read_only = self.is_read_only and not self.embedded
            with self._transaction("read committed", is_read_only) as transaction:
                if setup.prepare(transaction, may_upgrade=upgrade or self.embedded is not None):
                    self.renew_grants(transaction)
                is_whole = repair.is_whole(transaction)
            if not is_whole:  # only now, so that an upgrade is committed
                raise repair.damage()
            self._is_ready = True

    def renew_grants(self, transaction: Transaction) -> None:
        """After a change to the schema, for the role that dashboards connect as."""
        if self.embedded and self.embedded.listener:
            dashboard.grant(transaction)

    @contextmanager
    def write(self, *, commit: bool = True) -> Iterator[Transaction]:
        """Without `commit` it is a dry run: its own statements see its changes, and nobody else."""
        self.prepare()
        with self.unchecked() as transaction:
            yield transaction
            if not commit:
                transaction.connection.rollback()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """Every statement sees the same moment, and waits for no writer."""
        self.prepare()
        with self.unchecked("repeatable read, read only") as transaction:
            yield transaction

    @contextmanager
    def snapshot(self) -> Iterator[Transaction]:
        """A read that lasts through a computation, and shows the server that it is still in use."""
        with self.read() as transaction, ExitStack() as stack:
            if self._idle_limit:
                ping = Repeater(self._idle_limit / 3, lambda: transaction.driver.execute("select"))
                stack.callback(ping.stop)
            yield transaction

    def unchecked(self, mode: str = "read committed") -> AbstractContextManager[Transaction]:
        """A transaction that neither checks nor upgrades the schema first."""
        return self._transaction(mode, self.is_read_only)

    @contextmanager
    def _transaction(self, mode: str, is_read_only: bool) -> Iterator[Transaction]:
        with translated_errors(), self._engine.connect() as connection:
            transaction = Transaction(connection, is_read_only=is_read_only)
            try:
                transaction.execute(
                    f"set transaction isolation level {mode}{', read only' * is_read_only}"
                )
                self._idle_limit = float(transaction.value(_SETTINGS))
                yield transaction
                connection.commit()
            except BaseException as error:
                # Something may have been dropped, which the next transaction then names.
                self._is_ready &= not isinstance(error, ProgrammingError | psycopg.ProgrammingError)
                # Closing rolls back too, and unlike a rollback it cannot fail and hide the cause.
                connection.invalidate()
                raise

    def autocommitting(self) -> Connection:
        """For single statements that need none of the usual settings. The caller closes it."""
        return self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")

    def close(self) -> None:
        self._engine.dispose()

    def _connect(self) -> psycopg.Connection:
        return open_connection(self.url())
