"""What is new or rising, as a share of all documents."""

import math
from datetime import UTC, datetime, time, timedelta

from store.db.collections import Collection
from store.db.filters import Filter
from store.db.transaction import Transaction
from store.errors import EmptyError
from store.results import Trend, Trending

_FEWEST_DOCUMENTS = 5
_LEAST_LIFT = 1.25
_LEAST_Z = 2.0


def trending(
    transaction: Transaction, collection: Collection, days: int, chosen: Filter
) -> Trending:
    """The last `days` whole days against the `days` before them."""
    latest = transaction.value(
        "select max(created_at) from document_rows where collection_id = %(c)s and created_at <= now()",
        c=collection.id,
    )
    if latest is None:
        raise EmptyError("Trends need dated documents. Ingest with --date COLUMN.")
    # An export stops partway through its last day, and today is not over.
    until = datetime.combine(latest.astimezone(UTC).date(), time(), UTC)
    window = timedelta(days=min(days, (until.toordinal() - 1) // 2))
    condition, values = chosen.sql(transaction, collection)
    rows = transaction.rows(
        f"""select t.topic_id, t.label, count(*) filter (where d.created_at >= %(start)s) as now,
                   count(*) filter (where d.created_at < %(start)s) as before
            from document_rows d
            left join assignment_rows a using (collection_id, vector_id)
            left join topic_rows t
              on (t.collection_id, t.topic_id) = (a.collection_id, a.topic_id) and not t.is_hidden
            where {condition} and d.vector_id is not null
              and d.created_at >= %(first)s and d.created_at < %(end)s
            group by 1, 2""",
        first=until - 2 * window,
        start=until - window,
        end=until,
        **values,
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
