"""`tag`, `tags` and `drop-tag`: categories that a person describes and teaches."""

from collections.abc import Mapping, Sequence
from typing import Any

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
    stored_results,
    tables,
)
from store.db.changes import Changes
from store.db.collections import SUPPLIED, Collection
from store.db.filters import require_tag, require_topic
from store.db.transaction import Row, Transaction
from store.errors import StoreError, UsageError
from store.support.wording import counted
from store.tags.analysis import TAGS
from store.tags.inputs import embed_descriptions
from store.tags.results import Question, Tag
from store.text.folding import is_blank
from store.text.storable import storable

KIND, DROP, LIST = "tag", "drop-tag", "tags-from"
_MAX_LISTED = 200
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
    from_topic: int | None = None,
) -> Tag:
    """Stores a tag's descriptions and answers, and returns the tag with up to `ask` questions."""
    from store.tags.algorithms import QUESTIONS

    name, like = _checked(name, like)
    if both := set(include) & set(exclude):
        raise UsageError(f"The document '{min(both)}' cannot be both included and excluded.")
    if not 0 <= ask <= QUESTIONS:
        raise UsageError(f"--ask takes a number up to {QUESTIONS}.")
    if from_topic is not None and not like:
        with context.reading() as (transaction, collection):
            require_topic(transaction, collection, from_topic)
            topic = tables.topics.c
            like = transaction.column(
                select(topic.label).where(
                    collection.owns(tables.topics), topic.topic_id == from_topic
                )
            )
    if like or include or exclude:
        _require_known_words(context, like)
        answers = dict.fromkeys(include, True) | dict.fromkeys(exclude, False)
        with context.database.write() as transaction:
            collection = collections.require(transaction, context.collection, lock=True)
            if from_topic is not None:
                require_topic(transaction, collection, from_topic)
            described = {"descriptions": like, "topic_id": from_topic} if like else {}
            is_new = _definition(transaction, collection, name)["descriptions"] is None
            seqs = [documents.require(transaction, collection, id_)["seq"] for id_ in answers]
            writes = [f"answer {seq} {name}" for seq in seqs]
            writes += [f"tag {name}"] if is_new else [f"description {name}"] if like else []
            parameters = {"tag": name, "answers": len(answers)}
            run_id = corrections.begin(
                transaction, collection, context.editor, KIND, parameters, writes, [f"tag {name}"]
            )
            before = _store(
                transaction,
                collection,
                name,
                described,
                dict(zip(seqs, answers.values(), strict=True)),
            )
            _mark_changed(
                transaction,
                collection,
                [before["tag_id"]],
                are_redefined=bool(like) and before.get("is_listed", False),
            )
            corrections.record(transaction, collection, run_id, before)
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


def teach_list(context: Context, listed: Mapping[str, Sequence[str]]) -> list[Tag]:
    """Makes or updates a tag for each name, as one change. Returns all of the collection's tags."""
    if not 0 < len(listed) <= _MAX_LISTED:
        raise UsageError(f"A list has 1 to {_MAX_LISTED} tags, and this one has {len(listed):,}.")
    checked = dict(
        _checked(name, list(dict.fromkeys([name.strip(), *like]))) for name, like in listed.items()
    )
    for like in checked.values():
        _require_known_words(context, like)
    with context.database.write() as transaction:
        collection = collections.require(transaction, context.collection, lock=True)
        before = [
            _store(
                transaction,
                collection,
                name,
                {"descriptions": like, "topic_id": None, "is_listed": True},
                {},
            )
            | {"name": name}
            for name, like in checked.items()
        ]
        _mark_changed(transaction, collection, [], are_redefined=True)
        run_id = corrections.begin(
            transaction,
            collection,
            context.editor,
            LIST,
            {"tags": len(checked)},
            [f"tag {name}" for name in checked],
        )
        corrections.record(transaction, collection, run_id, {"tags": before})
    return current_tags(context, refit=True)


def _checked(name: str, like: Sequence[str]) -> tuple[str, list[str]]:
    name, like = name.strip(), [storable(text)[0] for text in like]
    if not name or len(name) > _MAX_NAME_LENGTH or not name.isprintable():
        raise UsageError(f"A tag's name has 1 to {_MAX_NAME_LENGTH} printable characters.")
    if any(map(is_blank, like)):
        raise UsageError("--like needs a few words that describe the tag.")
    return name, like


