"""Embeds whole documents: a long one as passages, from which its own vector is then made."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from store.encoders.models import Encoder
from store.encoders.whole_text import combine_by_text
from store.support.arrays import Array, unit
from store.text.passages import CONTEXT, parts_to_embed

# Small enough that one question above two quotes is a duplicate, and two answers to one mail are not.
_CONTEXT_WEIGHT = 0.15


class Passage(NamedTuple):
    text: str
    vector: Array


def embed_documents(
    encoder: Encoder, texts: Sequence[str], *, queries: bool = False
) -> tuple[Array, list[list[Passage]]]:
    """Returns a vector for each prepared text, and the passages of each.

    Only a long text has passages, or one with context, so that a search also finds what a reply quotes.
    """
    split = list(map(parts_to_embed, texts))
    parts = [[*written, *context] for written, context in split]
    embedded = encoder.encode(
        [part for text_parts in parts for part in text_parts], queries=queries
    )
    rows = np.split(embedded, np.cumsum(list(map(len, parts)))[:-1])
    vectors = np.array([text_rows[0] for text_rows in rows])
    if long_indices := [index for index, (written, _) in enumerate(split) if len(written) > 1]:
        whole = [texts[index].partition(CONTEXT)[0] for index in long_indices]
        vectors[long_indices] = (
            encoder.encode(whole, queries=queries)
            if encoder.reads_whole_texts
            else combine_by_text(
                whole, [rows[index][: len(split[index][0])] for index in long_indices]
            )
        )
    for index, (written, context) in enumerate(split):
        if context:
            mean = unit(rows[index][len(written) :].mean(axis=0))
            vectors[index] = unit(vectors[index] + _CONTEXT_WEIGHT * mean)
    passages = [
        [Passage(part, row) for part, row in zip(text_parts, text_rows, strict=True) if row.any()]
        if len(text_parts) > 1
        else []
        for text_parts, text_rows in zip(parts, rows, strict=True)
    ]
    return vectors, passages
