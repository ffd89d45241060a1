"""Gathers what the report shows, from the stored results."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from store.analyses.duplicates.results import read_duplicates
from store.analyses.outliers import read_outliers
from store.analyses.topics.results import count_hidden, read_details
from store.context import Context
from store.db import stored_results
from store.db.collections import Collection
from store.db.filters import Filter
from store.db.transaction import Transaction
from store.errors import EmptyError
from store.operations import calibrate, status, word_counts
from store.operations.report.layout import Map, draw_map
from store.operations.trends import trending
from store.results import (
    Band,
    CollectionStatus,
    Duplicates,
    Outlier,
    TopicDetail,
    Trending,
    WordCount,
)

_GROUPS = 12
_OUTLIERS = 15
_WORDS = 40
_DOCUMENTS_FOR_WORDS = 20_000  # the commonest words are stable long before this
_MOST_PERIODS = 60  # bars that fit a topic's chart
_EXACT_BANDS_UP_TO = 4000  # lower than for `calibrate`, to keep the report quick


@dataclass(frozen=True)
class Timeline:
    days_per_period: int
    starts: list[date]
    counts: dict[int, list[int]]


@dataclass(frozen=True)
class Content:
    status: CollectionStatus
    topics: list[TopicDetail]
    hidden: int
    map: Map | None
    timeline: Timeline | None
    trending: Trending | None
    duplicates: Duplicates | None
    bands: list[Band]
    outliers: list[Outlier]
    words: list[WordCount]
    documents_for_words: int


def gather(context: Context) -> Content:
    bands, rising = [], None
    with suppress(EmptyError):
        bands = calibrate.bands(context, 2, exact_up_to=_EXACT_BANDS_UP_TO)
    with context.snapshot() as (transaction, collection):
        with suppress(EmptyError):
            rising = trending(transaction, collection, None, Filter())
        topics = list(read_details(transaction, collection).values())
        has_duplicates = stored_results.find(transaction, collection, "duplicates")
        summary = status.describe(transaction, collection)
        step = max(1, -(-summary.documents // _DOCUMENTS_FOR_WORDS))
        sample = list(word_counts.matrix(transaction, collection, Filter(), False, step))
        return Content(
            summary,
            topics,
            count_hidden(transaction, collection),
            draw_map(transaction, collection, {d.topic.topic_id: d.topic.theme_id for d in topics}),
            _timeline(transaction, collection),
            rising,
            read_duplicates(transaction, collection, _GROUPS) if has_duplicates else None,
            bands,
            read_outliers(transaction, collection, _OUTLIERS),
            word_counts.frequencies(row.counts for row in sample)[:_WORDS],
            len(sample),
        )


def _timeline(transaction: Transaction, collection: Collection) -> Timeline | None:
    """Equal periods that end before the last day, which is unfinished."""
    rows = transaction.rows(
        "select topic_id, day, documents from topic_trends where collection = %(name)s and day <= current_date",
        name=collection.name,
    )
    days = [row["day"] for row in rows]
    if len(set(days)) < 2:
        return None
    end, span = max(days), (max(days) - min(days)).days
    length = 1 if span <= _MOST_PERIODS else 7 * -(-span // (7 * _MOST_PERIODS))
    periods = span // length
    counts: dict[int, list[int]] = defaultdict(lambda: [0] * periods)
    for row in rows:
        ago = ((end - row["day"]).days - 1) // length
        if 0 <= ago < periods:
            counts[row["topic_id"]][periods - 1 - ago] += row["documents"]
    return Timeline(
        length,
        [end - timedelta(days=length * (periods - at)) for at in range(periods)],
        dict(counts),
    )
