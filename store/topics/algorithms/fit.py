"""Gives each text of a sample its topic: afresh, or carrying on from the last run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from store.errors import UsageError, require_choice, require_positive
from store.support.arrays import Array, positions_by_value
from store.text.words import words
from store.topics.algorithms import identity
from store.topics.algorithms.bursts import find_bursts, with_bursts, with_room_for
from store.topics.algorithms.describe import TopicRecord
from store.topics.algorithms.evolve import Budget, Evolution
from store.topics.algorithms.names import Phrasebook
from store.topics.algorithms.partition import METHODS, SMALL_PILE, Partition, partition
from store.topics.algorithms.space import NO_TOPIC, Centres, Space, leave_one_out_scores
from store.topics.algorithms.tidy import join_namesakes, tidy

# Shares of the documents, so that the topics account for most of the pile.
_MOST_STRAYS = 0.08
_MOST_WITHOUT_TOPIC = 0.14  # where junk clusters were dropped too
_MARGIN_FOR_JUNK = 1.5  # a text from a junk cluster has to fit another topic clearly to join it


@dataclass(frozen=True)
class Settings:
    topics: int | None = None
    method: str = "auto"

    def __post_init__(self) -> None:
        require_positive("--topics", self.topics)
        require_choice("--method", self.method, METHODS)
        if self.topics and self.method == "hdbscan":
            raise UsageError("hdbscan finds the number of topics itself.", "Leave out --topics.")


@dataclass(frozen=True)
class Past:
    """What the last run, and people since, said of the sample."""

    topics: Array
    is_settled: Array
    is_recent: Array
    first_free_id: int
    records: Mapping[int, TopicRecord]
    # None for a fresh run.
    budget: Budget | None

    @property
    def pinned(self) -> list[int]:
        return [topic for topic, record in self.records.items() if record.is_pinned]


@dataclass(frozen=True)
class Fitted:
    points: Array
    topics: Array
    centres: Centres


def fit_topics(
    space: Space, points: Array, book: Phrasebook, weights: Array, settings: Settings, past: Past
) -> Fitted:
    """`weights` are documents per text."""
    texts = book.originals
    previous = np.where(past.is_settled, past.topics, NO_TOPIC)
    is_pinned = np.isin(previous, past.pinned)
    votes = _votes(previous, texts, past.records)
    if settings.topics and not past.budget:
        found = _around_pinned(points, texts, settings, past)
    elif not settings.topics and weights.sum() <= 3:
        # Any split of three documents leaves one alone, which is too few for a topic.
        found = Partition(np.ones(len(points), np.int64))
    else:
        found = partition(
            points,
            texts,
            settings.method,
            settings.topics,
            has_languages=len(space.language_axes) > 0,
        )
    if not found.is_clean:
        found = replace(found, clusters=tidy(points, found.clusters, weights, book))
    elif not settings.topics and settings.method == "auto" and len(points) <= SMALL_PILE:
        found = replace(found, clusters=join_namesakes(points, found.clusters, book))
    fresh = identity.match(previous, found.clusters, past.first_free_id, past.pinned, votes)

    if past.budget and found.graph is not None and found.neighbours is not None:
        evolution = Evolution(
            found.graph, found.resolution, previous, weights * past.is_settled, is_pinned
        )
        topics = evolution.run(fresh, past.budget, past.is_recent, keep_count=bool(settings.topics))
        bursts = find_bursts(points, found.neighbours, previous, weights, ~past.is_settled)
        if settings.topics:
            topics = with_room_for(points, topics, bursts, past.first_free_id, past.pinned)
        else:
            topics = with_bursts(topics, bursts, past.first_free_id)
        is_free = ~past.is_settled | (topics != previous)
    else:
        stays = is_pinned | ((found.clusters == NO_TOPIC) & np.isin(past.topics, past.pinned))
        topics, is_free = np.where(stays, past.topics, fresh), ~stays

    if not settings.topics:
        topics = _dissolve_small(topics, weights, is_free)
    is_unplaced = is_free & (topics == NO_TOPIC)
    topics = _place(
        Centres.fit(space, points, topics), points, topics, weights, is_unplaced, found.is_clean
    )
    most = _MOST_STRAYS if found.is_clean else _MOST_WITHOUT_TOPIC
    topics = _release_strays(space, points, topics, weights, is_free & ~is_unplaced, most)
    topics = identity.number_new(topics, weights, past.first_free_id)
    shaped = [topic for topic, record in past.records.items() if record.is_shaped]
    parts = np.where(np.isin(topics, shaped), _large_parts(topics, found.clusters), 0)
    return Fitted(points, topics, Centres.fit(space, points, topics, parts))


def possible_counts(topics: Array, records: Mapping[int, TopicRecord]) -> tuple[int, int]:
    """The fewest and the most topics that can be shown, given that corrected ones stay as they are."""
    pinned = [
        records[topic]
        for topic in np.unique(topics).tolist()
        if topic in records and records[topic].is_pinned
    ]
    shown = sum(not record.is_hidden for record in pinned)
    free_texts = int(np.count_nonzero(~np.isin(topics, [record.topic_id for record in pinned])))
    return shown + min(1, free_texts), shown + free_texts


def _around_pinned(
    points: Array, texts: Sequence[str], settings: Settings, past: Past
) -> Partition:
    """N topics, or the nearest possible number: the pinned ones, and the rest from the other texts."""
    rest = np.flatnonzero(~np.isin(past.topics, past.pinned))
    fewest, most = possible_counts(past.topics, past.records)
    shown = most - len(rest)
    wanted = int(np.clip(settings.topics or 0, fewest, most)) - shown
    clusters = np.full(len(points), NO_TOPIC)
    if wanted:
        clusters[rest] = partition(
            points[rest], [texts[row] for row in rest.tolist()], settings.method, wanted
        ).clusters
    return Partition(clusters)


def _votes(previous: Array, texts: Sequence[str], records: Mapping[int, TopicRecord]) -> Array:
    """When a topic splits, its id goes with the part that its label describes."""
    terms = {topic: words(record.label.lower()) for topic, record in records.items()}
    return np.array(
        [
            1 + 2 * sum(term in text for term in terms.get(topic, ()))
            for topic, text in zip(previous.tolist(), texts, strict=True)
        ]
    )


def _dissolve_small(topics: Array, weights: Array, is_free: Array) -> Array:
    sizes = np.bincount(topics, weights)
    is_small = sizes < min(3 if weights.sum() < 1000 else 5, sizes[1:].max(initial=0))
    is_small[topics[~is_free]] = False
    return np.where(is_small[topics], NO_TOPIC, topics)


def _place(
    centres: Centres,
    points: Array,
    topics: Array,
    weights: Array,
    is_unplaced: Array,
    is_clean: bool,
) -> Array:
    """Texts of junk clusters join a topic that they clearly fit, or as many as must, the best fits first."""
    rows = np.flatnonzero(is_unplaced)
    nearest, scores, fits = centres.nearest(points[rows], 1 if is_clean else _MARGIN_FOR_JUNK)
    if not is_clean:
        # By its own low floor alone, a loose topic would take many.
        fits &= scores >= _MARGIN_FOR_JUNK * np.median(centres.floors)
        room = (
            _MOST_WITHOUT_TOPIC * weights.sum() - weights[(topics == NO_TOPIC) & ~is_unplaced].sum()
        )
        worst_first = np.lexsort((scores, fits))
        fits[worst_first[np.cumsum(weights[rows[worst_first]]) > room]] = True
    placed = topics.copy()
    placed[rows[fits]] = nearest[fits]
    return placed


def _release_strays(
    space: Space, points: Array, topics: Array, weights: Array, is_free: Array, most: float
) -> Array:
    """Takes the worst fits out of their topics, since clustering a graph leaves no text out."""
    centres = Centres.fit(space, points, topics)
    members = positions_by_value(topics)
    shortfall = np.zeros(len(points))
    for topic, floor in zip(centres.topic_ids.tolist(), centres.floors, strict=True):
        if len(members[topic]) >= 4 and floor > 0:
            shortfall[members[topic]] = floor - leave_one_out_scores(points[members[topic]])
    strays = np.flatnonzero(is_free & (shortfall > 0))
    strays = strays[np.argsort(-shortfall[strays], kind="stable")]
    room = most * weights.sum() - weights[topics == NO_TOPIC].sum()
    released = topics.copy()
    released[strays[np.cumsum(weights[strays]) <= room]] = NO_TOPIC
    return released


def _large_parts(topics: Array, clusters: Array) -> Array:
    _, inverse, sizes = np.unique(
        topics * (clusters.max() + 1) + clusters, return_inverse=True, return_counts=True
    )
    return np.where(sizes[inverse] >= 5, clusters, 0)
