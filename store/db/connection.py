"""Opens transactions on the database, and checks or sets up its schema on first use."""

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

# Applies the settings of every transaction. Its first column is the server's limit on idle
# transactions, in seconds.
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
# An analysis needs two connections at once and anything else needs one, so threads that share a
# Store cannot deadlock.
_MAX_CONNECTIONS = 10
_POOL_TIMEOUT_SECONDS = 3600  # long analyses may be holding every connection


class Database:
    def __init__(self, url: str | None, progress: Progress, *, read_only: bool = False) -> None:
        """With `read_only`, every transaction is declared so, and the server refuses any write."""
        self.is_read_only = read_only
        url = url or os.environ.get("STORE_DATABASE_URL")
        self.embedded = None if url else EmbeddedServer(data_home(), progress)
        self._url = self.embedded.url if self.embedded else checked_url(url or "")
        self._is_ready = False
        self._idle_limit_seconds = 0.0
        self.leases = Leases(self._connect, read_only=read_only)
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            pool_pre_ping=True,
            pool_size=_MAX_CONNECTIONS,
            max_overflow=0,
            pool_timeout=_POOL_TIMEOUT_SECONDS,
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
        """Creates or checks the schema, once. With `upgrade`, it also migrates an older schema."""
        if upgrade or not self._is_ready:
            # The embedded database is set up and upgraded by whatever opens it.
            is_read_only = self.is_read_only and not self.embedded
            with self._transaction("read committed", is_read_only) as transaction:
                if setup.prepare(transaction, may_upgrade=upgrade or self.embedded is not None):
                    self.renew_grants(transaction)
                is_whole = repair.is_whole(transaction)
            if not is_whole:  # raised after the transaction, so that an upgrade is committed
                raise repair.damage()
            self._is_ready = True

    def renew_grants(self, transaction: Transaction) -> None:
        """Grants the dashboard role its rights again. Call it after a change to the schema."""
        if self.embedded and self.embedded.listener:
            dashboard.grant(transaction)

    @contextmanager
    def write(self, *, commit: bool = True) -> Iterator[Transaction]:
        """A transaction for writing. Without `commit` it is rolled back at the end, for a dry run."""
        self.prepare()
        with self.unchecked() as transaction:
            yield transaction
            if not commit:
                transaction.connection.rollback()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """A read-only transaction. All its statements see one snapshot, and none waits for a writer."""
        self.prepare()
        with self.unchecked("repeatable read, read only") as transaction:
            yield transaction

    @contextmanager
    def snapshot(self) -> Iterator[Transaction]:
        """As `read`, for a long computation. It pings the server, which may end idle transactions."""
        with self.read() as transaction, ExitStack() as stack:
            if self._idle_limit_seconds:
                ping = Repeater(
                    self._idle_limit_seconds / 3, lambda: transaction.driver.execute("select")
                )
                stack.callback(ping.stop)
            yield transaction

    def unchecked(self, mode: str = "read committed") -> AbstractContextManager[Transaction]:
        """A transaction that neither checks nor upgrades the schema first."""
        return self._transaction(mode, self.is_read_only)

    @contextmanager
    def _transaction(self, mode: str, is_read_only: bool) -> Iterator[Transaction]:
        with translated_errors(), self._engine.connect() as connection:
            transaction = Transaction(connection, is_read_only=is_read_only)
            access = ", read only" if is_read_only else ""
            try:
                transaction.execute(f"set transaction isolation level {mode}{access}")
                self._idle_limit_seconds = float(transaction.value(_SETTINGS))
                yield transaction
                connection.commit()
            except BaseException as error:
                # A database object may have been dropped. The next transaction then checks the
                # schema again, and reports what is missing.
                self._is_ready &= not isinstance(error, ProgrammingError | psycopg.ProgrammingError)
                # Closing rolls back too, and unlike a rollback it cannot fail and hide the cause.
                connection.invalidate()
                raise

    def autocommitting(self) -> Connection:
        """An autocommit connection, for single statements that need no `_SETTINGS`. The caller closes it."""
        return self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")

    def close(self) -> None:
        self._engine.dispose()

    def _connect(self) -> psycopg.Connection:
        return open_connection(self.url())
