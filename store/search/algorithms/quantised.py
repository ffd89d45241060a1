"""Stores unit vectors at one byte per dimension, and gives a proven upper bound on each one's cosine to a query."""

from dataclasses import dataclass

import numkong
import numpy as np

from store.support.arrays import Array

_ROUNDING = 1e-5  # covers float32 arithmetic, here and in pgvector


def _quantise(vectors: Array) -> tuple[Array, Array, Array]:
    """Returns the int8 codes, each row's scale, and the norm of each row's rounding error."""
    scales = np.maximum(np.abs(vectors).max(axis=1), 1e-12) / 127
    codes = np.rint(vectors / scales[:, None])
    return codes.astype(np.int8), scales, np.linalg.norm(vectors - codes * scales[:, None], axis=1)


@dataclass(frozen=True)
class Quantised:
    """A block of vectors as int8 codes. Their mean is subtracted first, which reduces the rounding error."""

    mean: Array
    codes: Array
    scales: Array
    errors: Array
    # Each centred vector's dot product with the mean.
    along_mean: Array
    # An upper bound on the norm of any rounded vector.
    longest: float

    @classmethod
    def of(cls, vectors: Array) -> "Quantised":
        mean = vectors.mean(axis=0)
        centred = vectors - mean
        codes, scales, errors = _quantise(centred)
        longest = float((np.linalg.norm(centred, axis=1) + errors).max())
        return cls(mean, codes, scales, errors, centred @ mean, longest)

    def upper_bounds(self, query: Array) -> Array:
        """Returns an upper bound on each vector's cosine to `query`, which must be a unit vector.

        By Cauchy-Schwarz, rounding one side changes a dot product by at most its error times the other side's
        norm.
        """
        centred = query - self.mean
        code, (scale,), (error,) = _quantise(centred[None])
        bounds: Array = np.asarray(numkong.cdist(code, self.codes, metric="dot"))[0].astype(
            np.float32
        )
        bounds *= self.scales * scale
        bounds += self.along_mean + self.errors * np.linalg.norm(centred)
        bounds += query @ self.mean + error * self.longest + _ROUNDING
        return bounds
