"""What every operation works with."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from store.db.collections import Collection, require
from store.db.connection import Database
from store.db.transaction import Transaction
from store.progress import Progress
from store.support.workers import DaskCluster, Executor, Threads

if TYPE_CHECKING:
    from store.encoders.models import Encoder


@dataclass
class Context:
    url: str | None = field(repr=False)
    collection: str
    progress: Progress
    scheduler: str | None = None
    encoders: dict[tuple[str, str], "Encoder"] = field(default_factory=dict)

    @cached_property
    def database(self) -> Database:
        return Database(self.url, self.progress)

    @cached_property
    def executor(self) -> Executor:
        return DaskCluster(self.scheduler) if self.scheduler else Threads()

    @contextmanager
    def reading(self) -> Iterator[tuple[Transaction, Collection]]:
        with self.database.read() as transaction:
            yield transaction, require(transaction, self.collection)

    def close(self) -> None:
        for opened in ("database", "executor"):
            if opened in vars(self):
                vars(self).pop(opened).close()
