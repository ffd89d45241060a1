"""TF-IDF as scikit-learn defines it, with sublinear term frequency, but without its slow import."""

from typing import Any

import numpy as np
from scipy import sparse

from store.support.arrays import Array


def document_frequencies(counts: Any) -> Array:
    """For each column of a CSR matrix of counts, how many rows have it."""
    return np.bincount(counts.indices, minlength=counts.shape[1])


def inverse_document_frequencies(counts: Any) -> Array:
    idf: Array = 1 + np.log((1 + counts.shape[0]) / (1 + document_frequencies(counts)))
    return idf


def tfidf(counts: Any, idf: Array) -> sparse.csr_array:
    """The weighted counts, each row of length one."""
    weights = ((1 + np.log(counts.data)) * idf[counts.indices]).astype(counts.dtype)
    matrix = sparse.csr_array((weights, counts.indices, counts.indptr), counts.shape)
    matrix.data /= np.repeat(np.sqrt(matrix.multiply(matrix).sum(axis=1)), np.diff(matrix.indptr))
    return matrix
