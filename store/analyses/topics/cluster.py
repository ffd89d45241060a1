"""`cluster`: fits topics on a sample, extends them to every document, and publishes them."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from store.algorithms.topics import identity
from store.algorithms.topics.describe import Description, describe
from store.algorithms.topics.evolve import Budget
from store.algorithms.topics.fit import Fitted, Past, Settings, fit_topics
from store.algorithms.topics.space import NO_TOPIC, Centres
from store.analyses.topics import placement, storage
from store.analyses.topics.placement import KIND
from store.analyses.topics.results import read_clustering
from store.context import Context
from store.db import collections, runs, vectors
from store.db.collections import Analysis, Collection
from store.db.transaction import Transaction
from store.errors import StoreError
from store.results import Clustering, Event
from store.support.arrays import Array, positions_by_value

SAMPLE = 16_000
_POOR_FITS = 2_000
_FEWEST_PER_TOPIC = 20
_CHARACTERS_READ = 600
_MOVES_PER_NEW_DOCUMENT = 0.25
_SHARE_FOR_RESHAPING = 0.025
_SMALL_STEP = 0.08  # growth that is too little to pay for a split in the same run
_RECENT_SHARE = 0.15


@dataclass(frozen=True)
class _Texts:
    """The collection's distinct texts, by ascending vector id."""

    ids: Array
    weights: Array
    topics: Array
    is_settled: Array
    scores: Array


def cluster(
    context: Context, settings: Settings | None, *, fresh: bool = False, dry_run: bool = False
) -> Clustering:
    """Without `settings`, those of the last stored run."""
    with runs.exclusive(context, KIND) as run, context.reading() as (snapshot, seen):
        last = collections.last_analysis(snapshot, seen, KIND)
        settings = settings or (Settings(**last.settings) if last else Settings())
        carried = last if last and last.settings == asdict(settings) and not fresh else None
        if carried and carried.version >= seen.vectors_version:
            return read_clustering(snapshot, seen)
        ids, weights = vectors.in_use(snapshot, seen)
        if len(ids) < (settings.topics or 0):
            raise StoreError(
                f"There are only {len(ids):,} different texts, too few for {settings.topics:,} topics. "
                "Ask for fewer, or leave out --topics."
            )
        run_id = 0 if dry_run else run.begin("cluster", asdict(settings) | {"fresh": fresh})
        texts = _Texts(ids, weights, *placement.read_assignments(snapshot, seen, ids))
        with context.progress.task("Finding topics"):
            outcome = _compute(snapshot, seen, settings, texts, last, carried)
        with context.database.write(commit=not dry_run) as transaction:
            storage.publish(transaction, seen, run_id, outcome)
            moved = weights[texts.is_settled & (texts.topics != outcome.topics)].sum()
            result = read_clustering(transaction, seen)
            return replace(result, ran=True, events=outcome.events, moved=int(moved))


