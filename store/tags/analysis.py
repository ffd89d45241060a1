"""Tags: fits each to its description and answers, and gives it to the documents that it fits."""

from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from sqlalchemy import Select, select

from store.analysis.base import Analysis, Job, NoSettings, Outcome
from store.classify.analysis import CHARACTERS_READ
from store.context import Context
from store.db import changes, tables, vectors
from store.db.changes import Changes
from store.db.collections import SUPPLIED, Collection
from store.db.stored_results import StoredResult
from store.db.transaction import Row, Transaction, array, is_among
from store.support.arrays import Array, pack, unpack

if TYPE_CHECKING:  # every write imports this module, and scikit-learn is slow to load
    from store.tags.algorithms import Pool, Tagger

_POOL = 25_000  # texts that a tag is fitted on; the rest are scored with the fitted tag
_TAG, _MEMBER, _DOCUMENT = tables.tags.c, tables.tag_members.c, tables.documents.c


@dataclass(frozen=True)
class Fitted:
    tag_id: int
    state: bytes
    low: float
    high: float
    # Vector ids.
    questions: Array
    members: Array
    scores: Array


@dataclass(frozen=True)
class _Prepared:
    """The pool that all tags of a collection are fitted on. It is cached, so that the next fit is quick."""

    ids: Array
    pool: "Pool"


class Tags(Analysis[NoSettings, list[Fitted]]):
    kind = "tags"
    command = "tags"
    settings_type = NoSettings

    def depends_on(self, settings: NoSettings) -> Set[str]:
        return changes.CONTENT | {changes.TAUGHT}

    def prepare(self, context: Context) -> None:
        with context.reading() as (transaction, collection):
            unfitted = transaction.column(
                select(_TAG.descriptions).where(collection.owns(tables.tags), _TAG.state.is_(None))
            )
        for descriptions in unfitted:
            embed_descriptions(context, collection, descriptions)

    def compute(self, job: Job[NoSettings]) -> Outcome[list[Fitted]]:
        snapshot, collection = job.snapshot, job.collection
        wanted = select(tables.tags).where(collection.owns(tables.tags))
        if job.last and not job.changed.has(*changes.CONTENT):
            wanted = wanted.where(is_among(_TAG.tag_id, job.changed.of(changes.TAUGHT)))
        tags = snapshot.rows(wanted)
        ids, weights = vectors.in_use(snapshot, collection)
        if not (tags and len(ids)):
            return Outcome([], {})
        with job.context.progress.task("Tagging"):
            prepared = _prepare(job, ids)
            return Outcome([_fit(job, tag, prepared, ids, weights) for tag in tags], {})

    def publish(
        self, transaction: Transaction, collection: Collection, result: list[Fitted], run_id: int
    ) -> None:
        for fitted in result:
            is_tag = collection.owns(tables.tags) & (_TAG.tag_id == fitted.tag_id)
            values = {
                "state": fitted.state,
                "low": fitted.low,
                "high": fitted.high,
                "questions": fitted.questions.tolist(),
            }
            # The tag may have been dropped meanwhile.
            if transaction.execute(tables.tags.update().where(is_tag).values(values)):
                is_predicted = collection.owns(tables.tag_members) & _MEMBER.answer.is_(None)
                transaction.execute(
                    tables.tag_members.delete().where(is_predicted, _MEMBER.tag_id == fitted.tag_id)
                )
                _add_members(
                    transaction, collection, fitted.tag_id, fitted.members, fitted.scores, None
                )

    def follow(
        self,
        transaction: Transaction,
        collection: Collection,
        stored: StoredResult | None,
        changed: Changes,
    ) -> None:
        """Tags new and edited documents at once. An answer is removed only when its document is deleted."""
        remove = tables.tag_members.delete().where(collection.owns(tables.tag_members))
        if changed.has(changes.DELETED):
            transaction.execute(remove.where(is_among(_MEMBER.seq, changed.of(changes.DELETED))))
        if stored is None:
            return
        if changed.has(changes.MODEL):  # the documents keep their tags until those are fitted again
            transaction.execute(
                tables.tags.update().where(collection.owns(tables.tags)).values(state=None)
            )
        seqs = changed.of(changes.ADDED, changes.TEXT)
        if not len(seqs):
            return
        transaction.execute(remove.where(is_among(_MEMBER.seq, seqs), _MEMBER.answer.is_(None)))
        tags = transaction.rows(
            select(_TAG.tag_id, _TAG.state).where(
                collection.owns(tables.tags), _TAG.state.is_not(None)
            )
        )
        if not tags:
            return
        (ids,) = transaction.integers(
            select(_DOCUMENT.vector_id)
            .where(
                collection.owns(tables.documents),
                is_among(_DOCUMENT.seq, seqs),
                _DOCUMENT.vector_id.is_not(None),
            )
            .distinct()
        )
        taggers = [_load(tag["state"]) for tag in tags]
        for chunk_ids, chunk, texts in _read(transaction, collection, ids):
            for tag, tagger in zip(tags, taggers, strict=True):
                _add_members(
                    transaction,
                    collection,
                    tag["tag_id"],
                    chunk_ids,
                    tagger.scores(chunk, texts),
                    seqs,
                )


TAGS = Tags()


def _load(state: bytes) -> "Tagger":
    from store.tags.algorithms import Tagger

    return Tagger(**{name: value for name, value in unpack(state).items() if name != "described"})


