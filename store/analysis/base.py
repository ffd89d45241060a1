"""What an analysis declares. `runner` does the rest: locks, staleness, the run log and dry runs."""

from abc import ABC, abstractmethod
from collections.abc import Set
from dataclasses import dataclass
from typing import Any, ClassVar

from sqlalchemy import Table

from store.context import Context
from store.db import changes
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.stored_results import StoredResult
from store.db.transaction import Transaction

# A result that rests on a sample is kept until more than this share of a large collection has changed.
SMALL_CHANGE = 0.01


@dataclass(frozen=True)
class NoSettings:
    pass


@dataclass(frozen=True)
class Job[SettingsT]:
    """One computation. Everything that it reads comes from one snapshot."""

    context: Context
    snapshot: Transaction
    collection: Collection
    settings: SettingsT
    last: StoredResult | None
    # What has changed since the last result.
    changed: Changes
    # Whether the last result had these settings, and may be built on.
    continues: bool


@dataclass(frozen=True)
class Outcome[ResultT]:
    result: ResultT
    # Kept for the next run: `facts` as JSON, and `state` as packed arrays.
    facts: dict[str, Any]
    state: bytes | None = None


class Analysis[SettingsT, ResultT](ABC):
    kind: ClassVar[str]
    # Its name in the run log and in `status`.
    command: ClassVar[str]
    # A dataclass whose defaults are the analysis's defaults.
    settings_type: type[SettingsT]
    # Emptied when the documents no longer allow any result.
    result_tables: ClassVar[tuple[Table, ...]] = ()

    def depends_on(self, settings: SettingsT) -> Set[str]:
        """The aspects whose change puts a result out of date."""
        return changes.CONTENT

    def is_current(
        self, transaction: Transaction, collection: Collection, stored: StoredResult | None
    ) -> bool:
        # A migration gives a negative version to a result that has to be computed again.
        if stored is None or stored.version < 0:
            return False
        aspects = self.depends_on(self.settings_type(**stored.settings))
        return not changes.any_since(transaction, collection, stored.version, aspects)

    def prepare(self, context: Context) -> None:
        """Does work that needs no snapshot, such as embedding, so that none is held open for it."""

    def check(self, job: Job[SettingsT]) -> None:
        """Raises if the job cannot run, before a run is logged. `EmptyError` also deletes the stored result."""

    @abstractmethod
    def compute(self, job: Job[SettingsT]) -> Outcome[ResultT]:
        """Computes the result from the job's snapshot. It writes nothing, and blocks no writer."""

    def stage(self, transaction: Transaction, collection: Collection, result: ResultT) -> None:
        """Does the slow part of publishing, in the same transaction but before the collection is locked."""

    @abstractmethod
    def publish(
        self, transaction: Transaction, collection: Collection, result: ResultT, run_id: int
    ) -> None:
        """Writes the result under the collection's lock. `follow` then gets what changed meanwhile."""

    @abstractmethod
    def follow(
        self,
        transaction: Transaction,
        collection: Collection,
        stored: StoredResult | None,
        changed: Changes,
    ) -> None:
        """Called inside every write, to remove or update the results that the changes have made wrong."""
