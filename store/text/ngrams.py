"""TF-IDF of character n-grams, which the classifier and tags learn from beside the vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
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
    def fit(cls, texts: Sequence[str]) -> tuple["Ngrams", Any]:
        """Chooses the n-grams that occur in more than one text. Also returns the texts' TF-IDF rows."""
        counts = _HASHER.transform(texts)
        documents = document_frequencies(counts)
        recurring = np.flatnonzero(documents > 1)
        features = np.sort(
            recurring[np.argsort(-documents[recurring], kind="stable")[:_MAX_FEATURES]]
        )
        fitted = cls(features, inverse_document_frequencies(counts)[features])
        return fitted, tfidf(counts[:, features], fitted.idf)

    def transform(self, texts: Sequence[str]) -> Any:
        return tfidf(_HASHER.transform(texts)[:, self.features], self.idf)
