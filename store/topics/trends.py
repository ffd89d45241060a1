"""What is new, rising or falling, as a share of all documents."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta

import numpy as np
from sqlalchemy import Integer, cast, func, select

from store.db import tables, vectors
from store.db.collections import Collection
from store.db.filters import Filter, moment
from store.db.transaction import Transaction
from store.errors import EmptyError, UsageError
from store.support.arrays import Array, evenly_spaced, unit
from store.topics import placement, storage
from store.topics.algorithms.space import Space, leave_one_out_scores
from store.topics.results import Trend, Trending

_WINDOWS = (7, 28, 91, 364)  # days; whole weeks, so that no weekday counts more than another
_WANTED_PER_WINDOW = 50  # documents, before a longer window is tried
_FEWEST_PER_WINDOW = 20
_FEWEST_DOCUMENTS = 5  # of a topic, in the period that has more of them
_LEAST_LIFT = 1.25  # a smaller change is no news, however certain
_FALSE_DISCOVERIES = 0.1  # the share of the listed topics that may be chance
_FIT_QUANTILE = 0.25  # a document fits if it is as typical as three in four of the earlier members
_VECTORS_READ = 400  # of a topic, for each period; gives the fitting share to a few percent
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNDATED = -(2**62)  # earlier than any period
_DOCUMENT = tables.documents.c


def trending(
    transaction: Transaction, collection: Collection, days: int | None, chosen: Filter
) -> Trending:
    """The last `days` whole days against the `days` before them. The filter's dates move that period."""
    shown = chosen.topic_ids(transaction, collection)
    among = chosen.across_topics.without("since", "until").condition(transaction, collection)
    vector_ids, times, passes = transaction.integers(
        select(
            func.coalesce(_DOCUMENT.vector_id, 0).label("vector_id"),
            func.coalesce(func.date_part("epoch", _DOCUMENT.created_at) * 1e6, _UNDATED).label(
                "time"
            ),
            cast(func.coalesce(among & _DOCUMENT.vector_id.is_not(None), False), Integer).label(
                "passes"
            ),
        ).where(collection.owns(tables.documents))
    )
    since, until = _period(times, passes, days, chosen)
    start, middle, end = (
        2 * _microseconds(since) - _microseconds(until),
        _microseconds(since),
        _microseconds(until),
    )
    is_now, is_before = (
        (passes == 1) & (times >= first) & (times < last)
        for first, last in ((middle, end), (start, middle))
    )
    total, previous_total = int(is_now.sum()), int(is_before.sum())
    if min(total, previous_total) < _FEWEST_PER_WINDOW:
        return Trending(since.date(), until.date(), total, previous_total, [], [], False)

    records, topics = (
        storage.read_records(transaction, collection),
        placement.topics_of(transaction, collection, vector_ids),
    )
    nows, befores = (
        np.bincount(topics[own], minlength=1 + max(records, default=0))
        for own in (is_now, is_before)
    )
    tested = [
        id_
        for id_ in sorted(records)
        if not records[id_].is_hidden and max(nows[id_], befores[id_]) >= _FEWEST_DOCUMENTS
    ]
    centres, trends = placement.load_centres(transaction, collection), []

    def points(space: Space, rows: Array) -> Array:
        ids = np.sort(vector_ids[rows])
        return space.project(
            vectors.read(transaction, collection, ids[evenly_spaced(len(ids), _VECTORS_READ)])
        )

    for at in _discoveries(_chances(nows[tested], befores[tested], total, previous_total)):
        topic_id = tested[at]
        now, before = int(nows[topic_id]), int(befores[topic_id])
        share, previous_share = now / total, before / previous_total
        lift = share / previous_share if before else None
        if (shown is not None and topic_id not in shown) or (
            lift is not None and 1 / _LEAST_LIFT < lift < _LEAST_LIFT
        ):
            continue
        direction = "new" if lift is None else "rising" if lift > 1 else "falling"
        trend = Trend(
            topic_id, records[topic_id].label, now, share, before, previous_share, lift, direction
        )
        is_own = topics == topic_id
        if (
            direction == "falling"
            or centres is None
            or _holds_for_fitting_documents(
                trend,
                points(centres.space, is_own & (times < middle)),
                points(centres.space, is_own & is_now),
            )
        ):
            trends.append(trend)
    rising, falling = (
        [t for t in trends if (t.direction == "falling") == falls] for falls in (False, True)
    )
    return Trending(since.date(), until.date(), total, previous_total, rising, falling, True)


def _microseconds(when: datetime) -> int:
    return (when - _EPOCH) // timedelta(microseconds=1)


def _period(
    times: Array, passes: Array, days: int | None, chosen: Filter
) -> tuple[datetime, datetime]:
    is_dated = (times > _UNDATED) & (times <= _microseconds(datetime.now(UTC)))
    if not is_dated.any():
        raise EmptyError("Trends need dated documents.", "Ingest with --date COLUMN.")
    numbers, day_of = np.unique(times[is_dated] // 86_400_000_000, return_inverse=True)
    per_day = {
        _EPOCH.date() + timedelta(days=number): int(count)
        for number, count in zip(
            numbers.tolist(), np.bincount(day_of, passes[is_dated]), strict=True
        )
    }
    # An export stops partway through its last day, and today is not over.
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

    def fewest(days: int) -> int:
        periods: Counter[int] = Counter()
        for day, documents in per_day.items():
            periods[((until - day).days - 1) // days] += documents
        return min(periods[0], periods[1])

    return next(
        (days for days in fitting if fewest(days) >= _WANTED_PER_WINDOW), max(fitting, key=fewest)
    )


def _chances(now: Array, before: Array, total: int, previous_total: int) -> list[float]:
    """Fisher's exact test: how often shuffling the dates would move each topic's share as far, either way."""
    from scipy.stats import hypergeom

    shuffled = total + previous_total, now + before, total
    chances: list[float] = np.minimum(
        1, 2 * np.minimum(hypergeom.cdf(now, *shuffled), hypergeom.sf(now - 1, *shuffled))
    ).tolist()
    return chances


def _discoveries(chances: list[float]) -> list[int]:
    """Benjamini and Hochberg's choice, the surest first. Among fifty topics, some always move by chance."""
    order = sorted(range(len(chances)), key=chances.__getitem__)
    passed = [
        rank
        for rank, at in enumerate(order, 1)
        if chances[at] <= min(0.05, _FALSE_DISCOVERIES * rank / len(order))
    ]
    return order[: max(passed, default=0)]


def _holds_for_fitting_documents(trend: Trend, earlier: Array, recent: Array) -> bool:
    """False if the rise comes from documents that are unlike the topic's earlier ones."""
    if len(earlier) < _FEWEST_DOCUMENTS:
        return True  # the topic is these documents
    bar = np.quantile(leave_one_out_scores(earlier), _FIT_QUANTILE)
    fitting = float(np.mean(recent @ unit(earlier.sum(axis=0)) >= bar)) / (1 - _FIT_QUANTILE)
    # Most of the rise must remain, or a flood of strangers could ride on a small true one.
    return fitting * trend.share - trend.previous_share >= (trend.share - trend.previous_share) / 2
