"""Lays a breakdown out as a table of topics by the commonest values of a field."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence

from store.context import Context
from store.db.collections import Collection
from store.db.filters import Filter
from store.db.transaction import Row, Transaction
from store.explore.outline import fields_of
from store.explore.results import Comparison, MetadataField
from store.topics.breakdown import counts_by_value
from store.topics.results import in_reading_order

_MAX_COLUMNS = (
    10  # as many as fit. A category has all of its values, in a table that scrolls sideways.
)


def compare_topics(
    context: Context,
    transaction: Transaction,
    collection: Collection,
    keys: Sequence[str],
    chosen: Filter,
) -> list[Comparison]:
    known = {field.key: field for field in fields_of(context, transaction, collection)}
    topic_ids = chosen.topic_ids(transaction, collection)
    return [
        _table(
            known.get(key) or MetadataField(key, [], False),
            counts_by_value(transaction, collection, key, chosen),
            topic_ids,
        )
        for key in keys
    ]


def _table(field: MetadataField, counts: list[Row], topic_ids: Container[int] | None) -> Comparison:
    totals: Counter[str] = Counter()
    cells: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for row in counts:
        totals[row["value"] or ""] += row["documents"]
        if row["topic_id"] and (topic_ids is None or row["topic_id"] in topic_ids):
            cells[row["topic_id"]][row["value"] or ""] += row["documents"]
    common_totals = Counter(
        {value: totals[value] for value in (*field.values, "") if totals[value]}
    )
    values = in_reading_order(
        dict(common_totals.most_common(None if field.is_category else _MAX_COLUMNS))
    )
    return Comparison(
        field,
        values,
        [totals[value] for value in values],
        {topic_id: [row[value] for value in values] for topic_id, row in cells.items()},
        totals.total() - sum(totals[value] for value in values),
    )
