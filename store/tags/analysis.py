"""Tags: fits each to its description and answers, and gives it to the documents that it fits."""

from collections.abc import Set
from typing import TYPE_CHECKING

from sqlalchemy import select

from store.analysis.base import Analysis, Job, NoSettings, Outcome
from store.classify.analysis import CHARACTERS_READ
from store.context import Context
from store.db import changes, tables
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.stored_results import StoredResult
from store.db.transaction import Transaction, array, is_among
from store.support.arrays import Array
from store.tags.inputs import embed_descriptions, read_texts

if TYPE_CHECKING:  # every write imports this module, and scikit-learn is slow to load
    from store.tags.algorithms import Tagger
    from store.tags.fitting import Fitted

_TAG, _MEMBER, _DOCUMENT = tables.tags.c, tables.tag_members.c, tables.documents.c


class Tags(Analysis[NoSettings, list["Fitted"]]):
    kind = "tags"
    command = "tags"
    settings_type = NoSettings

    def depends_on(self, settings: NoSettings) -> Set[str]:
        return changes.CONTENT | {changes.TAUGHT}

    def prepare(self, context: Context) -> None:
        with context.reading() as (transaction, collection):
            unembedded = transaction.column(
                select(_TAG.descriptions).where(
                    collection.owns(tables.tags), _TAG.described.is_(None)
                )
            )
        for descriptions in filter(None, unembedded):
            embed_descriptions(context, collection, descriptions)

    def compute(self, job: Job[NoSettings]) -> Outcome[list[Fitted]]:
        from store.tags.fitting import fit_tags

        wanted = select(_TAG.tag_id).where(job.collection.owns(tables.tags))
        if job.last and not job.changed.has(*changes.CONTENT):
            wanted = wanted.where(is_among(_TAG.tag_id, job.changed.of(changes.TAUGHT)))
        with job.context.progress.task("Tagging"):
            return Outcome(fit_tags(job, job.snapshot.column(wanted)), {})

    def publish(
        self, transaction: Transaction, collection: Collection, result: list[Fitted], run_id: int
    ) -> None:
        for fitted in result:
            is_tag = collection.owns(tables.tags) & (_TAG.tag_id == fitted.tag_id)
            values = {
                "state": fitted.state,
                "described": fitted.described,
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
                tables.tags.update()
                .where(collection.owns(tables.tags))
                .values(state=None, described=None)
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
        for chunk_ids, chunk, texts in read_texts(transaction, collection, ids):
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


def _load(state: bytes) -> Tagger:
    from store.tags.algorithms import Tagger

    return Tagger.from_bytes(state)


def tags_of(
    context: Context, transaction: Transaction, collection: Collection, vector: Array, text: str
) -> list[str]:
    """Returns the names of the tags that a text would get if it were stored. `text` must be cleaned already."""
    fitted = transaction.rows(
        """select tag_id, name, xmin::text as version from tag_rows
           where collection_id = %(c)s and state is not null order by name""",
        c=collection.id,
    )

    def load() -> list[Tagger]:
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
