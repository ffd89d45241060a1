"""Fits tags to a snapshot of the collection."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sqlalchemy import Select, select

from store.analysis.base import Job, NoSettings
from store.classify.analysis import CHARACTERS_READ
from store.db import tables, vectors
from store.db.transaction import Row
from store.search.algorithms.relevance import Subject, among_rivals, fit_subject
from store.search.subjects import StoredPile
from store.support.arrays import Array, pack, unpack
from store.tags.algorithms import Described, Learned, Pool, guess, learn
from store.tags.inputs import embed_descriptions, read_texts

_POOL = 25_000  # texts that the regression is fitted on; the rest are scored with it
_TAG, _MEMBER, _DOCUMENT = tables.tags.c, tables.tag_members.c, tables.documents.c


@dataclass(frozen=True)
class Fitted:
    tag_id: int
    state: bytes
    described: bytes | None
    low: float
    high: float
    # Vector ids.
    questions: Array
    members: Array
    scores: Array


@dataclass
class _Kept:
    """What stays true until the texts change. It is cached, so that the next answer is quick."""

    # By a tag's descriptions and topic: its subject, and each text's score.
    subjects: dict[tuple[object, ...], tuple[Subject, Array]] = field(default_factory=dict)
    # Rows of the pile, in the order of the pool.
    pooled: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    pool: Pool | None = None


def fit_tags(job: Job[NoSettings], tag_ids: list[int]) -> list[Fitted]:
    if not tag_ids:
        return []
    fitter = _Fitter(job)
    return [fitter.fit(fitter.tags[tag_id]) for tag_id in tag_ids if len(fitter.pile.ids)]


class _Fitter:
    def __init__(self, job: Job[NoSettings]) -> None:
        self._context, self._snapshot, self._collection = job.context, job.snapshot, job.collection
        self.pile = StoredPile(job.context, job.snapshot, job.collection)
        rows = job.snapshot.rows(
            select(*_TAG["tag_id", "descriptions", "described", "topic_id", "is_listed"])
            .where(job.collection.owns(tables.tags))
            .order_by(_TAG.tag_id)
        )
        self.tags = {row["tag_id"]: row for row in rows}
        key = job.collection.preparation, hash(self.pile.ids.tobytes())
        self._kept = job.context.keep(job.collection, "tags", key, _Kept)

    def fit(self, tag: Row) -> Fitted:
        ids, described = self.pile.ids, self._described(tag)
        answers = {
            int(np.searchsorted(ids, row["vector_id"])): row["answer"]
            for row in self._snapshot.rows(self._answers().where(_MEMBER.tag_id == tag["tag_id"]))
        }
        if described and not (any(answers.values()) or (answers and described.scores.max() >= 0)):
            rows, learned = np.arange(len(ids)), guess(described, answers)
        else:
            rows, pool = self._pool()
            place = dict(zip(rows.tolist(), range(len(rows)), strict=True))
            learned = learn(
                pool,
                self.pile.weights[rows],
                described and replace(described, scores=described.scores[rows]),
                {place[row]: answer for row, answer in answers.items()},
            )
        rest = self._possible_members(learned, described, np.delete(np.arange(len(ids)), rows))
        members, scores = [ids[rows]], [learned.scores]
        for chunk_ids, chunk, texts in read_texts(self._snapshot, self._collection, ids[rest]):
            members.append(chunk_ids)
            scores.append(learned.tagger.scores(chunk, texts))
        return Fitted(
            tag["tag_id"],
            learned.tagger.to_bytes(),
            pack(vectors=self._embedded(tag)) if described else None,
            learned.low,
            learned.high,
            ids[rows[learned.questions]],
            np.concatenate(members),
            np.concatenate(scores),
        )

    def _possible_members(
        self, learned: Learned, described: Described | None, rows: Array
    ) -> Array:
        is_possible = np.zeros(len(rows), bool)
        for at, chunk in vectors.read_chunks(self._snapshot, self._collection, self.pile.ids[rows]):
            subject_scores = described.scores[rows[at]] if described else 0
            is_possible[at] = learned.tagger.rough_log_odds(chunk, subject_scores) >= learned.floor
        possible: Array = rows[is_possible]
        return possible

    def _embedded(self, tag: Row) -> Array:
        if tag["described"]:
            return unpack(tag["described"])["vectors"]
        return embed_descriptions(self._context, self._collection, tag["descriptions"])

    def _described(self, tag: Row) -> Described | None:
        if not tag["descriptions"]:
            return None
        rivals = [
            other
            for other in self.tags.values()
            if tag["is_listed"] and other["is_listed"] and other is not tag
        ]
        subjects, scores = zip(*map(self._subject, (tag, *rivals)), strict=True)
        return Described(subjects, among_rivals(scores[0], scores[1:]))

    def _subject(self, tag: Row) -> tuple[Subject, Array]:
        key = tag["topic_id"], *tag["descriptions"]
        if key not in self._kept.subjects:
            subject, scores = fit_subject(
                self.pile, tag["descriptions"], self._embedded(tag), self._examples(tag)
            )
            self._kept.subjects[key] = subject, scores.astype(np.float32)
        return self._kept.subjects[key]

    def _examples(self, tag: Row) -> Array | None:
        """The rows of the topic that the tag was started from, the most typical first, if it still has any."""
        placed = tables.assignments.c
        members = tag["topic_id"] and self._snapshot.column(
            select(placed.vector_id)
            .where(self._collection.owns(tables.assignments), placed.topic_id == tag["topic_id"])
            .order_by(placed.score.desc(), placed.vector_id)
        )
        in_use = np.array(members or [], np.int64)
        rows = np.searchsorted(self.pile.ids, in_use[np.isin(in_use, self.pile.ids)])
        return rows if len(rows) else None

    def _pool(self) -> tuple[Array, Pool]:
        """Returns a sample of the rows that includes all with an answer, and its pool."""
        snapshot, collection, ids, kept = (
            self._snapshot,
            self._collection,
            self.pile.ids,
            self._kept,
        )
        answered = np.searchsorted(ids, snapshot.column(self._answers()))
        if not (kept.pool and np.isin(answered, kept.pooled).all()):
            order = vectors.hash_order(snapshot, collection, ids)
            kept.pooled = order[(np.arange(len(order)) < _POOL) | np.isin(order, answered)]
            texts = vectors.texts_of(snapshot, collection, ids[kept.pooled], CHARACTERS_READ)
            kept.pool = Pool.fit(vectors.read(snapshot, collection, ids[kept.pooled]), texts)
        return kept.pooled, kept.pool

    def _answers(self) -> Select[Any]:
        return (
            select(_DOCUMENT.vector_id, _MEMBER.answer)
            .join(tables.tag_members, tables.same(tables.documents, tables.tag_members, "seq"))
            .where(
                self._collection.owns(tables.documents),
                _MEMBER.answer.is_not(None),
                _DOCUMENT.vector_id.is_not(None),
            )
            .order_by(_MEMBER.answered_at, _MEMBER.seq)
        )
