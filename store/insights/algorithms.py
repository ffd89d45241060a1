"""Finds the days on which a count is far above its own usual.

Daily counts have a weekly rhythm, and rise together when the whole pile does. So a day is held against the
weeks before it, against the same weekday in those, and against the other documents of that day.
"""

from collections.abc import Callable, Iterator

import numpy as np

from store.support.arrays import Array

HISTORY = 28  # days
_MIN_HISTORY = 3  # days with documents; fewer show no usual level
_MIN_DOCUMENTS = 10
_MIN_RATIO = 2.5  # to the usual count; real counts vary far more than a Poisson count would
# Standard deviations of a Poisson count: above its own usual, and above its usual share of that day.
_ABOVE_USUAL, _ABOVE_SHARE = 3.2, 3.5


def can_judge(totals: Array, day: int) -> bool:
    return bool(np.count_nonzero(totals[max(0, day - HISTORY) : day]) >= _MIN_HISTORY)


def spikes(
    counts: Array, totals: Array, first: int, recounted: Callable[[], Array] | None = None
) -> Iterator[tuple[int, int, float]]:
    """Yields the row, the day and the usual count of each spike from the day `first` on.

    `counts` has a row for each subject and a column for each day, and `totals` has all documents. A day that
    is not over is held against whole days, so it can only be alerted later than it would be, never wrongly.

    `recounted` gives the counts by another rule, which has an equal say. It is only called for a candidate.
    """
    for day in range(first, len(totals)):
        if totals[day] < _MIN_DOCUMENTS or not can_judge(totals, day):
            continue
        earlier = np.arange(max(0, day - HISTORY), day)
        earlier = earlier[np.flatnonzero(totals[earlier])[0] :]
        rows = np.flatnonzero(counts[:, day] >= _MIN_DOCUMENTS)
        today, past = counts[rows, day], counts[rows][:, earlier]
        # The highest days are capped, so that one spike does not hide the next.
        past = np.minimum(past, np.quantile(past, 0.85, axis=1, method="lower", keepdims=True))
        usual, is_same_weekday = past.mean(axis=1), (day - earlier) % 7 == 0
        if is_same_weekday.any():
            usual = np.maximum(usual, np.median(counts[rows][:, earlier[is_same_weekday]], axis=1))
        is_high = (today >= _MIN_RATIO * usual) & (_deviations(today, usual) >= _ABOVE_USUAL)
        if not is_high.any():
            continue
        above_share = np.mean(
            [
                _deviations(table[rows, day], _in_step(table[rows], totals, earlier, day))
                for table in (counts, recounted() if recounted else counts)
            ],
            axis=0,
        )
        for index in np.flatnonzero(is_high & (above_share >= _ABOVE_SHARE)):
            yield int(rows[index]), day, float(usual[index])


def _deviations(counts: Array, expected: Array) -> Array:
    """On the square-root scale, a Poisson count's spread is always one half."""
    deviations: Array = 2 * (np.sqrt(counts) - np.sqrt(expected))
    return deviations


def _in_step(counts: Array, totals: Array, earlier: Array, day: int) -> Array:
    """The counts that would keep each subject's earlier ratio to all other documents."""
    before = counts[:, earlier].sum(axis=1)
    expected: Array = (
        (totals[day] - counts[:, day]) * before / np.maximum(1, totals[earlier].sum() - before)
    )
    return expected
