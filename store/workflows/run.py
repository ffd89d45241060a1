"""`run`: the whole job in one go."""

from collections.abc import Sequence
from dataclasses import replace

from store.analysis import runner
from store.context import Context
from store.documents import registry
from store.documents.reembed import upgrade_rules
from store.duplicates.analysis import DUPLICATES
from store.duplicates.finding import find_duplicates
from store.errors import EmptyError, require_threshold
from store.ingest.pipeline import ingest
from store.insights.alerts import ALERTS
from store.insights.webhook import post_alerts
from store.options import Source
from store.outliers.analysis import find_outliers
from store.readers.options import IngestOptions
from store.topics import namers
from store.topics.algorithms.fit import Settings
from store.topics.clustering import cluster
from store.workflows.results import RunResult

_GROUPS_SHOWN = 3
_OUTLIERS_SHOWN = 3


def run(
    context: Context,
    sources: Sequence[Source],
    options: IngestOptions,
    threshold: float | None,
    topics: int | None,
    namer: str | None = None,
) -> RunResult:
    require_threshold(threshold)
    if namer is not None:
        namers.checked(namer, context.progress)
    topic_settings = None if topics is None else Settings(topics)
    ingested = ingest(context, sources, options) if sources or options.query else None
    if ingested and options.dry_run:
        return RunResult(ingested, None, None, [])
    if not (ingested or options.dry_run):
        upgrade_rules(context)
    with context.reading() as (transaction, collection):
        settings = runner.last_settings(transaction, collection, DUPLICATES)
    settings = replace(settings, threshold=threshold or settings.threshold)
    duplicates = find_duplicates(context, settings, dry_run=options.dry_run, limit=_GROUPS_SHOWN)
    clustering = cluster(context, topic_settings, namer=namer, dry_run=options.dry_run)
    try:
        outliers = find_outliers(context, _OUTLIERS_SHOWN, dry_run=options.dry_run)
    except EmptyError:
        outliers = []
    if options.dry_run:
        return RunResult(ingested, duplicates, clustering, outliers)
    registry.refresh_requested(context)
    runner.run(context, ALERTS, None, lambda *_: None, is_logged=False)
    unposted = post_alerts(context)
    if not ingested:
        registry.run_automatic(context)
    return RunResult(ingested, duplicates, clustering, outliers, unposted)
