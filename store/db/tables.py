"""The one declaration of the tables. A test checks that the migrations produce exactly this.

Tables with a row per document or vector have no foreign keys, which would slow bulk loads.
"""

from typing import Any

from pgvector.sqlalchemy import VECTOR
from sqlalchemy import (
    REAL,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ColumnElement,
    Date,
    DateTime,
    Double,
    ForeignKeyConstraint,
    FromClause,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    UniqueConstraint,
    Uuid,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, TSVECTOR

metadata = MetaData(schema="store")
Timestamp = DateTime(timezone=True)


def required(**types: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in types.items()]


def optional(**types: Any) -> list[Column[Any]]:
    return [Column(name, kind) for name, kind in types.items()]


def _table(name: str, key: list[str] | None, *parts: Any) -> Table:
    """A table of a collection's rows; `key` follows the collection in its primary key."""
    primary = [] if key is None else [PrimaryKeyConstraint("collection_id", *key)]
    return Table(name, metadata, *required(collection_id=Integer), *parts, *primary)


def _belongs_to(parent: Table) -> ForeignKeyConstraint:
    """Checked at commit, so that a restore can load the tables in any order."""
    key = parent.primary_key.columns
    return ForeignKeyConstraint(key.keys(), list(key), deferrable=True, initially="DEFERRED")


collections = Table(
    "collections",
    metadata,
    Column("collection_id", Integer, Identity(), primary_key=True),
    *required(name=Text, model=Text, fingerprint=Text, preparation=JSONB, version=BigInteger),
    *required(model_options=JSONB, instance=Uuid),
    *optional(dimensions=Integer, model_state=LargeBinary, indexed_up_to=BigInteger, namer=Text),
    UniqueConstraint("name"),
)
# One vector for each distinct input of the model. Documents with the same input share it.
vectors = _table(
    "vectors",
    ["vector_id"],
    Column("vector_id", BigInteger, Identity()),
    *required(space=BigInteger, input_hash=LargeBinary, embedding=VECTOR),
    UniqueConstraint("collection_id", "input_hash"),
)
# The vectors of the parts of a long text.
passages = _table(
    "passages",
    ["vector_id", "number"],
    *required(vector_id=BigInteger, number=Integer, embedding=VECTOR, text=Text),
)
# `seq` numbers the documents in the order of their arrival, and other tables refer to it.
documents = _table(
    "document_rows",
    ["seq"],
    Column("seq", BigInteger, Identity()),
    *required(version=BigInteger, id=Text, source=Text, text=Text, metadata=JSONB),
    *required(text_hash=LargeBinary, content_hash=LargeBinary, terms=TSVECTOR),
    *optional(vector_id=BigInteger, created_at=Timestamp, label=Text),
    *optional(row_hash=LargeBinary, path=Text, row_digest=BigInteger),
    UniqueConstraint("collection_id", "id"),
    Index("document_rows_by_vector", "collection_id", "vector_id"),
    Index("document_rows_with_label", "collection_id", postgresql_where=text("label is not null")),
    Index(
        "document_rows_by_term",
        "terms",
        postgresql_using="gin",
        postgresql_with={"gin_pending_list_limit": 512},
    ),
)
sources = _table(
    "sources",
    ["name"],
    *required(name=Text),
    *optional(location=Text, options=JSONB(none_as_null=True), header=ARRAY(Text)),
    _belongs_to(collections),
)
# The log of what each version changed, from which analyses learn what to update.
changes = _table(
    "changes",
    ["version", "aspect"],
    *required(version=BigInteger, aspect=Text, ids=ARRAY(BigInteger)),
    _belongs_to(collections),
)
# Rows of a source that could not be read.
rejects = _table(
    "reject_rows",
    None,
    *required(source=Text, line=BigInteger, reason=Text, raw=Text),
    Index("reject_rows_by_source", "collection_id", "source"),
)
# Followed tables.
links = _table(
    "links",
    ["link_id"],
    Column("link_id", Integer, Identity()),
    *required(source=Text, options=JSONB, columns=ARRAY(Text)),
    *optional(shape=Text, schema_name=Text, table_name=Text, compared_at=Timestamp, problem=Text),
    *required(is_paused=Boolean),
    UniqueConstraint("collection_id", "source"),
    _belongs_to(collections),
)
# Changes that wait for a worker. `link_id` is 0 for those from the SQL functions.
queue = _table(
    "queue",
    None,
    *required(link_id=Integer, position=BigInteger, action=Text),
    *optional(id=Text, text=Text, metadata=JSONB, created_at=Timestamp),
    *required(queued_at=Timestamp),
    *optional(holder=Uuid),
    Index("queue_by_action", "collection_id", "link_id", "action", "position"),
    Index("queue_from_sql", "collection_id", "position", postgresql_where=text("link_id = 0")),
    Index("queue_by_id", "collection_id", "id", postgresql_where=text("link_id = 0")),
)
# Queued changes that could not be applied, with the reason.
stalled = _table(
    "stalled_changes",
    None,
    *required(link_id=Integer, position=BigInteger, id=Text),
    *optional(reason=Text, text=Text, metadata=JSONB, created_at=Timestamp),
    Index("stalled_changes_by_id", "id", postgresql_using="hash"),
    _belongs_to(collections),
)
# These three keep what a followed table's deleted rows need if they come back.
retained_documents = _table(
    "retained_documents",
    ["key"],
    *required(key=LargeBinary, seq=BigInteger),
    *optional(label=Text, answers=JSONB),
    *required(deleted_at=Timestamp),
)
retained_vectors = _table(
    "retained_vectors",
    ["input_hash"],
    *required(input_hash=LargeBinary),
    *optional(embedding=VECTOR, passages=ARRAY(VECTOR)),
    *optional(topic_id=Integer, score=REAL, is_settled=Boolean),
    *required(deleted_at=Timestamp),
)
retained_decisions = _table(
    "retained_decisions",
    ["seq", "other_seq"],
    *required(seq=BigInteger, other_seq=BigInteger, same=Boolean, at=Timestamp),
    *required(deleted_at=Timestamp),
)
# The hashes of what `delete --block` keeps out.
blocked = _table("blocked_ids", ["id_hash"], *required(id_hash=LargeBinary))
# Which process is doing a long job, so that no other starts it.
leases = _table(
    "leases",
    ["subject"],
    *required(subject=Text, holder=Uuid, backend=Integer, expires_at=Timestamp),
)
runs = _table(
    "run_rows",
    None,
    Column("run_id", Integer, Identity(), primary_key=True),
    *required(kind=Text, started_at=Timestamp, status=Text, parameters=JSONB),
    *optional(
        finished_at=Timestamp, error=Text, author=Text, writes=ARRAY(Text), needs=ARRAY(Text)
    ),
    *optional(outcome=JSONB(none_as_null=True)),
    Index("run_rows_corrections", "collection_id", "run_id", postgresql_where="writes is not null"),
    Index("run_rows_unfinished", "collection_id", postgresql_where="outcome ? 'left'"),
    CheckConstraint("status in ('running', 'done', 'failed', 'interrupted')", "known_status"),
)
# The settings and state of each analysis's last run.
analyses = _table(
    "analyses",
    ["kind"],
    *required(kind=Text, version=BigInteger, settings=JSONB, facts=JSONB),
    *optional(state=LargeBinary),
    _belongs_to(collections),
)
# The members of duplicate groups. The keeper is the one to keep, and has position 0.
duplicates = _table(
    "duplicate_rows",
    ["seq"],
    *required(seq=BigInteger, keeper_seq=BigInteger, position=BigInteger, similarity=Double),
    *required(difference=Text, words_hash=LargeBinary),
    Index("duplicate_rows_by_keeper", "collection_id", "keeper_seq", "words_hash", "position"),
)
# Rows of `duplicates` as the threshold gave them, saved while decisions override them.
displaced = _table(
    "displaced_rows",
    ["seq"],
    *required(**{column.name: column.type for column in list(duplicates.c)[1:]}),
)
# People's answers on whether two documents are the same.
decisions = _table(
    "decision_rows",
    ["seq", "other_seq"],
    *required(seq=BigInteger, other_seq=BigInteger, same=Boolean, at=Timestamp),
    CheckConstraint("seq < other_seq", "ordered_pair"),
    _belongs_to(collections),
)
# Each document's likely older originals, with their scores.
likely = _table(
    "likely_rows",
    ["seq", "original_seq"],
    *required(seq=BigInteger, original_seq=BigInteger, score=REAL),
    Index("likely_rows_by_score", "collection_id", "score"),
)
tags = _table(
    "tag_rows",
    ["tag_id"],
    Column("tag_id", Integer, Identity()),
    *required(name=Text, descriptions=ARRAY(Text)),
    *optional(state=LargeBinary, low=Double, high=Double, questions=ARRAY(BigInteger)),
    *optional(described=LargeBinary, topic_id=Integer),
    *required(is_listed=Boolean),
    UniqueConstraint("collection_id", "name"),
    _belongs_to(collections),
)
tag_members = _table(
    "tag_members",
    ["tag_id", "seq"],
    *required(tag_id=Integer, seq=BigInteger, score=REAL),
    *optional(answer=Boolean, answered_at=Timestamp),
)
# A topic and a tag of 0 stand for the whole collection.
alerts = _table(
    "alert_rows",
    ["day", "topic_id", "tag_id"],
    *required(
        day=Date,
        topic_id=Integer,
        tag_id=Integer,
        documents=BigInteger,
        usual=Double,
        is_current=Boolean,
    ),
    *optional(unposted_since=Timestamp),
)
# Shortened vectors, saved so that the next search for duplicates need not read every vector.
sketches = _table(
    "sketches", ["first_id"], *required(first_id=BigInteger, last_id=BigInteger, data=LargeBinary)
)
themes = _table(
    "theme_rows",
    ["theme_id"],
    *required(theme_id=Integer, label=Text, is_named=Boolean),
    *optional(namer=Text),
    _belongs_to(collections),
)
topics = _table(
    "topic_rows",
    ["topic_id"],
    *required(topic_id=Integer),
    *optional(theme_id=Integer),
    *required(label=Text, keywords=ARRAY(Text)),
    *required(is_live=Boolean, is_named=Boolean, is_shaped=Boolean, is_hidden=Boolean),
    *required(description=Text, quoted=ARRAY(BigInteger)),
    *optional(named_size=BigInteger, namer=Text),
    *required(is_written=Boolean, tone=Text, is_general=Boolean, is_joined=Boolean),
    _belongs_to(collections),
    _belongs_to(themes),
)
# Each vector's topic. It is not settled while only the nearest centre has decided it.
assignments = _table(
    "assignment_rows",
    ["vector_id"],
    *required(vector_id=BigInteger),
    *optional(topic_id=Integer),
    *required(score=REAL, is_settled=Boolean),
    Index(
        "assignment_rows_unsettled", "collection_id", "topic_id", postgresql_where="not is_settled"
    ),
)
examples = _table(
    "example_rows",
    ["topic_id", "rank"],
    *required(topic_id=Integer, rank=Integer, seq=BigInteger),
    CheckConstraint("rank > 0", "positive_rank"),
    _belongs_to(topics),
)
events = _table(
    "event_rows",
    None,
    *required(run_id=Integer, at=Timestamp, topic_id=Integer, event=Text),
    *optional(other_topic_id=Integer),
    CheckConstraint("event in ('born', 'split', 'merged', 'retired', 'renamed')", "known_event"),
    Index("event_rows_by_topic", "collection_id", "topic_id"),
    _belongs_to(topics),
)
# The undo log of corrections.
corrections = _table(
    "corrections",
    ["run_id"],
    *required(run_id=Integer, earlier=JSONB),
    *optional(wording=JSONB(none_as_null=True)),
    *required(seqs=ARRAY(BigInteger), topic_ids=ARRAY(Integer), newest_seq=BigInteger),
    *optional(scores=ARRAY(REAL)),
    _belongs_to(collections),
)
predictions = _table(
    "prediction_rows", ["seq"], *required(seq=BigInteger, label=Text, confidence=REAL)
)
outliers = _table(
    "outlier_rows",
    ["vector_id"],
    *required(vector_id=BigInteger, score=REAL),
    *optional(nearest_topic_id=Integer),
)


search_layouts = _table(
    "search_layouts", [], *required(mean=VECTOR, axes=ARRAY(VECTOR), directions=ARRAY(VECTOR))
)
map_points = _table("map_points", ["seq"], *required(seq=BigInteger, x=REAL, y=REAL))


def same(left: FromClause, right: FromClause, key: str) -> ColumnElement[bool]:
    """The condition that joins two tables by a key within each collection."""
    return (left.c.collection_id == right.c.collection_id) & (left.c[key] == right.c[key])


# Every document, with its topic unless that is hidden.
documents_with_topics = documents.outerjoin(
    assignments, same(documents, assignments, "vector_id")
).outerjoin(topics, same(assignments, topics, "topic_id") & ~topics.c.is_hidden)
