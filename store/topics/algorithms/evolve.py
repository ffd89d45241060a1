"""Moves the last run's topics towards a fresh clustering, as far as a budget allows.

A change is made only if it clearly raises the graph's modularity. Its cost is the number of
documents that had a topic id and would get another; new documents move for free.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # loads scipy.sparse on first use, which most commands never reach

from store.support.arrays import Array, positions_by_value
from store.topics.algorithms.space import NO_TOPIC

# Gains, as a share of the moved texts' own links.
_CLEAR_FOR_A_GROUP = 0.03
_CLEAR_FOR_ONE = 0.15  # one text's links are noisy, so it needs a wider margin than a group
_MOSTLY = 0.75  # of a group must be recent for it to count as a new subject


@dataclass(frozen=True)
class Budget:
    """In documents that may get another topic id."""

    # For all moves together, and for those of them that are splits and merges.
    moves: float
    reshaping: float
    # Documents added in steps too small to allow a split. One clear split or merge may move this many.
    savings: float


@dataclass(frozen=True)
class _Change:
    rows: Array
    topic: int
    is_structural: bool


class Evolution:
    def __init__(
        self,
        graph: scipy.sparse.csr_array,
        resolution: float,
        previous: Array,
        costs: Array,
        is_pinned: Array,
    ) -> None:
        """`costs`: documents per text, or 0 for a text that the last run did not see."""
        self._graph, self._previous, self._costs, self._is_pinned = (
            graph,
            previous,
            costs,
            is_pinned,
        )
        self._degrees = graph.sum(axis=1)
        self._penalty = resolution / self._degrees.sum()
        self.topics = previous.copy()
        self._spent = 0.0

    def run(self, fresh: Array, budget: Budget, is_recent: Array, *, keep_count: bool) -> Array:
        """`fresh` is numbered by `identity.match`."""
        is_new = self._costs == 0
        is_known = np.isin(fresh, self._previous)
        self.topics[is_new & is_known] = fresh[is_new & is_known]
        # Modularity would draw texts out of a topic that is made of several clusters.
        is_movable = is_new & ~np.isin(self.topics, self._previous[self._is_pinned])
        self._move_singly(is_movable, 0)
        changes = [
            change for change in self._proposals(fresh) if not (keep_count and change.is_structural)
        ]
        has_overspent = False
        for change in sorted(changes, key=self._worth, reverse=True):
            rows, gain, cost = self._weigh(change)
            clear = _CLEAR_FOR_A_GROUP * self._degrees[rows[~is_new[rows]]].sum()
            if gain <= clear or (keep_count and self._empties_a_topic(rows)):
                continue
            # A subject that arrives a few texts at a time is first placed in the topics near it.
            is_new_subject = change.is_structural and is_recent[rows].mean() > _MOSTLY
            if not cost or self._spent + cost <= (
                budget.reshaping if change.is_structural else budget.moves
            ):
                self._spent += cost
            elif (
                change.is_structural
                and gain > 2 * clear
                and not has_overspent
                and (cost <= budget.savings or is_new_subject)
            ):
                has_overspent = True
            else:
                continue
            self.topics[rows] = change.topic
        self._move_singly(is_movable, 0)
        if budget.moves > self._spent:
            self._move_singly(
                ~is_new & ~self._is_pinned & (self._previous != NO_TOPIC), budget.moves
            )
        return self.topics

    def _proposals(self, fresh: Array) -> list[_Change]:
        live, pinned = set(self._previous.tolist()), set(self._previous[self._is_pinned].tolist())
        changes = [
            _Change(rows, topic, topic not in live)
            for topic, rows in positions_by_value(fresh).items()
            if topic != NO_TOPIC
        ]
        for topic in sorted(live - set(fresh.tolist()) - {NO_TOPIC}):
            rows = np.flatnonzero(self.topics == topic)
            linked = self._graph[rows]
            links = np.bincount(self.topics[linked.indices], linked.data, topic + 1)
            links[np.isin(np.arange(len(links)), [NO_TOPIC, topic, *pinned])] = 0
            if links.any():
                changes.append(_Change(rows, int(links.argmax()), True))
        return changes

    def _weigh(self, change: _Change) -> tuple[Array, float, float]:
        rows = change.rows[
            (self.topics[change.rows] != change.topic) & ~self._is_pinned[change.rows]
        ]
        after = self.topics.copy()
        after[rows] = change.topic
        linked = self._graph[rows]
        sources, targets = np.repeat(rows, np.diff(linked.indptr)), linked.indices
        # A link between two moved texts is listed from both ends; any other from one.
        weights = linked.data * np.where(after[targets] != self.topics[targets], 0.5, 1)

        def modularity(topics: Array) -> float:
            inside = (topics[sources] == topics[targets]) & (topics[sources] != NO_TOPIC)
            volumes = np.bincount(topics, self._degrees)[1:]
            return float(weights @ inside - self._penalty * (volumes @ volumes) / 2)

        cost = self._costs[rows] @ (self.topics[rows] == self._previous[rows])
        return rows, modularity(after) - modularity(self.topics), float(cost)

    def _worth(self, change: _Change) -> float:
        _, gain, cost = self._weigh(change)
        return gain / (cost + 1)

    def _empties_a_topic(self, rows: Array) -> bool:
        return not np.isin(self.topics[rows], np.delete(self.topics, rows)).all()

    def _move_singly(self, movable: Array, budget: float) -> None:
        graph, rows = self._graph, np.flatnonzero(movable)
        volumes = np.bincount(self.topics, self._degrees)
        sizes = np.bincount(self.topics)

        def best_move(row: int) -> tuple[float, int]:
            span = slice(graph.indptr[row], graph.indptr[row + 1])
            current, degree = self.topics[row], self._degrees[row]
            links = np.bincount(self.topics[graph.indices[span]], graph.data[span], len(volumes))
            values = links / degree - self._penalty * volumes
            staying = values[current] + self._penalty * degree if current != NO_TOPIC else -np.inf
            values[(links == 0) | (np.arange(len(volumes)) == NO_TOPIC)] = -np.inf
            best = int(values.argmax())
            return (float(values[best] - staying) if np.isfinite(values[best]) else 0.0), best

        # New texts settle over a few rounds; old ones get one, the clearest case first.
        if budget:
            gains = np.array([best_move(row)[0] for row in rows.tolist()])
            rows = rows[np.argsort(-gains, kind="stable")][
                : np.count_nonzero(gains > _CLEAR_FOR_ONE)
            ]
        for row in np.tile(rows, 1 if budget else 2).tolist():
            gain, topic = best_move(row)
            current = self.topics[row]
            cost = self._costs[row] * (current == self._previous[row])
            if gain <= (_CLEAR_FOR_ONE if cost else 0) or (cost and self._spent + cost > budget):
                continue
            if current == NO_TOPIC or sizes[current] > 1:
                self._spent += cost
                self.topics[row] = topic
                for changed, sign in ((current, -1), (topic, 1)):
                    volumes[changed] += sign * self._degrees[row]
                    sizes[changed] += sign
