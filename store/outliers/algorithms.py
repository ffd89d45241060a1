"""How far a text is from its nearest neighbours and from every topic."""

import numpy as np

from store.support.arrays import Array, top_columns
from store.topics.algorithms.space import NO_TOPIC, Centres, Space

_NEIGHBOURS = 5  # fewer are noisy, and more would reach beyond a small topic
_NEAR_COPIES = 5  # a text with more near-copies than this no longer counts as unusual
_NEAR_COPY = 0.95  # the default threshold for duplicates
_TOPIC_WEIGHT = 0.25  # neighbours count for more, because a centre fits a wide topic poorly


def strangeness(
    raw: Array, space: Space, sample: Array, reference: Array, centres: Centres | None
) -> tuple[Array, Array]:
    """Returns each vector's outlier score and nearest topic.

    Neighbours are looked up in `sample`. `reference` is the same sample, projected into `space`.
    """
    points = space.project(raw)
    closeness = points @ reference.T
    count = min(1 + _NEAR_COPIES + _NEIGHBOURS, len(reference))
    near = top_columns(closeness, count)
    raw_similarity = np.einsum("ij,ikj->ik", raw, sample[near])
    order = np.argsort(-raw_similarity, axis=1)
    raw_similarity = np.take_along_axis(raw_similarity, order, axis=1)
    mean_similarity = (
        raw_similarity
        + np.take_along_axis(closeness, np.take_along_axis(near, order, axis=1), axis=1)
    ) / 2
    # A text and its first few near-copies do not count as its neighbours, or a repeated outlier would look
    # normal.
    skipped = np.minimum(
        (raw_similarity >= _NEAR_COPY).sum(axis=1), min(1 + _NEAR_COPIES, count - 1)
    )[:, None]
    counted = (np.arange(count) >= skipped) & (np.arange(count) < skipped + _NEIGHBOURS)
    distance = 1 - (mean_similarity * counted).sum(axis=1) / counted.sum(axis=1)
    if centres is None:
        return distance, np.full(len(raw), NO_TOPIC)
    topics, fit, _ = centres.nearest(points)
    return (1 - _TOPIC_WEIGHT) * distance + _TOPIC_WEIGHT * (1 - fit), topics
