"""`find-dupes`: brings the groups or the likely duplicates up to date, and reads them."""

from dataclasses import replace

from store.analysis import runner
from store.context import Context
from store.db.collections import Collection
from store.db.filters import Filter
from store.db.transaction import Transaction
from store.duplicates import analysis as duplicates
from store.duplicates import likely
from store.duplicates.documents import checked
from store.duplicates.queries import read_groups, read_likely
from store.duplicates.results import Duplicates, DuplicateSettings, LikelyDuplicate

_MEMBERS_SHOWN = 6  # per group, when the number of groups is limited


def checked_settings(context: Context, settings: DuplicateSettings) -> DuplicateSettings:
    with context.reading() as (transaction, collection):
        return checked(transaction, collection, settings)


def find_duplicates(
    context: Context,
    settings: DuplicateSettings | None,
    *,
    dry_run: bool = False,
    limit: int | None = None,
) -> Duplicates:
    """Brings the groups up to date and returns them.

    `settings` must be the last run's, changed or not, or come from `checked_settings`.
    """

    def read(
        transaction: Transaction, collection: Collection, result: duplicates.GroupingResult | None
    ) -> Duplicates:
        compared = len(result.grouped.rows) if result and result.grouped else 0
        max_members = None if limit is None else _MEMBERS_SHOWN
        groups = read_groups(transaction, collection, Filter(), limit, 0, max_members)
        assert groups  # the analysis has just run
        return replace(groups, compared=compared)

    return runner.run(context, duplicates.DUPLICATES, settings, read, dry_run=dry_run)


def find_likely(
    context: Context, settings: DuplicateSettings, limit: int | None, *, dry_run: bool
) -> list[LikelyDuplicate]:
    return runner.run(
        context,
        likely.LIKELY,
        likely.Settings(settings.within, settings.within_days),
        lambda transaction, collection, _: read_likely(transaction, collection, Filter(), limit, 0),
        dry_run=dry_run,
    )
