"""Latent semantic analysis: TF-IDF and a truncated SVD, fitted on the collection itself."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from store.errors import StoreError, UsageError
from store.support.arrays import Array, pack, unit, unpack
from store.text.words import lemma, words

FIT_TEXTS = 50_000  # keeps fitting to seconds
_DEFAULT_WIDTH = 128  # within the 100 to 300 that is usual for LSA
_VOCABULARY = 30_000  # terms; keeps the stored model to about 15 MB


def _terms(text: str) -> list[int]:
    """Returns a hash of each word's lemma, so that the stored vocabulary holds no word of a deleted document."""
    digests = (hashlib.blake2b(lemma(word).encode(), digest_size=7) for word in words(text))
    return [int.from_bytes(digest.digest()) for digest in digests]


class LsaEncoder:
    reads_whole_texts = True

    def __init__(self, state: bytes) -> None:
        self.state = state
        arrays = unpack(state)
        self._term_vectors = arrays["term_vectors"]
        self._rows = {term: row for row, term in enumerate(arrays["terms"].tolist())}
        content = arrays["terms"].tobytes() + self._term_vectors.tobytes()
        self.fingerprint = hashlib.sha256(content).hexdigest()

    @classmethod
    def fit(cls, width: str, corpus: Iterable[str]) -> LsaEncoder:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.utils.extmath import randomized_svd

        if width and not (width.isdecimal() and 2 <= int(width) <= 2000):
            raise UsageError(f"lsa:N takes a width from 2 to 2000, not '{width}'.")
        documents = sorted(filter(None, map(_terms, islice(corpus, FIT_TEXTS))))
        if not documents:
            raise StoreError("lsa found no words to learn from.", "Use the default model.")
        vectorizer = TfidfVectorizer(analyzer=list, sublinear_tf=True, max_features=_VOCABULARY)
        weights: Any = vectorizer.fit_transform(documents)
        dimensions = min(int(width or _DEFAULT_WIDTH), *weights.shape)
        axes = randomized_svd(weights, dimensions, n_iter=7, random_state=0)[2]
        return cls(
            pack(
                terms=np.array(vectorizer.get_feature_names_out().tolist(), np.int64),
                term_vectors=(axes * vectorizer.idf_).T.astype(np.float32),
            )
        )

    def encode(self, texts: Sequence[str], *, queries: bool = False) -> Array:
        vectors = np.zeros((len(texts), self._term_vectors.shape[1]), np.float32)
        for index, text in enumerate(texts):
            known = [self._rows[term] for term in _terms(text) if term in self._rows]
            rows, counts = np.unique(np.array(known, np.int64), return_counts=True)
            vectors[index] = (1 + np.log(counts)) @ self._term_vectors[rows]
        # Words outside every kept axis leave only rounding noise, which has no direction.
        vectors[np.linalg.norm(vectors, axis=1) < 1e-6] = 0
        return unit(vectors)
