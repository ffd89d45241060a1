"""Embeds whole documents: a long one as passages, from which its own vector is then made."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from store.encoders.models import Encoder
from store.encoders.whole_text import combine_by_text
from store.support.arrays import Array
from store.text.passages import is_long, split_passages


class Passage(NamedTuple):
    text: str
    vector: Array


def embed_documents(
    encoder: Encoder, texts: Sequence[str], *, queries: bool = False
) -> tuple[Array, list[list[Passage]]]:
    """Returns a vector for each prepared text, and the passages of each. A short text has no passages."""
    parts = [split_passages(text) if is_long(text) else [text] for text in texts]
    embedded = encoder.encode(
        [part for text_parts in parts for part in text_parts], queries=queries
    )
    rows = np.split(embedded, np.cumsum(list(map(len, parts)))[:-1])
    long_indices = [index for index, text_parts in enumerate(parts) if len(text_parts) > 1]
    vectors = np.array([text_rows[0] for text_rows in rows])
    passages: list[list[Passage]] = [[] for _ in texts]
    if long_indices:
        whole = [texts[index] for index in long_indices]
        vectors[long_indices] = (
            encoder.encode(whole, queries=queries)
            if encoder.reads_whole_texts
            else combine_by_text(whole, [rows[index] for index in long_indices])
        )
    for index in long_indices:
        passages[index] = [
            Passage(part, row)
            for part, row in zip(parts[index], rows[index], strict=True)
            if row.any()
        ]
    return vectors, passages
