"""Retains data about a followed table's deleted rows, so that refilling the table loses nothing.

Their vectors, topics, labels, answers and marks are kept, keyed by hashes. No text, id or field is
kept, and no view shows any of it. A row that comes back with the same id and text gets its `seq`
again, so that `undo` still applies to it.
"""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from sqlalchemy import exists, func, select

from store.db import tables
from store.db.blocking import hashed
from store.db.collections import SUPPLIED, Collection
from store.db.documents import DocumentRow
from store.db.transaction import Row, Transaction, array
from store.support.arrays import Array

KEPT_FOR = timedelta(days=7)  # long enough for a weekly reload, or to notice a mistake
TABLES = tables.retained_documents, tables.retained_vectors, tables.retained_decisions
_FROM_DELETED = "from document_rows where collection_id = %(c)s and seq = any(%(seqs)s::bigint[])"
_RETAIN = (
    f"""insert into retained_documents
        select %(c)s, sha256(convert_to(id, 'UTF8') || text_hash), seq, label, answers
        from (select id, text_hash, seq, label {_FROM_DELETED}) d
        left join (select seq, jsonb_agg(m) as answers from tag_members m
                   where collection_id = %(c)s and answer is not null group by 1) a using (seq)
        on conflict (collection_id, key) do update
        set (seq, label, answers, deleted_at) = (excluded.seq, excluded.label, excluded.answers, now())""",
    f"""insert into retained_vectors (collection_id, input_hash, embedding, passages, topic_id, score, is_settled)
        select %(c)s, input_hash, case when not %(is_supplied)s then embedding end,
               (select array_agg(embedding order by number) from passages p
                where (p.collection_id, p.vector_id) = (%(c)s, v.vector_id)),
               topic_id, score, is_settled
        from vectors v left join assignment_rows using (collection_id, vector_id)
        where collection_id = %(c)s and vector_id in (select vector_id {_FROM_DELETED})
        on conflict (collection_id, input_hash) do update
        set (topic_id, score, is_settled, deleted_at)
          = (excluded.topic_id, excluded.score, excluded.is_settled, now())""",
    """insert into retained_decisions
       select * from decision_rows
       where collection_id = %(c)s and (seq = any(%(seqs)s::bigint[]) or other_seq = any(%(seqs)s::bigint[]))
       on conflict (collection_id, seq, other_seq) do update
       set (same, at, deleted_at) = (excluded.same, excluded.at, now())""",
)
_RESTORE = (
    """with back as (delete from retained_documents
                     where collection_id = %(c)s and key = any(%(keys)b::bytea[]) returning answers)
       insert into tag_members
       select m.* from back, jsonb_populate_recordset(null::tag_members, answers) m
       where exists (select from tag_rows t where (t.collection_id, t.tag_id) = (%(c)s, m.tag_id))
       on conflict do nothing""",
    # A text whose topic has ended meanwhile is placed like a new one.
    """with back as (delete from retained_vectors r using vectors v
                     where (v.collection_id, r.collection_id, r.input_hash) = (%(c)s, %(c)s, v.input_hash)
                       and v.vector_id = any(%(vector_ids)s::bigint[])
                     returning vector_id, topic_id, score, is_settled)
       insert into assignment_rows
       select %(c)s, * from back
       where is_settled and (topic_id is null or topic_id in (
           select topic_id from topic_rows where collection_id = %(c)s and is_live))
       on conflict do nothing""",
    """with back as (delete from retained_decisions r
                     where collection_id = %(c)s and 2 = (
                         select count(*) from document_rows d
                         where d.collection_id = %(c)s and d.seq in (r.seq, r.other_seq))
                     returning collection_id, seq, other_seq, same, at)
       insert into decision_rows select * from back on conflict do nothing""",
)


def retain(transaction: Transaction, collection: Collection, seqs: Array) -> None:
    """Saves what these documents need if they come back. Call it before they are deleted."""
    is_supplied = collection.model == SUPPLIED
    for statement in _RETAIN:
        transaction.execute(statement, c=collection.id, seqs=array(seqs), is_supplied=is_supplied)


