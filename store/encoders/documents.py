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
    """A row for each prepared text, and the passages of each; a short text has none."""
    parts = [split_passages(text) if is_long(text) else [text] for text in texts]
    embedded = encoder.encode([part for own in parts for part in own], queries=queries)
    rows = np.split(embedded, np.cumsum(list(map(len, parts)))[:-1])
    long = [at for at, own in enumerate(parts) if len(own) > 1]
    vectors = np.array([own[0] for own in rows])
    passages: list[list[Passage]] = [[] for _ in texts]
    if long:
        whole = [texts[at] for at in long]
        vectors[long] = (
            encoder.encode(whole, queries=queries)
            if encoder.reads_whole_texts
            else combine_by_text(whole, [rows[at] for at in long])
        )
    for at in long:
        passages[at] = [
            Passage(part, row) for part, row in zip(parts[at], rows[at], strict=True) if row.any()
        ]
    return vectors, passages
