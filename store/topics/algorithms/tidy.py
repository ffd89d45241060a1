"""Reads the names of raw clusters as a person would: joins those that say the same, and drops junk."""

import numpy as np

from store.support.arrays import Array, positions_by_value
from store.topics.algorithms.names import Candidate, Phrasebook
from store.topics.algorithms.space import NO_TOPIC, directions_of, leave_one_out_scores

_NAMES_COMPARED = 3
# Cosine of two centres, from which their best name or any of their best few may show them to be one.
_RELATED = 0.25
_NEAR = 0.5
_SAME_NAME = 0.75  # cosine of two names
_LARGEST = 0.1  # of the documents; joining never makes a larger topic
# A cluster is junk if neither a name nor a word picks it out. The fit is its best name's score plus twice
# its best word's F1, and the bar is where the names of the tweets and Korean reviews stopped making sense.
_LEAST_FIT = -1.5
_BELOW_THE_REST = 0.5  # junk is also this far below the median fit
_NO_NAME = -4.0
_TIGHT = 0.55  # texts this close to their centre share a subject, whatever their words
_SMALL = 0.02  # of the documents; junk this small is dropped in any case
_MOST_JUNK = 0.22  # of the documents; the many that fit another topic then go there


def tidy(points: Array, clusters: Array, weights: Array, book: Phrasebook) -> Array:
    members = positions_by_value(clusters)
    directions = directions_of(points, members)
    names = book.ranked(members, points, directions)
    shares = np.bincount(clusters, weights) / weights.sum()
    target = np.arange(len(shares))

    keys, centres = list(members), np.array(list(directions.values()))
    cosines = np.triu(centres @ centres.T, 1)
    for first, second in sorted(
        np.argwhere(cosines >= _RELATED).tolist(), key=lambda at: -cosines[*at]
    ):
        pair = target[[keys[first], keys[second]]]
        is_small = shares[np.isin(target, pair)].sum() <= _LARGEST
        compared = _NAMES_COMPARED if cosines[first, second] >= _NEAR else 1
        if is_small and _say_the_same(
            names[keys[first]][:compared], names[keys[second]][:compared], book
        ):
            target[target == pair[1]] = pair[0]

    fits = {
        key: (names[key][0].score if names[key] else _NO_NAME) + 2 * book.best_term_fit(rows)
        for key, rows in members.items()
    }
    # Where the words say little of any cluster, as beside supplied vectors, they cannot show junk.
    least, room = min(_LEAST_FIT, np.median(list(fits.values())) - _BELOW_THE_REST), _MOST_JUNK
    for key in sorted(fits, key=fits.__getitem__):
        is_junk = (
            fits[key] < least and np.median(leave_one_out_scores(points[members[key]])) < _TIGHT
        )
        if (
            is_junk
            and shares[key] <= max(room, _SMALL)
            and np.count_nonzero(target == target[key]) == 1
        ):
            target[key], room = NO_TOPIC, room - shares[key]
    return target[clusters]


def join_namesakes(points: Array, clusters: Array, book: Phrasebook) -> Array:
    """For a small clean pile, where the copies of each wording can form a cluster of their own."""
    members = positions_by_value(clusters)
    directions, target = directions_of(points, members), np.arange(clusters.max() + 1)
    first_with: dict[frozenset[str], int] = {}
    for key, rows in members.items():
        best = book.candidates(rows)[:1]
        if best and not best[0].phrase.is_lone_word:
            first = first_with.setdefault(best[0].phrase.meaning, key)
            if directions[first] @ directions[key] >= _RELATED:
                target[key] = first
    return target[clusters]


def _say_the_same(first: list[Candidate], second: list[Candidate], book: Phrasebook) -> bool:
    ours, theirs = (
        # A lone word such as "flight" is shared by topics that differ in everything else.
        [one.phrase for at, one in enumerate(own) if not at or not one.phrase.is_lone_word]
        for own in (first, second)
    )
    if set(map(book.gist, ours)) & set(map(book.gist, theirs)):
        return True
    vectors = book.vectors([phrase.text for phrase in ours + theirs]) if ours and theirs else None
    return (
        vectors is not None and (vectors[: len(ours)] @ vectors[len(ours) :].T).max() >= _SAME_NAME
    )
