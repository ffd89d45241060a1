"""`Store`, the one public object. Each method imports its job, so that a command loads only its own."""

from __future__ import annotations

import datetime
from copy import copy
from dataclasses import fields
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Protocol, Self

from store.admin.results import CollectionStatus, SqlResult, Status
from store.analysis.results import Correction
from store.classify.results import Classification, Prediction
from store.documents.results import Boilerplate, Document, ExportResult, Listing, ReembedResult
from store.duplicates.results import (
    Band,
    Duplicates,
    DuplicateSettings,
    LabelledCalibration,
    LikelyDuplicate,
    Pair,
)
from store.errors import StoreError, UsageError, require_choice, require_positive
from store.explore.results import Connections, Outline, Overview
from store.ingest.results import IngestResult, Preview
from store.map.results import Map
from store.outliers.results import Outlier
from store.progress import Progress
from store.readers.options import IngestOptions, listed
from store.search.results import Match
from store.tags.results import Tag
from store.topics.results import Breakdown, Clustering, Topic, TopicDetail, Trending
from store.words.results import DocumentWords, WordCount
from store.workflows.results import Check, RunResult

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence
    from os import PathLike

    from store.context import Context
    from store.readers.sources import Source


# A date, a time, or either in ISO 8601.
Day = datetime.date | str


class TextEncoder(Protocol):
    def encode(self, texts: list[str], /) -> Any:
        """A row of numbers for each text."""


def _ingest_options(arguments: Mapping[str, Any]) -> IngestOptions:
    names = arguments.keys() & {field.name for field in fields(IngestOptions)}
    return IngestOptions(**{name: arguments[name] for name in names})


def _checked_name(collection: str) -> str:
    if not collection.strip() or len(collection) > 200 or not collection.isprintable():
        raise UsageError("A collection's name has 1 to 200 printable characters.")
    return collection