def has_any(transaction: Transaction, collection: Collection) -> bool:
    return bool(transaction.value(select(exists().where(collection.owns(TABLES[0])))))


def vectors_of(
    transaction: Transaction, collection: Collection, hashes: Iterable[bytes]
) -> list[Row]:
    """The retained vectors with these input hashes.

    Each row has the `input_hash`, and the `embedding` and `passages` in pgvector's binary form.
    """
    return transaction.rows(
        """select input_hash, vector_send(embedding) as embedding,
                  array(select vector_send(passage) from unnest(passages) passage) as passages
           from unnest(%(hashes)b::bytea[]) wanted,
           lateral (select * from retained_vectors where (collection_id, input_hash) = (%(c)s, wanted) limit 1) r
           where embedding is not null""",
        c=collection.id,
        hashes=list(hashes),
    )


def _key(row: DocumentRow) -> bytes:
    return hashed(row.id.encode() + row.text_hash)


def as_they_were(
    transaction: Transaction, collection: Collection, rows: Sequence[DocumentRow]
) -> list[DocumentRow]:
    """Returns the rows, with the former `seq` and label of those that were deleted and have come back."""
    retained_rows = transaction.rows(
        """select r.* from unnest(%(keys)b::bytea[], %(ids)s::text[]) given (wanted, id),
           lateral (select key, seq, label from retained_documents
                    where (collection_id, key) = (%(c)s, wanted) limit 1) r
           where (select true from document_rows d where (d.collection_id, d.id) = (%(c)s, given.id)) is null""",
        c=collection.id,
        keys=list(map(_key, rows)),
        ids=[row.id for row in rows],
    )
    by_key = {row["key"]: row for row in retained_rows}
    return [
        row._replace(seq=retained["seq"], label=row.label or retained["label"])
        if (retained := by_key.get(_key(row)))
        else row
        for row in rows
    ]


def restore(
    transaction: Transaction,
    collection: Collection,
    rows: Sequence[DocumentRow],
    vector_ids: Sequence[int | None],
) -> None:
    """Brings back the topics, answers and marks of rows that have just been written."""
    keys = [_key(row) for row in rows if row.seq]
    for statement in _RESTORE:
        transaction.execute(statement, c=collection.id, keys=keys, vector_ids=list(vector_ids))


def forget_answers(
    transaction: Transaction, collection: Collection, tag_id: int, seqs: Iterable[int]
) -> None:
    """Deletes these documents' retained answers for a tag, so that an undone answer is not restored."""
    transaction.execute(
        """update retained_documents
           set answers = (select jsonb_agg(item) from jsonb_array_elements(answers) item
                          where item -> 'tag_id' <> to_jsonb(%(tag)s::int))
           where collection_id = %(c)s and seq = any(%(seqs)s::bigint[])""",
        c=collection.id,
        tag=tag_id,
        seqs=list(seqs),
    )


def forget_mark(transaction: Transaction, collection: Collection, seq: int, other_seq: int) -> None:
    """Deletes the retained mark on a pair, so that an undone mark is not restored."""
    table = tables.retained_decisions
    is_pair = (table.c.seq == seq) & (table.c.other_seq == other_seq)
    transaction.execute(table.delete().where(collection.owns(table), is_pair))


def topics(transaction: Transaction, collection: Collection) -> set[int]:
    """The ids of the topics that retained rows would return to."""
    row = tables.retained_vectors.c
    query = select(row.topic_id).where(collection.owns(tables.retained_vectors)).distinct()
    return set(transaction.column(query)) - {None}


def erase(transaction: Transaction, collection: Collection, older_than: timedelta) -> None:
    for table in TABLES:
        is_due = table.c.deleted_at <= func.clock_timestamp() - older_than
        transaction.execute(table.delete().where(collection.owns(table), is_due))
