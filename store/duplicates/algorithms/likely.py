"""Ranks each document's likely originals by meaning, rare words and title.

Rows are in order of age within each group, so the rows that one may pair with are a range.
"""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # loads scipy.sparse on first use, which most commands never reach

from store.support.arrays import Array, positions_by_value, spans, top_columns, unit
from store.support.sketches import closeness_to, find_centres
from store.support.workers import Threads
from store.text.search_terms import search_terms
from store.text.tfidf import document_frequencies, smoothed_idf, tfidf

ORIGINALS = 5  # for each document
CHARACTERS_READ = 2000  # of each text
_TITLE_CHARACTERS = 200
# Meaning and words count 1 each. This is a round number, since few marked pairs exist to tune it.
_TITLE_WEIGHT = 0.5
_BACKGROUND = 5  # how many of the next best scores a pair is measured against
_COLUMNS = 2**20  # terms are hashed into this many columns
_OLDER_CANDIDATES = 10  # more than ORIGINALS, since some may have been marked as different
_EXACT_UP_TO = 8000  # partners; among more, candidates come from cells and rare words
_EXACT_PAIRS = 200_000_000  # this many are compared exactly in seconds, whatever their ranges
_PROBES = 8  # cells that a document is looked for in
_RARE = 50  # documents; a word in more of them proposes no candidate
_RARE_SHARE = 0.01  # of the documents; in `check`, a commoner term proposes no candidate
_NONE = -9.0


def _columns(terms: Iterable[str]) -> list[int]:
    return [zlib.crc32(term.encode()) % _COLUMNS for term in terms]


def _term_matrix(texts: Iterable[str]) -> Any:
    rows = [_columns(search_terms(text)) for text in texts]
    columns = np.array([column for row in rows for column in row], np.int32)
    ends = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    ones = np.ones(len(columns), np.float32)
    return scipy.sparse.csr_array((ones, columns, ends), (len(rows), _COLUMNS))


@dataclass(frozen=True)
class Weights:
    """What is usual in a collection: its mean vector, and how common each term is."""

    mean: Array
    documents: int
    # By a term's column: how many of the documents have it, and its inverse document frequency.
    frequencies: Array
    idf: Array

    @classmethod
    def of(cls, mean: Array, documents: int, frequencies: Mapping[str, int]) -> Weights:
        hashed = np.bincount(_columns(frequencies), list(frequencies.values()), _COLUMNS)
        idf = smoothed_idf(documents, hashed)
        return cls(mean, documents, hashed.astype(np.int32), idf.astype(np.float32))

    def rare_terms(self, text: str) -> list[str]:
        """The text's rare terms, the rarest first."""
        terms = search_terms(text)
        counts = self.frequencies[_columns(terms)]
        max_frequency = 2 + _RARE_SHARE * self.documents
        return [
            terms[index]
            for index in np.argsort(counts, kind="stable")
            if counts[index] <= max_frequency
        ]

    def centre(self, vectors: Array) -> Array:
        return unit(vectors - self.mean)

    def words(self, texts: Sequence[str]) -> Any:
        """Returns a sparse row for each prepared text: the TF-IDF of the text, then of its first
        line.
        """
        titles = [text.partition("\n")[0][:_TITLE_CHARACTERS] for text in texts]
        rows = {text: row for row, text in enumerate(dict.fromkeys([*texts, *titles]))}
        weighted = tfidf(_term_matrix(rows), self.idf)  # once, since a short text is its own title
        whole, title = (weighted[[rows[text] for text in part]] for part in (texts, titles))
        return scipy.sparse.hstack([whole, np.float32(_TITLE_WEIGHT**0.5) * title], "csr")


@dataclass(frozen=True)
class Matches:
    """The best partners of some rows and their scores, best first: among older rows, and among all."""

    older: Array
    older_scores: Array
    anywhere: Array
    scores: Array


