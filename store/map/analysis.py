"""Computes each document's position on the map. Existing positions stay, and new documents are fitted in."""

from collections.abc import Set
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select

from store.analysis.base import Analysis, Job, NoSettings, Outcome
from store.db import changes, collections, statistics, tables, vectors
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.stored_results import StoredResult
from store.db.transaction import Transaction, is_among, staging_table
from store.errors import EmptyError
from store.map import algorithms as layout
from store.support.arrays import Array, positions_by_value
from store.topics import placement, storage
from store.topics.algorithms.space import NO_TOPIC, Space, members_of

_LANDMARKS = 4000  # texts; t-SNE takes a few seconds for this many
_MIN_PER_TOPIC = 8  # landmarks, so that every topic appears on the map
# A map that was drawn from fewer than `_LANDMARKS` texts is redrawn when they have grown by this factor.
_OUTGROWN = 4
_UNITS = 10_000  # positions are multiplied by this, so that they can be read as integers
_POINTS = staging_table("points", *list(tables.map_points.c)[1:])
_ROW, _DOCUMENT = tables.map_points.c, tables.documents.c


@dataclass(frozen=True)
class Placed:
    # True if these replace all stored positions.
    is_new: bool
    seqs: Array
    places: Array


class Positions(Analysis[NoSettings, Placed]):
    kind = command = "map"
    settings_type = NoSettings
    result_tables = (tables.map_points,)

    def depends_on(self, settings: NoSettings) -> Set[str]:
        return {changes.ADDED, changes.TEXT}

    def check(self, job: Job[NoSettings]) -> None:
        if placement.load_centres(job.snapshot, job.collection) is None:
            raise EmptyError("The map needs topics.", "Run `store cluster`.")

    def compute(self, job: Job[NoSettings]) -> Outcome[Placed]:
        drawn_from = job.last.facts["drawn_from"] if job.last and job.continues else 0
        with job.context.progress.task("Drawing the map"):
            placed, drawn_from = place_documents(job.snapshot, job.collection, drawn_from)
        return Outcome(placed, {"drawn_from": drawn_from})

    def stage(self, transaction: Transaction, collection: Collection, result: Placed) -> None:
        transaction.stage(
            _POINTS, zip(result.seqs.tolist(), *result.places.T.tolist(), strict=True)
        )

    def publish(
        self, transaction: Transaction, collection: Collection, result: Placed, run_id: int
    ) -> None:
        if result.is_new:
            collections.clear(transaction, collection, tables.map_points)
        transaction.execute("insert into map_points select %(c)s, * from points", c=collection.id)
        statistics.refresh(transaction, collection.id, tables.map_points)

    def follow(
        self,
        transaction: Transaction,
        collection: Collection,
        stored: StoredResult | None,
        changed: Changes,
    ) -> None:
        if stored and changed.has(changes.DELETED, changes.TEXT):
            is_outdated = is_among(_ROW.seq, changed.of(changes.DELETED, changes.TEXT))
            transaction.execute(
                tables.map_points.delete().where(collection.owns(tables.map_points), is_outdated)
            )


POSITIONS = Positions()


def place_documents(
    transaction: Transaction, collection: Collection, drawn_from: int
) -> tuple[Placed, int]:
    """Places the documents that have no position, or all if `drawn_from` is 0 or the map is outgrown.

    `drawn_from` is the number of texts at the time the map was drawn. Its new value is returned too.
    """
    seqs, vector_ids = transaction.integers(
        select(*_DOCUMENT["seq", "vector_id"]).where(
            collection.owns(tables.documents), _DOCUMENT.vector_id.is_not(None)
        )
    )
    centres = placement.load_centres(transaction, collection)
    if centres is None or not len(seqs):
        return Placed(True, seqs[:0], np.empty((0, 2))), 0
    ids, text_of = np.unique(vector_ids, return_inverse=True)
    topics = placement.read_assignments(transaction, collection, ids)[0]
    order = vectors.hash_order(transaction, collection, ids)

    positions, is_placed = np.full((len(ids), 2), np.nan), np.zeros(len(seqs), bool)
    if drawn_from >= _LANDMARKS or len(ids) < _OUTGROWN * drawn_from:
        stored, *columns = transaction.integers(
            select(_ROW.seq, _ROW.x * _UNITS, _ROW.y * _UNITS).where(
                collection.owns(tables.map_points)
            )
        )
        _, rows, stored_rows = np.intersect1d(seqs, stored, return_indices=True)
        positions[text_of[rows]], is_placed[rows] = (
            np.column_stack(columns)[stored_rows] / _UNITS,
            True,
        )

    def points(rows: Array, space: Space = centres.space) -> Array:
        return space.project(vectors.read(transaction, collection, ids[rows]))

    is_new = not is_placed.any()
    sample = _sample(order if is_new else order[~np.isnan(positions[order, 0])], topics)
    sampled = points(sample)
    if is_new:
        records = storage.read_records(transaction, collection)
        themes = [
            topic and (records[topic].theme_id or NO_TOPIC) for topic in topics[sample].tolist()
        ]
        positions[sample], drawn_from = (
            layout.draw(sampled, topics[sample], np.array(themes)),
            len(ids),
        )
    landmarks = layout.Landmarks(sampled, topics[sample], positions[sample])
    for topic, rows in members_of(topics[order]).items():
        if not landmarks.has(topic):
            landmarks.add_topic(topic, points(order[rows[:200]]))
    unplaced = np.flatnonzero(np.isnan(positions[:, 0]))
    for rows, chunk in vectors.read_chunks(transaction, collection, ids[unplaced]):
        text_rows = unplaced[rows]
        positions[text_rows] = landmarks.place(
            centres.space.project(chunk), topics[text_rows], int(ids[text_rows[0]])
        )
    return Placed(is_new, seqs[~is_placed], positions[text_of[~is_placed]]), drawn_from


def _sample(order: Array, topics: Array) -> Array:
    """Chooses the landmarks: the first few texts of each topic, then other texts in the given order."""
    is_reserved = np.zeros(len(order), bool)
    for rows in positions_by_value(topics[order]).values():
        is_reserved[rows[:_MIN_PER_TOPIC]] = True
    sample: Array = order[np.argsort(~is_reserved, kind="stable")[:_LANDMARKS]]
    return sample
