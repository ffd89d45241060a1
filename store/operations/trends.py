"""What is new, rising or falling, as a share of all documents."""

from collections import Counter
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
from sqlalchemy import ColumnElement, Date, cast, func, select

from store.algorithms.topics.space import Space, leave_one_out_scores
from store.analyses.topics import placement
from store.db import tables, vectors
from store.db.collections import Collection
from store.db.filters import Filter, moment, require_topic
from store.db.transaction import Transaction
from store.errors import EmptyError, UsageError
from store.results import Trend, Trending
from store.support.arrays import Array, evenly_spaced, unit

_WINDOWS = (7, 28, 91, 364)  # days; whole weeks, so that no weekday counts more than another
_WANTED_PER_WINDOW = 50  # documents, before a longer window is tried
_FEWEST_PER_WINDOW = 20
_FEWEST_DOCUMENTS = 5  # of a topic, in the period that has more of them
_LEAST_LIFT = 1.25  # a smaller change is no news, however certain
_FALSE_DISCOVERIES = 0.1  # the share of the listed topics that may be chance
_FIT_QUANTILE = 0.25  # a document fits if it is as typical as three in four of the earlier members
_VECTORS_READ = 2000  # of a topic, for each period
_DOCUMENT = tables.documents.c


def trending(
    transaction: Transaction, collection: Collection, days: int | None, chosen: Filter
) -> Trending:
    """The last `days` whole days against the `days` before them. The filter's dates move that period."""
    if chosen.topic is not None:
        require_topic(transaction, collection, chosen.topic)
    among = Filter(chosen.where, tag=chosen.tag).condition(
        transaction, collection
    ) & _DOCUMENT.vector_id.is_not(None)
    since, until = _period(transaction, collection, among, days, chosen)
    start = since - min(until - since, since - datetime.min.replace(tzinfo=UTC))
    topic = tables.topics.c["topic_id", "label"]
    rows = transaction.rows(
        select(
            *topic,
            func.count().filter(_DOCUMENT.created_at >= since).label("now"),
            func.count().filter(_DOCUMENT.created_at < since).label("before"),
        )
        .select_from(tables.documents_with_topics)
        .where(among, _DOCUMENT.created_at >= start, _DOCUMENT.created_at < until)
        .group_by(*topic)
    )
    total, previous_total = (sum(row[period] for row in rows) for period in ("now", "before"))
    is_comparable = min(total, previous_total) >= _FEWEST_PER_WINDOW
    tested = [
        row
        for row in rows
        if is_comparable and row["topic_id"] and max(row["now"], row["before"]) >= _FEWEST_DOCUMENTS
    ]
    chances = [_chance(row["now"], row["before"], total, previous_total) for row in tested]
    trends = []
    for at in _discoveries(chances):
        topic_id, label, now, before = tested[at].values()
        share, previous_share = now / total, before / previous_total
        lift = share / previous_share if before else None
        if chosen.topic not in (None, topic_id) or (
            lift is not None and 1 / _LEAST_LIFT < lift < _LEAST_LIFT
        ):
            continue
        direction = "new" if lift is None else "rising" if lift > 1 else "falling"
        trend = Trend(topic_id, label, now, share, before, previous_share, lift, direction)
        if direction == "falling" or _holds_for_fitting_documents(
            transaction, collection, among, trend, since, until
        ):
            trends.append(trend)
    rising, falling = (
        [t for t in trends if (t.direction == "falling") == falls] for falls in (False, True)
    )
    return Trending(
        since.date(), until.date(), total, previous_total, rising, falling, is_comparable
    )


def _period(
    transaction: Transaction,
    collection: Collection,
    among: ColumnElement[bool],
    days: int | None,
    chosen: Filter,
) -> tuple[datetime, datetime]:
    day = cast(func.timezone("UTC", _DOCUMENT.created_at), Date).label("day")
    counted = transaction.rows(
        select(day, func.count().filter(among).label("documents"))
        .where(collection.owns(tables.documents), _DOCUMENT.created_at <= func.now())
        .group_by("day")
    )
    if not counted:
        raise EmptyError("Trends need dated documents.", "Ingest with --date COLUMN.")
    per_day = {row["day"]: row["documents"] for row in counted}
    # An export stops partway through its last day, and today is not over.
    until = (
        moment("--until", chosen.until)
        if chosen.until
        else datetime.combine(max(per_day), time(), UTC)
    )
    if chosen.since:
        since = moment("--since", chosen.since)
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


def _chance(now: int, before: int, total: int, previous_total: int) -> float:
    """Fisher's exact test: how often shuffling the dates would move a topic's share as far, either way."""
    from scipy.stats import hypergeom

    shuffled = hypergeom(total + previous_total, now + before, total)
    return float(min(1, 2 * min(shuffled.cdf(now), shuffled.sf(now - 1))))


def _discoveries(chances: list[float]) -> list[int]:
    """Benjamini and Hochberg's choice, the surest first. Among fifty topics, some always move by chance."""
    order = sorted(range(len(chances)), key=chances.__getitem__)
    passed = [
        rank
        for rank, at in enumerate(order, 1)
        if chances[at] <= min(0.05, _FALSE_DISCOVERIES * rank / len(order))
    ]
    return order[: max(passed, default=0)]


def _holds_for_fitting_documents(
    transaction: Transaction,
    collection: Collection,
    among: ColumnElement[bool],
    trend: Trend,
    since: datetime,
    until: datetime,
) -> bool:
    """False if the rise comes from documents that are unlike the topic's earlier ones."""
    centres = placement.load_centres(transaction, collection)
    if centres is None:
        return True

    def points(space: Space, *conditions: ColumnElement[bool]) -> Array:
        members = Filter(topic=trend.topic_id).condition(transaction, collection)
        (ids,) = transaction.integers(select(_DOCUMENT.vector_id).where(members, *conditions))
        return space.project(
            vectors.read(
                transaction, collection, np.sort(ids)[evenly_spaced(len(ids), _VECTORS_READ)]
            )
        )

    earlier = points(centres.space, func.coalesce(_DOCUMENT.created_at < since, True))
    if len(earlier) < _FEWEST_DOCUMENTS:
        return True  # the topic is these documents
    recent = points(
        centres.space, among, _DOCUMENT.created_at >= since, _DOCUMENT.created_at < until
    )
    bar = np.quantile(leave_one_out_scores(earlier), _FIT_QUANTILE)
    fitting = float(np.mean(recent @ unit(earlier.sum(axis=0)) >= bar)) / (1 - _FIT_QUANTILE)
    # Most of the rise must remain, or a flood of strangers could ride on a small true one.
    return fitting * trend.share - trend.previous_share >= (trend.share - trend.previous_share) / 2
