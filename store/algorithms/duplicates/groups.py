"""Builds groups: oldest first, each row joins the most similar earlier keeper, or becomes one.

Rows are numbered in that order. Where they have too many pairs to list, the older half is grouped
first, and the newer half is compared with its keepers only.
"""

from collections.abc import Callable
from contextlib import closing

import numpy as np

from store.algorithms.duplicates.screen import Points, candidates
from store.support.arrays import Array
from store.support.workers import Executor

Similarities = Callable[[Array, Array], Array]
NO_KEEPER = -1
_PAIRS_PER_ROW = 6  # beyond this, halving the rows is cheaper than verifying every pair
_FEWEST_PAIRS = 5000  # so few are verified in one query anyway


class Grouping:
    def __init__(self, executor: Executor, points: Points, similarities: Similarities) -> None:
        self._executor, self._points, self._similarities = executor, points, similarities
        self.keeper = np.full(len(points.sketches), NO_KEEPER)
        self.similarity = np.zeros(len(points.sketches))

    def add(self, keepers: Array, rows: Array, vector_ids: Array) -> Array:
        """Groups `rows`, which are all newer than `keepers`. Returns the new keepers."""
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
        self._match(rows, keepers)
        is_member = self.keeper[rows] != NO_KEEPER
        new = self._group(rows[~is_member])
        self._match(rows[is_member], new)
        return new

    def _group(self, rows: Array) -> Array:
        found, count = [], 0
        with closing(candidates(self._executor, self._points, rows)) as chunks:
            for chunk in chunks:
                found.append(np.array(chunk))
                count += len(chunk[0])
                if count > max(_FEWEST_PAIRS, _PAIRS_PER_ROW * len(rows)):
                    break
            else:
                if found:
                    self._choose_keepers(*self._verified(*np.concatenate(found, axis=1)))
                return np.extract(self.keeper[rows] == NO_KEEPER, rows)
        del found
        older = self._group(rows[: len(rows) // 2])
        return np.concatenate([older, self._extend(older, rows[len(rows) // 2 :])])

    def _choose_keepers(self, earlier: Array, later: Array, similarity: Array) -> None:
        order = np.argsort(later)
        members: set[int] = set()
        for first, second in zip(earlier[order].tolist(), later[order].tolist(), strict=True):
            if first not in members:
                members.add(second)
        from_keeper = ~np.isin(earlier, np.fromiter(members, np.int64))
        self._offer(earlier[from_keeper], later[from_keeper], similarity[from_keeper])

    def _match(self, rows: Array, keepers: Array) -> None:
        is_keeper = np.zeros(len(self.keeper), bool)
        is_keeper[keepers] = True
        for earlier, later in candidates(self._executor, self._points, rows, keepers):
            in_order = is_keeper[earlier]
            self._offer(*self._verified(earlier[in_order], later[in_order]))

    def _verified(self, earlier: Array, later: Array) -> tuple[Array, Array, Array]:
        similarity = self._similarities(earlier, later)
        reached = similarity >= self._points.threshold
        return earlier[reached], later[reached], similarity[reached]

    def _offer(self, keepers: Array, rows: Array, similarity: Array) -> None:
        """Each row takes its most similar keeper; of equals, the oldest."""
        order = np.lexsort((keepers, -similarity, rows))
        best = order[np.unique(rows[order], return_index=True)[1]]
        keepers, rows, similarity = keepers[best], rows[best], similarity[best]
        is_equal = (similarity == self.similarity[rows]) & (keepers < self.keeper[rows])
        wins = (similarity > self.similarity[rows]) | is_equal
        self.keeper[rows[wins]] = keepers[wins]
        self.similarity[rows[wins]] = similarity[wins]
