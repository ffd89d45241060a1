"""Decides which clusters are the topics of the last run, by the members that they share."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from store.support.arrays import Array, positions_by_value
from store.topics.algorithms.space import NO_TOPIC
from store.topics.results import Event


def _most_common(keys: Array, values: Array, votes: Array | int = 1) -> dict[int, tuple[int, int]]:
    """For each key, the topic or cluster that most of its rows have, and how many do."""
    known = (keys != NO_TOPIC) & (values != NO_TOPIC)
    keys, values = (np.repeat(column, known * votes) for column in (keys, values))
    return {
        key: Counter(values[rows].tolist()).most_common(1)[0]
        for key, rows in positions_by_value(keys).items()
    }


def match(
    previous: Array,
    clusters: Array,
    first_free: int,
    pinned: Collection[int] = (),
    votes: Array | int = 1,
) -> Array:
    """Returns `clusters` renumbered as topic ids.

    A cluster takes an old topic's id if each is the largest part of the other. Otherwise it gets a
    new id. `votes` weights the rows in deciding which cluster is a topic's largest part.
    """
    went_to, came_from = _most_common(previous, clusters, votes), _most_common(clusters, previous)
    sizes = np.bincount(clusters)
    ids = np.full(len(sizes), NO_TOPIC)
    for cluster in (np.flatnonzero(sizes[1:]) + 1).tolist():
        topic, shared = came_from.get(cluster, (NO_TOPIC, 0))
        is_same = shared and went_to[topic][0] == cluster
        is_part_of_pinned = topic in pinned and 3 * shared >= sizes[cluster]
        ids[cluster] = topic if is_same or is_part_of_pinned else first_free + cluster
    matched: Array = ids[clusters]
    # A pinned topic keeps its members for good, so it must not take those of another topic.
    return np.where(np.isin(matched, list(pinned)) & (previous != NO_TOPIC), previous, matched)


def number_new(topics: Array, weights: Array, first_free: int) -> Array:
    """Renumbers the new topics with consecutive ids, the largest first."""
    sizes = np.bincount(topics, weights)
    new = first_free + np.flatnonzero(sizes[first_free:])
    ids = np.arange(len(sizes))
    ids[new[np.argsort(-sizes[new], kind="stable")]] = first_free + np.arange(len(new))
    return ids[topics]


def events(previous: Array, topics: Array, were_live: Collection[int]) -> list[Event]:
    went_to, came_from = _most_common(previous, topics), _most_common(topics, previous)
    live = set(topics.tolist()) - {NO_TOPIC}
    result = []
    for topic in sorted(live.difference(were_live)):
        parent, shared = came_from.get(topic, (None, 0))
        is_split = 3 * shared > np.count_nonzero(topics == topic)
        result.append(Event(topic, "split", parent) if is_split else Event(topic, "born"))
    for topic in sorted(set(were_live) - live):
        successor, shared = went_to.get(topic, (None, 0))
        is_merged = 2 * shared > np.count_nonzero(previous == topic)
        result.append(Event(topic, "merged", successor) if is_merged else Event(topic, "retired"))
    return result
