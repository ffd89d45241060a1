"""`cluster`: fits topics on a sample, extends them to every document, and publishes them."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from store import collection as collections
from store import runs
from store.arrays import Array, positions_by_value
from store.collection import Analysis, Collection
from store.context import Context
from store.database.transaction import Transaction
from store.embedding import vectors
from store.errors import StoreError
from store.topics import identity, placement, tables
from store.topics.describe import Description, TopicRecord, describe
from store.topics.fit import Fitted, Past, Settings, fit_topics
from store.topics.placement import KIND
from store.topics.results import Clustering, read_clustering
from store.topics.space import NO_TOPIC, Centres

SAMPLE = 16_000
_POOR_FITS = 2_000
_FEWEST_PER_TOPIC = 20
_CHARACTERS_READ = 600
# Documents that may change topic: a quarter as many as were added, or else a saved-up allowance.
_MOVES_PER_NEW_DOCUMENT = 0.25
_LARGEST_ALLOWANCE = 0.025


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
            tables.publish(transaction, seen, run_id, outcome)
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
) -> tables.Outcome:
    known, known_themes = tables.read_records(snapshot, collection)
    live = {topic: record for topic, record in known.items() if record.is_live}
    total = int(texts.weights.sum())
    if not total:
        analysis = Analysis(
            collection.version, asdict(settings), {"allowance": 0, "reshaped_at": 0}
        )
        events = identity.events(texts.topics, texts.topics, live)
        return tables.Outcome(
            analysis,
            None,
            Description([], {}, {}),
            events,
            texts.ids,
            texts.topics,
            texts.scores,
            texts.is_settled,
        )
    if settings.topics and not set(live) <= set(texts.topics[texts.is_settled].tolist()):
        carried = None  # a topic has lost all its documents, and the count must be made up again

    sample = _choose_sample(snapshot, collection, texts, settings, carried)
    sample_texts = vectors.texts_of(snapshot, collection, texts.ids[sample], _CHARACTERS_READ)
    past = _past(texts, sample, known, carried)
    fitted = fit_topics(
        vectors.read(snapshot, collection, texts.ids[sample]),
        sample_texts,
        texts.weights[sample],
        settings,
        past,
    )
    previous = np.where(texts.is_settled, texts.topics, NO_TOPIC)
    events = identity.events(previous[sample], fitted.topics, live)
    stays = texts.is_settled if carried else np.isin(previous, list(past.pinned))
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
        texts_were_removed=bool(last and collection.rewritten_version > last.version),
    )
    examples = {
        topic: texts.ids[sample[rows]].tolist() for topic, rows in description.examples.items()
    }
    facts = {
        "allowance": _LARGEST_ALLOWANCE if past.budget is None else past.budget - fitted.spent,
        "reshaped_at": carried.facts["reshaped_at"]
        if carried and not fitted.made_exception
        else total,
    }
    is_current = (
        texts.is_settled & (topics == texts.topics) & (np.abs(scores - texts.scores) < 0.02)
    )
    return tables.Outcome(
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


def _past(
    texts: _Texts, sample: Array, known: dict[int, TopicRecord], carried: Analysis | None
) -> Past:
    past = Past(
        texts.topics[sample],
        texts.is_settled[sample],
        first_free_id=1 + max(known, default=0),
        pinned=frozenset(
            t.topic_id for t in known.values() if t.is_named or t.is_merged or t.is_hidden
        ),
        merged=frozenset(t.topic_id for t in known.values() if t.is_merged),
    )
    settled = texts.weights[texts.is_settled].sum()
    if not carried or not settled:
        return past
    earned = _MOVES_PER_NEW_DOCUMENT * texts.weights[~texts.is_settled].sum() / settled
    budget = max(earned, min(_LARGEST_ALLOWANCE, carried.facts["allowance"] + earned))
    # Growth in small steps would never afford to split a large topic.
    has_doubled = texts.weights.sum() >= 2 * carried.facts["reshaped_at"]
    return replace(past, budget=float(budget), allow_exception=bool(has_doubled))


def _extend(
    snapshot: Transaction,
    collection: Collection,
    texts: _Texts,
    sample: Array,
    fitted: Fitted,
    events: list[identity.Event],
    stays: Array,
    pinned: frozenset[int],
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
        is_drawn_away = np.isin(placed, born) & ~np.isin(own, list(pinned))
        is_drawn_away &= (own == NO_TOPIC) | (best > centres.scores_in(points, own) + 0.05)
        keeps = stays[rows] & np.isin(own, [NO_TOPIC, *centres.topic_ids]) & ~is_drawn_away
        topics[rows] = np.where(keeps, own, placed)
        scores[rows] = centres.scores_in(points, topics[rows])
    return topics, scores
