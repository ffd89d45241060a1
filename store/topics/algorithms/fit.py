"""Gives each text of a sample its topic: afresh, or carrying on from the last run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from store.errors import UsageError, require_choice, require_positive
from store.support.arrays import Array, positions_by_value, unit
from store.text.folding import fold
from store.text.words import words
from store.topics.algorithms import identity
from store.topics.algorithms.bursts import find_bursts, with_bursts, with_room_for
from store.topics.algorithms.evolve import Budget, Evolution
from store.topics.algorithms.neighbours import nearest_neighbours
from store.topics.algorithms.partition import METHODS, SMALL_PILE, Partition, partition
from store.topics.algorithms.record import TopicRecord
from store.topics.algorithms.space import NO_TOPIC, Centres, Space, floor_of, leave_one_out_scores
from store.topics.algorithms.tidy import (
    divide_by_tone,
    divide_mixed,
    drop_incoherent,
    gather_general,
    in_general_cluster,
)
from store.topics.algorithms.tone import Tones

# Shares of the documents, so that the topics account for most of the pile.
_MAX_STRAYS = 0.08
_MAX_WITHOUT_TOPIC = 0.14  # where junk clusters were dropped too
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
    """What the last run, and corrections since, say about each text of the sample."""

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

    @property
    def frozen(self) -> list[int]:
        """The topics that keep their members. Those made of several clusters would be split at every run."""
        return [
            topic
            for topic, record in self.records.items()
            if record.is_pinned or (self.budget and (record.is_joined or record.is_general))
        ]

    @property
    def is_taught(self) -> Array:
        return is_taught(self.topics, self.is_settled, self.records)


def is_taught(topics: Array, is_settled: Array, records: Mapping[int, TopicRecord]) -> Array:
    """Marks the new texts that were placed in a topic whose members a person chose. They stay there."""
    shaped = [topic for topic, record in records.items() if record.is_shaped]
    taught: Array = ~is_settled & np.isin(topics, shaped)
    return taught


@dataclass(frozen=True)
class Fitted:
    points: Array
    topics: Array
    centres: Centres
    tones: Tones


def fit_topics(
    space: Space,
    points: Array,
    texts: Sequence[str],
    weights: Array,
    settings: Settings,
    past: Past,
    read_tones: Callable[[Array], Tones],
) -> Fitted:
    """`weights` are documents per text. `read_tones` is given each text's nearest neighbours."""
    if settings.topics and not past.budget:
        found = _around_pinned(points, texts, settings, past)
    elif not settings.topics and weights.sum() <= 3:
        # Any split of three documents leaves one alone, which is too few for a topic.
        found = Partition(np.ones(len(points), np.int64))
    else:
        has_languages = len(space.language_axes) > 0
        found = partition(
            points,
            texts,
            settings.method,
            settings.topics,
            has_languages=has_languages,
            read_tones=read_tones,
        )
    tones = found.tones or (
        read_tones(nearest_neighbours(points)) if len(points) > 1 else Tones.unknown(1)
    )
    if found.is_clean and settings == Settings():
        found = replace(found, clusters=divide_by_tone(found.clusters, tones.is_praise))
        if len(points) <= SMALL_PILE:  # with more texts, each subject has enough for a community
            found = replace(found, clusters=divide_mixed(points, found.clusters, texts))
    clusters = (
        found.clusters
        if found.is_clean
        else drop_incoherent(points, found.clusters, weights, tones)
    )
    if not settings.topics:
        clusters = gather_general(clusters, tones)

    def parts_of(topics: Array) -> Array:
        is_composite = np.isin(topics, past.frozen) | in_general_cluster(topics, tones)
        return _parts(topics, np.where(is_composite, found.clusters, 0))

    topics, is_free = _with_topic_ids(
        points, texts, weights, settings, past, found, clusters, parts_of
    )
    if not settings.topics:
        topics = _dissolve_small(topics, weights, is_free)
    is_unplaced = is_free & (topics == NO_TOPIC)
    centres = Centres.fit(space, points, topics, parts_of(topics))
    topics = _place(centres, points, topics, weights, is_unplaced, found.is_clean)
    may_leave = is_free & ~is_unplaced & ~in_general_cluster(topics, tones)
    max_share = _MAX_STRAYS if found.is_clean else _MAX_WITHOUT_TOPIC
    topics = _release_strays(points, topics, parts_of(topics), weights, may_leave, max_share)
    if not settings.topics:  # a cluster may only now turn out to have no subject
        topics = np.where(is_free, gather_general(topics, tones), topics)
    parts, topics = parts_of(topics), identity.number_new(topics, weights, past.first_free_id)
    return Fitted(points, topics, Centres.fit(space, points, topics, parts), tones)


