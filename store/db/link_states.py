"""Polls the state of every collection and followed table for a worker, in one small statement."""

import time
from dataclasses import dataclass

from sqlalchemy import Connection

from store.db.connection import Database
from store.db.transaction import translated_errors

# The states are sent only if they have changed, since a hosted server charges for its traffic.
_STATES = """select md5(s::text), case when md5(s::text) <> %s then s end from (
select coalesce(json_agg(s), '[]') s from (select name, instance, version, link_id, has_changes, shape,
needs_comparison from store.link_states() where name = coalesce(%s, name)) s) s"""


@dataclass(frozen=True)
class LinkState:
    """The state of a followed table, or of the collection itself if `link_id` is FROM_SQL."""

    name: str
    instance: str
    version: int
    link_id: int
    # Whether its queue has entries that can be applied.
    has_changes: bool
    shape: str | None
    needs_comparison: bool

    @property
    def key(self) -> tuple[str, int]:
        return self.instance, self.link_id


class Watcher:
    """Polls the link states. It keeps one connection, so a poll is one round trip and one transaction."""

    def __init__(self, database: Database, collection: str | None) -> None:
        self._database, self._collection = database, collection
        self._connection: Connection | None = None
        self._digest = ""
        # When the last successful poll started, by `time.monotonic`.
        self.asked_at = 0.0

    def if_changed(self) -> list[LinkState] | None:
        """The current states, or None if they have not changed since the last call."""
        started = time.monotonic()
        with translated_errors():
            self._connection = self._connection or self._database.autocommitting()
            try:
                answer = self._connection.exec_driver_sql(_STATES, (self._digest, self._collection))
                self._digest, states = answer.one()
            except BaseException:
                self.close()
                raise
        self.asked_at = started
        return None if states is None else [LinkState(**state) for state in states]

    def close(self) -> None:
        if self._connection:
            self._connection.invalidate()
            self._connection.close()
        self._connection = None
