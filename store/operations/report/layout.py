"""Places a sample of the documents in two dimensions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from store.algorithms.topics.space import NO_TOPIC
from store.analyses.topics import placement
from store.db import vectors
from store.db.collections import Collection
from store.db.transaction import Transaction, array
from store.support.arrays import Array, positions_by_value, principal_axes, unit

MOST_POINTS = 4000  # t-SNE takes a few seconds, and more dots would only overlap
_FEWEST_PER_TOPIC = 4  # so that every topic shows on the map
_HOVER_CHARACTERS = 280  # a few lines in the tooltip


@dataclass(frozen=True)
class Map:
    x: list[float]
    y: list[float]
    topics: list[int]
    texts: list[str]
    # How many different texts the collection has.
    total: int


def draw_map(
    transaction: Transaction, collection: Collection, theme_of: Mapping[int, int]
) -> Map | None:
    """`theme_of` has the topics to show; the documents of any other count as having none."""
    centres = placement.load_centres(transaction, collection)
    ids, _ = vectors.in_use(transaction, collection)
    if centres is None or not len(ids):
        return None
    topics = placement.read_assignments(transaction, collection, ids)[0]
    topics[~np.isin(topics, list(theme_of))] = NO_TOPIC
    order = vectors.hash_order(transaction, collection, ids)
    is_reserved = np.zeros(len(order), bool)
    for rows in positions_by_value(topics[order]).values():
        is_reserved[rows[:_FEWEST_PER_TOPIC]] = True
    sample = order[np.argsort(~is_reserved, kind="stable")[:MOST_POINTS]]
    ids, topics = ids[sample], topics[sample]
    points = centres.space.project(vectors.read(transaction, collection, ids))
    themes = np.array([theme_of.get(topic, NO_TOPIC) for topic in topics.tolist()])
    x, y = (
        _flatten(unit(points + 0.3 * _centre_of(points, topics) + 0.5 * _centre_of(points, themes)))
        .round(2)
        .T
    )
    texts = transaction.column(
        """select (select left(text, %(most)s) from document_rows
                   where (collection_id, vector_id) = (%(c)s, wanted.id) limit 1)
           from unnest(%(ids)s::bigint[]) with ordinality wanted (id, place) order by place""",
        c=collection.id,
        ids=array(ids),
        most=_HOVER_CHARACTERS + 1,
    )
    shown = [text if len(text) <= _HOVER_CHARACTERS else text[:-1] + "…" for text in texts]
    return Map(x.tolist(), y.tolist(), topics.tolist(), shown, len(order))


def _centre_of(points: Array, groups: Array) -> Array:
    """Two dimensions cannot hold every likeness, so the pull to these keeps each topic in one place."""
    centres = points.copy()
    for group, rows in positions_by_value(groups).items():
        if group != NO_TOPIC:
            centres[rows] = unit(points[rows].sum(axis=0))
    return centres


def _flatten(points: Array) -> Array:
    from sklearn.manifold import TSNE

    centred = points - points.mean(axis=0)
    reduced = np.column_stack(
        [centred @ principal_axes(centred)[:, :64], np.zeros((len(points), 1))]
    )
    if len(points) < 10 or not reduced[:, 0].any():
        return reduced[:, :2]
    model = TSNE(
        perplexity=min(30, len(points) / 5),
        early_exaggeration=6,
        max_iter=400,
        angle=0.7,
        random_state=0,
    )
    return np.asarray(model.fit_transform(reduced), float)
