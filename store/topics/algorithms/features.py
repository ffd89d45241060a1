"""Describes raw feedback by its meaning and its words together.

Such texts differ more in mood and length than in subject, and a model's vectors show all three. The
subject is often in one word, such as "refund", which TF-IDF brings out.
"""

import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np
import scipy  # loads scipy.sparse on first use, which most commands never reach

from store.support.arrays import Array, principal_axes, unit
from store.text.language import language_of
from store.text.tfidf import document_frequencies, inverse_document_frequencies, tfidf
from store.text.words import lemma, words
from store.topics.algorithms.neighbours import CHARACTERS_READ

# These were chosen by problem F1 on the tweets and the broker's reviews. Meaning has the weight 1.
_WORD_WEIGHT, _NGRAM_WEIGHT = 0.5, 0.3
_COMPONENTS = 128  # of the words, and of the character n-grams
_ONE_LANGUAGE = 0.8  # of the texts; in a more mixed pile, words would divide the texts by language
_BUCKETS = 1 << 18


def joint_features(points: Array, texts: Sequence[str], ngrams: scipy.sparse.csr_array) -> Array:
    """Returns a unit row for each text. `ngrams` has the TF-IDF of their character n-grams."""
    parts = [_half_whitened(points)]
    if max(Counter(map(language_of, texts)).values()) >= _ONE_LANGUAGE * len(texts):
        parts += [
            _WORD_WEIGHT**0.5 * _latent(_word_weights(texts)),
            _NGRAM_WEIGHT**0.5 * _latent(ngrams),
        ]
    return unit(np.hstack(parts).astype(np.float32))


def _half_whitened(points: Array) -> Array:
    """Shrinks the few directions of most variance, which would otherwise decide every neighbour."""
    centred = points - points.mean(axis=0)
    rotated = centred @ principal_axes(centred).astype(np.float32)
    variances = rotated.var(axis=0)
    return unit(rotated / (variances + 0.3 * variances.mean() + 1e-12) ** 0.25)


def _word_weights(texts: Sequence[str]) -> scipy.sparse.csr_array:
    columns = [
        [zlib.crc32(lemma(word).encode()) % _BUCKETS for word in words(text[:CHARACTERS_READ])]
        for text in texts
    ]
    rows = np.repeat(np.arange(len(texts)), list(map(len, columns)))
    cells = rows, np.array([column for row in columns for column in row], np.int64)
    counts = scipy.sparse.csr_array((np.ones(len(rows), np.float32), cells), (len(texts), _BUCKETS))
    return tfidf(counts, inverse_document_frequencies(counts))


def _latent(weights: scipy.sparse.csr_array) -> Array:
    """Latent semantic analysis by a randomised SVD, of the terms that at least three texts have."""
    weights = weights[:, np.flatnonzero(document_frequencies(weights) >= 3)]
    if min(weights.shape) < 2:
        return np.zeros((weights.shape[0], 0))
    size = weights.shape[0], min(_COMPONENTS, *weights.shape)
    basis = np.random.default_rng(0).standard_normal(size, np.float32)
    for _ in range(2):
        basis = np.linalg.qr(weights @ (weights.T @ basis))[0]
    projected = weights.T @ basis
    variances, axes = np.linalg.eigh(projected.T @ projected)
    latent = unit(basis @ axes * np.sqrt(np.maximum(variances, 0)))
    return unit(latent - latent.mean(axis=0))
