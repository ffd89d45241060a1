"""`cluster`: brings the topics and their names up to date, and reads them."""

from dataclasses import replace

from store.analysis import runner
from store.context import Context
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.topics import namers
from store.topics.algorithms.fit import Settings as TopicSettings
from store.topics.analysis import TOPICS
from store.topics.naming import name_topics
from store.topics.queries import read_clustering, read_topics
from store.topics.results import Clustering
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
    has_fixed_count = False

    def read(
        transaction: Transaction, collection: Collection, found: Found | Kept | None
    ) -> Clustering:
        nonlocal has_fixed_count
        has_fixed_count = runner.last_settings(transaction, collection, TOPICS).topics is not None
        result = read_clustering(transaction, collection)
        if isinstance(found, Found):
            result = replace(result, events=found.events, moved=found.moved)
        return replace(result, ran=found is not None, kept=isinstance(found, Kept))

    if namer is not None:
        namer = namers.checked(namer, context.progress)
        if not dry_run:
            namers.remember(context, namer)
    result = runner.run(context, TOPICS, settings, read, fresh=fresh, dry_run=dry_run)
    if dry_run:
        return result

    # A topic that people have seen keeps its id, unless they ask to start over.
    new = {event.topic_id for event in result.events if event.event in ("born", "split")}
    joinable = (
        set() if has_fixed_count else {topic.topic_id for topic in result.topics} if fresh else new
    )
    named = name_topics(context, {event.topic_id for event in result.events}, joinable)
    if not named.has_changed:
        return replace(result, names_left=named.left)
    with context.reading() as (transaction, collection):
        topics = read_topics(transaction, collection)
    short_lived = new & {event.topic_id for event in named.events if event.event == "merged"}
    events = [event for event in result.events + named.events if event.topic_id not in short_lived]
    return replace(result, topics=topics, ran=True, events=events, names_left=named.left)
