"""`tag`, `tags` and `drop-tag`: categories that a person describes and teaches."""

from collections.abc import Mapping, Sequence

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from store.analysis import runner
from store.analysis.results import Correction
from store.context import Context
from store.db import (
    changes,
    collections,
    corrections,
    documents,
    retention,
    runs,
    stored_results,
    tables,
)
from store.db.changes import Changes
from store.db.collections import SUPPLIED, Collection
from store.db.filters import require_tag
from store.db.transaction import Row, Transaction
from store.errors import StoreError, UsageError
from store.tags.analysis import TAGS, embed_descriptions
from store.tags.results import Question, Tag
from store.text.folding import is_blank
from store.text.storable import storable

KIND, DROP = "tag", "drop-tag"
_MAX_NAME_LENGTH = 200
_TAG, _MEMBER = tables.tags.c, tables.tag_members.c


def teach(
    context: Context,
    name: str,
    like: Sequence[str],
    include: Sequence[str],
    exclude: Sequence[str],
    ask: int,
    *,
    refit: bool,
) -> Tag:
    """Stores a tag's descriptions and answers, and returns the tag with up to `ask` questions."""
    from store.tags.algorithms import QUESTIONS

    name, like = name.strip(), [storable(text)[0] for text in like]
    if not name or len(name) > _MAX_NAME_LENGTH or not name.isprintable():
        raise UsageError(f"A tag's name has 1 to {_MAX_NAME_LENGTH} printable characters.")
    if any(map(is_blank, like)):
        raise UsageError("--like needs a few words that describe the tag.")
    if both := set(include) & set(exclude):
        raise UsageError(f"The document '{min(both)}' cannot be both included and excluded.")
    if not 0 <= ask <= QUESTIONS:
        raise UsageError(f"--ask takes a number up to {QUESTIONS}.")
    if like or include or exclude:
        collection = context.current()
        if (
            like
            and collection.model != SUPPLIED
            and not embed_descriptions(context, collection, list(like)).any()
        ):
            raise StoreError(
                f"{collection.model} knows none of these words.", "Try others, or `store reembed`."
            )
        _store(context, name, like, dict.fromkeys(include, True) | dict.fromkeys(exclude, False))
    else:
        with context.reading() as (transaction, collection):
            require_tag(transaction, collection, name)

    def read(transaction: Transaction, collection: Collection, _: object) -> Tag:
        (tag,) = read_tags(transaction, collection, name)
        tag.questions.extend(_questions(transaction, collection, name, ask))
        return tag

    if refit:
        return runner.run(context, TAGS, None, read)
    with context.reading() as (transaction, collection):
        return read(transaction, collection, None)


def _store(context: Context, name: str, like: list[str], answers: Mapping[str, bool]) -> None:
    """Creates or updates the tag, stores its answers, and logs the earlier state for `undo`."""
    with context.database.write() as transaction:
        collection = collections.require(transaction, context.collection, lock=True)
        by_seq = {
            documents.require(transaction, collection, id_)["seq"]: answer
            for id_, answer in answers.items()
        }
        earlier_descriptions = transaction.value(
            select(_TAG.descriptions).where(collection.owns(tables.tags), _TAG.name == name)
        )
        if like or any(answers.values()):
            new = insert(tables.tags).values(
                collection_id=collection.id, name=name, descriptions=like
            )
            transaction.execute(
                new.on_conflict_do_update(
                    index_elements=["collection_id", "name"],
                    set_={"descriptions": like, "state": None},
                )
                if like
                else new.on_conflict_do_nothing()
            )
        tag_id = require_tag(transaction, collection, name)
        run_id = runs.record(transaction, collection, KIND, {"tag": name, "answers": len(answers)})
        earlier = _answer(transaction, collection, tag_id, by_seq)
        before = {"tag_id": tag_id, "descriptions": earlier_descriptions, "answers": earlier}
        corrections.record(transaction, collection, run_id, before)


def _answer(
    transaction: Transaction,
    collection: Collection,
    tag_id: int,
    answers: Mapping[int, bool | None],
) -> list[tuple[int, bool | None]]:
    """Stores answers by `seq`, and returns the earlier ones. An answer of None withdraws the earlier one."""
    is_replaced = (
        collection.owns(tables.tag_members)
        & (_MEMBER.tag_id == tag_id)
        & _MEMBER.seq.in_(list(answers))
    )
    earlier = {
        row["seq"]: row["answer"]
        for row in transaction.rows(
            tables.tag_members.delete().where(is_replaced).returning(_MEMBER.seq, _MEMBER.answer)
        )
    }
    given = {seq: answer for seq, answer in answers.items() if answer is not None}
    transaction.execute(
        """insert into tag_members
           select %(c)s, %(tag)s, seq, said::int, said, clock_timestamp()
           from unnest(%(seqs)s::bigint[], %(said)s::boolean[]) given (seq, said)
           join document_rows using (seq) where collection_id = %(c)s""",
        c=collection.id,
        tag=tag_id,
        seqs=list(given),
        said=list(given.values()),
    )
    taught = Changes()
    taught.add(changes.TAUGHT, [tag_id])
    changes.record(transaction, collection, taught)
    return [(seq, earlier.get(seq)) for seq in answers]


