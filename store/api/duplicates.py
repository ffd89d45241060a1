"""Duplicate groups, likely duplicates and marks."""

from collections.abc import Iterator
from os import PathLike
from typing import Unpack

from store.api.base import Base
from store.duplicates.results import (
    Band,
    Duplicates,
    DuplicateSettings,
    ExamplePair,
    LabelConflict,
    LabelledCalibration,
    LikelyDuplicate,
    Pair,
)
from store.errors import require_positive
from store.options import Filters


class DuplicateMethods(Base):
    def find_dupes(
        self,
        threshold: float = 0.95,
        *,
        within: str | None = None,
        within_days: float | None = None,
        dry_run: bool = False,
        limit: int | None = None,
    ) -> Duplicates:
        """Groups the documents whose cosine similarity is at least `threshold`, and stores the groups.

        `within` compares only documents with the same value of that key, and `within_days` only those
        that close in time. With `limit`, only the largest groups are returned, each with a few members.
        """
        from store.duplicates.finding import checked_settings, find_duplicates

        settings = checked_settings(
            self._context, DuplicateSettings(threshold, within, within_days)
        )
        return find_duplicates(self._upgraded(dry_run), settings, dry_run=dry_run, limit=limit)

    def pairs(
        self,
        threshold: float = 0.95,
        *,
        within: str | None = None,
        within_days: float | None = None,
        against: str | None = None,
    ) -> Iterator[Pair]:
        """Every pair that `find_dupes` would compare, or those shared with the collection `against`."""
        from store.duplicates.pairs import stream_pairs

        return stream_pairs(
            self._context, DuplicateSettings(threshold, within, within_days), against
        )

    def pairs_with_texts(
        self,
        threshold: float = 0.95,
        *,
        within: str | None = None,
        within_days: float | None = None,
        against: str | None = None,
    ) -> Iterator[ExamplePair]:
        """As `pairs`, with both texts and how they differ."""
        from store.duplicates.pairs import stream_pairs_with_texts

        return stream_pairs_with_texts(
            self._context, DuplicateSettings(threshold, within, within_days), against
        )

    def label_conflicts(self, **filters: Unpack[Filters]) -> list[LabelConflict]:
        """The members of the stored groups whose label is not their keeper's."""
        from store.db.filters import Filter
        from store.duplicates.queries import read_label_conflicts

        with self._context.reading() as (transaction, collection):
            return read_label_conflicts(transaction, collection, Filter(filters))

    def calibrate(self, examples: int = 2) -> list[Band]:
        """For each band of similarity: how many duplicates it would find, and some real pairs."""
        from store.duplicates.calibrate import bands

        require_positive("--examples", examples)
        return bands(self._context, examples)

    def calibrate_labelled(self, path: str | PathLike[str] | None = None) -> LabelledCalibration:
        """Scores each threshold on a file with the columns text_a, text_b and label, or else on the marked pairs."""
        from store.duplicates.calibrate import score_labelled, score_marked

        return score_marked(self._context) if path is None else score_labelled(self._context, path)

    def likely_duplicates(
        self,
        limit: int | None = None,
        *,
        within: str | None = None,
        within_days: float | None = None,
        dry_run: bool = False,
    ) -> list[LikelyDuplicate]:
        """Stores up to five likely older originals of each document, and returns the best `limit` pairs to review."""
        from store.duplicates.finding import checked_settings, find_likely

        require_positive("limit", limit)
        settings = checked_settings(
            self._context, DuplicateSettings(within=within, within_days=within_days)
        )
        return find_likely(self._upgraded(dry_run), settings, limit, dry_run=dry_run)

    def mark(self, id: str, other: str, *, same: bool | None) -> None:
        """Records that two documents are duplicates, or are not. None withdraws the decision."""
        from store.duplicates.marks import mark

        mark(self._context, str(id), str(other), same)
