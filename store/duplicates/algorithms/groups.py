"""Builds groups: oldest first, each row joins the most similar earlier keeper, or becomes one.

Rows are numbered in that order. Where they have too many pairs to list, the older half is grouped
first, and the newer half is compared with its keepers only.
"""

from collections.abc import Callable
from contextlib import closing
from itertools import count

import numpy as np

from store.duplicates.algorithms.screen import Points, candidates
from store.support.arrays import Array, spans
from store.support.workers import Executor

Similarities = Callable[[Array, Array], Array]
NO_KEEPER = -1
_PAIRS_PER_ROW = 20  # more would take too much memory, so the rows are halved
_BATCHES = 100  # the listed pairs are verified in about this many batches
# Above this many rows, the number of pairs is first estimated from every 31st row.
_SAMPLED_FROM, _SAMPLE_STEP = 100_000, 31
_FEWEST_PAIRS = 5000  # this many are verified in one query anyway
# Beyond these, grouping every row is about as quick as following a change further.
_MAX_ROUNDS = 12
_MAX_AFFECTED_SHARE = 0.5


class Grouping:
    """Holds each row's `keeper` and its `similarity` to it. A keeper's own entry is `NO_KEEPER`."""

    def __init__(self, executor: Executor, points: Points, similarities: Similarities) -> None:
        self._executor, self._points, self._similarities = executor, points, similarities
        self.keeper = np.full(len(points.sketches), NO_KEEPER)
        self.similarity = np.zeros(len(points.sketches))

    def update(self, earlier_keepers: Array, is_changed: Array, vector_ids: Array) -> Array:
        """Groups the changed rows and all that they affect, as a run from scratch would. Returns those rows.

        `earlier_keepers` has each unchanged row's keeper from the last run. An unchanged row is affected
        if its keeper is, or if an older row that has become a keeper is close to it.
        """
        was_member = earlier_keepers != NO_KEEPER
        is_affected = is_changed.copy()
        # Rows that would be new as keepers, and have not been compared with the unaffected rows.
        is_untried = is_changed | was_member
        for round_ in count(1):
            is_affected |= was_member & is_affected[earlier_keepers]
            if round_ > _MAX_ROUNDS or is_affected.mean() > _MAX_AFFECTED_SHARE:
                is_affected[:] = True
            rows, others = np.flatnonzero(is_affected), np.flatnonzero(~is_affected)
            self.keeper[:], self.similarity[:] = NO_KEEPER, 0
            keepers = self._add(others[~was_member[others]], rows, vector_ids)
            new = keepers[is_untried[keepers]]
            is_untried[new] = False
            self._match(others[others > new.min(initial=len(is_changed))], new)
            reached = others[self.keeper[others] != NO_KEEPER]
            if not len(reached):
                break
            is_affected[reached] = True
        return rows

    def _add(self, keepers: Array, rows: Array, vector_ids: Array) -> Array:
        """Groups `rows` among themselves and with the older of `keepers`. Returns the new keepers."""
        firsts = self._first_with_same_vector(rows, vector_ids)
        new = self._extend(keepers, rows[firsts == rows])
        is_copy = firsts != rows
        follows_first = is_copy & (self.keeper[firsts] == NO_KEEPER)
        self.keeper[rows[follows_first]] = firsts[follows_first]
        self.similarity[rows[follows_first]] = 1
        # A copy of a member may find a closer keeper that arrived in between.
        self._match(rows[is_copy & ~follows_first], np.concatenate([keepers, new]))
        return new

    def _first_with_same_vector(self, rows: Array, vector_ids: Array) -> Array:
        """Returns, for each row, the oldest of `rows` with the same vector and key.

        With a time window each row is returned unchanged, since copies may be too far apart to pair.
        """
        if self._points.times is not None:
            return rows
        identity = vector_ids[rows]
        if self._points.keys is not None:
            _, key_numbers = np.unique(self._points.keys[rows], return_inverse=True)
            identity = np.unique(identity, return_inverse=True)[1] * len(rows) + key_numbers
        _, first, inverse = np.unique(identity, return_index=True, return_inverse=True)
        firsts: Array = rows[first[inverse]]
        return firsts

    def _extend(self, keepers: Array, rows: Array) -> Array:
        """Matches `rows` to `keepers`, and groups the unmatched among themselves. Returns the new keepers."""
        self._match(rows, keepers)
        is_member = self.keeper[rows] != NO_KEEPER
        new = self._group(rows[~is_member])
        self._match(rows[is_member], new)
        return new

    def _group(self, rows: Array) -> Array:
        """Groups `rows` among themselves, and returns their keepers."""
        pairs = self._list_pairs(rows)
        if pairs is None:
            older = self._group(rows[: len(rows) // 2])
            return np.concatenate([older, self._extend(older, rows[len(rows) // 2 :])])
        # In order of the later row, so that a pair whose earlier row has become a member needs no verifying.
        pairs.sort()
        for batch in spans(len(pairs), max(_FEWEST_PAIRS, len(pairs) // _BATCHES)):
            later, earlier = np.divmod(pairs[batch], len(self.keeper))
            is_keeper = self.keeper[earlier] == NO_KEEPER
            self._choose_keepers(*self._verified(earlier[is_keeper], later[is_keeper]))
        return np.extract(self.keeper[rows] == NO_KEEPER, rows)

    def _list_pairs(self, rows: Array) -> Array | None:
        """Returns each candidate pair encoded as one integer, or None if there are too many."""
        limit = max(_FEWEST_PAIRS, _PAIRS_PER_ROW * len(rows))
        # A sample usually reveals that there are too many, which saves listing them in vain.
        if (
            len(rows) > _SAMPLED_FROM
            and self._pairs_up_to(limit // _SAMPLE_STEP**2, rows[::_SAMPLE_STEP]) is None
        ):
            return None
        return self._pairs_up_to(limit, rows)

    def _pairs_up_to(self, limit: int, rows: Array) -> Array | None:
        pairs, size = np.empty(limit, np.int64), 0
        with closing(candidates(self._executor, self._points, rows)) as chunks:
            for earlier, later in chunks:
                if size + len(later) > limit:
                    return None
                pairs[size : size + len(later)] = later * len(self.keeper) + earlier
                size += len(later)
        return pairs[:size]

    def _choose_keepers(self, earlier: Array, later: Array, similarity: Array) -> None:
        """Assigns keepers from verified pairs, which must be sorted by the later row."""
        members: set[int] = set()
        for first, second in zip(earlier.tolist(), later.tolist(), strict=True):
            if first not in members:
                members.add(second)
        from_keeper = ~np.isin(earlier, np.fromiter(members, np.int64))
        self._offer(earlier[from_keeper], later[from_keeper], similarity[from_keeper])

    def _match(self, rows: Array, keepers: Array) -> None:
        """Gives each of `rows` the most similar older one of `keepers` that reaches the threshold, if any does."""
        is_keeper = np.zeros(len(self.keeper), bool)
        is_keeper[keepers] = True
        for earlier, later in candidates(self._executor, self._points, rows, keepers):
            in_order = is_keeper[earlier]
            self._offer(*self._verified(earlier[in_order], later[in_order]))

    def _verified(self, earlier: Array, later: Array) -> tuple[Array, Array, Array]:
        """Returns the pairs whose exact similarity reaches the threshold, with that similarity."""
        similarity = self._similarities(earlier, later)
        reached = similarity >= self._points.threshold
        return earlier[reached], later[reached], similarity[reached]

    def _offer(self, keepers: Array, rows: Array, similarity: Array) -> None:
        """Gives each row the most similar of these keepers and its current one. A tie goes to the oldest."""
        order = np.lexsort((keepers, -similarity, rows))
        best = order[np.unique(rows[order], return_index=True)[1]]
        keepers, rows, similarity = keepers[best], rows[best], similarity[best]
        is_equal = (similarity == self.similarity[rows]) & (keepers < self.keeper[rows])
        wins = (similarity > self.similarity[rows]) | is_equal
        self.keeper[rows[wins]] = keepers[wins]
        self.similarity[rows[wins]] = similarity[wins]
