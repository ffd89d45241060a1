"""Counts documents by topic and period."""

from datetime import UTC, date, datetime
from itertools import pairwise

import numpy as np
from dateutil.relativedelta import MO, relativedelta
from sqlalchemy import func, select

from store.db import tables
from store.db.collections import Collection
from store.db.filters import WITHOUT_TOPIC, Filter
from store.db.transaction import Transaction, as_time
from store.explore.results import Overview, Period
from store.support.arrays import Array
from store.topics import placement, storage
from store.topics.queries import topics_with_sizes

_MAX_PERIODS = 62  # bars that fit a chart
_EARLIEST = np.datetime64("0004-01-01")  # leaves room to step back to the start of a period
# Each unit's step, and its length in days.
_UNITS = {
    "day": (relativedelta(days=1), 1),
    "week": (relativedelta(weeks=1), 7),
    "month": (relativedelta(months=1), 30.4),
    "quarter": (relativedelta(months=3), 91.3),
    "year": (relativedelta(years=1), 365.3),
}
_DOCUMENT = tables.documents.c


def overview(transaction: Transaction, collection: Collection, chosen: Filter) -> Overview:
    """Counts the chosen documents by topic and period. `compare_topics` fills `comparisons` later."""
    topic_ids = chosen.topic_ids(transaction, collection)
    seqs, vector_ids, times = transaction.integers(
        select(
            _DOCUMENT.seq,
            func.coalesce(_DOCUMENT.vector_id, 0).label("vector_id"),
            as_time(_DOCUMENT.created_at),
        ).where(chosen.across_topics.condition(transaction, collection))
    )
    days = times.astype("datetime64[D]")
    topics = placement.topics_of(transaction, collection, vector_ids)
    has_text = vector_ids > 0
    is_chosen = (
        np.ones(len(seqs), bool) if topic_ids is None else np.isin(topics, [*topic_ids]) & has_text
    )

    records = storage.read_records(transaction, collection)
    sizes = np.bincount(topics[is_chosen & has_text], minlength=1 + max(records, default=0))
    shown = topics_with_sizes(transaction, collection, dict(enumerate(sizes.tolist())))

    def by_topic(columns: Array, width: int, rows: Array) -> dict[int, list[int]]:
        counts = np.bincount(
            topics[rows] * width + columns[rows], minlength=len(sizes) * width
        ).reshape(-1, width)
        return {topic.topic_id: counts[topic.topic_id].tolist() for topic in shown}

    unit, starts = _periods(days)  # of all topics, so that a new one is seen to begin
    period = np.searchsorted(np.array(starts, days.dtype), days, "right") - 1  # NaT sorts last
    in_period = is_chosen & (period >= 0) & (period < len(starts) - 1)
    per_period = np.bincount(period[in_period], minlength=max(0, len(starts) - 1)).tolist()

    row = tables.duplicates.c
    (members,) = transaction.integers(
        select(row.seq).where(collection.owns(tables.duplicates), row.seq != row.keeper_seq)
    )
    return Overview(
        documents=int(is_chosen.sum()),
        blank=int((is_chosen & ~has_text).sum()),
        across_topics=int(has_text.sum()),
        without_topic=int(sizes[WITHOUT_TOPIC]),
        hidden=int(sum(sizes[id_] for id_, record in records.items() if record.is_hidden)),
        duplicates=int(np.isin(members, seqs[is_chosen]).sum()),
        topics=shown,
        unit=unit,
        periods=[
            Period(*ends, count) for ends, count in zip(pairwise(starts), per_period, strict=True)
        ],
        timelines=by_topic(period, len(per_period), in_period) if per_period else {},
        comparisons=[],
    )


def _periods(days: Array) -> tuple[str, list[date]]:
    """Returns the unit of time, and the start of each period followed by the end of the last.

    A few dates from long before all the others are left out, so that they do not stretch the chart.
    """
    is_plausible = (days > _EARLIEST) & (days <= np.datetime64(datetime.now(UTC).date()))
    dated = days[is_plausible].astype(np.int64) + date(1970, 1, 1).toordinal()
    if not len(dated) or dated.min() == dated.max():
        return "day", []
    early = np.quantile(dated, 0.03, method="higher")
    dated = dated[dated >= early - max(dated.max() - early, 7)]
    earliest_usual = int(dated.min())
    last = date.fromordinal(int(dated.max()))
    unit = next(
        (
            unit
            for unit, (_, length) in _UNITS.items()
            if last.toordinal() - earliest_usual < (_MAX_PERIODS - 1) * length
        ),
        "year",
    )
    step, _ = _UNITS[unit]
    start = {
        "day": last,
        "week": last + relativedelta(weekday=MO(-1)),
        "month": last.replace(day=1),
        "quarter": last.replace(month=last.month - (last.month - 1) % 3, day=1),
        "year": last.replace(month=1, day=1),
    }[unit]
    starts = [start, start + step]
    while len(starts) <= _MAX_PERIODS and (dated < starts[0].toordinal()).any():
        starts.insert(0, starts[0] - step)
    first = date.fromordinal(int(dated[dated >= starts[0].toordinal()].min()))
    return unit, [period_start for period_start in starts if period_start + step > first]
