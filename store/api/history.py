"""What was loaded and changed, and by whom."""

from store.api.base import Base
from store.duplicates.results import Decision
from store.ingest.results import Load, RejectedRow, SourceSummary
from store.workflows.results import Edit


class HistoryMethods(Base):
    def edits(self, k: int = 50, *, skip: int = 0, after: int = 0) -> list[Edit]:
        """A page of the corrections, undoings and deletions, the newest first. `after` is a run's id."""
        from store.workflows.edits import read_edits

        with self._context.reading() as (transaction, collection):
            return read_edits(transaction, collection, k, skip, after)

    def decisions(self, k: int = 50, *, skip: int = 0) -> list[Decision]:
        """A page of the pairs that were marked as the same or different, the newest first."""
        from store.duplicates.marks import read_decisions

        with self._context.reading() as (transaction, collection):
            return read_decisions(transaction, collection, k, skip)

    def loads(self, k: int = 50, *, skip: int = 0) -> list[Load]:
        """A page of the ingests, the newest first."""
        from store.ingest.history import read_loads

        with self._context.reading() as (transaction, collection):
            return read_loads(transaction, collection, k, skip)

    def log_refusal(self, file_name: str, cause: str) -> None:
        """Adds a file that was refused to `loads`."""
        from store.ingest.history import log_refusal

        log_refusal(self._context, file_name, cause)

    def remove_load(self, run_id: int, *, yes: bool = False) -> int:
        """Deletes the documents that a load added, which needs `yes`. Those that it only updated stay."""
        from store.admin.deletion import remove_load

        return remove_load(self._context, run_id, yes=yes)

    def source_summaries(self) -> list[SourceSummary]:
        """Each source with its number of documents and of rejected rows, the largest first."""
        from store.ingest.history import read_sources

        with self._context.reading() as (transaction, collection):
            return read_sources(transaction, collection)

    def rejects(self, source: str, k: int | None = None) -> list[RejectedRow]:
        """The rows that the last load of a source set aside."""
        from store.ingest.history import read_rejects

        with self._context.reading() as (transaction, collection):
            return read_rejects(transaction, collection, source, k)
