"""`cluster`: fits topics on a sample, extends them to every document, and publishes them."""

from collections.abc import Mapping, Set
from dataclasses import replace

import numpy as np

from store.analysis.base import SMALL_CHANGE, Analysis, Job, Outcome
from store.db import changes, retention, tables, vectors
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.stored_results import StoredResult
from store.db.transaction import Transaction
from store.errors import StoreError
from store.support.arrays import Array, positions_by_value
from store.topics import placement, storage
from store.topics.algorithms import identity
from store.topics.algorithms.describe import Description, describe
from store.topics.algorithms.evolve import Budget
from store.topics.algorithms.fit import (
    Fitted,
    Past,
    Settings,
    fit_topics,
    is_taught,
    possible_counts,
)
from store.topics.algorithms.record import TopicRecord
from store.topics.algorithms.sample import Sample
from store.topics.algorithms.space import NO_TOPIC, Centres, Space
from store.topics.algorithms.tidy import tone_of
from store.topics.algorithms.tone import Landmarks, Tones, read_tones
from store.topics.forgetting import forget_wording
from store.topics.placement import Texts
from store.topics.results import Event
from store.topics.small_change import Kept, keep_topics
from store.topics.texts import PhraseEmbedder, read_prepared, read_ratings, sample_of

# The neighbour graph takes time that is quadratic in this: a few seconds on two cores.
SAMPLE = 16_000
_POOR_FITS = 2_000  # added to the sample, so that a new subject is seen while it is small
_MIN_PER_TOPIC = 20  # enough sampled texts for a topic to form a community again
# These two keep 97% of documents in their topic after 10% more rows.
_MOVES_PER_NEW_DOCUMENT = 0.25
_SHARE_FOR_RESHAPING = 0.025
_SMALL_STEP = 0.08  # growth that is too little to pay for a split in the same run
_RECENT_SHARE = 0.15  # of the texts: a group made mostly of these is a new subject
_SCORE_DRIFT = 0.02  # a smaller change of a score is not worth rewriting its row
_CLEARLY_CLOSER = 0.05  # in cosine, before a new topic takes an unsampled text from its own
# Each may take words out of the collection.
_REMOVALS = changes.DELETED, changes.TEXT, changes.VECTOR


class Topics(Analysis[Settings, storage.Found | Kept]):
    kind = placement.KIND
    command = "cluster"
    settings_type = Settings

    def depends_on(self, settings: Settings) -> Set[str]:
        # Merging or hiding topics changes how many are shown.
        aspects = changes.CONTENT | {changes.UNNAMED}
        return aspects | {changes.CORRECTED} if settings.topics else aspects

    def check(self, job: Job[Settings]) -> None:
        """A new --topics must be possible. A remembered one gives way to what the documents allow."""
        wanted = job.settings.topics
        if not wanted or (job.last and job.last.settings["topics"] == wanted):
            return
        texts = placement.read_texts(job.snapshot, job.collection)
        if len(texts.ids) < wanted:
            raise StoreError(
                f"There are only {len(texts.ids):,} different texts, too few for {wanted:,} topics.",
                "Ask for fewer, or leave out --topics.",
            )
        fewest, most = possible_counts(
            texts.topics, storage.read_records(job.snapshot, job.collection)
        )
        if not fewest <= wanted <= most:
            raise StoreError(
                "Beside the topics that you have corrected, which stay as they are, "
                f"--topics can be from {fewest} to {most:,}."
            )

    def compute(self, job: Job[Settings]) -> Outcome[storage.Found | Kept]:
        with job.context.progress.task("Finding topics"):
            return _compute(job)

    def publish(
        self,
        transaction: Transaction,
        collection: Collection,
        result: storage.Found | Kept,
        run_id: int,
    ) -> None:
        if isinstance(result, Kept):
            storage.save_records(transaction, collection, result.records)
        else:
            storage.publish(transaction, collection, result, run_id)

    def follow(
        self,
        transaction: Transaction,
        collection: Collection,
        stored: StoredResult | None,
        changed: Changes,
    ) -> None:
        """New and edited documents get a topic at once."""
        if stored is None:
            return
        moves = [(old, new) for old, new in changed.vector_moves if old and new]
        old, new = [old for old, _ in moves], [new for _, new in moves]
        is_reembedded = changed.has(changes.REEMBEDDED)
        if is_reembedded and changed.has(changes.VECTOR):
            placement.carry_over(transaction, collection, old, new)
            placement.refit(transaction, collection)
        placement.place_new(transaction, collection, changed.of(changes.ADDED, changes.VECTOR))
        if moves and not is_reembedded:
            placement.follow_edits(transaction, collection, old, new)
        if changed.has(changes.DELETED, changes.VECTOR):
            storage.forget_examples(
                transaction, collection, changed.of(changes.DELETED, changes.VECTOR)
            )
        if changed.has(changes.DELETED, changes.TEXT):
            storage.forget_quotes(
                transaction, collection, changed.of(changes.DELETED, changes.TEXT)
            )
        unused = changed.of(changes.UNUSED_VECTOR)
        if len(unused) or changed.removed_terms:
            forget_wording(transaction, collection, unused, changed.removed_terms)
            vectors.delete_rows(transaction, collection, tables.assignments, unused)