def _require_known_words(context: Context, like: list[str]) -> None:
    collection = context.current()
    if (
        like
        and collection.model != SUPPLIED
        and not embed_descriptions(context, collection, like)[: len(like)].any()
    ):
        raise StoreError(
            f"{collection.model} knows none of the words of '{like[0]}'.",
            "Try others, or `store reembed`.",
        )


def _definition(transaction: Transaction, collection: Collection, name: str) -> dict[str, Any]:
    """What `undo` needs to put the tag back. Its descriptions are None if there is no such tag."""
    wanted = select(*_TAG["descriptions", "topic_id", "is_listed"])
    return transaction.row(wanted.where(collection.owns(tables.tags), _TAG.name == name)) or {
        "descriptions": None
    }


def _store(
    transaction: Transaction,
    collection: Collection,
    name: str,
    described: dict[str, Any],
    answers: Mapping[int, bool],
) -> dict[str, Any]:
    """Creates or updates the tag and stores its answers. Returns the earlier state."""
    before = _definition(transaction, collection, name)
    if described or (any(answers.values()) and before["descriptions"] is None):
        _define(transaction, collection, name, {"descriptions": []} | described)
    tag_id = require_tag(transaction, collection, name)
    return before | {
        "tag_id": tag_id,
        "answers": _answer(transaction, collection, tag_id, answers),
        "is_redefined": bool(described),
    }


def _define(
    transaction: Transaction, collection: Collection, name: str, values: dict[str, Any]
) -> None:
    values = values | {"state": None, "described": None}
    row = insert(tables.tags).values(
        {"collection_id": collection.id, "name": name, "is_listed": False} | values
    )
    transaction.execute(
        row.on_conflict_do_update(index_elements=["collection_id", "name"], set_=values)
    )


def _mark_changed(
    transaction: Transaction, collection: Collection, tag_ids: list[int], *, are_redefined: bool
) -> None:
    """Has these tags fitted again. The tags of a list are rivals, so a new description affects them all."""
    if are_redefined:
        tag_ids = tag_ids + transaction.column(
            select(_TAG.tag_id).where(collection.owns(tables.tags), _TAG.is_listed)
        )
    taught = Changes()
    taught.add(changes.TAUGHT, tag_ids)
    changes.record(transaction, collection, taught)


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
    return [(seq, earlier.get(seq)) for seq in answers]


def undo(context: Context, correction: Row) -> Correction:
    """Puts tags back as they were, which for a new one means removing it."""
    kind, earlier, name = (
        correction["kind"],
        correction["earlier"],
        correction["parameters"].get("tag"),
    )
    with corrections.undoing(context.database, context.collection, context.editor, correction) as (
        transaction,
        collection,
    ):
        tags = earlier["tags"] if kind == LIST else [earlier | {"name": name}]
        _mark_changed(transaction, collection, [tag["tag_id"] for tag in tags], are_redefined=True)
        for tag in tags:
            if tag["descriptions"] is None:
                _remove(transaction, collection, tag["tag_id"])
                continue
            values = {
                key: tag[key]
                for key in ("tag_id", "descriptions", "topic_id", "is_listed")
                if key in tag
            }
            if tag.get("is_redefined", True):
                _define(transaction, collection, tag["name"], values)
            _answer(transaction, collection, tag["tag_id"], dict(tag["answers"]))
            retention.forget_answers(transaction, collection, tag["tag_id"], dict(tag["answers"]))
    current_tags(context, refit=True)
    if kind == LIST:
        subject = f"the list of {counted(len(earlier['tags']), 'tag')}"
    elif kind == DROP:
        subject = f"the removal of '{name}'"
    elif earlier["descriptions"] is None:
        subject = f"the new tag '{name}'"
    elif earlier["answers"]:
        subject = f"{len(earlier['answers'])} of the answers to '{name}'"
    else:
        subject = f"the description of '{name}'"
    return Correction(kind, [], 0, subject)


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
        run_id = corrections.begin(
            transaction, collection, context.editor, DROP, {"tag": tag.tag}, [f"tag {tag.tag}"]
        )
        corrections.record(
            transaction,
            collection,
            run_id,
            _definition(transaction, collection, tag.tag) | {"tag_id": tag_id, "answers": answers},
        )
        _remove(transaction, collection, tag_id)
        _mark_changed(transaction, collection, [], are_redefined=True)


def _remove(transaction: Transaction, collection: Collection, tag_id: int) -> None:
    for table in (tables.tag_members, tables.tags):
        transaction.execute(table.delete().where(collection.owns(table), table.c.tag_id == tag_id))
    if not collections.count(transaction, collection, tables.tags):
        stored_results.remove(transaction, collection, TAGS.kind)
