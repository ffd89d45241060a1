"""Divides space into cells, so that most pairs are ruled out without being multiplied.

Two points in different cells are at least as far apart as the sum of their distances to the
plane halfway between the two centres. That bound is exact, whatever the centres are.
"""

from dataclasses import dataclass

import numpy as np

from store.duplicates.algorithms.sketch import shorten
from store.support.arrays import Array, positions_by_value, spans
from store.support.sketches import closeness_to, find_centres
from store.support.workers import Threads

# Distances to a plane are rounded down to 1/STEPS of the radius. A pair needs a sum of at most STEPS.
STEPS = 64
_LARGEST_PIECE = 8192  # rows; bounds the memory of one unit of work
_ROWS_PER_CELL = 2000  # smaller cells rule out more pairs but make tiles too small to be fast
_MAX_CELLS = 256  # each row keeps a byte per cell


@dataclass(frozen=True)
class Piece:
    """Rows of one cell."""

    cell: int
    rows: Array
    # [short sketch, 1, -|short sketch|² / 2], ready to be multiplied.
    factors: Array
    # steps[c, i]: how far row i is from the plane between this cell and cell c.
    steps: Array


def cell_centres(sketches: Array, rows: Array) -> Array:
    return find_centres(sketches, rows, int(np.clip(len(rows) // _ROWS_PER_CELL, 1, _MAX_CELLS)))


def divide(sketches: Array, rows: Array, centres: Array, narrow: int, reach: float) -> list[Piece]:
    """Assigns each row to its nearest centre's cell, and returns the cells cut into pieces of bounded size."""

    def nearest(_: None, span: slice) -> Array:
        cells: Array = closeness_to(sketches[rows[span]], centres).argmax(axis=1)
        return cells

    def piece(_: None, members: tuple[int, Array]) -> Piece:
        cell, cell_rows = members
        points = sketches[cell_rows]
        short = shorten(points, narrow)
        halves = np.einsum("ij,ij->i", short, short) / 2
        factors = np.column_stack([short, np.ones_like(halves), -halves])
        gaps = np.linalg.norm(centres - centres[cell], axis=1)
        # Between centres that nearly coincide, rounding would decide where the plane is.
        scale = np.where(gaps > 0.02, STEPS / reach / np.maximum(gaps, 0.02), 0).astype(np.float32)
        closeness = closeness_to(points, centres)
        margins = (closeness[:, cell, None] - closeness) * scale
        return Piece(cell, cell_rows, factors, np.clip(margins, 0, 255).astype(np.uint8).T.copy())

    cells = np.zeros(len(rows), np.int64)
    if len(centres) > 1:
        cells = np.concatenate(list(Threads().map(nearest, None, spans(len(rows), 4096))))
    parts = [
        (cell, rows[positions[span]])
        for cell, positions in positions_by_value(cells).items()
        for span in spans(len(positions), _LARGEST_PIECE if len(centres) > 1 else _ROWS_PER_CELL)
    ]
    return list(Threads().map(piece, None, parts))