def undo(context: Context, correction: Row) -> Correction:
    """Puts a tag back as it was, which for a new one means removing it."""
    name, earlier = correction["parameters"]["tag"], correction["earlier"]
    tag_id, descriptions = earlier["tag_id"], earlier["descriptions"]
    with corrections.undoing(context.database, context.collection, correction) as (
        transaction,
        collection,
    ):
        if descriptions is None:
            _remove(transaction, collection, tag_id)
            return Correction(KIND, [], 0, f"the new tag '{name}'")
        values = {"descriptions": descriptions, "state": None}
        row = insert(tables.tags).values(
            collection_id=collection.id, tag_id=tag_id, name=name, **values
        )
        transaction.execute(row.on_conflict_do_update(tables.tags.primary_key, set_=values))
        _answer(transaction, collection, tag_id, dict(earlier["answers"]))
        retention.forget_answers(transaction, collection, tag_id, dict(earlier["answers"]))
    runner.run(context, TAGS, None, lambda *_: None)
    what = (
        f"{len(earlier['answers'])} of the answers to"
        if earlier["answers"]
        else "the description of"
    )
    return Correction(
        correction["kind"],
        [],
        0,
        f"{'the removal of' if correction['kind'] == DROP else what} '{name}'",
    )


def current_tags(context: Context, *, refit: bool) -> list[Tag]:
    """Returns the tags. `refit` first fits them to the current documents, if the database role may write."""
    with context.reading() as (transaction, collection):
        tags = read_tags(transaction, collection)
        if not (tags and refit and transaction.may_write()):
            return tags
    return runner.run(
        context, TAGS, None, lambda transaction, collection, _: read_tags(transaction, collection)
    )


def read_tags(
    transaction: Transaction, collection: Collection, name: str | None = None
) -> list[Tag]:
    rows = transaction.rows(
        """select tag, size, answers, low, high, descriptions from tags
           where collection = %(collection)s and tag = coalesce(%(name)s, tag) order by size desc, tag""",
        collection=collection.name,
        name=name,
    )
    return [Tag(**row) for row in rows]


def _questions(
    transaction: Transaction, collection: Collection, name: str, count: int
) -> list[Question]:
    rows = transaction.rows(
        """select d.id, d.text
           from tag_rows t, unnest(t.questions) with ordinality asked (vector_id, place),
           lateral (select seq, id, text from document_rows
                    where (collection_id, vector_id) = (%(c)s, asked.vector_id) order by seq limit 1) d
           where (t.collection_id, t.name) = (%(c)s, %(name)s) and not exists (
               select from tag_members m
               where (m.collection_id, m.tag_id, m.seq) = (%(c)s, t.tag_id, d.seq) and m.answer is not null)
           order by place limit %(count)s""",
        c=collection.id,
        name=name,
        count=count,
    )
    return [Question(**row) for row in rows]


def drop(context: Context, name: str) -> None:
    with context.database.write() as transaction:
        collection = collections.require(transaction, context.collection, lock=True)
        tag_id = require_tag(transaction, collection, name.strip())
        (tag,) = read_tags(transaction, collection, name.strip())
        is_answered = (
            collection.owns(tables.tag_members)
            & (_MEMBER.tag_id == tag_id)
            & _MEMBER.answer.is_not(None)
        )
        answers = [
            list(row.values())
            for row in transaction.rows(select(_MEMBER.seq, _MEMBER.answer).where(is_answered))
        ]
        run_id = runs.record(transaction, collection, DROP, {"tag": tag.tag})
        corrections.record(
            transaction,
            collection,
            run_id,
            {"tag_id": tag_id, "descriptions": tag.descriptions, "answers": answers},
        )
        _remove(transaction, collection, tag_id)


def _remove(transaction: Transaction, collection: Collection, tag_id: int) -> None:
    for table in (tables.tag_members, tables.tags):
        transaction.execute(table.delete().where(collection.owns(table), table.c.tag_id == tag_id))
    if not collections.count(transaction, collection, tables.tags):
        stored_results.remove(transaction, collection, TAGS.kind)
