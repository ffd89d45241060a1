"""Ranks each document's likely originals by meaning, rare words and title.

Rows are in order of age within each group, so the rows that one may pair with are a range.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from store.duplicates.algorithms.cells import closeness_to, find_centres
from store.duplicates.algorithms.one_text import BACKGROUND, ORIGINALS, TITLE_WEIGHT, title_of
from store.support.arrays import Array, positions_by_value, spans, top_columns
from store.support.workers import Threads
from store.text.search_terms import search_terms
from store.text.tfidf import document_frequencies, inverse_document_frequencies, tfidf

_KEPT = 10  # older candidates of a document, until their backgrounds are known
_EXACT_UP_TO = 8000  # partners; among more, candidates come from cells and rare words
_EXACT_PAIRS = 200_000_000  # so few are compared in seconds, whatever their ranges
_PROBES = 8  # cells that a document is looked for in
_RARE = 50  # documents; a word in more of them proposes no candidate
_NONE = -9.0
_HASHER = HashingVectorizer(
    analyzer=search_terms, alternate_sign=False, norm=None, dtype=np.float32
)


def count_terms(texts: Sequence[str]) -> tuple[Any, Any]:
    """For each prepared text, its terms and those of its first line."""
    titles = list(map(title_of, texts))
    return _HASHER.transform(texts), _HASHER.transform(titles)


@dataclass(frozen=True)
class Matches:
    """For some rows, best first: the older partners with their scores, and the same among all partners."""

    older: Array
    older_scores: Array
    anywhere: Array
    scores: Array


class Ranker:
    def __init__(
        self, points: Array, counts: Sequence[tuple[Any, Any]], starts: Array, ends: Array
    ) -> None:
        """`points` are centred unit vectors. Row i may pair with the rows from starts[i] up to ends[i]."""
        self._points, self._starts, self._ends = points, starts, ends
        whole, titles = (sparse.vstack(parts, "csr") for parts in zip(*counts, strict=True))
        words, title_words = (
            tfidf(own, inverse_document_frequencies(own)) for own in (whole, titles)
        )
        self._words = sparse.hstack([words, np.float32(TITLE_WEIGHT**0.5) * title_words], "csr")

    def matches(self, rows: Array) -> Matches:
        """`rows` ascend."""
        found = Matches(
            *(
                np.full((len(rows), width), fill)
                for width in (_KEPT, BACKGROUND + 1)
                for fill in (0, _NONE)
            )
        )
        partners = self._ends[rows] - self._starts[rows]
        is_exact = (partners <= _EXACT_UP_TO) | (partners.sum() <= _EXACT_PAIRS)
        for places, search in (
            (np.flatnonzero(is_exact), self._exactly),
            (np.flatnonzero(~is_exact), self._roughly),
        ):
            for span, columns, scores in search(rows[places]) if len(places) else ():
                own = rows[places[span]][:, None]
                scores[
                    (columns == own) | (columns < self._starts[own]) | (columns >= self._ends[own])
                ] = _NONE
                for ids, values, ranked in (
                    (found.older, found.older_scores, np.where(columns < own, scores, _NONE)),
                    (found.anywhere, found.scores, scores),
                ):
                    best = top_columns(ranked, min(ids.shape[1], ranked.shape[1]))
                    ids[places[span], : best.shape[1]] = np.take_along_axis(
                        np.broadcast_to(columns, ranked.shape), best, 1
                    )
                    values[places[span], : best.shape[1]] = np.take_along_axis(ranked, best, 1)
        return found

    def _exactly(self, rows: Array) -> Iterator[tuple[slice, Array, Array]]:
        def block(_: None, span: slice) -> tuple[slice, Array, Array]:
            own = rows[span]
            among = slice(int(self._starts[own].min()), int(self._ends[own].max()))
            scores = (
                self._points[own] @ self._points[among].T
                + (self._words[among] @ self._words[own].T).toarray().T
            )
            return span, np.arange(among.start, among.stop)[None], scores

        widest = int((self._ends[rows] - self._starts[rows]).max())
        return Threads().map(
            block, None, spans(len(rows), int(np.clip(4_000_000 // widest, 8, 256)))
        )

    def _roughly(self, rows: Array) -> Iterator[tuple[slice, Array, Array]]:
        by_meaning = self._near_in_cells(rows)
        rare = self._words[
            :, np.flatnonzero(np.isin(document_frequencies(self._words), np.arange(2, _RARE + 1)))
        ]
        by_term = rare.T.tocsr()

        def block(_: None, span: slice) -> tuple[slice, Array, Array]:
            own = rows[span]
            shared = (rare[own] @ by_term).tocoo()
            is_partner = (shared.col < own[shared.row]) & (
                shared.col >= self._starts[own][shared.row]
            )
            places, others, values = (
                shared.row[is_partner],
                shared.col[is_partner],
                shared.data[is_partner],
            )
            order = np.lexsort((-values, places))
            ranks = np.arange(len(order)) - np.searchsorted(places[order], places[order])
            by_words = np.repeat(own[:, None], _KEPT, axis=1)
            by_words[places[order][ranks < _KEPT], ranks[ranks < _KEPT]] = others[order][
                ranks < _KEPT
            ]

            columns = np.sort(np.column_stack([by_meaning[span], by_words]), axis=1)
            words = (
                self._words[np.repeat(own, columns.shape[1])]
                .multiply(self._words[columns.ravel()])
                .sum(axis=1)
            )
            scores = np.einsum(
                "ij,ikj->ik", self._points[own], self._points[columns]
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
        widths = 2 * _KEPT, BACKGROUND
        found = [
            (
                np.repeat(rows[:, None], width, axis=1),
                np.full((len(rows), width), _NONE, np.float32),
            )
            for width in widths
        ]
        for cell, asking in positions_by_value(probes[rows].ravel()).items():
            # Very many copies can share a cell, and its oldest ones stand for the rest.
            others = members.get(cell, rows[:0])[:_EXACT_UP_TO]
            for span in spans(len(asking) * bool(len(others)), 512):
                places = asking[span] // probes.shape[1]
                own = rows[places][:, None]
                cosines = points[own[:, 0]] @ points[others].T
                sides = (
                    (others < own) & (others >= self._starts[own]),
                    (others > own) & (others < self._ends[own]),
                )
                for (ids, values), side in zip(found, sides, strict=True):
                    merged = np.column_stack([values[places], np.where(side, cosines, _NONE - 1)])
                    best = np.argpartition(merged, -ids.shape[1], axis=1)[:, -ids.shape[1] :]
                    candidates = np.column_stack(
                        [ids[places], np.broadcast_to(others, cosines.shape)]
                    )
                    ids[places], values[places] = (
                        np.take_along_axis(part, best, 1) for part in (candidates, merged)
                    )
        return np.column_stack([ids for ids, _ in found])

    def originals(
        self, rows: Array, found: Matches, excluded: Sequence[tuple[int, int]]
    ) -> tuple[Array, Array, Array]:
        """Rows, their best originals, and scores. `found` are the rows' matches; `excluded` has the newer row first.

        Documents on one form, or on a common subject, resemble many others. So a score is how far the pair
        stands out from what else its two documents resemble.
        """
        others = np.setdiff1d(found.older[found.older_scores > _NONE], rows)
        tops = np.zeros((len(self._points), BACKGROUND + 1), np.float32)
        tops[rows], tops[others] = found.scores, self.matches(others).scores
        tops = np.maximum(tops, 0)

        def background(at: Array) -> Array:
            """The mean of the best scores, without the pair's own."""
            rest: Array = (
                tops.sum(axis=1)[at] - np.maximum(found.older_scores, tops[at, -1])
            ) / BACKGROUND
            return rest

        own = np.broadcast_to(rows[:, None], found.older.shape)
        scores = (found.older_scores - (background(own) + background(found.older)) / 2) / (
            2 + TITLE_WEIGHT
        )
        is_excluded = np.isin(
            own * len(tops) + found.older, [new * len(tops) + old for new, old in excluded]
        )
        scores[(found.older_scores <= _NONE) | is_excluded] = _NONE
        best = top_columns(scores, ORIGINALS)
        own, older, scores = (
            np.take_along_axis(part, best, 1) for part in (own, found.older, scores)
        )
        return own[scores > _NONE], older[scores > _NONE], scores[scores > _NONE]
