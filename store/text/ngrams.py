"""TF-IDF of character n-grams, which the classifier and tags learn from beside the vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from store.support.arrays import Array
from store.text.tfidf import document_frequencies, inverse_document_frequencies, tfidf

_HASHER = HashingVectorizer(
    analyzer="char_wb", ngram_range=(2, 5), n_features=1 << 20, alternate_sign=False, norm=None
)
_MAX_FEATURES = 50_000  # the commonest n-grams; keeps the stored weights small


@dataclass(frozen=True)
class Ngrams:
    features: Array
    idf: Array

    @classmethod
    def fit(cls, texts: Sequence[str]) -> tuple[Ngrams, Any]:
        """Chooses the n-grams that occur in more than one text. Also returns the texts' TF-IDF rows."""
        words, of_words = _counts(texts)
        counts = words @ of_words
        documents = document_frequencies(counts)
        recurring = np.flatnonzero(documents > 1)
        features = np.sort(
            recurring[np.argsort(-documents[recurring], kind="stable")[:_MAX_FEATURES]]
        )
        fitted = cls(features, inverse_document_frequencies(counts)[features])
        return fitted, tfidf(counts[:, features], fitted.idf)

    def transform(self, texts: Sequence[str]) -> Any:
        words, of_words = _counts(texts)
        return tfidf(words @ of_words[:, self.features], self.idf)


def _counts(texts: Sequence[str]) -> tuple[Any, Any]:
    """Returns each text's words, and each word's n-grams. No n-gram spans two words, so a word is hashed once."""
    numbers: dict[str, int] = {}
    split = [[numbers.setdefault(word, len(numbers)) for word in text.split()] for text in texts]
    columns, ends = (
        np.fromiter(chain.from_iterable(split), np.int32),
        np.cumsum([0, *map(len, split)]),
    )
    words = sparse.csr_matrix(
        (np.ones(len(columns)), columns, ends), (len(texts), 1 + len(numbers))
    )
    return words, _HASHER.transform([*numbers, ""])
