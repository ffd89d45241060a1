"""Binary codes whose Hamming distance estimates the angle between two vectors (SimHash; Charikar 2002)."""

from dataclasses import dataclass

import numpy as np

from store.support.arrays import Array

BITS = 768  # chosen by recall on the Korean reviews; twice as many gained little


@dataclass(frozen=True)
class Hyperplanes:
    """Random planes through the vectors' mean. The origin would not do: embeddings fill only a narrow cone."""

    centre: Array
    normals: Array

    @classmethod
    def fit(cls, sample: Array) -> "Hyperplanes":
        # Orthogonal planes give less redundant bits than independent random ones.
        random, width = np.random.default_rng(0), sample.shape[1]
        blocks = [
            np.linalg.qr(random.standard_normal((width, min(width, BITS))))[0].T
            for _ in range(0, BITS, width)
        ]
        return cls(sample.mean(axis=0), np.concatenate(blocks)[:BITS].astype(np.float32))

    def encode(self, vectors: Array) -> tuple[Array, Array]:
        """Returns each vector's distance from the centre, and the bytes of its code."""
        centred = vectors - self.centre
        return np.sqrt(np.einsum("ij,ij->i", centred, centred)), np.packbits(
            centred @ self.normals.T > 0, axis=1
        )
