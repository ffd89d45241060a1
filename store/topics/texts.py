"""Reads texts, and their ratings, in the forms that finding and naming topics need."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from store.context import Context
from store.db import vectors
from store.db.collections import SUPPLIED, Collection
from store.db.transaction import Transaction, array
from store.encoders import models
from store.errors import StoreError
from store.support.arrays import Array
from store.text.field_names import name_as_words
from store.text.masking import without_details
from store.topics.algorithms.sample import Sample, Source
from store.topics.algorithms.space import Space
from store.topics.algorithms.tone import Embed

_CHARACTERS_READ = 600  # a text names its subject early, and tokenizing is the slow step
_CHARACTERS_AS_GIVEN = 4000  # enough to hold those, with their markup
_RATING = re.compile(r"(?:^| )(?:ratings?|stars?|score|csat|nps|별점|평점|रेटिंग)$")
_NUMBER_UP_TO_TEN = r"^\s*(10|[0-9])(\.[0-9]+)?\s*$"


class PhraseEmbedder:
    """Embeds phrases with the collection's model, if that runs here. Topics can do without it."""

    def __init__(self, context: Context, collection: Collection) -> None:
        self._context, self._collection = context, collection
        self._is_at_hand = collection.model != SUPPLIED and models.is_built_in(collection.model)

    def __call__(self, phrases: list[str]) -> Array | None:
        if not (self._is_at_hand and phrases):
            return None
        try:
            return self._context.encoder_of(self._collection).encode(
                [phrase.lower() for phrase in phrases]
            )
        except StoreError as error:
            self._context.progress.message(f"Naming topics by their words alone. {error}")
            self._is_at_hand = False
            return None

    def into(self, space: Space) -> Embed:
        return lambda phrases: (
            None if (embedded := self(phrases)) is None else space.project(embedded)
        )


def read_prepared(transaction: Transaction, collection: Collection, ids: Array) -> list[str]:
    return vectors.texts_of(transaction, collection, ids, _CHARACTERS_READ)


def read_sources(transaction: Transaction, collection: Collection, ids: Array) -> list[Source]:
    """For each vector, the document that `read_prepared` reads."""
    rows = transaction.rows(
        """select seq, prefix
           from unnest(%(ids)s::bigint[]) with ordinality wanted (id, ordinal),
           lateral (select seq, left(text, %(limit)s) as prefix from document_rows d
                    where (d.collection_id, d.vector_id) = (%(c)s, wanted.id)
                    order by text_hash, seq limit 1) chosen
           order by ordinal""",
        c=collection.id,
        ids=array(ids),
        limit=_CHARACTERS_AS_GIVEN,
    )
    return [Source(row["seq"], row["prefix"]) for row in rows]


def shareable(collection: Collection, text: str) -> str:
    """Details go before preparing, which would break a link into words, and after it, for what markup hid."""
    prepared = collection.preparation.lines(without_details(text))[:_CHARACTERS_READ]
    return " ".join(without_details(prepared).split())


def sample_of(
    transaction: Transaction,
    collection: Collection,
    ids: Array,
    texts: Sequence[str],
    points: Array,
    topics: Array,
    sizes: Mapping[int, int],
    embed: Embed,
) -> Sample:
    def sources(rows: list[int]) -> list[Source]:
        return read_sources(transaction, collection, ids[rows])

    return Sample(ids, points, texts, topics, sizes, sources, partial(shareable, collection), embed)


def rating_key(transaction: Transaction, collection: Collection) -> str | None:
    """The field that holds a rating, if any: one named such as "stars", with numbers up to 10."""
    keys = transaction.column(
        """select key from ((select metadata from document_rows where collection_id = %(c)s order by seq limit 300)
                            union all
                            (select metadata from document_rows where collection_id = %(c)s order by seq desc limit 300)
                           ) ends, jsonb_each_text(metadata)
           where value <> '' group by key having avg((value ~ %(number)s)::int) > 0.9 order by count(*) desc, key""",
        c=collection.id,
        number=_NUMBER_UP_TO_TEN,
    )
    return next((key for key in keys if _RATING.search(name_as_words(key))), None)


def read_ratings(transaction: Transaction, collection: Collection, ids: Array) -> Array:
    """Each vector's mean rating from 0 to 1, or NaN."""
    ratings, key = np.full(len(ids), np.nan), rating_key(transaction, collection)
    if key is None:
        return ratings
    rows = transaction.rows(
        """select ordinal, rating from unnest(%(ids)s::bigint[]) with ordinality wanted (id, ordinal),
                  lateral (select avg((metadata ->> %(key)s)::float8) as rating from document_rows
                           where (collection_id, vector_id) = (%(c)s, wanted.id)
                             and metadata ->> %(key)s ~ %(number)s) d
           where rating is not null""",
        ids=array(ids),
        key=key,
        c=collection.id,
        number=_NUMBER_UP_TO_TEN,
    )
    values = np.array([row["rating"] for row in rows])
    ratings[[row["ordinal"] - 1 for row in rows]] = (values - 1) / (
        4 if values.max(initial=0) <= 5 else 9
    )
    return ratings
