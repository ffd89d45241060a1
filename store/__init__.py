"""A semantic store on PostgreSQL: duplicates, topics and search for piles of text."""

from store.admin.results import (
    Backlog,
    CollectionStatus,
    FollowedTable,
    RunRecord,
    SqlResult,
    Status,
)
from store.analysis.results import Correction
from store.api import Store
from store.classify.results import Classification, Confusion, Prediction, Reason
from store.documents.results import Boilerplate, Document, ExportResult, Listing, ReembedResult
from store.duplicates.results import (
    Band,
    Decision,
    Duplicates,
    DuplicateSettings,
    ExamplePair,
    Group,
    LabelConflict,
    LabelledCalibration,
    LikelyDuplicate,
    Member,
    Pair,
    Score,
)
from store.errors import (
    ConfirmationRequired,
    EmptyError,
    NotAllowed,
    NotFound,
    StoreError,
    Unavailable,
    UsageError,
)
from store.explore.results import Comparison, Connections, MetadataField, Outline, Overview, Period
from store.ingest.results import IngestResult, Load, Preview, RejectedRow, SourceSummary
from store.insights.results import (
    Alert,
    Difference,
    Digest,
    Measure,
    Problem,
    TagBreakdown,
    TagMeasure,
    TagTrend,
)
from store.map.results import Map
from store.options import Filters, FollowOptions, LoadOptions
from store.outliers.results import Outlier
from store.progress import Progress
from store.search.results import Match
from store.support.telemetry import switch_off_telemetry
from store.tags.results import Question, Tag
from store.topics.results import (
    Breakdown,
    Clustering,
    Event,
    Example,
    HistoryEntry,
    Theme,
    Topic,
    TopicDetail,
    Trend,
    Trending,
)
from store.words.results import DocumentWords, WordCount
from store.workflows.results import Check, Duplicate, Edit, LikelyOriginal, RunResult

# Here, because the command, a program and a Dask worker all import this before they load a model.
switch_off_telemetry()

__all__ = [
    "Alert",
    "Backlog",
    "Band",
    "Boilerplate",
    "Breakdown",
    "Check",
    "Classification",
    "Clustering",
    "CollectionStatus",
    "Comparison",
    "ConfirmationRequired",
    "Confusion",
    "Connections",
    "Correction",
    "Decision",
    "Difference",
    "Digest",
    "Document",
    "DocumentWords",
    "Duplicate",
    "DuplicateSettings",
    "Duplicates",
    "Edit",
    "EmptyError",
    "Event",
    "Example",
    "ExamplePair",
    "ExportResult",
    "Filters",
    "FollowOptions",
    "FollowedTable",
    "Group",
    "HistoryEntry",
    "IngestResult",
    "LabelConflict",
    "LabelledCalibration",
    "LikelyDuplicate",
    "LikelyOriginal",
    "Listing",
    "Load",
    "LoadOptions",
    "Map",
    "Match",
    "Measure",
    "Member",
    "MetadataField",
    "NotAllowed",
    "NotFound",
    "Outlier",
    "Outline",
    "Overview",
    "Pair",
    "Period",
    "Prediction",
    "Preview",
    "Problem",
    "Progress",
    "Question",
    "Reason",
    "ReembedResult",
    "RejectedRow",
    "RunRecord",
    "RunResult",
    "Score",
    "SourceSummary",
    "SqlResult",
    "Status",
    "Store",
    "StoreError",
    "Tag",
    "TagBreakdown",
    "TagMeasure",
    "TagTrend",
    "Theme",
    "Topic",
    "TopicDetail",
    "Trend",
    "Trending",
    "Unavailable",
    "UsageError",
    "WordCount",
]
