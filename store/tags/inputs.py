"""The vectors and texts that tags are fitted on and applied to."""

from collections.abc import Iterator

from store.classify.analysis import CHARACTERS_READ
from store.context import Context
from store.db import vectors
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.support.arrays import Array


def embed_descriptions(context: Context, collection: Collection, descriptions: list[str]) -> Array:
    """As `embed_wordings`, but cached, so that fitting the tag does not run the model."""
    from store.search.subjects import embed_wordings

    model = collection.fingerprint, collection.model_options, collection.preparation
    embedded: dict[tuple[str, ...], Array] = context.keep(collection, "descriptions", model, dict)
    if tuple(descriptions) not in embedded:
        embedded[tuple(descriptions)] = embed_wordings(context, collection, descriptions)
    return embedded[tuple(descriptions)]


def read_texts(
    transaction: Transaction, collection: Collection, ids: Array
) -> Iterator[tuple[Array, Array, list[str]]]:
    """Yields these vectors in chunks, as ids, vectors and texts."""
    for rows, chunk in vectors.read_chunks(transaction, collection, ids):
        yield (
            ids[rows],
            chunk,
            vectors.texts_of(transaction, collection, ids[rows], CHARACTERS_READ),
        )