TOPICS = Topics()


def _compute(job: Job[Settings]) -> Outcome[storage.Found | Kept]:
    snapshot, collection = job.snapshot, job.collection
    stored = placement.read_texts(snapshot, collection)
    known = storage.read_records(snapshot, collection)
    # A topic whose rows have all left a followed table is left as it is, while they may come back.
    waiting = retention.topics(snapshot, collection).difference(np.unique(stored.topics).tolist())
    live = {
        topic: record for topic, record in known.items() if record.is_live and topic not in waiting
    }
    if not len(stored.ids):
        events, nothing = identity.events(stored.topics, stored.topics, live), stored.ids
        found = storage.Found(
            Description([], [], {}), events, nothing, nothing, nothing, stored.is_settled, 0
        )
        return Outcome(found, {"savings": 0})

    # When all of a topic's settled members have gone, the documents placed in it since carry it on.
    is_heir = ~np.isin(stored.topics, [NO_TOPIC, *np.unique(stored.topics[stored.is_settled])])
    texts = replace(stored, is_settled=stored.is_settled | is_heir)
    carried = job.last if job.continues and _has_wanted_count(texts, live, job.settings) else None
    if carried and (kept := _after_small_change(job, carried, stored, live)):
        return kept
    sample = _choose_sample(snapshot, collection, texts, job.settings, carried)
    ids = texts.ids[sample]
    prepared = read_prepared(snapshot, collection, ids)
    past = Past(
        texts.topics[sample],
        texts.is_settled[sample],
        sample >= (1 - _RECENT_SHARE) * np.count_nonzero(texts.is_settled),  # ids ascend
        1 + max(known, default=0),
        live,
        _budget(texts, sample, carried, job.changed.has(*changes.CONTENT)),
    )
    sample_vectors = vectors.read(snapshot, collection, ids)
    space, embedder = Space.fit(sample_vectors, prepared), PhraseEmbedder(job.context, collection)
    points = space.project(sample_vectors)

    def tones_given(neighbours: Array) -> Tones:
        landmarks = Landmarks.embed(embedder)
        if landmarks is None:
            return Tones.unknown(len(ids))
        return read_tones(
            landmarks, sample_vectors, points, neighbours, read_ratings(snapshot, collection, ids)
        )

    fitted = fit_topics(
        space, points, prepared, texts.weights[sample], job.settings, past, tones_given
    )

    previous = np.where(texts.is_settled, texts.topics, NO_TOPIC)
    events = identity.events(previous[sample], fitted.topics, live)
    stays = texts.is_settled if carried else np.isin(previous, past.pinned)
    stays = stays | is_taught(texts.topics, texts.is_settled, live)
    topics, scores = _extend(
        snapshot, collection, texts, sample, fitted, events, stays, past.pinned
    )
    sizes = texts.sizes_of(topics)
    named = sample_of(
        snapshot, collection, ids, prepared, points, fitted.topics, sizes, embedder.into(space)
    )
    description = _describe(
        job, named, fitted.tones, live, events, renew=not carried or carried.version < 0
    )
    events += [
        Event(topic.topic_id, "renamed")
        for topic in description.topics
        if topic.topic_id in live and topic.label != live[topic.topic_id].label
    ]
    has_moved = topics != texts.topics
    moved = int(texts.weights[stored.is_settled & has_moved].sum())
    is_current = stored.is_settled & ~has_moved & (np.abs(scores - texts.scores) < _SCORE_DRIFT)
    return Outcome(
        storage.Found(description, events, texts.ids, topics, scores, is_current, moved),
        {"savings": _savings(texts, moved, carried)},
        fitted.centres.to_bytes(),
    )


def _after_small_change(
    job: Job[Settings], last: StoredResult, texts: Texts, live: Mapping[int, TopicRecord]
) -> Outcome[storage.Found | Kept] | None:
    changed = last.facts.get("changed_since_fit", 0) + len(job.changed.of(*changes.CONTENT))
    if (
        len(texts.ids) <= SAMPLE
        or changed > SMALL_CHANGE * texts.weights.sum()
        or last.version < 0
        or job.changed.has(changes.UNNAMED, changes.REEMBEDDED)
    ):
        return None
    centres = placement.load_centres(job.snapshot, job.collection)
    removed = job.changed.has(*_REMOVALS)
    kept = centres and keep_topics(
        job.snapshot, job.collection, texts, live, centres, texts_were_removed=removed
    )
    if not (centres and kept):
        return None
    facts = {"changed_since_fit": changed, "removed_since_fit": _has_removals_since_fit(job)}
    return Outcome(kept, last.facts | facts, centres.to_bytes())


def _has_removals_since_fit(job: Job[Settings]) -> bool:
    return job.changed.has(*_REMOVALS) or bool(job.last and job.last.facts.get("removed_since_fit"))


