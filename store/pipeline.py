"""`run`: the whole job in one go."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from store import collection as collections
from store.analysis.outliers import Outlier, find_outliers
from store.context import Context
from store.duplicates.find import find_duplicates, remembered_settings
from store.duplicates.results import Duplicates
from store.errors import EmptyError, require_threshold
from store.ingest.options import IngestOptions, IngestResult
from store.ingest.pipeline import ingest
from store.ingest.sources import Source
from store.topics.cluster import cluster
from store.topics.fit import Settings
from store.topics.results import Clustering

_GROUPS_SHOWN = 3
_OUTLIERS_SHOWN = 3


@dataclass(frozen=True)
class RunResult:
    ingested: IngestResult | None
    # None in a dry run of an ingest, which stores nothing to analyse.
    duplicates: Duplicates | None
    clustering: Clustering | None
    outliers: list[Outlier]


def run(
    context: Context,
    sources: Sequence[Source],
    options: IngestOptions,
    threshold: float | None,
    topics: int | None,
) -> RunResult:
    require_threshold(threshold)
    topic_settings = None if topics is None else Settings(topics)
    ingested = ingest(context, sources, options) if sources or options.query else None
    if ingested and options.dry_run:
        return RunResult(ingested, None, None, [])
    with context.database.read() as transaction:
        settings = remembered_settings(
            transaction, collections.require(transaction, context.collection)
        )
    settings = replace(settings, threshold=threshold or settings.threshold)
    duplicates = find_duplicates(context, settings, dry_run=options.dry_run, limit=_GROUPS_SHOWN)
    clustering = cluster(context, topic_settings, dry_run=options.dry_run)
    try:
        outliers = find_outliers(context, _OUTLIERS_SHOWN, dry_run=options.dry_run)
    except EmptyError:
        outliers = []
    return RunResult(ingested, duplicates, clustering, outliers)