def _with_topic_ids(
    points: Array,
    texts: Sequence[str],
    weights: Array,
    settings: Settings,
    past: Past,
    found: Partition,
    clusters: Array,
    parts_of: Callable[[Array], Array],
) -> tuple[Array, Array]:
    """Returns each text's topic, and whether this run chose it and so may still change it."""
    previous = np.where(past.is_settled, past.topics, NO_TOPIC)
    is_frozen = np.isin(previous, past.frozen)
    votes = _votes(previous, texts, past.records)
    fresh = identity.match(previous, clusters, past.first_free_id, past.frozen, votes)
    if not past.budget or found.graph is None or found.neighbours is None:
        stays = (
            is_frozen
            | past.is_taught
            | ((clusters == NO_TOPIC) & np.isin(past.topics, past.pinned))
        )
        return np.where(stays, past.topics, fresh), ~stays

    evolution = Evolution(
        found.graph, found.resolution, previous, weights * past.is_settled, is_frozen
    )
    topics = evolution.run(fresh, past.budget, past.is_recent, keep_count=bool(settings.topics))
    topics = np.where(past.is_taught, past.topics, topics)
    bursts = find_bursts(
        points, found.neighbours, parts_of(previous), weights, ~past.is_settled, topics
    )
    if settings.topics:
        topics = with_room_for(points, topics, bursts, past.first_free_id, past.pinned)
    else:
        topics = with_bursts(topics, bursts, past.first_free_id)
    return topics, ~(past.is_settled | past.is_taught) | (topics != past.topics)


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
    terms = {topic: words(fold(record.label).lower()) for topic, record in records.items()}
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
    """Puts the texts of dropped clusters in a topic that they clearly fit, and more if too many would have none."""
    rows = np.flatnonzero(is_unplaced)
    nearest, scores, fits = centres.nearest(points[rows], 1 if is_clean else _MARGIN_FOR_JUNK)
    if not is_clean:
        # By its own low floor alone, a loose topic would take many.
        fits &= scores >= _MARGIN_FOR_JUNK * np.median(centres.floors)
        room = (
            _MAX_WITHOUT_TOPIC * weights.sum() - weights[(topics == NO_TOPIC) & ~is_unplaced].sum()
        )
        worst_first = np.lexsort((scores, fits))
        fits[worst_first[np.cumsum(weights[rows[worst_first]]) > room]] = True
    placed = topics.copy()
    placed[rows[fits]] = nearest[fits]
    return placed


def _release_strays(
    points: Array, topics: Array, parts: Array, weights: Array, may_leave: Array, max_share: float
) -> Array:
    """Takes the worst fits out of their topics, since clustering a graph leaves no text out."""
    shortfall = np.zeros(len(points))
    for rows in positions_by_value(parts).values():
        # Newcomers are measured against the earlier members, or several alike would vouch for each other.
        staying = rows[~may_leave[rows]]
        core = staying if 2 * len(staying) >= len(rows) else rows
        if len(core) >= 4 and topics[rows[0]] != NO_TOPIC:
            core_scores = leave_one_out_scores(points[core])
            scores = core_scores if core is rows else points[rows] @ unit(points[core].sum(axis=0))
            shortfall[rows] = floor_of(core_scores) - scores if floor_of(core_scores) > 0 else 0
    strays = np.flatnonzero(may_leave & (shortfall > 0))
    strays = strays[np.argsort(-shortfall[strays], kind="stable")]
    room = max_share * weights.sum() - weights[topics == NO_TOPIC].sum()
    released = topics.copy()
    released[strays[np.cumsum(weights[strays]) <= room]] = NO_TOPIC
    return released


def _parts(topics: Array, clusters: Array) -> Array:
    """Numbers the parts of all topics. A topic that is made of several clusters needs a centre for each.

    A cluster is a part if most of it is in the topic. The topic's other texts count to its largest part.
    """
    parts = clusters.copy()
    for rows in positions_by_value(topics).values():
        shared = np.bincount(clusters[rows])
        is_large = (shared >= 5) & (2 * shared > np.bincount(clusters)[: len(shared)])
        parts[rows] = np.where(is_large[clusters[rows]], clusters[rows], shared.argmax())
    numbered: Array = np.where(topics == NO_TOPIC, NO_TOPIC, topics * (clusters.max() + 1) + parts)
    return numbered