def embed_descriptions(context: Context, collection: Collection, descriptions: list[str]) -> Array:
    """Returns the descriptions' vectors. They are cached, so that fitting the tag does not run the model."""
    if not descriptions or collection.model == SUPPLIED:
        return np.zeros((len(descriptions), collection.dimensions or 0), np.float32)
    model = collection.fingerprint, collection.model_options, collection.preparation
    embedded: dict[tuple[str, ...], Array] = context.keep(collection, "descriptions", model, dict)
    if tuple(descriptions) not in embedded:
        embedded[tuple(descriptions)] = context.embed(collection, descriptions, queries=True)
    return embedded[tuple(descriptions)]


def tags_of(
    context: Context, transaction: Transaction, collection: Collection, vector: Array, text: str
) -> list[str]:
    """Returns the names of the tags that a text would get if it were stored. `text` must be cleaned already."""
    fitted = transaction.rows(
        """select tag_id, name, xmin::text as version from tag_rows
           where collection_id = %(c)s and state is not null order by name""",
        c=collection.id,
    )

    def load() -> list["Tagger"]:
        states = select(_TAG.state).where(collection.owns(tables.tags))
        return [
            _load(transaction.packed(states.where(_TAG.tag_id == tag["tag_id"]))) for tag in fitted
        ]

    taggers = context.keep(collection, "taggers", fitted, load)
    return [
        tag["name"]
        for tag, tagger in zip(fitted, taggers, strict=True)
        if tagger.scores(vector[None], [text[:CHARACTERS_READ]])[0] >= 0.5
    ]


def _read(
    transaction: Transaction, collection: Collection, ids: Array
) -> Iterator[tuple[Array, Array, list[str]]]:
    """Yields these vectors in chunks, as ids, vectors and texts."""
    for rows, chunk in vectors.read_chunks(transaction, collection, ids):
        yield (
            ids[rows],
            chunk,
            vectors.texts_of(transaction, collection, ids[rows], CHARACTERS_READ),
        )


def _add_members(
    transaction: Transaction,
    collection: Collection,
    tag_id: int,
    ids: Array,
    scores: Array,
    among: Array | None,
) -> None:
    """Gives the tag to the documents whose vector scores at least 0.5. A document with an answer keeps it.

    `among` limits this to the documents with these `seq`.
    """
    transaction.execute(
        """insert into tag_members
           select %(c)s, %(tag)s, d.seq, scored.score
           from unnest(%(ids)s::bigint[], %(scores)s::real[]) scored (id, score)
           join document_rows d on (d.collection_id, d.vector_id) = (%(c)s, scored.id)
           where coalesce(d.seq = any(%(among)s::bigint[]), true)
           on conflict do nothing""",
        c=collection.id,
        tag=tag_id,
        ids=array(ids[scores >= 0.5]),
        scores=scores[scores >= 0.5].tolist(),
        among=None if among is None else array(among),
    )


def _prepare(job: Job[NoSettings], ids: Array) -> _Prepared:
    """Returns the pool: a sample of the texts that includes all with an answer. It is cached while that holds."""
    from store.tags.algorithms import Pool

    snapshot, collection = job.snapshot, job.collection
    key = collection.preparation, hash(ids.tobytes())
    cache: list[_Prepared] = job.context.keep(collection, Tags.kind, key, list)
    answered = snapshot.column(_answers(job))
    if not (cache and np.isin(answered, cache[0].ids).all()):
        order = ids[vectors.hash_order(snapshot, collection, ids)]
        sample = order[(np.arange(len(order)) < _POOL) | np.isin(order, answered)]
        texts = vectors.texts_of(snapshot, collection, sample, CHARACTERS_READ)
        cache[:] = [_Prepared(sample, Pool.fit(vectors.read(snapshot, collection, sample), texts))]
    return cache[0]


def _answers(job: Job[NoSettings]) -> Select[Any]:
    return (
        select(_DOCUMENT.vector_id, _MEMBER.answer)
        .join(tables.tag_members, tables.same(tables.documents, tables.tag_members, "seq"))
        .where(
            job.collection.owns(tables.documents),
            _MEMBER.answer.is_not(None),
            _DOCUMENT.vector_id.is_not(None),
        )
        .order_by(_MEMBER.answered_at, _MEMBER.seq)
    )


def _fit(job: Job[NoSettings], tag: Row, prepared: _Prepared, ids: Array, weights: Array) -> Fitted:
    from store.tags.algorithms import learn

    snapshot, collection = job.snapshot, job.collection
    descriptions = list(map(collection.preparation.prepare, tag["descriptions"]))
    if tag["state"]:
        described = unpack(tag["state"])["described"]
    else:
        described = embed_descriptions(job.context, collection, tag["descriptions"])
    row_of = dict(zip(prepared.ids.tolist(), range(len(prepared.ids)), strict=True))
    answers = snapshot.rows(_answers(job).where(_MEMBER.tag_id == tag["tag_id"]))
    learned = learn(
        prepared.pool,
        weights[np.searchsorted(ids, prepared.ids)],
        descriptions,
        described,
        {row_of[answer["vector_id"]]: answer["answer"] for answer in answers},
    )
    members, scores = [prepared.ids], [learned.scores]
    for chunk_ids, chunk, texts in _read(snapshot, collection, np.setdiff1d(ids, prepared.ids)):
        members.append(chunk_ids)
        scores.append(learned.tagger.scores(chunk, texts))
    state = pack(**vars(learned.tagger), described=described)
    questions = prepared.ids[learned.questions]
    return Fitted(
        tag["tag_id"],
        state,
        learned.low,
        learned.high,
        questions,
        np.concatenate(members),
        np.concatenate(scores),
    )
