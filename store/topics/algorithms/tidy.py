"""Reads clusters as a person would: gathers the general ones, drops the incoherent, and divides the mixed."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from store.support.arrays import Array, positions_by_value, unit
from store.text.words import stems
from store.topics.algorithms.space import NO_TOPIC, leave_one_out_scores, members_of
from store.topics.algorithms.tone import COMPLAINT, NEUTRAL, PRAISE, Tones

# These were set by reading the clusters of the tweets and the broker's reviews.
_EMPTY = 0.35  # the median emptiness from which a cluster has no subject
_INCOHERENT = 0.72  # of the median cluster's cohesion
_TIGHT = 0.35  # a cohesion that shows a subject, however tight the other clusters are
_MAX_DROPPED = 0.22  # of the documents; the many that fit another topic then go there
# Two halves of a cluster are two subjects if their texts are less alike across than this share of how alike
# they are within, and no word is in this share of each. Set on the example tickets; checked by AMI.
_UNLIKE, _COMMON_WORD = 0.6, 0.25
_MIN_HALF = 6  # texts, and at least a quarter of the cluster


def tone_of(tones: Tones, rows: Array) -> tuple[str, bool]:
    """The tone of these texts, and whether they have no subject."""
    is_praise = tones.is_praise[rows].mean() > 0.5
    is_general = bool(np.median(tones.emptiness[rows]) >= _EMPTY)
    if is_praise:
        return PRAISE, is_general
    if is_general:
        nearest, counts = np.unique(tones.general_tone[rows], return_counts=True)
        return str(nearest[counts.argmax()]), True
    return COMPLAINT if tones.is_complaint[rows].mean() > 0.7 else NEUTRAL, False


def in_general_cluster(clusters: Array, tones: Tones) -> Array:
    return np.isin(
        clusters, [key for key, rows in members_of(clusters).items() if tone_of(tones, rows)[1]]
    )


def gather_general(clusters: Array, tones: Tones) -> Array:
    """Joins the clusters that have no subject, into one for each tone."""
    gathered, first_of_tone = clusters.copy(), dict[str, int]()
    for cluster, rows in members_of(clusters).items():
        tone, is_general = tone_of(tones, rows)
        if is_general:
            gathered[rows] = first_of_tone.setdefault(tone, cluster)
    return gathered


def drop_incoherent(points: Array, clusters: Array, weights: Array, tones: Tones) -> Array:
    """Takes apart the clusters whose texts have clearly less in common than those of the others."""
    members = {
        key: rows
        for key, rows in positions_by_value(clusters).items()
        if not tone_of(tones, rows)[1]
    }
    cohesion = {key: np.median(leave_one_out_scores(points[rows])) for key, rows in members.items()}
    bar = min(_TIGHT, _INCOHERENT * np.median(list(cohesion.values()) or 0))
    remaining, room = clusters.copy(), _MAX_DROPPED * weights.sum()
    for key in sorted(cohesion, key=cohesion.__getitem__):
        if cohesion[key] < bar and (room := room - weights[members[key]].sum()) >= 0:
            remaining[members[key]] = NO_TOPIC
    return remaining


def divide_by_tone(clusters: Array, is_praise: Array) -> Array:
    """Takes the praise out of each cluster that has a fair share of both praise and other texts."""
    divided = clusters.copy()
    for rows in members_of(clusters).values():
        praise = rows[is_praise[rows]]
        if min(len(praise), len(rows) - len(praise)) >= max(3, len(rows) / 5):
            divided[praise] = divided.max() + 1
    return divided


def divide_mixed(points: Array, clusters: Array, texts: Sequence[str]) -> Array:
    """Divides each cluster that holds two subjects, such as broken goods and how to assemble them."""
    divided = clusters.copy()
    for rows in members_of(clusters).values():
        halves = _halves(points, rows) if len(rows) >= 2 * _MIN_HALF else [rows[:0]]
        if min(map(len, halves)) < max(_MIN_HALF, len(rows) / 4):
            continue
        first, second = (points[half].sum(axis=0) for half in halves)
        across = first @ second / len(halves[0]) / len(halves[1])
        within = [
            (total @ total - len(half)) / len(half) / (len(half) - 1)
            for total, half in zip((first, second), halves, strict=True)
        ]
        if across < _UNLIKE * np.sqrt(max(0, within[0] * within[1])) and not set.intersection(
            *(_common_words([texts[row] for row in half.tolist()]) for half in halves)
        ):
            divided[halves[1]] = divided.max() + 1
    return divided


def _halves(points: Array, rows: Array) -> list[Array]:
    """Two-means, started from the direction in which the texts differ most."""
    members = points[rows]
    centred = members - members.mean(axis=0)
    direction = centred[0]
    for _ in range(10):
        direction = unit(centred.T @ (centred @ direction))
    is_first = centred @ direction > 0
    for _ in range(3):
        is_first = (
            members @ (unit(members[is_first].sum(axis=0)) - unit(members[~is_first].sum(axis=0)))
            > 0
        )
    return [rows[is_first], rows[~is_first]]


def _common_words(texts: Sequence[str]) -> set[str]:
    counts = Counter(stem for text in texts for stem in set(stems(text)))
    return {stem for stem, count in counts.items() if count >= _COMMON_WORD * len(texts)}
