"""`find-dupes`, `cluster` and `outliers`: run an analysis, and read its result."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from store.algorithms.topics.fit import Settings as TopicSettings
from store.analyses import runner
from store.analyses.base import Analysis, ResultT, SettingsT
from store.analyses.duplicates import analysis as duplicates
from store.analyses.duplicates import likely
from store.analyses.duplicates.documents import checked
from store.analyses.duplicates.results import read_duplicates
from store.analyses.outliers import OUTLIERS, read_outliers
from store.analyses.topics.analysis import TOPICS
from store.analyses.topics.results import read_clustering, read_topics
from store.analyses.topics.small_change import Kept
from store.analyses.topics.storage import Found
from store.context import Context
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.operations import namer as naming
from store.operations.reembed import upgrade_rules
from store.results import Clustering, Duplicates, DuplicateSettings, Event, LikelyDuplicate, Outlier

T = TypeVar("T")


def run_analysis(
    context: Context,
    analysis: Analysis[SettingsT, ResultT],
    settings: SettingsT | None,
    read: Callable[[Transaction, Collection, ResultT | None], T],
    *,
    dry_run: bool,
    **options: bool,
) -> T:
    if not dry_run:
        upgrade_rules(context)
    return runner.run(context, analysis, settings, read, dry_run=dry_run, **options)


def checked_settings(context: Context, settings: DuplicateSettings) -> DuplicateSettings:
    with context.reading() as (transaction, collection):
        return checked(transaction, collection, settings)


def find_duplicates(
    context: Context,
    settings: DuplicateSettings | None,
    *,
    dry_run: bool = False,
    limit: int | None = None,
) -> Duplicates:
    """`settings` are the last run's, changed or not, or come from `checked_settings`."""

    def read(
        transaction: Transaction, collection: Collection, found: duplicates.Found | None
    ) -> Duplicates:
        compared = len(found.grouped.rows) if found and found.grouped else 0
        return replace(read_duplicates(transaction, collection, limit), compared=compared)

    return run_analysis(context, duplicates.DUPLICATES, settings, read, dry_run=dry_run)


def cluster(
    context: Context,
    settings: TopicSettings | None,
    *,
    namer: str | None = None,
    fresh: bool = False,
    dry_run: bool = False,
) -> Clustering:
    """Without `settings` or `namer`, the last ones are used."""

    def read(
        transaction: Transaction, collection: Collection, found: Found | Kept | None
    ) -> Clustering:
        result = read_clustering(transaction, collection)
        if isinstance(found, Found):
            result = replace(result, events=found.events, moved=found.moved)
        return replace(result, ran=found is not None, kept=isinstance(found, Kept))

    if namer is not None:
        naming.check(context, namer)
        if not dry_run:
            naming.remember(context, namer)
    result = run_analysis(context, TOPICS, settings, read, fresh=fresh, dry_run=dry_run)
    if dry_run or not naming.name_topics(context):
        return result
    with context.reading() as (transaction, collection):
        topics = read_topics(transaction, collection)
    labels = {topic.topic_id: topic.label for topic in result.topics}
    seen = {event.topic_id for event in result.events}
    renamed = [
        Event(t.topic_id, "renamed")
        for t in topics
        if t.label != labels.get(t.topic_id) and t.topic_id not in seen
    ]
    return replace(result, topics=topics, ran=True, events=result.events + renamed)


def find_outliers(context: Context, k: int, *, dry_run: bool = False) -> list[Outlier]:
    return run_analysis(
        context,
        OUTLIERS,
        None,
        lambda transaction, collection, _: read_outliers(transaction, collection, k),
        dry_run=dry_run,
    )


def find_likely(
    context: Context, settings: DuplicateSettings, limit: int | None, *, dry_run: bool
) -> list[LikelyDuplicate]:
    return run_analysis(
        context,
        likely.LIKELY,
        likely.Settings(settings.within, settings.within_days),
        lambda transaction, collection, _: likely.read_likely(transaction, collection, limit),
        dry_run=dry_run,
    )