def _compute(
    snapshot: Transaction,
    collection: Collection,
    settings: Settings,
    texts: _Texts,
    last: Analysis | None,
    carried: Analysis | None,
) -> storage.Outcome:
    known, known_themes = storage.read_records(snapshot, collection)
    live = {topic: record for topic, record in known.items() if record.is_live}
    total = int(texts.weights.sum())
    if not total:
        analysis = Analysis(collection.version, asdict(settings), {"savings": 0})
        events = identity.events(texts.topics, texts.topics, live)
        return storage.Outcome(
            analysis,
            None,
            Description([], {}, {}),
            events,
            texts.ids,
            texts.topics,
            texts.scores,
            texts.is_settled,
        )
    stored = texts
    # A topic whose settled members have all gone lives on in those that ingests gave it.
    is_heir = ~np.isin(texts.topics, [NO_TOPIC, *np.unique(texts.topics[texts.is_settled])])
    texts = replace(texts, is_settled=texts.is_settled | is_heir)
    if settings.topics and not set(live) <= set(texts.topics.tolist()):
        carried = None  # a topic has lost all its documents, and the count must be made up again

    sample = _choose_sample(snapshot, collection, texts, settings, carried)
    sample_texts = vectors.texts_of(snapshot, collection, texts.ids[sample], _CHARACTERS_READ)
    is_recent = sample >= (1 - _RECENT_SHARE) * np.count_nonzero(texts.is_settled)  # ids ascend
    past = Past(
        texts.topics[sample],
        texts.is_settled[sample],
        is_recent,
        1 + max(known, default=0),
        live,
        _budget(texts, sample, carried),
    )
    fitted = fit_topics(
        vectors.read(snapshot, collection, texts.ids[sample]),
        sample_texts,
        texts.weights[sample],
        settings,
        past,
    )
    previous = np.where(texts.is_settled, texts.topics, NO_TOPIC)
    events = identity.events(previous[sample], fitted.topics, live)
    stays = texts.is_settled if carried else np.isin(previous, past.pinned)
    topics, scores = _extend(
        snapshot, collection, texts, sample, fitted, events, stays, past.pinned
    )
    description = describe(
        fitted.points,
        sample_texts,
        fitted.topics,
        live,
        known_themes,
        regroup=not carried,
        have_split={event.other_topic_id for event in events if event.event == "split"},
        texts_were_removed=bool(last and collection.rewritten_version > last.version),
    )
    examples = {
        topic: texts.ids[sample[rows]].tolist() for topic, rows in description.examples.items()
    }
    events += [
        Event(topic.topic_id, "renamed")
        for topic in description.topics
        if topic.topic_id in live and topic.label != live[topic.topic_id].label
    ]
    facts = {"savings": 0}
    if carried:
        added, moved = (
            texts.weights[rows].sum()
            for rows in (~texts.is_settled, texts.is_settled & (topics != texts.topics))
        )
        saved = added if added < _SMALL_STEP * total else 0
        facts["savings"] = max(0, int(carried.facts["savings"] + saved - moved))
    is_current = (
        stored.is_settled & (topics == texts.topics) & (np.abs(scores - texts.scores) < 0.02)
    )
    return storage.Outcome(
        Analysis(collection.version, asdict(settings), facts),
        fitted.centres,
        replace(description, examples=examples),
        events,
        texts.ids,
        topics,
        scores,
        is_current,
    )


def _choose_sample(
    snapshot: Transaction,
    collection: Collection,
    texts: _Texts,
    settings: Settings,
    carried: Analysis | None,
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
            chosen[settled[rows[:_FEWEST_PER_TOPIC]]] = True
    return order[chosen[order]]


def _budget(texts: _Texts, sample: Array, carried: Analysis | None) -> Budget | None:
    """In documents of the sample."""
    settled = texts.weights * texts.is_settled
    if not carried or not settled[sample].any():
        return None
    earned = _MOVES_PER_NEW_DOCUMENT * texts.weights[~texts.is_settled].sum()
    scale = settled[sample].sum() / settled.sum()
    reshaping = max(earned, _SHARE_FOR_RESHAPING * settled.sum())
    return Budget(earned * scale, reshaping * scale, carried.facts["savings"] * scale)


def _extend(
    snapshot: Transaction,
    collection: Collection,
    texts: _Texts,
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
    for positions, chunk in vectors.read_chunks(snapshot, collection, texts.ids[rest]):
        rows, points = rest[positions], centres.space.project(chunk)
        placed, best = centres.place(points)
        own = topics[rows]
        for ended, heir in heirs.items():
            own[own == ended] = heir
        is_drawn_away = np.isin(placed, born) & ~np.isin(own, pinned)
        is_drawn_away &= (own == NO_TOPIC) | (best > centres.scores_in(points, own) + 0.05)
        keeps = stays[rows] & np.isin(own, [NO_TOPIC, *centres.topic_ids]) & ~is_drawn_away
        topics[rows] = np.where(keeps, own, placed)
        scores[rows] = centres.scores_in(points, topics[rows])
    return topics, scores
