"""What is new, rising or falling, as a share of all documents."""

from collections.abc import Callable
from datetime import datetime, timedelta

import numpy as np

from store.db.filters import moment
from store.db.transaction import Transaction, array
from store.errors import UsageError
from store.insights.results import TagTrend
from store.insights.timeline import DAY, Subjects, Timeline, as_numpy
from store.support.arrays import Array
from store.topics.results import Change, Trend, Trending

_WINDOWS = (7, 28, 91, 364)  # days; whole weeks, so that no weekday counts more than another
_WANTED_PER_WINDOW = 50  # documents, before a longer window is tried
_MIN_PER_WINDOW = 20  # `store.trend_verdicts` judges no period with fewer documents


def topic_trends(timeline: Timeline, days: int | None) -> Trending[Trend]:
    """Compares each topic's share in the last `days` whole days with the `days` before them.

    The filter's dates, if given, set the recent period instead.
    """
    shown = timeline.chosen.topic_ids(timeline.transaction, timeline.collection)

    def trend(id_: int, name: str, change: Change) -> Trend | None:
        return Trend(id_, name, **vars(change)) if shown is None or id_ in shown else None

    return _trends(timeline, timeline.topics, days, trend, timeline.collection.id)


def tag_trends(timeline: Timeline, days: int | None) -> Trending[TagTrend]:
    return _trends(
        timeline, timeline.tags, days, lambda _, name, change: TagTrend(name, **vars(change)), None
    )


def verdicts(
    transaction: Transaction,
    ids: Array,
    counts: tuple[Array, Array],
    totals: tuple[int, int],
    collection_id: int | None = None,
) -> dict[int, str]:
    """Returns the direction of each id whose share differs clearly from the second count, the clearest first.

    With `collection_id`, the ids are its topics, which do not rise by documents that were misplaced in them.
    """
    rows = transaction.rows(
        """select topic_id, direction
           from trend_verdicts(%(c)s, %(ids)s::int[], %(counts)s::bigint[], %(previous)s::bigint[],
                               %(total)s, %(previous_total)s)
           order by p_value, topic_id""",
        c=collection_id,
        ids=array(ids),
        counts=array(counts[0]),
        previous=array(counts[1]),
        total=totals[0],
        previous_total=totals[1],
    )
    return {row["topic_id"]: row["direction"] for row in rows}


def _trends[T: Change](
    timeline: Timeline,
    subjects: Subjects,
    days: int | None,
    row: Callable[[int, str, Change], T | None],
    collection_id: int | None,
) -> Trending[T]:
    since, until = _period(timeline, days)
    middle, end = as_numpy(since), as_numpy(until)
    periods = (middle, end), (middle - (end - middle), middle)
    total, previous_total = (timeline.count(*period) for period in periods)
    if min(total, previous_total) < _MIN_PER_WINDOW:
        return Trending(since.date(), until.date(), total, previous_total, [], [], False)
    counts, previous_counts = (subjects.counts(*period) for period in periods)
    ids, trends = list(subjects.names), []
    for id_, direction in verdicts(
        timeline.transaction,
        np.array(ids),
        (counts, previous_counts),
        (total, previous_total),
        collection_id,
    ).items():
        now, before = int(counts[ids.index(id_)]), int(previous_counts[ids.index(id_)])
        share, previous_share = now / total, before / previous_total
        lift = share / previous_share if before else None
        if trend := row(
            id_, subjects.names[id_], Change(now, share, before, previous_share, lift, direction)
        ):
            trends.append(trend)
    rising = [trend for trend in trends if trend.direction != "falling"]
    falling = [trend for trend in trends if trend.direction == "falling"]
    return Trending(since.date(), until.date(), total, previous_total, rising, falling, True)


def _period(timeline: Timeline, days: int | None) -> tuple[datetime, datetime]:
    # The last day is left out by default: an export stops partway through it, or it is today.
    last_day = timeline.last_day.item()
    until = moment("--until", timeline.chosen.given.get("until") or last_day)
    if first := timeline.chosen.given.get("since"):
        since = moment("--since", first)
        if days or since >= until:
            raise UsageError(
                "Give either --window or --since."
                if days
                else f"--since must be before {until:%Y-%m-%d}, where the period ends."
            )
        return since, until
    days = days or _window(timeline, np.datetime64(until.date()))
    return until - timedelta(days=min(days, (until.toordinal() - 1) // 2)), until


def _window(timeline: Timeline, until: np.datetime64) -> int:
    """The shortest usual window in which both periods have enough documents, or else the longest that fits."""
    span = int((until - timeline.first_day).astype(int))
    fitting = [days for days in _WINDOWS if 2 * days <= span] or [max(1, span // 2)]

    def smaller_count(days: int) -> int:
        return min(
            timeline.count(until - days * DAY, until),
            timeline.count(until - 2 * days * DAY, until - days * DAY),
        )

    return next(
        (days for days in fitting if smaller_count(days) >= _WANTED_PER_WINDOW),
        max(fitting, key=smaller_count),
    )