class Ranker:
    def __init__(self, points: Array, words: Sequence[Any], starts: Array, ends: Array) -> None:
        """`points` and the blocks of `words` come from `Weights`.

        Row i may pair with the rows from starts[i] up to ends[i].
        """
        self._points, self._starts, self._ends = points, starts, ends
        self._words = scipy.sparse.vstack(words, "csr")

    def matches(self, rows: Array) -> Matches:
        """Returns the best partners of `rows`, which must be in ascending order."""
        result = Matches(
            *(
                np.full((len(rows), width), fill)
                for width in (_OLDER_CANDIDATES, _BACKGROUND + 1)
                for fill in (0, _NONE)
            )
        )
        partners = self._ends[rows] - self._starts[rows]
        is_exact = (partners <= _EXACT_UP_TO) | (partners.sum() <= _EXACT_PAIRS)
        for positions, search in (
            (np.flatnonzero(is_exact), self._exact_scores),
            (np.flatnonzero(~is_exact), self._approximate_scores),
        ):
            for span, columns, scores in search(rows[positions]) if len(positions) else ():
                query_rows = rows[positions[span]][:, None]
                scores[
                    (columns == query_rows)
                    | (columns < self._starts[query_rows])
                    | (columns >= self._ends[query_rows])
                ] = _NONE
                for ids, values, ranked in (
                    (
                        result.older,
                        result.older_scores,
                        np.where(columns < query_rows, scores, _NONE),
                    ),
                    (result.anywhere, result.scores, scores),
                ):
                    best = top_columns(ranked, min(ids.shape[1], ranked.shape[1]))
                    ids[positions[span], : best.shape[1]] = np.take_along_axis(
                        np.broadcast_to(columns, ranked.shape), best, 1
                    )
                    values[positions[span], : best.shape[1]] = np.take_along_axis(ranked, best, 1)
        return result

    def _exact_scores(self, rows: Array) -> Iterator[tuple[slice, Array, Array]]:
        def block(_: None, span: slice) -> tuple[slice, Array, Array]:
            query_rows = rows[span]
            among = slice(int(self._starts[query_rows].min()), int(self._ends[query_rows].max()))
            scores = (
                self._points[query_rows] @ self._points[among].T
                + (self._words[among] @ self._words[query_rows].T).toarray().T
            )
            return span, np.arange(among.start, among.stop)[None], scores

        widest = int((self._ends[rows] - self._starts[rows]).max())
        return Threads().map(
            block, None, spans(len(rows), int(np.clip(4_000_000 // widest, 8, 256)))
        )

    def _approximate_scores(self, rows: Array) -> Iterator[tuple[slice, Array, Array]]:
        by_meaning = self._near_in_cells(rows)
        rare = self._words[
            :, np.flatnonzero(np.isin(document_frequencies(self._words), np.arange(2, _RARE + 1)))
        ]
        by_term = rare.T.tocsr()

        def block(_: None, span: slice) -> tuple[slice, Array, Array]:
            query_rows = rows[span]
            shared = (rare[query_rows] @ by_term).tocoo()
            is_partner = (shared.col < query_rows[shared.row]) & (
                shared.col >= self._starts[query_rows][shared.row]
            )
            positions, others, values = (
                shared.row[is_partner],
                shared.col[is_partner],
                shared.data[is_partner],
            )
            order = np.lexsort((-values, positions))
            ranks = np.arange(len(order)) - np.searchsorted(positions[order], positions[order])
            by_words = np.repeat(query_rows[:, None], _OLDER_CANDIDATES, axis=1)
            by_words[
                positions[order][ranks < _OLDER_CANDIDATES], ranks[ranks < _OLDER_CANDIDATES]
            ] = others[order][ranks < _OLDER_CANDIDATES]

            columns = np.sort(np.column_stack([by_meaning[span], by_words]), axis=1)
            words = (
                self._words[np.repeat(query_rows, columns.shape[1])]
                .multiply(self._words[columns.ravel()])
                .sum(axis=1)
            )
            scores = np.einsum(
                "ij,ikj->ik", self._points[query_rows], self._points[columns]
            ) + words.reshape(columns.shape)
            scores[:, 1:][columns[:, 1:] == columns[:, :-1]] = _NONE
            return span, columns, scores

        return Threads().map(block, None, spans(len(rows), 512))

    def _near_in_cells(self, rows: Array) -> Array:
        """For each row, the nearest older and the nearest newer partners in the cells around it."""
        points = self._points
        centres = find_centres(points, np.arange(len(points)), int(len(points) ** 0.5))
        probes = np.concatenate(
            [
                top_columns(closeness_to(points[span], centres), min(_PROBES, len(centres)))
                for span in spans(len(points), 4096)
            ]
        )
        members = positions_by_value(probes[:, 0])
        widths = 2 * _OLDER_CANDIDATES, _BACKGROUND
        nearest = [
            (
                np.repeat(rows[:, None], width, axis=1),
                np.full((len(rows), width), _NONE, np.float32),
            )
            for width in widths
        ]
        for cell, probe_positions in positions_by_value(probes[rows].ravel()).items():
            # Very many copies can share a cell, and only its oldest members are compared.
            others = members.get(cell, rows[:0])[:_EXACT_UP_TO]
            if not len(others):
                continue
            for span in spans(len(probe_positions), 512):
                positions = probe_positions[span] // probes.shape[1]
                query_rows = rows[positions][:, None]
                cosines = points[query_rows[:, 0]] @ points[others].T
                sides = (
                    (others < query_rows) & (others >= self._starts[query_rows]),
                    (others > query_rows) & (others < self._ends[query_rows]),
                )
                for (ids, values), side in zip(nearest, sides, strict=True):
                    merged = np.column_stack(
                        [values[positions], np.where(side, cosines, _NONE - 1)]
                    )
                    best = np.argpartition(merged, -ids.shape[1], axis=1)[:, -ids.shape[1] :]
                    candidates = np.column_stack(
                        [ids[positions], np.broadcast_to(others, cosines.shape)]
                    )
                    ids[positions], values[positions] = (
                        np.take_along_axis(part, best, 1) for part in (candidates, merged)
                    )
        return np.column_stack([ids for ids, _ in nearest])

    def originals(
        self, rows: Array, matches: Matches, excluded: Sequence[tuple[int, int]]
    ) -> tuple[Array, Array, Array]:
        """Returns three parallel arrays: rows, their best originals, and the scores of those pairs.

        `matches` belongs to `rows`. Each pair in `excluded` has the newer row first.

        Documents written on one form, or about a common subject, resemble many others. So a score
        is how far the pair stands out from the newer document's next best matches.
        """
        best_scores = np.maximum(matches.scores, 0)
        # The mean leaves out the pair's score if it is among the best, and otherwise the lowest.
        left_out = np.maximum(matches.older_scores, best_scores[:, -1:])
        background = (best_scores.sum(axis=1, keepdims=True) - left_out) / _BACKGROUND
        scores = (matches.older_scores - background) / (2 + _TITLE_WEIGHT)
        newer = np.broadcast_to(rows[:, None], matches.older.shape)
        is_excluded = np.isin(
            newer * len(self._points) + matches.older,
            [new * len(self._points) + old for new, old in excluded],
        )
        scores[(matches.older_scores <= _NONE) | is_excluded] = _NONE
        best = top_columns(scores, ORIGINALS)
        newer, older, scores = (
            np.take_along_axis(part, best, 1) for part in (newer, matches.older, scores)
        )
        return newer[scores > _NONE], older[scores > _NONE], scores[scores > _NONE]


def originals_of_last(
    weights: Weights, vectors: Array, texts: Sequence[str]
) -> tuple[Array, Array]:
    """The best originals of the last text among the others, as rows, with their scores."""
    count = len(texts)
    everyone = np.zeros(count, np.int64), np.full(count, count)
    ranker = Ranker(weights.centre(vectors), [weights.words(texts)], *everyone)
    last = np.array([count - 1])
    return ranker.originals(last, ranker.matches(last), [])[1:]
