"""What `status` and `sql` return."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class RunRecord:
    """The latest run of one command."""

    kind: str
    status: str
    started_at: datetime
    error: str | None


@dataclass(frozen=True)
class FollowedTable:
    """A table that a collection follows."""

    table: str
    # How many changes are held back because it is paused.
    held: int
    # What is wrong, such as a dropped column, and whether changes are held back because of it.
    problem: str | None
    is_paused: bool


@dataclass(frozen=True)
class Backlog:
    """The changes that a worker has yet to apply to a collection: a row of `store.backlog`."""

    pending: int
    failed: int
    oldest_at: datetime | None
    held: int
    problem: str | None
    compared_at: datetime | None


@dataclass(frozen=True)
class CollectionStatus:
    """A collection's size and model, and the commands whose results are out of date."""

    collection: str
    documents: int
    vectors: int
    rejects: int
    labelled: int
    duplicates: int
    topics: int
    model: str
    dimensions: int | None
    is_indexed: bool
    # By command: the options of its last stored run.
    settings: dict[str, dict[str, Any]]
    out_of_date: list[str]
    last_runs: list[RunRecord]
    follows: list[FollowedTable]
    backlog: Backlog


@dataclass(frozen=True)
class Status:
    """The server and its collections."""

    server: str
    postgres_version: str
    pgvector_version: str
    collections: list[CollectionStatus]


@dataclass(frozen=True)
class SqlResult:
    """A statement's rows, and the server's status line, such as `UPDATE 3`."""

    columns: list[str]
    rows: list[tuple[Any, ...]]
    status: str
