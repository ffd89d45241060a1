"""`Store`, the one public object. Each method imports its job, so that a command loads only its own."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from store.errors import StoreError, UsageError, require_positive
from store.progress import Progress
from store.results import (
    Band,
    Classification,
    Clustering,
    DocumentWords,
    Duplicates,
    DuplicateSettings,
    ExportResult,
    IngestResult,
    LabelledCalibration,
    Match,
    Outlier,
    Pair,
    Prediction,
    ReembedResult,
    RunResult,
    SqlResult,
    Status,
    Topic,
    TopicDetail,
    Trending,
    WordCount,
)

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence
    from datetime import date
    from os import PathLike

    from store.readers.sources import Source


class Filters(TypedDict, total=False):
    where: Sequence[str]
    topic: int | None
    since: date | str | None
    until: date | str | None


class Store:
    """One collection in one database. Methods mirror the commands, and take their options."""

    def __init__(
        self,
        url: str | None = None,
        collection: str = "default",
        *,
        scheduler: str | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Without `url` or STORE_DATABASE_URL, the embedded server is used."""
        from store.context import Context

        if not collection.strip() or len(collection) > 200 or not collection.isprintable():
            raise UsageError("A collection's name has 1 to 200 printable characters.")
        self._context = Context(url, collection, progress or Progress(), scheduler)

    @property
    def collection(self) -> str:
        return self._context.collection

    def close(self) -> None:
        self._context.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Documents

    def run(
        self,
        *sources: Source,
        threshold: float | None = None,
        topics: int | None = None,
        **options: Any,
    ) -> RunResult:
        """Ingests, then brings duplicates, topics and outliers up to date with their last settings."""
        from store.operations.run import run
        from store.readers.options import IngestOptions

        return run(self._context, sources, IngestOptions(**options), threshold, topics)

    def ingest(self, *sources: Source, **options: Any) -> IngestResult:
        """A source is a path, an iterable of dicts or strings, or a data frame. See IngestOptions."""
        from store.operations.ingest.pipeline import ingest
        from store.readers.options import IngestOptions

        return ingest(self._context, sources, IngestOptions(**options))

    def export(
        self,
        path: str | PathLike[str] | None = None,
        *,
        format: str | None = None,
        columns: Sequence[str] = (),
        unique: bool = False,
        one_per_group: bool = False,
        **filters: Unpack[Filters],
    ) -> ExportResult:
        from store.db.filters import Filter
        from store.operations.export import export

        return export(
            self._context,
            path,
            file_format=format,
            columns=columns,
            unique=unique,
            one_per_group=one_per_group,
            chosen=Filter(**filters),
        )

    def delete(
        self, *ids: str, where: Sequence[str] = (), block: bool = False, yes: bool = False
    ) -> int:
        from store.operations.deletion import delete
        from store.readers.options import listed

        return delete(self._context, list(map(str, ids)), listed(where), block=block, yes=yes)

    def drop(self, collection: str, *, yes: bool = False) -> int:
        from store.operations.deletion import drop

        return drop(self._context, collection, yes=yes)

    def reembed(
        self,
        model: str | None = None,
        *,
        strip: Sequence[str] | None = None,
        clean: bool | None = None,
        yes: bool = False,
    ) -> ReembedResult:
        from store.operations.reembed import reembed
        from store.readers.options import listed

        return reembed(
            self._context, model, None if strip is None else listed(strip), clean, yes=yes
        )

    # Duplicates

    def find_dupes(
        self,
        threshold: float = 0.95,
        *,
        within: str | None = None,
        within_days: float | None = None,
        dry_run: bool = False,
        limit: int | None = None,
    ) -> Duplicates:
        """Stores every group. With `limit`, returns only the largest, each with a few members."""
        from store.operations.analyse import checked_settings, find_duplicates

        return find_duplicates(
            self._context,
            checked_settings(self._context, DuplicateSettings(threshold, within, within_days)),
            dry_run=dry_run,
            limit=limit,
        )

    def pairs(
        self,
        threshold: float = 0.95,
        *,
        within: str | None = None,
        within_days: float | None = None,
        against: str | None = None,
    ) -> Iterator[Pair]:
        from store.operations.pairs import stream_pairs

        return stream_pairs(
            self._context, DuplicateSettings(threshold, within, within_days), against
        )

    def calibrate(self, examples: int = 2) -> list[Band]:
        from store.operations.calibrate import bands

        require_positive("--examples", examples)
        return bands(self._context, examples)

    def calibrate_labelled(self, path: str | PathLike[str]) -> LabelledCalibration:
        from store.operations.calibrate import score_labelled

        return score_labelled(self._context, path)

    # Search

    def search(
        self,
        text: str,
        k: int = 10,
        *,
        threshold: float | None = None,
        show: Sequence[str] = (),
        exact: bool = False,
        hybrid: bool = False,
        **filters: Unpack[Filters],
    ) -> list[Match]:
        from store.db.filters import Filter
        from store.operations.search import Query, search

        return search(
            self._context, text, Query(k, threshold, show, exact, Filter(**filters)), hybrid=hybrid
        )

    def neighbours(
        self,
        id: str,
        k: int = 10,
        *,
        threshold: float | None = None,
        show: Sequence[str] = (),
        exact: bool = False,
        **filters: Unpack[Filters],
    ) -> list[Match]:
        from store.db.filters import Filter
        from store.operations.search import Query, neighbours

        return neighbours(
            self._context, str(id), Query(k, threshold, show, exact, Filter(**filters))
        )

    neighbors = neighbours

    # Topics

    def cluster(
        self,
        topics: int | None = None,
        *,
        method: str = "auto",
        fresh: bool = False,
        dry_run: bool = False,
    ) -> Clustering:
        from store.algorithms.topics.fit import Settings
        from store.operations.analyse import cluster

        return cluster(self._context, Settings(topics, method), fresh=fresh, dry_run=dry_run)

    def topics(self) -> list[Topic]:
        from store.analyses.topics.results import read_topics, require_topics

        with self._context.reading() as (transaction, collection):
            require_topics(transaction, collection)
            return read_topics(transaction, collection)

    def topic(self, topic_id: int) -> TopicDetail:
        from store.analyses.topics.results import read_detail

        with self._context.reading() as (transaction, collection):
            return read_detail(transaction, collection, topic_id)

    def trending(self, days: int = 7, *, where: Sequence[str] = ()) -> Trending:
        from store.analyses.topics.results import require_topics
        from store.db.filters import Filter
        from store.operations.trends import trending

        require_positive("--window", days)
        with self._context.reading() as (transaction, collection):
            require_topics(transaction, collection)
            return trending(transaction, collection, days, Filter(where))

    def rename_topic(self, topic_id: int, name: str) -> None:
        from store.operations.corrections import rename

        rename(self._context, topic_id, name)

    def merge_topics(self, kept: int, *others: int) -> None:
        from store.operations.corrections import merge

        merge(self._context, kept, others)

    def hide_topic(self, topic_id: int, *, undo: bool = False) -> None:
        from store.operations.corrections import hide

        hide(self._context, topic_id, hidden=not undo)

    # Analysis

    def label(self, id: str, label: str) -> None:
        from store.operations.labels import set_label

        set_label(self._context, str(id), label)

    def classify(self, text: str, *, method: str = "linear") -> Prediction:
        from store.operations.classify import classify_text

        return classify_text(self._context, text, method)

    def classify_all(self, *, method: str = "linear", dry_run: bool = False) -> Classification:
        """Fills `store.predictions`."""
        from store.operations.classify import classify_all

        return classify_all(self._context, method, dry_run=dry_run)

    def outliers(self, k: int = 10, *, dry_run: bool = False) -> list[Outlier]:
        from store.operations.analyse import find_outliers

        require_positive("-k", k)
        return find_outliers(self._context, k, dry_run=dry_run)

    def word_matrix(
        self, *, keep_stop_words: bool = False, **filters: Unpack[Filters]
    ) -> Iterator[DocumentWords]:
        from store.db.filters import Filter
        from store.operations.word_counts import matrix

        with self._context.reading() as (transaction, collection):
            yield from matrix(transaction, collection, Filter(**filters), keep_stop_words)

    def words(
        self, *, keep_stop_words: bool = False, **filters: Unpack[Filters]
    ) -> list[WordCount]:
        from store.operations.word_counts import frequencies

        return frequencies(
            row.counts for row in self.word_matrix(keep_stop_words=keep_stop_words, **filters)
        )

    def plot_words(self, counts: Sequence[WordCount], path: str | PathLike[str]) -> None:
        from store.operations.word_plot import plot

        plot(counts, Path(path), self._context.progress)

    def compare(
        self, *texts: str, metric: str = "embedding", model: str | None = None
    ) -> list[list[float]]:
        """The similarity matrix. Needs no database."""
        from store.operations.compare import compare

        return compare(self._context, texts, metric, model)

    def report(self, path: str | PathLike[str]) -> Path:
        from store.operations.report.page import write_report

        return write_report(self._context, Path(path))

    # The database

    def status(self) -> Status:
        from store.operations.status import status

        return status(self._context)

    def sql(
        self,
        query: str,
        parameters: Sequence[Any] | Mapping[str, Any] | None = None,
        *,
        write: bool = False,
    ) -> SqlResult:
        """`parameters` fill psycopg placeholders: %s or %(name)s."""
        from store.db.user_sql import run_sql

        return run_sql(self._context.database, query, parameters, write=write)

    def url(self) -> str:
        """For psql and psycopg. Starts and sets up the embedded server if need be."""
        database = self._context.database
        if database.embedded:
            database.prepare()
        return database.url()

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
        self._context.database.prepare(upgrade=True)

    def backup(self, path: str | PathLike[str]) -> None:
        from store.operations.backup import backup

        backup(self._context, Path(path))

    def restore(self, path: str | PathLike[str]) -> None:
        from store.operations.backup import restore

        restore(self._context, Path(path))