class Store:
    """One collection in one database. Methods mirror the commands, and take their options.

    Several methods take the same filters. `where` holds "KEY=VALUE" or "KEY!=VALUE" tests of
    metadata, `topic` is a topic's id or 0 for none, `tag` a tag's name,
    `since` is the first date to include and `until` the first to
    leave out. With `dry_run`, a method returns its result and stores nothing.

    Threads may share a Store, which opens at most eleven connections.
    """

    def __init__(
        self,
        url: str | None = None,
        collection: str = "default",
        *,
        scheduler: str | None = None,
        progress: Progress | None = None,
        encoder: TextEncoder | None = None,
        read_only: bool = False,
    ) -> None:
        """Connects at first use. Without `url` or STORE_DATABASE_URL, to the embedded server.

        `scheduler` is the address of a Dask cluster to embed and compare on. `progress` is told what
        long operations are doing. `encoder` is a model of your own, such as a SentenceTransformer.
        With `read_only`, the database refuses whatever would change it.
        """
        from store.context import Context

        self._context = Context(
            url,
            _checked_name(collection),
            progress or Progress(),
            scheduler,
            encoder,
            read_only=read_only,
        )

    @property
    def collection(self) -> str:
        """The name of the collection."""
        return self._context.collection

    @property
    def read_only(self) -> bool:
        """Whether it was opened so that it can change nothing."""
        return self._context.is_read_only

    def collections(self) -> list[str]:
        """The names of the database's collections."""
        from store.db.collections import all_collections

        with self._context.database.read() as transaction:
            return [collection.name for collection in all_collections(transaction)]

    def for_collection(self, name: str, progress: Progress | None = None) -> Self:
        """Another collection of the same database. The two share their connections and loaded models."""
        other = copy(self)
        other._context = self._context.for_collection(_checked_name(name), progress)
        return other

    def close(self) -> None:
        """Closes the connections. The Store opens them again if it is used."""
        self._context.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _upgraded(self, dry_run: bool = False) -> Context:
        """For an analysis, which needs the texts prepared by today's rules."""
        from store.documents.reembed import upgrade_rules

        if not dry_run:
            upgrade_rules(self._context)
        return self._context

    # Documents

    def run(
        self,
        *sources: Source,
        threshold: float | None = None,
        topics: int | None = None,
        text: str | Sequence[str] = (),
        id: str | None = None,
        no_id: bool = False,
        date: str | None = None,
        label: str | None = None,
        vector: str | None = None,
        exclude: str | Sequence[str] = (),
        keep: str | Sequence[str] = (),
        source: str | None = None,
        id_prefix: str | None = None,
        replace: bool = False,
        prune: bool = False,
        yes: bool = False,
        input_format: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        date_format: str | None = None,
        query: str | None = None,
        source_db: str | None = None,
        sample: int | None = None,
        model: str | None = None,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
        strip: str | Sequence[str] = (),
        no_clean: bool = False,
        no_index: bool = False,
        dry_run: bool = False,
    ) -> RunResult:
        """Ingests any sources, then brings duplicates, topics and outliers up to date.

        Predictions are renewed too, once they have been asked for. `threshold` and `topics` default to
        those of the last run. The other options are those of `ingest`.
        """
        options = _ingest_options(locals())
        from store.workflows.run import run

        return run(self._context, sources, options, threshold, topics)

    def ingest(
        self,
        *sources: Source,
        text: str | Sequence[str] = (),
        id: str | None = None,
        no_id: bool = False,
        date: str | None = None,
        label: str | None = None,
        vector: str | None = None,
        exclude: str | Sequence[str] = (),
        keep: str | Sequence[str] = (),
        source: str | None = None,
        id_prefix: str | None = None,
        replace: bool = False,
        prune: bool = False,
        yes: bool = False,
        input_format: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        date_format: str | None = None,
        query: str | None = None,
        source_db: str | None = None,
        sample: int | None = None,
        model: str | None = None,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
        strip: str | Sequence[str] = (),
        no_clean: bool = False,
        no_index: bool = False,
        dry_run: bool = False,
    ) -> IngestResult:
        """Stores documents and their embeddings.

        A source remembers its column options, so they are needed only the first time.

        Args:
            sources: Paths, "-" for standard input, iterables of dicts or strings, or data frames.
            text: The column with the text, or several to join.
            id: The column with the id. The same id updates a document.
            no_id: Make ids from the content, even if there is an id column.
            date: The column with the date, or "" for none.
            label: The column with labels for `classify` to learn from.
            vector: The column with your own vectors, in place of a model's.
            exclude: Columns to keep out of the metadata.
            keep: Columns to store although their names suggest a password or a key.
            source: The source's name. By default, the file's.
            id_prefix: Put before every id.
            replace: Allow overwriting many stored texts with unrelated ones.
            prune: Delete this source's documents that it no longer has.
            yes: Prune even more than a tenth of the source.
            input_format: The kind of file, where its extension does not say.
            sheet: The sheet of a workbook.
            encoding: Such as "cp949". By default it is detected.
            date_format: "day-first", "month-first", "year-first" or a `strptime` pattern.
            query: A SELECT to read, in place of `sources`.
            source_db: The URL where `query` runs. By default, the store's own database.
            sample: Store only this many rows, chosen at random.
            model: The model of a new collection.
            query_prefix: Put before a search's text, for a model that expects it.
            document_prefix: Put before each document's text, likewise.
            strip: Regular expressions whose matches are removed before embedding.
            no_clean: Keep markup and boilerplate.
            no_index: Leave the search index to a later ingest.
            dry_run: Count and preview, and store nothing.
        """
        options = _ingest_options(locals())
        from store.ingest.pipeline import ingest

        return ingest(self._context, sources, options)

    def preview(
        self,
        path: str | PathLike[str],
        *,
        source: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> Preview:
        """A file's first rows, and the columns that `ingest` would choose. It reads no more of the file."""
        options = _ingest_options(locals())
        from store.ingest.preview import preview

        return preview(self._context, path, options)

    def sources(self) -> list[str]:
        """The names of the sources that were ingested. A collection that does not exist has none."""
        from store.db import collections, sources

        with self._context.database.read() as transaction:
            collection = collections.find(transaction, self.collection)
            return sorted(sources.by_name(transaction, collection)) if collection else []

    def documents(
        self,
        k: int | None = None,
        *,
        after: str | None = None,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> list[Document]:
        """The documents that pass the filters, in the order in which they were first stored.

        For a page at a time, give its size as `k`, and the last id of the page before as `after`.
        """
        from store.db.filters import Filter
        from store.documents.listing import page

        return page(
            self._context,
            Filter(where, topic, since, until, tag),
            k,
            None if after is None else str(after),
        )

    def get(self, id: str) -> Document:
        """One document. Raises `NotFound` if there is none with this id."""
        from store.documents.listing import get

        return get(self._context, str(id))

    def export(
        self,
        path: str | PathLike[str] | None = None,
        *,
        format: str | None = None,
        columns: Sequence[str] = (),
        unique: bool = False,
        one_per_group: bool = False,
        mask: bool = False,
        ids: Sequence[str] | None = None,
        duplicates_of: str | None = None,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> ExportResult:
        """Writes documents to `path`, or to standard output, in the `format` that its extension names.

        `unique` leaves out word-for-word copies, and `one_per_group` all near-duplicates. `mask` hides
        e-mail addresses and phone, card, bank and national id numbers. `ids` and `duplicates_of` choose
        documents as in `browse`.
        """
        from store.db.filters import Filter
        from store.documents.export import export

        return export(
            self._context,
            path,
            file_format=format,
            columns=columns,
            unique=unique,
            one_per_group=one_per_group,
            chosen=Filter(where, topic, since, until, tag, ids, duplicates_of),
            mask=mask,
        )

    def delete(
        self, *ids: str, where: str | Sequence[str] = (), block: bool = False, yes: bool = False
    ) -> int:
        """Deletes documents by id or by `where`, which needs `yes`, and returns how many.

        `block` also keeps them out of later ingests.
        """
        from store.admin.deletion import delete

        if any(isinstance(id_, list | tuple | set) for id_ in ids):
            raise UsageError("Give each id as an argument of its own: delete(*ids).")
        return delete(self._context, list(map(str, ids)), listed(where), block=block, yes=yes)

    def drop(self, collection: str, *, yes: bool = False) -> int:
        """Deletes the named collection, which needs `yes`, and returns how many documents it had."""
        from store.admin.deletion import drop

        return drop(self._context, collection, yes=yes)

    def reembed(
        self,
        model: str | None = None,
        *,
        strip: Sequence[str] | None = None,
        clean: bool | None = None,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
        yes: bool = False,
    ) -> ReembedResult:
        """Switches the model, its prefixes, the `strip` patterns or the cleaning. None changes nothing.

        Discarding vectors that you supplied needs `yes`.
        """
        from store.documents.reembed import reembed

        return reembed(
            self._context,
            model,
            None if strip is None else listed(strip),
            clean,
            query_prefix=query_prefix,
            document_prefix=document_prefix,
            yes=yes,
        )

    def boilerplate(
        self, *, keep: str | Sequence[str] = (), ignore: str | Sequence[str] = ()
    ) -> list[Boilerplate]:
        """The recurring text that the model does not see.

        `keep` turns the pieces with these ids back on, and `ignore` off again. The documents that
        have them are embedded again.
        """
        from store.documents.boilerplate import boilerplate

        return boilerplate(self._context, listed(keep), listed(ignore))

    # A live store

    def create(
        self,
        model: str | None = None,
        *,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
        strip: str | Sequence[str] = (),
        no_clean: bool = False,
    ) -> bool:
        """Makes the collection, empty, for `store.add` to fill from SQL. False if it exists already."""
        options = _ingest_options(locals())
        from store.ingest.target import create_empty

        return create_empty(self._context, options)

    def follow(
        self,
        table: str,
        *,
        text: str | Sequence[str] = (),
        id: str | None = None,
        date: str | None = None,
        label: str | None = None,
        vector: str | None = None,
        exclude: str | Sequence[str] = (),
        keep: str | Sequence[str] = (),
        only: str | None = None,
        source: str | None = None,
        id_prefix: str | None = None,
        replace: bool = False,
        yes: bool = False,
        date_format: str | None = None,
        model: str | None = None,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
        strip: str | Sequence[str] = (),
        no_clean: bool = False,
        dry_run: bool = False,
    ) -> IngestResult:
        """Loads a table of the same database, and installs triggers that queue its changes for `worker`.

        The options are those of `ingest`, and are remembered. `only` is an SQL condition that a row has to
        pass. `yes` erases what is kept of deleted rows in case they come back.
        """
        options = _ingest_options(locals())
        from store.live.follow import follow

        return follow(self._context, table, options)

    def unfollow(self, table: str) -> int:
        """Applies deletions and edits, removes the triggers, and keeps the documents.

        Returns how many changes were never applied, such as new rows.
        """
        from store.live.follow import unfollow

        return unfollow(self._context, table)

    def worker(
        self,
        every: str = "15m",
        *,
        once: bool = False,
        yes: bool = False,
        all_collections: bool = False,
        stop: Event | None = None,
    ) -> None:
        """Applies queued changes as they come, and refreshes the analyses at intervals, until `stop` is set.

        It works on this collection, or on `all_collections`. `once` does one round and returns.
        With `yes`, nothing is kept of deleted rows. The log goes to `progress`.
        """
        from store.live.worker import Worker
        from store.support.periodic import seconds

        worker = Worker(
            self._context,
            seconds("--every", every),
            yes=yes,
            all_collections=all_collections,
            stop=stop or Event(),
        )
        self._context.database.prepare()
        worker.run_once() if once else worker.run()

    def check(
        self,
        text: str,
        k: int = 100,
        *,
        threshold: float | None = None,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> Check:
        """A new text's duplicates, likely originals, topic, tags and label. The text is not stored.

        It lists up to `k` duplicates, at the `threshold` of the last `find_dupes` unless one is given.
        The filters choose the documents that it is compared with.
        """
        from store.db.filters import Filter
        from store.workflows.check import check

        return check(self._context, text, k, threshold, Filter(where, topic, since, until, tag))

    def warm_up(self) -> None:
        """Loads what `check` and `search` keep in memory, so that their first calls are quick too."""
        from store.workflows.check import warm_up

        warm_up(self._context)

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
        """Groups the documents whose cosine similarity is at least `threshold`, and stores the groups.

        `within` compares only documents with the same value of that key, and `within_days` only those
        that close in time. With `limit`, only the largest groups are returned, each with a few members.
        """
        from store.duplicates.finding import checked_settings, find_duplicates

        settings = checked_settings(
            self._context, DuplicateSettings(threshold, within, within_days)
        )
        return find_duplicates(self._upgraded(dry_run), settings, dry_run=dry_run, limit=limit)

    def pairs(
        self,
        threshold: float = 0.95,
        *,
        within: str | None = None,
        within_days: float | None = None,
        against: str | None = None,
    ) -> Iterator[Pair]:
        """Every pair that `find_dupes` would compare, or those shared with the collection `against`."""
        from store.duplicates.pairs import stream_pairs

        return stream_pairs(
            self._context, DuplicateSettings(threshold, within, within_days), against
        )

    def calibrate(self, examples: int = 2) -> list[Band]:
        """For each band of similarity: how many duplicates it would find, and some real pairs."""
        from store.duplicates.calibrate import bands

        require_positive("--examples", examples)
        return bands(self._context, examples)

    def calibrate_labelled(self, path: str | PathLike[str] | None = None) -> LabelledCalibration:
        """Scores each threshold on a file with the columns text_a, text_b and label, or else on the marked pairs."""
        from store.duplicates.calibrate import score_labelled, score_marked

        return score_marked(self._context) if path is None else score_labelled(self._context, path)

    def likely_duplicates(
        self,
        limit: int | None = None,
        *,
        within: str | None = None,
        within_days: float | None = None,
        dry_run: bool = False,
    ) -> list[LikelyDuplicate]:
        """Stores up to five likely older originals of each document, and returns the best `limit` pairs."""
        from store.duplicates.finding import checked_settings, find_likely

        require_positive("-k", limit)
        settings = checked_settings(
            self._context, DuplicateSettings(within=within, within_days=within_days)
        )
        return find_likely(self._upgraded(dry_run), settings, limit, dry_run=dry_run)

    def mark(self, id: str, other: str, *, same: bool | None) -> None:
        """Records that two documents are duplicates, or are not. None withdraws the decision."""
        from store.duplicates.marks import mark

        mark(self._context, str(id), str(other), same)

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
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> list[Match]:
        """The `k` documents closest in meaning to a text, none below `threshold`.

        `show` names metadata to return with each, `exact` scans every vector even if there is an index,
        and `hybrid` also ranks by exact words.
        """
        from store.db.filters import Filter
        from store.search.queries import Query, search

        return search(
            self._context,
            text,
            Query(k, threshold, show, exact, Filter(where, topic, since, until, tag)),
            hybrid=hybrid,
        )

    def neighbours(
        self,
        id: str,
        k: int = 10,
        *,
        threshold: float | None = None,
        show: Sequence[str] = (),
        exact: bool = False,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> list[Match]:
        """As `search`, for the documents closest to a stored one."""
        from store.db.filters import Filter
        from store.search.queries import Query, neighbours

        return neighbours(
            self._context,
            str(id),
            Query(k, threshold, show, exact, Filter(where, topic, since, until, tag)),
        )

    neighbors = neighbours

    # Topics

    def cluster(
        self,
        topics: int | None = None,
        *,
        method: str = "auto",
        namer: str | None = None,
        fresh: bool = False,
        dry_run: bool = False,
    ) -> Clustering:
        """Finds topics, exactly `topics` of them if given, and keeps the ids of those that remain.

        `method` is "auto", "kmeans" or "hdbscan". `fresh` starts over rather than carrying on.
        `namer` is "openai:MODEL", a chat model that names the topics from then on, or "none".
        """
        from store.topics.algorithms.fit import Settings
        from store.topics.clustering import cluster

        settings = Settings(topics, method)
        return cluster(self._upgraded(dry_run), settings, namer=namer, fresh=fresh, dry_run=dry_run)

    def topics(
        self,
        *,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> list[Topic]:
        """The topics that are shown, the largest first. With filters, their sizes among those documents."""
        from store.db.filters import Filter
        from store.topics.breakdown import topics_among
        from store.topics.queries import require_topics

        with self._context.reading() as (transaction, collection):
            require_topics(transaction, collection)
            return topics_among(transaction, collection, Filter(where, topic, since, until, tag))

    def breakdown(
        self,
        key: str,
        *,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> list[Breakdown]:
        """Each topic's documents by the values of a key, such as a product or a country."""
        from store.db.filters import Filter
        from store.topics.breakdown import breakdown
        from store.topics.queries import require_topics

        with self._context.reading() as (transaction, collection):
            require_topics(transaction, collection)
            return breakdown(transaction, collection, key, Filter(where, topic, since, until, tag))

    def topic(self, topic_id: int) -> TopicDetail:
        """One topic with its examples and history. Raises `NotFound` if there is none."""
        from store.topics.queries import read_detail

        with self._context.reading() as (transaction, collection):
            return read_detail(transaction, collection, topic_id)

    def trending(
        self,
        days: int | None = None,
        *,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> Trending:
        """The topics that are new, rising or falling in the last `days`, against as many days before.

        Without `days`, the data's span decides. `since` and `until` choose another period to look at.
        """
        from store.db.filters import Filter
        from store.topics.queries import require_topics
        from store.topics.trends import trending

        require_positive("--window", days)
        with self._context.snapshot() as (transaction, collection):
            require_topics(transaction, collection)
            return trending(transaction, collection, days, Filter(where, topic, since, until, tag))

    def rename_topic(self, topic_id: int, name: str) -> None:
        """Gives a topic a name that later runs keep. A blank name brings back a built-in one."""
        from store.topics.corrections import rename

        rename(self._context, topic_id, name)

    def merge_topics(self, kept: int, *others: int) -> None:
        """Moves the documents of the `others` into `kept`, and retires their ids."""
        from store.topics.corrections import merge

        merge(self._context, kept, others)

    def hide_topic(self, topic_id: int, *, undo: bool = False) -> None:
        """Takes a topic out of the views, or with `undo` shows it again."""
        from store.topics.corrections import hide

        hide(self._context, topic_id, hidden=not undo)

    def split_topic(self, topic_id: int, into: int = 2) -> list[Topic]:
        """Divides a topic for good, and returns the parts. The largest keeps the id."""
        from store.topics.corrections import split

        parts = split(self._context, topic_id, into).topic_ids
        return [topic for topic in self.topics() if topic.topic_id in parts]

    def move(self, *ids: str, to: int) -> int:
        """Puts documents and their copies in a topic for good. Returns how many those are."""
        from store.topics.corrections import move

        return move(self._context, list(map(str, ids)), to).documents

    def undo(self, run_id: int | None = None) -> Correction:
        """Takes back the last correction, answer or mark that is still in force, and returns it.

        With `run_id`, it refuses if the last one is another, as when someone else has changed something since.
        """
        from store.workflows.undo import undo

        return undo(self._context, run_id)

    # Tags

    def tag(
        self,
        name: str,
        *,
        like: str | Sequence[str] = (),
        include: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        ask: int = 0,
        refit: bool = True,
    ) -> Tag:
        """Makes or teaches a category of your own, and tags the documents again.

        `like` describes it, in place of any earlier description. `include` and `exclude` are the ids of
        documents that do and do not belong. The result has `ask` questions, the most useful first.
        Without `refit` the answers are only stored, and the other documents are tagged again later.
        """
        from store.tags.teaching import teach

        yes, no = (list(map(str, listed(ids))) for ids in (include, exclude))
        context = self._upgraded() if like or yes or no else self._context
        return teach(context, name, listed(like), yes, no, ask, refit=refit)

    def tags(self, *, refit: bool = True) -> list[Tag]:
        """The tags, the largest first. With `refit`, they are fitted again if the documents have changed."""
        from store.tags.teaching import current_tags

        return current_tags(self._context, refit=refit)

    def drop_tag(self, name: str) -> None:
        """Removes a tag and its answers."""
        from store.tags.teaching import drop

        drop(self._context, name)

    # Analysis

    def label(self, id: str, label: str) -> None:
        """Gives a document a label to learn from. A blank one removes its label."""
        from store.documents.labels import set_label

        set_label(self._context, str(id), label)

    def classify(self, text: str, *, method: str = "linear") -> Prediction:
        """Predicts the label of a text. `method` is "linear", or "nearest", which gives its reasons."""
        from store.classify.queries import classify_text

        return classify_text(self._context, text, method)

    def classify_all(self, *, method: str = "linear", dry_run: bool = False) -> Classification:
        """Fills `store.predictions` for the documents that have no label."""
        from store.classify.queries import classify_all

        return classify_all(self._upgraded(dry_run), method, dry_run=dry_run)

    def outliers(self, k: int = 10, *, dry_run: bool = False) -> list[Outlier]:
        """Scores every document into `store.outliers`, and returns the `k` strangest."""
        from store.outliers.analysis import find_outliers

        require_positive("-k", k)
        return find_outliers(self._upgraded(dry_run), k, dry_run=dry_run)

    def word_matrix(
        self,
        *,
        keep_stop_words: bool = False,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> Iterator[DocumentWords]:
        """The word counts of each document that passes the filters."""
        from store.db.filters import Filter
        from store.words.counts import matrix

        with self._context.reading() as (transaction, collection):
            yield from matrix(
                transaction, collection, Filter(where, topic, since, until, tag), keep_stop_words
            )

    def words(
        self,
        *,
        keep_stop_words: bool = False,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> list[WordCount]:
        """The words of the documents that pass the filters, the most frequent first."""
        from store.words.counts import frequencies

        return frequencies(
            row.counts
            for row in self.word_matrix(
                keep_stop_words=keep_stop_words,
                where=where,
                topic=topic,
                since=since,
                until=until,
                tag=tag,
            )
        )

    def plot_words(self, counts: Sequence[WordCount], path: str | PathLike[str]) -> None:
        """Draws counts from `words` as a bar chart, to a .png or .svg file."""
        from store.words.plot import plot

        plot(counts, Path(path), self._context.progress)

    def compare(
        self, *texts: str, metric: str = "embedding", model: str | None = None
    ) -> list[list[float]]:
        """The similarity of each text to each, by "embedding", "tfidf" or "jaccard". Needs no database."""
        from store.words.compare import compare

        return compare(self._context, texts, metric, model)

    def report(
        self,
        path: str | PathLike[str],
        *,
        mask: bool = True,
        texts: bool = True,
        all_texts: bool = False,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> Path:
        """Writes the stored results as one HTML page, and returns its absolute path.

        It holds a few quotes for each topic, or with `all_texts` every text, or without `texts` only counts
        and names. `mask` hides contact and payment details, handles, links and the names of people.
        """
        from store.db.filters import Filter
        from store.report.page import write_report

        if all_texts and not texts:
            raise UsageError("--all-texts does not go with --no-texts.")
        return write_report(
            self._context,
            Path(path),
            Filter(where, topic, since, until, tag),
            mask=mask,
            extent="all" if all_texts else "quotes" if texts else "none",
        )

    # Exploring. Only `draw_map` computes or stores anything.

    def outline(self) -> Outline:
        """The topics, tags and fields to filter by, and which results are out of date."""
        from store.explore.outline import outline

        return outline(self._context)

    def overview(
        self,
        by: str | Sequence[str] = (),
        *,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> Overview:
        """Counts the documents by topic and period, and compares the topics by each key in `by`."""
        from store.db.filters import Filter
        from store.explore.overview import overview

        with self._context.reading() as (transaction, collection):
            return overview(
                self._context,
                transaction,
                collection,
                listed(by),
                Filter(where, topic, since, until, tag),
            )

    def browse(
        self,
        k: int = 50,
        *,
        skip: int = 0,
        order: str = "newest",
        ids: Sequence[str] | None = None,
        duplicates_of: str | None = None,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> Listing:
        """A page of documents with their total, the "newest", "oldest", "typical" or "unusual" first.

        `ids` keeps only those documents, in that order. `duplicates_of` keeps one document's group.
        """
        from store.db.filters import Filter
        from store.explore.documents import ORDERS, browse

        require_choice("The order", order, ORDERS)
        chosen = Filter(where, topic, since, until, tag, ids, duplicates_of)
        with self._context.reading() as (transaction, collection):
            return browse(transaction, collection, chosen, order, k, skip)

    def connections(self, id: str) -> Connections:
        """A document's tags, the size of its duplicate group, and its likely originals."""
        from store.explore.documents import connections

        with self._context.reading() as (transaction, collection):
            return connections(transaction, collection, str(id))

    def duplicate_groups(
        self,
        k: int | None = 20,
        *,
        members: int | None = 4,
        skip: int = 0,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> Duplicates | None:
        """A page of the stored groups, the largest first, each with so many `members`. None before `find_dupes`."""
        from store.db.filters import Filter
        from store.explore.documents import groups

        with self._context.reading() as (transaction, collection):
            return groups(
                transaction, collection, Filter(where, topic, since, until, tag), k, skip, members
            )

    def pairs_to_review(
        self,
        k: int = 20,
        *,
        skip: int = 0,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> list[LikelyDuplicate]:
        """The stored likely duplicates that are neither decided nor in a group already, the best first."""
        from store.db.filters import Filter
        from store.explore.documents import pairs_to_review

        with self._context.reading() as (transaction, collection):
            return pairs_to_review(
                transaction, collection, Filter(where, topic, since, until, tag), k, skip
            )

    def draw_map(self, *, fresh: bool = False) -> None:
        """Gives a position to each document that has none. `run` then keeps that up. `fresh` moves them all."""
        from store.analysis import runner
        from store.map.analysis import POSITIONS

        runner.run(self._upgraded(), POSITIONS, None, lambda *_: None, fresh=fresh)

    def map(
        self,
        k: int = 8000,
        *,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> Map:
        """The stored positions of up to `k` documents."""
        from store.db.filters import Filter
        from store.map.queries import read_map

        with self._context.reading() as (transaction, collection):
            return read_map(transaction, collection, Filter(where, topic, since, until, tag), k)

    # The database

    def status(self) -> Status:
        """The server, its collections, and which of their results are out of date."""
        from store.admin.status import status

        return status(self._context)

    def describe(self) -> CollectionStatus:
        """This collection's part of `status`."""
        from store.admin.status import describe

        with self._context.reading() as (transaction, collection):
            return describe(transaction, collection)

    def sql(
        self,
        query: str,
        parameters: Sequence[Any] | Mapping[str, Any] | None = None,
        *,
        write: bool = False,
    ) -> SqlResult:
        """Runs a statement, read-only unless `write`. `parameters` fill placeholders: %s or %(name)s."""
        from store.admin.user_sql import run_sql

        return run_sql(self._context.database, query, parameters, write=write)

    def url(self) -> str:
        """For psql and psycopg. Starts and sets up the embedded server if need be."""
        database = self._context.database
        if database.embedded:
            database.prepare()
        return database.url()

    def listen(
        self, host: str | None = None, port: int | None = None, *, off: bool = False
    ) -> str | None:
        """Opens the embedded server on TCP, and returns the URL of a role that can only read the views.

        By default it listens where it did before, or else on 127.0.0.1:5433. `off` closes it again.
        A change restarts the server.
        """
        from store.admin.listen import listen, stop_listening

        if not off:
            return listen(self._context, host, port)
        if host or port:
            raise UsageError("--off takes no --host or --port.")
        stop_listening(self._context)
        return None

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
        """Brings the database's schema up to this release's."""
        self._context.database.prepare(upgrade=True)

    def backup(self, path: str | PathLike[str]) -> None:
        """Saves every collection to a new file."""
        from store.admin.backup import backup

        backup(self._context, Path(path))

    def restore(self, path: str | PathLike[str]) -> None:
        """Loads a backup into a database that has no collections."""
        from store.admin.backup import restore

        restore(self._context, Path(path))
