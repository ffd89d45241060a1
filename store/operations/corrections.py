"""People's corrections. Later runs leave a corrected topic its id and its members."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from store.analyses.topics import placement, storage
from store.context import Context
from store.db import changes, collections, runs
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.filters import require_topic
from store.db.transaction import Transaction
from store.errors import StoreError, UsageError
from store.results import Event

_ONE_TOPIC = "where (collection_id, topic_id) = (%(c)s, %(topic)s)"


@contextmanager
def _correcting(
    context: Context, topic_ids: Sequence[int]
) -> Iterator[tuple[Transaction, Collection]]:
    """Waits for a running `cluster`, which would otherwise publish over the correction."""
    with (
        context.exclusive(context.current(), placement.KIND),
        context.database.write() as transaction,
    ):
        collection = collections.require(transaction, context.collection, lock=True)
        for topic_id in topic_ids:
            require_topic(transaction, collection, topic_id)
        yield transaction, collection
        storage.name_themes_of_one(transaction, collection)


def rename(context: Context, topic_id: int, name: str) -> None:
    """A blank name hands the label back to the next run."""
    name = " ".join(name.split())
    with _correcting(context, [topic_id]) as (transaction, collection):
        for other in storage.read_records(transaction, collection).values():
            if name and other.topic_id != topic_id and other.label.casefold() == name.casefold():
                raise StoreError(
                    f"Topic {other.topic_id} is already called that.",
                    f"Choose another name, or join "
                    f"them with `store merge-topics {other.topic_id} {topic_id}`.",
                )
        run_id = runs.record(
            transaction, collection, "rename-topic", {"topic_id": topic_id, "name": name}
        )
        transaction.execute(
            f"""update topic_rows set label = coalesce(nullif(%(name)s, ''), label), is_named = %(name)s <> ''
                {_ONE_TOPIC}""",
            c=collection.id,
            topic=topic_id,
            name=name,
        )
        storage.record_events(transaction, collection, run_id, [Event(topic_id, "renamed")])


def merge(context: Context, kept: int, others: Sequence[int]) -> None:
    absorbed = sorted(set(others) - {kept})
    if not absorbed:
        raise UsageError("Name at least two different topics.", "The first keeps its id and label.")
    with _correcting(context, [kept, *absorbed]) as (transaction, collection):
        records = storage.read_records(transaction, collection)
        if len({records[topic].is_hidden for topic in (kept, *absorbed)}) > 1:
            raise StoreError(
                "One of these topics is hidden.", "Show it first with `store hide-topic ID --undo`."
            )
        run_id = runs.record(
            transaction, collection, "merge-topics", {"topic_id": kept, "absorbed": absorbed}
        )
        transaction.execute(
            "update assignment_rows set topic_id = %(topic)s "
            "where collection_id = %(c)s and topic_id = any(%(absorbed)s)",
            c=collection.id,
            topic=kept,
            absorbed=absorbed,
        )
        transaction.execute(
            f"update topic_rows set is_shaped = true {_ONE_TOPIC}", c=collection.id, topic=kept
        )
        storage.retire(transaction, collection, absorbed)
        storage.record_events(
            transaction, collection, run_id, [Event(topic, "merged", kept) for topic in absorbed]
        )
        if centres := placement.load_centres(transaction, collection):
            owners = np.where(np.isin(centres.topic_ids, absorbed), kept, centres.topic_ids)
            placement.save_centres(transaction, collection, replace(centres, topic_ids=owners))
        changes.record(
            transaction, collection, Changes({changes.CORRECTED: [], placement.KIND: []})
        )


def hide(context: Context, topic_id: int, *, hidden: bool) -> None:
    with _correcting(context, [topic_id]) as (transaction, collection):
        runs.record(transaction, collection, "hide-topic", {"topic_id": topic_id, "hidden": hidden})
        transaction.execute(
            f"update topic_rows set is_hidden = %(hidden)s {_ONE_TOPIC}",
            c=collection.id,
            topic=topic_id,
            hidden=hidden,
        )
        changes.record(transaction, collection, Changes({changes.CORRECTED: []}))
