"""What an ingest and its preview return."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime


@dataclass
class IngestResult:
    """From `added` to `not_sampled`, the counts add up to `read`."""

    collection: str
    model: str = ""
    read: int = 0
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    blank: int = 0
    set_aside: int = 0
    blocked: int = 0
    not_sampled: int = 0
    pruned: int = 0
    # For a dry run: the sources' stored documents that no row of the input stands for.
    missing: int = 0
    # Of those updated, how many had a text and now have none.
    emptied: int = 0
    embedded: int = 0
    without_vector: int = 0
    replaced_characters: int = 0
    unreadable_dates: int = 0
    changed_anything: bool = False
    columns: dict[str, str] = field(default_factory=dict)
    # Columns that were not stored because their names suggest a password or a key.
    left_out: list[str] = field(default_factory=list)
    first_rejects: list[str] = field(default_factory=list)
    # Files of a folder or an archive. Their rows are in none of the counts.
    unreadable_files: list[str] = field(default_factory=list)
    # Values whose UTF-8 had been encoded twice.
    repaired_values: int = 0
    preview: list[str] = field(default_factory=list)
    estimated_seconds: float | None = None

    @property
    def counts(self) -> dict[str, int]:
        return {name: value for name, value in vars(self).items() if type(value) is int and value}

    @property
    def is_incomplete(self) -> bool:
        return bool(self.set_aside or self.unreadable_files)


@dataclass(frozen=True)
class Preview:
    """The start of a file, and the columns that an ingest would use."""

    columns: list[str]
    rows: list[list[str]]
    # Empty if it is not clear which holds the text.
    text: list[str]
    id: str | None
    date: str | None
    excluded: list[str]
    # False for documents such as PDFs, and for several tables at once.
    has_choice: bool
    note: str | None
    # For a workbook: the sheet that was read, and all that have rows.
    sheet: str | None = None
    sheets: Sequence[str] = ()
    # The stored sources that have the same columns.
    similar_sources: Sequence[str] = ()


@dataclass(frozen=True)
class Load:
    """One ingest."""

    run_id: int
    at: datetime
    author: str | None
    name: str
    # As in `store.runs`, or "refused" or "removed".
    status: str
    error: str | None
    # The counts of its `IngestResult` that are not 0.
    counts: dict[str, int]
    # The rows that it has not stored. None once it, or a later load of its source, has finished.
    left: int | None
    # Whether `remove_load` has something to delete.
    has_added: bool


@dataclass(frozen=True)
class SourceSummary:
    name: str
    documents: int
    rejects: int


@dataclass(frozen=True)
class RejectedRow:
    line: int
    reason: str
    raw: str
