"""Reads texts in the forms that naming them needs."""

from store.context import Context
from store.db import vectors
from store.db.collections import SUPPLIED, Collection
from store.db.transaction import Transaction, array
from store.encoders import models
from store.errors import StoreError
from store.support.arrays import Array
from store.topics.algorithms.names import Phrasebook

_CHARACTERS_READ = 600  # a text names its subject early, and tokenizing is the slow step
_CHARACTERS_AS_GIVEN = 4000  # enough to hold those, with their markup


def read_phrasebook(
    context: Context, transaction: Transaction, collection: Collection, ids: Array
) -> Phrasebook:
    """The texts of these vectors."""

    def embed(phrases: list[str]) -> Array | None:
        if collection.model == SUPPLIED or not models.is_built_in(collection.model):
            return None
        try:
            return context.encoder_of(collection).encode(phrases)
        except StoreError as error:  # topics come from the stored vectors, and can do without it
            context.progress.message(f"Naming topics by their words alone. {error}")
            return None

    return Phrasebook(vectors.texts_of(transaction, collection, ids, _CHARACTERS_READ), embed)


def read_documents(
    transaction: Transaction, collection: Collection, ids: Array
) -> list[tuple[int, str]]:
    """For each vector, the `seq` and the opening of the document that `vectors.texts_of` reads."""
    rows = transaction.rows(
        """select seq, opening
           from unnest(%(ids)s::bigint[]) with ordinality wanted (id, place),
           lateral (select seq, left(text, %(most)s) as opening from document_rows d
                    where (d.collection_id, d.vector_id) = (%(c)s, wanted.id)
                    order by text_hash, seq limit 1) chosen
           order by place""",
        c=collection.id,
        ids=array(ids),
        most=_CHARACTERS_AS_GIVEN,
    )
    return [(row["seq"], row["opening"]) for row in rows]
