"""What is new, rising or falling, as a share of all documents."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta

import numpy as np
from sqlalchemy import Integer, cast, func, select

from store.db import tables
from store.db.collections import Collection
from store.db.filters import Filter, moment
from store.db.transaction import Transaction, array, as_time
from store.errors import EmptyError, UsageError
from store.support.arrays import Array
from store.topics import placement, storage
from store.topics.results import Trend, Trending

_WINDOWS = (7, 28, 91, 364)  # days; whole weeks, so that no weekday counts more than another
_WANTED_PER_WINDOW = 50  # documents, before a longer window is tried
_MIN_PER_WINDOW = 20  # `store.trend_verdicts` judges no period with fewer documents
_DOCUMENT = tables.documents.c


def trending(
    transaction: Transaction, collection: Collection, days: int | None, chosen: Filter
) -> Trending:
    """Compares each topic's share in the last `days` whole days with the `days` before them.

    The filter's dates, if given, set the recent period instead.
    """
    shown = chosen.topic_ids(transaction, collection)
    among = chosen.across_topics.without("since", "until").condition(transaction, collection)
    vector_ids, times, passes = transaction.integers(
        select(
            func.coalesce(_DOCUMENT.vector_id, 0).label("vector_id"),
            as_time(_DOCUMENT.created_at),
            cast(func.coalesce(among & _DOCUMENT.vector_id.is_not(None), False), Integer).label(
                "passes"
            ),
        ).where(collection.owns(tables.documents))
    )
    since, until = _period(times, passes, days, chosen)
    middle, end = _as_numpy(since), _as_numpy(until)
    start = middle - (end - middle)
    is_now, is_before = (
        (passes == 1) & (times >= first) & (times < last)
        for first, last in ((middle, end), (start, middle))
    )
    total, previous_total = int(is_now.sum()), int(is_before.sum())
    if min(total, previous_total) < _MIN_PER_WINDOW:
        return Trending(since.date(), until.date(), total, previous_total, [], [], False)

    records = storage.read_records(transaction, collection)
    topics = placement.topics_of(transaction, collection, vector_ids)
    counts, previous_counts = (
        np.bincount(topics[period], minlength=1 + max(records, default=0))
        for period in (is_now, is_before)
    )
    tested = np.array([id_ for id_, record in records.items() if not record.is_hidden], np.int64)
    verdicts = transaction.rows(
        """select topic_id, direction
           from trend_verdicts(%(c)s, %(ids)s::int[], %(counts)s::bigint[], %(previous)s::bigint[],
                               %(total)s, %(previous_total)s)
           order by p_value, topic_id""",
        c=collection.id,
        ids=array(tested),
        counts=array(counts[tested]),
        previous=array(previous_counts[tested]),
        total=total,
        previous_total=previous_total,
    )

    def trend(topic_id: int, direction: str) -> Trend:
        now, before = int(counts[topic_id]), int(previous_counts[topic_id])
        share, previous_share = now / total, before / previous_total
        lift = share / previous_share if before else None
        label = records[topic_id].label
        return Trend(topic_id, label, now, share, before, previous_share, lift, direction)

    trends = [trend(**row) for row in verdicts if shown is None or row["topic_id"] in shown]
    rising = [trend for trend in trends if trend.direction != "falling"]
    falling = [trend for trend in trends if trend.direction == "falling"]
    return Trending(since.date(), until.date(), total, previous_total, rising, falling, True)


def _as_numpy(when: datetime) -> np.datetime64:
    return np.datetime64(when.replace(tzinfo=None)) - np.timedelta64(
        when.utcoffset() or timedelta()
    )


def _period(
    times: Array, passes: Array, days: int | None, chosen: Filter
) -> tuple[datetime, datetime]:
    is_dated = times <= _as_numpy(datetime.now(UTC))
    if not is_dated.any():
        raise EmptyError("Trends need dated documents.", "Ingest with --date COLUMN.")
    dates, day_of = np.unique(times[is_dated].astype("datetime64[D]"), return_inverse=True)
    per_day = dict(zip(dates.tolist(), np.bincount(day_of, passes[is_dated]).tolist(), strict=True))
    # The last day is left out by default: an export stops partway through it, or it is today.
    until = moment("--until", chosen.given.get("until") or max(per_day))
    if first := chosen.given.get("since"):
        since = moment("--since", first)
        if days or since >= until:
            raise UsageError(
                "Give either --window or --since."
                if days
                else f"--since must be before {until:%Y-%m-%d}, where the period ends."
            )
        return since, until
    days = days or _window(per_day, until.date())
    return until - timedelta(days=min(days, (until.toordinal() - 1) // 2)), until


def _window(per_day: dict[date, int], until: date) -> int:
    """The shortest usual window in which both periods have enough documents, or else the longest that fits."""
    span = (until - min(per_day)).days
    fitting = [days for days in _WINDOWS if 2 * days <= span] or [max(1, span // 2)]

    def smaller_count(days: int) -> int:
        periods: Counter[int] = Counter()
        for day, documents in per_day.items():
            periods[((until - day).days - 1) // days] += documents
        return min(periods[0], periods[1])

    return next(
        (days for days in fitting if smaller_count(days) >= _WANTED_PER_WINDOW),
        max(fitting, key=smaller_count),
    )
