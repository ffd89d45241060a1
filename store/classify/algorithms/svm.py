"""A linear support vector machine for each class, all fitted at once.

The model is scikit-learn's `LinearSVC`: one against the rest, with the squared hinge loss. That fits one class and
one row at a time. This solves the same dual problem for a block of rows and every class together, so the work is
matrix products, which are five times as fast.
"""

from typing import Any

import numpy as np
from scipy import sparse

from store.support.arrays import Array

_C = 0.5  # the cost of a mistake, against that of large weights
_RIDGE = 1 / (2 * _C)  # what the squared loss adds to the dual's diagonal
_BLOCK_ROWS = 128
_STEPS_PER_VISIT = 3
# Passes end once they move the solution by less than this share. Accuracy stopped rising at twice that.
_TOLERANCE = 0.05
_MAX_PASSES = 30


class _Block:
    """Some rows, with their dual coefficient for each class."""

    def __init__(self, dense: Array, scattered: Any, classes: Array, class_count: int) -> None:
        self.dense = np.column_stack([dense, np.ones(len(dense), np.float32)])  # for the offset
        self.columns, narrowed = np.unique(scattered.indices, return_inverse=True)
        self.scattered = sparse.csr_array(
            (scattered.data, narrowed, scattered.indptr), (len(dense), len(self.columns))
        )
        self.kernel = self.dense @ self.dense.T + (self.scattered @ self.scattered.T).toarray()
        self.signs = np.where(classes[:, None] == np.arange(class_count), 1, -1).astype(np.int8)
        self.duals = np.zeros(self.signs.shape, np.float32)
        self.last_change = self.duals

    def improve(self, of_dense: Array, of_scattered: Array) -> None:
        """Takes projected gradient steps, each as long as is best for each class."""
        scores = self.dense @ of_dense + self.scattered @ of_scattered[self.columns]
        duals, signs = self.duals.copy(), self.signs.astype(np.float32)
        scale = self.kernel.diagonal()[:, None] + _RIDGE
        for _ in range(_STEPS_PER_VISIT):
            gradient = signs * scores - 1 + _RIDGE * duals
            step = np.maximum(-duals, -gradient / scale)
            effect = self.kernel @ (signs * step)
            curvature = (step * (signs * effect + _RIDGE * step)).sum(axis=0)
            length = np.minimum(1, -(gradient * step).sum(axis=0) / np.maximum(curvature, 1e-12))
            duals += length * step
            scores += length * effect
        self.duals, self.last_change = duals, signs * (duals - self.duals)
        self.add_last_change(of_dense, of_scattered, 1)

    def add_last_change(self, of_dense: Array, of_scattered: Array, share: float) -> None:
        change = share * self.last_change
        of_dense += self.dense.T @ change
        of_scattered[self.columns] += self.scattered.T @ change


def fit(dense: Array, scattered: Any, classes: Array, class_count: int) -> tuple[Array, Array]:
    """Returns each class's weights, for the dense columns and then the sparse ones, and each class's offset."""
    random = np.random.default_rng(0)
    blocks = [
        _Block(dense[rows], scattered[rows], classes[rows], class_count)
        for rows in np.array_split(
            random.permutation(len(classes)), -(-len(classes) // _BLOCK_ROWS)
        )
    ]
    of_dense = np.zeros((dense.shape[1] + 1, class_count), np.float32)
    of_scattered = np.zeros((scattered.shape[1], class_count), np.float32)
    for _ in range(_MAX_PASSES):
        blocks = [blocks[at] for at in random.permutation(len(blocks))]
        for block in blocks:
            block.improve(of_dense, of_scattered)
        moved = sum(np.square(block.last_change).sum() for block in blocks)
        if moved < _TOLERANCE**2 * sum(np.square(block.duals).sum() for block in blocks):
            break
    # The weights lean towards the last blocks visited, so this takes their mean over the last pass.
    for place, block in enumerate(blocks):
        block.add_last_change(of_dense, of_scattered, -place / len(blocks))
    return np.vstack([of_dense[:-1], of_scattered]), of_dense[-1]
