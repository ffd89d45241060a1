"""TF-IDF as scikit-learn defines it, with sublinear term frequency, but without its slow import."""

from typing import Any

import numpy as np
import scipy  # loads scipy.sparse on first use, which most commands never reach

from store.support.arrays import Array


def document_frequencies(counts: Any) -> Array:
    """Returns, for each column of a CSR matrix of counts, how many rows have it."""
    return np.bincount(counts.indices, minlength=counts.shape[1])


def smoothed_idf(documents: int, frequencies: Array) -> Array:
    idf: Array = 1 + np.log((1 + documents) / (1 + frequencies))
    return idf


def inverse_document_frequencies(counts: Any) -> Array:
    return smoothed_idf(counts.shape[0], document_frequencies(counts))


def tfidf(counts: Any, idf: Array) -> scipy.sparse.csr_array:
    """Returns the weighted counts, with each row scaled to length one."""
    weights = ((1 + np.log(counts.data)) * idf[counts.indices]).astype(counts.dtype)
    matrix = scipy.sparse.csr_array((weights, counts.indices, counts.indptr), counts.shape)
    matrix.data /= np.repeat(np.sqrt(matrix.multiply(matrix).sum(axis=1)), np.diff(matrix.indptr))
    return matrix
