"""Duplicate groups, pairs and calibrations, as `Store` returns them."""

from dataclasses import dataclass
from typing import NamedTuple

from store.errors import UsageError, require_threshold

DEFAULT_THRESHOLD = 0.95


@dataclass(frozen=True)
class DuplicateSettings:
    """What counts as a duplicate: the options of `find-dupes`."""

    threshold: float = DEFAULT_THRESHOLD
    within: str | None = None
    within_days: float | None = None

    def __post_init__(self) -> None:
        require_threshold(self.threshold)
        if self.within_days is not None and not 0 <= self.within_days < 1e7:
            raise UsageError(
                f"--within-days takes a number of days from 0 up, not {self.within_days}."
            )

    def __str__(self) -> str:
        within = f", within the same {self.within}" if self.within else ""
        days = "" if self.within_days is None else f", within {self.within_days:g} days"
        return f"threshold {self.threshold:g}{within}{days}"


@dataclass(frozen=True)
class Member:
    """A row of `store.duplicates`."""

    collection: str
    document_id: str
    keeper_id: str
    text: str
    similarity: float
    difference: str
    threshold: float


@dataclass(frozen=True)
class Group:
    """Documents that are all close to the oldest of them, which is called the keeper."""

    size: int
    # The keeper comes first.
    members: list[Member]


@dataclass(frozen=True)
class Duplicates:
    """The stored duplicate groups, the largest first, and their totals."""

    settings: DuplicateSettings
    documents: int
    group_count: int
    # The number of members other than keepers, for each kind of difference from the keeper.
    differences: dict[str, int]
    # Members that repeat an older one word for word, which `unique_documents` leaves out.
    copies: int
    groups: list[Group]
    # How many documents this run had to compare: fewer than `documents` if it was incremental.
    compared: int = 0

    @property
    def duplicates(self) -> int:
        return sum(self.differences.values())


class Pair(NamedTuple):
    """Two documents at or above the threshold, the older first."""

    id_a: str
    id_b: str
    similarity: float


@dataclass(frozen=True)
class LikelyDuplicate:
    """A row of `store.likely_duplicates`."""

    document_id: str
    original_id: str
    rank: int
    score: float
    text: str
    original_text: str


@dataclass(frozen=True)
class ExamplePair:
    """A pair of documents with their texts, and how those differ."""

    id_a: str
    id_b: str
    similarity: float
    difference: str
    text_a: str
    text_b: str


@dataclass(frozen=True)
class LabelConflict:
    """A member of a duplicate group whose label is not its keeper's. Often one of the two is wrong."""

    document_id: str
    label: str | None
    text: str
    keeper_id: str
    keeper_label: str | None
    keeper_text: str
    similarity: float


@dataclass(frozen=True)
class Band:
    """A range of similarity, and what a threshold at its lower end would find."""

    threshold: float
    up_to: float
    # Documents that would be members of a group, not keepers, at this threshold.
    duplicates: int
    share: float
    # An estimate counts documents that are this close to any older one, so it errs high.
    is_estimate: bool
    examples: list[ExamplePair]


@dataclass(frozen=True)
class Score:
    """How well one threshold agrees with the labelled pairs."""

    threshold: float
    precision: float | None
    recall: float
    f1: float


@dataclass(frozen=True)
class LabelledCalibration:
    """The score of each threshold on labelled pairs, and the best ones."""

    pairs: int
    scores: list[Score]
    recommended: Score
    # The lowest threshold with a precision of 95%, for when duplicates are dropped unread.
    cautious: Score | None


@dataclass(frozen=True)
class Decision:
    """A row of `store.duplicate_decisions`, with the start of both texts."""

    document_id: str
    other_id: str
    same: bool
    text: str
    other_text: str
