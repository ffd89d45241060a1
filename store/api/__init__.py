"""`Store`, the one public object. Each method imports its feature, so that a command loads only its own."""

from store.api.analysis import AnalysisMethods
from store.api.database import DatabaseMethods
from store.api.documents import DocumentMethods
from store.api.duplicates import DuplicateMethods
from store.api.explore import ExploreMethods
from store.api.history import HistoryMethods
from store.api.insights import InsightMethods
from store.api.live import LiveMethods
from store.api.search import SearchMethods
from store.api.tags import TagMethods
from store.api.topics import TopicMethods


class Store(
    DocumentMethods,
    LiveMethods,
    DuplicateMethods,
    SearchMethods,
    TopicMethods,
    TagMethods,
    HistoryMethods,
    InsightMethods,
    AnalysisMethods,
    ExploreMethods,
    DatabaseMethods,
):
    """One collection in one database. Methods mirror the commands, and take their options.

    Several methods take the keywords of `Filters`. With `dry_run`, a method returns its result and
    stores nothing.

    Threads may share a Store, which opens at most eleven connections.
    """
