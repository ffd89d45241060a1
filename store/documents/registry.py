"""Lists the analyses, so that whoever writes documents need not know any of them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from store.analysis import runner
from store.analysis.base import Analysis
from store.classify.analysis import PREDICTIONS
from store.context import Context
from store.db import changes, collections, leases, stored_results
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.documents import Writer
from store.duplicates.analysis import DUPLICATES
from store.duplicates.likely import LIKELY
from store.errors import EmptyError
from store.insights.alerts import ALERTS
from store.map.analysis import POSITIONS
from store.outliers.analysis import OUTLIERS
from store.search.index import INDEX
from store.tags.analysis import TAGS
from store.topics.analysis import TOPICS

# Every collection is expected to have these.
STANDARD: tuple[Analysis[Any, Any], ...] = (DUPLICATES, TOPICS)
# These can be out of date only once they have been asked for.
ON_REQUEST: tuple[Analysis[Any, Any], ...] = (OUTLIERS, PREDICTIONS, LIKELY, TAGS, POSITIONS)
# These are kept up to date by whatever loads documents.
AUTOMATIC: tuple[Analysis[Any, Any], ...] = (INDEX,)
ALL = (*STANDARD, *ON_REQUEST, *AUTOMATIC, ALERTS)


@contextmanager
def writing(context: Context, seen: Collection | None = None) -> Iterator[Writer]:
    """Yields a writer under the collection's lock, and updates the stored results in the same transaction.

    With `seen`, it fails if the collection has changed its model since then.
    """
    with context.database.write() as transaction:
        collection = collections.require(transaction, context.collection, lock=True)
        if seen:
            seen.require_same_model(collection)
        writer = Writer(transaction, collection)
        yield writer
        stored = stored_results.by_kind(transaction, collection)

        def follow(changed: Changes) -> None:
            for analysis in ALL:
                analysis.follow(transaction, writer.collection, stored.get(analysis.kind), changed)

        writer.finish(follow)
        # An analysis that is running needs every change since its snapshot.
        if not leases.is_any_taken(transaction, collection.id, (analysis.kind for analysis in ALL)):
            readers = [
                (last.version, analysis.depends_on(analysis.settings_type(**last.settings)))
                for analysis in ALL
                if (last := stored.get(analysis.kind))
            ]
            changes.trim(transaction, collection, readers)


def run_automatic(context: Context) -> None:
    for analysis in AUTOMATIC:
        runner.run(context, analysis, None, lambda *_: None)


def refresh_requested(context: Context) -> None:
    """Updates each result that was asked for earlier, with the settings that it had."""
    with context.reading() as (transaction, collection):
        stored = stored_results.by_kind(transaction, collection)
    for analysis in ON_REQUEST:
        if analysis.kind in stored:
            with suppress(EmptyError):
                runner.run(context, analysis, None, lambda *_: None)