def _has_wanted_count(texts: Texts, live: Mapping[int, TopicRecord], settings: Settings) -> bool:
    """False if deletes or corrections have left another number of topics than --topics asks for."""
    shown = {
        topic
        for topic in np.unique(texts.topics).tolist()
        if topic in live and not live[topic].is_hidden
    }
    return settings.topics in (None, len(shown))


def _describe(
    job: Job[Settings],
    sample: Sample,
    tones: Tones,
    live: Mapping[int, TopicRecord],
    events: list[Event],
    *,
    renew: bool,
) -> Description:
    description = describe(
        sample,
        live,
        storage.read_themes(job.snapshot, job.collection),
        {topic: tone_of(tones, rows) for topic, rows in sample.members.items()},
        renew=renew,
        reshaped={event.other_topic_id for event in events},
        texts_were_removed=_has_removals_since_fit(job),
    )
    examples = {
        topic: sample.vector_ids[rows].tolist() for topic, rows in description.examples.items()
    }
    return replace(description, examples=examples)


def _savings(texts: Texts, moved: int, carried: StoredResult | None) -> int:
    """Documents added in small steps, less those moved. See `Budget.savings`."""
    if not carried:
        return 0
    added = texts.weights[~texts.is_settled].sum()
    saved = added if added < _SMALL_STEP * texts.weights.sum() else 0
    return max(0, int(carried.facts["savings"] + saved - moved))


def _choose_sample(
    snapshot: Transaction,
    collection: Collection,
    texts: Texts,
    settings: Settings,
    carried: StoredResult | None,
) -> Array:
    order = vectors.hash_order(snapshot, collection, texts.ids)
    chosen = np.zeros(len(order), bool)
    chosen[order[: max(SAMPLE, 2 * (settings.topics or 0))]] = True
    # A text with very many copies matters however its hash falls.
    chosen |= texts.weights > max(20, texts.weights.sum() / 1000)
    left_out = order[~chosen[order]]
    if carried:
        # A new subject shows first among the new documents that fit worst.
        unplaced = left_out[~texts.is_settled[left_out] | (texts.topics[left_out] == NO_TOPIC)]
        worst_first = np.lexsort((texts.scores[unplaced], texts.is_settled[unplaced]))
        chosen[unplaced[worst_first[:_POOR_FITS]]] = True
    # No topic may vanish merely for being small beside the sample.
    settled = order[texts.is_settled[order]]
    for topic, rows in positions_by_value(texts.topics[settled]).items():
        if topic != NO_TOPIC and (carried or not chosen[settled[rows]].any()):
            chosen[settled[rows[:_MIN_PER_TOPIC]]] = True
    return order[chosen[order]]


def _budget(
    texts: Texts, sample: Array, carried: StoredResult | None, has_changed: bool
) -> Budget | None:
    """In documents of the sample."""
    settled = texts.weights * texts.is_settled
    if not carried or not settled[sample].any():
        return None
    if carried.version < 0 or not has_changed:  # this run is only for the names
        return Budget(0, 0, 0)
    earned = _MOVES_PER_NEW_DOCUMENT * texts.weights[~texts.is_settled].sum()
    scale = settled[sample].sum() / settled.sum()
    reshaping = max(earned, _SHARE_FOR_RESHAPING * settled.sum())
    return Budget(earned * scale, reshaping * scale, carried.facts["savings"] * scale)


def _extend(
    snapshot: Transaction,
    collection: Collection,
    texts: Texts,
    sample: Array,
    fitted: Fitted,
    events: list[Event],
    stays: Array,
    pinned: list[int],
) -> tuple[Array, Array]:
    """Outside the sample, a text stays in its topic unless that has ended or split."""
    centres: Centres = fitted.centres
    topics, scores = texts.topics.copy(), np.empty(len(texts.ids))
    topics[sample], scores[sample] = fitted.topics, centres.scores_in(fitted.points, fitted.topics)
    born = [event.topic_id for event in events if event.event in ("born", "split")]
    heirs = {event.topic_id: event.other_topic_id for event in events if event.event == "merged"}
    rest = np.setdiff1d(np.arange(len(topics)), sample)

    def place(chunk: Array) -> tuple[Array, Array, Array]:
        points = centres.space.project(chunk)
        return points, *centres.place(points)

    for positions, (points, placed, best) in vectors.map_chunks(
        snapshot, collection, texts.ids[rest], place
    ):
        rows = rest[positions]
        current = topics[rows]
        for ended, heir in heirs.items():
            current[current == ended] = heir
        is_drawn_away = np.isin(placed, born) & ~np.isin(current, pinned)
        is_drawn_away &= (current == NO_TOPIC) | (
            best > centres.scores_in(points, current) + _CLEARLY_CLOSER
        )
        keeps = stays[rows] & np.isin(current, [NO_TOPIC, *centres.topic_ids]) & ~is_drawn_away
        topics[rows] = np.where(keeps, current, placed)
        scores[rows] = centres.scores_in(points, topics[rows])
    return topics, scores
