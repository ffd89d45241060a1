"""The tables as declared. A test holds the migrations to this."""

from typing import Any

from pgvector.sqlalchemy import VECTOR
from sqlalchemy import (
    REAL,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    UniqueConstraint,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, TSVECTOR

metadata = MetaData(schema="store")
Moment = DateTime(timezone=True)


def _required(**types: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in types.items()]


def _optional(**types: Any) -> list[Column[Any]]:
    return [Column(name, kind) for name, kind in types.items()]


def _table(name: str, key: list[str] | None, *parts: Any) -> Table:
    """A table of a collection's rows; `key` follows the collection in its primary key."""
    primary = [] if key is None else [PrimaryKeyConstraint("collection_id", *key)]
    return Table(name, metadata, *_required(collection_id=Integer), *parts, *primary)


Table(
    "collections",
    metadata,
    Column("collection_id", Integer, Identity(), primary_key=True),
    *_required(name=Text, model=Text, fingerprint=Text, preparation=JSONB, version=BigInteger),
    *_required(vectors_version=BigInteger, rewritten_version=BigInteger, labels_version=BigInteger),
    *_optional(dimensions=Integer, model_state=LargeBinary, indexed_up_to=BigInteger),
    UniqueConstraint("name"),
)
_table(
    "vectors",
    ["vector_id"],
    Column("vector_id", BigInteger, Identity()),
    *_required(space=BigInteger, input_hash=LargeBinary, embedding=VECTOR),
    UniqueConstraint("collection_id", "input_hash"),
)
_table(
    "document_rows",
    ["seq"],
    Column("seq", BigInteger, Identity()),
    *_required(version=BigInteger, id=Text, source=Text, text=Text, metadata=JSONB),
    *_required(text_hash=LargeBinary, content_hash=LargeBinary, terms=TSVECTOR),
    *_optional(vector_id=BigInteger, created_at=Moment, label=Text),
    UniqueConstraint("collection_id", "id"),
    Index("document_rows_by_vector", "collection_id", "vector_id"),
    Index("document_rows_by_term", "terms", postgresql_using="gin"),
)
_table(
    "reject_rows",
    None,
    *_required(source=Text, line=BigInteger, reason=Text, raw=Text),
    Index("reject_rows_by_source", "collection_id", "source"),
)
_table("blocked_ids", ["id_hash"], *_required(id_hash=LargeBinary))
_table(
    "run_rows",
    None,
    Column("run_id", Integer, Identity(), primary_key=True),
    *_required(kind=Text, started_at=Moment, status=Text, parameters=JSONB),
    *_optional(finished_at=Moment, error=Text),
)
_table(
    "analyses",
    ["kind"],
    *_required(kind=Text, version=BigInteger, settings=JSONB, facts=JSONB),
    *_optional(state=LargeBinary),
)
_table(
    "duplicate_rows",
    ["seq"],
    *_required(seq=BigInteger, keeper_seq=BigInteger, position=BigInteger, similarity=Double),
    *_required(difference=Text, words_hash=LargeBinary),
    Index("duplicate_rows_by_keeper", "collection_id", "keeper_seq", "words_hash", "position"),
)
_table("keeper_sketches", ["part"], *_required(part=Integer, data=LargeBinary))
_table("theme_rows", ["theme_id"], *_required(theme_id=Integer, label=Text))
_table(
    "topic_rows",
    ["topic_id"],
    *_required(topic_id=Integer, label=Text, keywords=ARRAY(Text)),
    *_required(is_live=Boolean, is_named=Boolean, is_merged=Boolean, is_hidden=Boolean),
    *_optional(theme_id=Integer),
)
_table(
    "assignment_rows",
    ["vector_id"],
    *_required(vector_id=BigInteger, score=REAL, is_settled=Boolean),
    *_optional(topic_id=Integer),
)
_table(
    "example_rows", ["topic_id", "rank"], *_required(topic_id=Integer, rank=Integer, seq=BigInteger)
)
_table(
    "event_rows",
    None,
    *_required(run_id=Integer, at=Moment, topic_id=Integer, event=Text),
    *_optional(other_topic_id=Integer),
    Index("event_rows_by_topic", "collection_id", "topic_id"),
)
_table("prediction_rows", ["seq"], *_required(seq=BigInteger, label=Text, confidence=REAL))
_table(
    "outlier_rows",
    ["vector_id"],
    *_required(vector_id=BigInteger, score=REAL),
    *_optional(nearest_topic_id=Integer),
)
