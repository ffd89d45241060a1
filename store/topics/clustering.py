"""`cluster`: brings the topics and their names up to date, and reads them."""

from dataclasses import replace

from store.analysis import runner
from store.context import Context
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.topics import namer as naming
from store.topics.algorithms.fit import Settings as TopicSettings
from store.topics.analysis import TOPICS
from store.topics.queries import read_clustering, read_topics
from store.topics.results import Clustering, Event
from store.topics.small_change import Kept
from store.topics.storage import Found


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
    result = runner.run(context, TOPICS, settings, read, fresh=fresh, dry_run=dry_run)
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
