"""Finds new subjects among the texts that arrived since the last run."""

import numpy as np
import scipy  # loads scipy.sparse on first use, which most commands never reach

from store.support.arrays import Array, positions_by_value, unit
from store.topics.algorithms.partition import link, merge_down
from store.topics.algorithms.space import NO_TOPIC, directions_of, members_of

_MIN_DOCUMENTS = 8  # documents; fewer can be alike by chance
_MIN_NEW_SHARE = 0.8  # of a text's nearest documents
# The members' mean cosine to their centre. A topic of raw feedback seldom reaches it.
_MIN_COHESION = 0.5
KNOWN_SUBJECT = 0.6  # a burst with at least this cosine to a topic's centre belongs to that topic


def find_bursts(
    points: Array, neighbours: Array, topics: Array, weights: Array, is_new: Array, placed: Array
) -> list[Array]:
    """The rows of each group of new texts that are like each other and unlike every topic, largest first.

    `topics` are the earlier ones, and `placed` says where each text would go without a burst.
    """
    known = directions_of(points, members_of(np.where(is_new, NO_TOPIC, topics)))
    # Each text and then its neighbours, as far as it takes to have enough documents.
    around = np.column_stack([np.arange(len(points)), neighbours])
    counted = np.diff(np.minimum(np.cumsum(weights[around], axis=1), _MIN_DOCUMENTS), prepend=0)
    is_seed = is_new & ((counted * is_new[around]).sum(axis=1) >= _MIN_NEW_SHARE * _MIN_DOCUMENTS)
    if not known or not is_seed.any():
        return []
    from scipy.sparse.csgraph import connected_components

    # Only mutual neighbours in one topic are linked, or subjects that arrive together would chain into one.
    is_link = (
        (counted > 0) & is_seed[:, None] & is_seed[around] & (placed[:, None] == placed[around])
    )
    rows, columns = np.nonzero(is_link)
    linked = scipy.sparse.csr_array(
        (np.ones(len(rows)), (rows, around[rows, columns])), (len(points),) * 2
    )
    seeds = np.flatnonzero(is_seed)
    parts = [
        seeds[component]
        for component in positions_by_value(
            connected_components(linked * linked.T)[1][seeds]
        ).values()
    ]
    parts = [part for part in parts if weights[part].sum() >= 3]
    if not parts:
        return []
    centres = np.array(list(known.values()))
    best_known = (points @ centres.T).max(axis=1)
    is_free, bursts = is_new.copy(), []
    sums = [weights[part] @ points[part] for part in parts]
    joined = link(unit(np.array(sums)), KNOWN_SUBJECT)
    groups = [
        np.concatenate([parts[part_id] for part_id in part_ids])
        for part_ids in positions_by_value(joined).values()
    ]
    for group in sorted(groups, key=lambda group: -weights[group].sum()):
        direction = unit(weights[group] @ points[group])
        scores = points @ direction
        cohesion = np.average(scores[group], weights=weights[group])
        if (
            weights[group].sum() < _MIN_DOCUMENTS
            or cohesion < _MIN_COHESION
            or (centres @ direction).max() >= KNOWN_SUBJECT
        ):
            continue
        members = np.flatnonzero(is_free & (scores > best_known) & (scores >= cohesion / 2))
        if weights[members].sum() >= _MIN_DOCUMENTS:
            is_free[members] = False
            bursts.append(members)
    return bursts


def with_bursts(topics: Array, bursts: list[Array], first_free: int) -> Array:
    """Gives each burst a new topic, unless this run has already made one that mostly consists of it."""
    result = topics.copy()
    for rows in bursts:
        main = np.bincount(topics[rows]).argmax()
        has_new_topic = main >= first_free and 2 * np.count_nonzero(
            topics[rows] == main
        ) > np.count_nonzero(topics == main)
        result[rows] = main if has_new_topic else max(first_free, result.max() + 1)
    return result


def with_room_for(
    points: Array, topics: Array, bursts: list[Array], first_free: int, pinned: list[int]
) -> Array:
    """As `with_bursts`, but the closest topics merge, so that their number stays the same."""
    is_open = ~np.isin(topics, [NO_TOPIC, *pinned])
    count = len(np.unique(topics[is_open]))
    # At most half of the topics are merged away in one run, so that most familiar ones remain.
    result = with_bursts(topics, bursts[: count // 2], first_free)
    born = len(np.unique(result[result >= first_free]))
    is_open &= result < first_free
    if born:
        result[is_open] = merge_down(points[is_open], result[is_open], count - born)
    return result
