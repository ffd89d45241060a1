"""What is new or rising, as a share of all documents."""

import math
from datetime import UTC, datetime, time, timedelta

from sqlalchemy import func, select

from store.db import tables
from store.db.collections import Collection
from store.db.filters import Filter
from store.db.transaction import Transaction
from store.errors import EmptyError
from store.results import Trend, Trending

_FEWEST_DOCUMENTS = 5  # the usual least count for a normal approximation
_LEAST_LIFT = 1.25  # a smaller rise is no news, however certain
_LEAST_Z = 2.0  # standard errors, so chance passes about once in forty


def trending(
    transaction: Transaction, collection: Collection, days: int, chosen: Filter
) -> Trending:
    """The last `days` whole days against the `days` before them."""
    latest = transaction.value(
        "select max(created_at) from document_rows where collection_id = %(c)s and created_at <= now()",
        c=collection.id,
    )
    if latest is None:
        raise EmptyError("Trends need dated documents.", "Ingest with --date COLUMN.")
    # An export stops partway through its last day, and today is not over.
    until = datetime.combine(latest.astimezone(UTC).date(), time(), UTC)
    window = timedelta(days=min(days, (until.toordinal() - 1) // 2))
    topic, created_at = tables.topics.c["topic_id", "label"], tables.documents.c.created_at
    rows = transaction.rows(
        select(
            *topic,
            func.count().filter(created_at >= until - window).label("now"),
            func.count().filter(created_at < until - window).label("before"),
        )
        .select_from(tables.documents_with_topics)
        .where(chosen.condition(transaction, collection), tables.documents.c.vector_id.is_not(None))
        .where(created_at >= until - 2 * window, created_at < until)
        .group_by(*topic)
    )
    total, previous_total = (sum(row[period] for row in rows) for period in ("now", "before"))
    rising = []
    for row in rows:
        if row["topic_id"] is None or row["now"] < _FEWEST_DOCUMENTS or not previous_total:
            continue
        share, previous_share = row["now"] / total, row["before"] / previous_total
        pooled = (row["now"] + row["before"]) / (total + previous_total)
        noise = math.sqrt(pooled * (1 - pooled) * (1 / total + 1 / previous_total))
        if share >= _LEAST_LIFT * previous_share and share - previous_share >= _LEAST_Z * noise:
            lift = share / previous_share if previous_share else None
            trend = Trend(
                row["topic_id"],
                row["label"],
                row["now"],
                share,
                row["before"],
                previous_share,
                lift,
            )
            rising.append((noise / (share - previous_share), trend.topic_id, trend))
    return Trending(
        (until - window).date(),
        until.date(),
        total,
        previous_total,
        [trend for *_, trend in sorted(rising)],
    )
