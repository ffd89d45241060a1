"""What topics and tags do to a number, and how they differ between the values of a key."""

from collections import Counter

import numpy as np
from sqlalchemy import ARRAY, BigInteger, cast, func, null, select

from store.db import tables
from store.db.collections import Collection
from store.db.fields import Field, commonest_values, resolve
from store.db.filters import Filter
from store.db.transaction import Row, Transaction
from store.errors import StoreError, UsageError
from store.insights.results import Difference, Measure, TagBreakdown, TagMeasure
from store.insights.trends import verdicts
from store.topics.breakdown import counts_by_value

_DOCUMENT = tables.documents.c
_VALUES_NAMED = 12


def means(
    transaction: Transaction,
    collection: Collection,
    field: Field,
    chosen: Filter,
    *,
    of_tags: bool = False,
) -> tuple[list[Row], float | None]:
    """Returns a row of `store.measure_among` for each topic or tag, and the overall mean."""
    passing = select(
        func.coalesce(func.array_agg(_DOCUMENT.seq), cast([], ARRAY(BigInteger)))
    ).where(chosen.condition(transaction, collection))
    seqs = cast(passing.scalar_subquery() if chosen else null(), ARRAY(BigInteger))
    measured = func.measure_among(collection.id, field.name, of_tags, seqs)
    *rows, whole = transaction.rows(
        select(measured.table_valued("id", "name", "documents", "mean", "impact"))
    )
    return rows, whole["mean"]


def _numeric(transaction: Transaction, collection: Collection, key: str) -> Field:
    field = resolve(transaction, collection, key)
    if not field.is_metadata:
        raise UsageError(f"--measure takes a metadata key that holds numbers, not '{key}'.")
    transaction.value(select(func.require_number(collection.name, field.name)))
    return field


def topic_measures(
    transaction: Transaction, collection: Collection, key: str, chosen: Filter
) -> list[Measure]:
    shown = chosen.topic_ids(transaction, collection)
    rows, _ = means(
        transaction, collection, _numeric(transaction, collection, key), chosen.across_topics
    )
    return [Measure(*row.values()) for row in rows if shown is None or row["id"] in shown]


def tag_measures(
    transaction: Transaction, collection: Collection, key: str, chosen: Filter
) -> list[TagMeasure]:
    rows, _ = means(
        transaction, collection, _numeric(transaction, collection, key), chosen, of_tags=True
    )
    return [TagMeasure(row["name"], row["documents"], row["mean"], row["impact"]) for row in rows]


def tag_breakdown(
    transaction: Transaction, collection: Collection, key: str, chosen: Filter
) -> list[TagBreakdown]:
    value = func.nullif(resolve(transaction, collection, key).value, "").label("value")
    among = (
        select(_DOCUMENT.seq, value)
        .where(chosen.condition(transaction, collection), _DOCUMENT.vector_id.is_not(None))
        .cte()
    )
    of_value = {
        row["value"]: row["count"]
        for row in transaction.rows(
            select(among.c.value, func.count().label("count")).group_by(among.c.value)
        )
    }
    member, name = tables.tag_members.c, tables.tags.c.name
    rows = transaction.rows(
        select(name, among.c.value, func.count().label("count"))
        .join_from(
            among,
            tables.tag_members,
            collection.owns(tables.tag_members) & (member.seq == among.c.seq),
        )
        .join(tables.tags, tables.same(tables.tags, tables.tag_members, "tag_id"))
        .where(member.answer.is_not(False))
        .group_by(name, among.c.value)
    )
    of_tag, total = Counter[str](), sum(of_value.values())
    for row in rows:
        of_tag[row["name"]] += row["count"]
    results = [
        TagBreakdown(
            tag,
            value,
            count,
            count / of_value[value],
            count / of_value[value] * total / of_tag[tag],
        )
        for tag, value, count in (row.values() for row in rows)
    ]
    return sorted(
        results, key=lambda row: (-of_tag[row.tag], row.tag, -row.documents, row.value or "")
    )


def differences(
    transaction: Transaction,
    collection: Collection,
    key: str,
    values: tuple[str, str],
    chosen: Filter,
) -> list[Difference]:
    """Returns the topics whose share clearly differs between the two values, the largest gap first."""
    if values[0] == values[1]:
        raise UsageError("Give two different values to compare.")
    counts, labels = {value: Counter[int]() for value in values}, {}
    for row in counts_by_value(transaction, collection, key, chosen):
        if row["value"] in counts:
            counts[row["value"]][row["topic_id"] or 0] += row["documents"]
            labels[row["topic_id"] or 0] = row["label"]
    for value in values:
        if not counts[value]:
            known = commonest_values(
                transaction, collection, resolve(transaction, collection, key), _VALUES_NAMED
            )
            raise StoreError(
                f"None of these documents has {key}={value}.",
                f"Its commonest values are: {', '.join(value[:40] for value in known)}.",
            )
    ids, shown = sorted(labels.keys() - {0}), chosen.topic_ids(transaction, collection)
    first, second = counts.values()
    clear = verdicts(
        transaction,
        np.array(ids),
        (np.array([second[id_] for id_ in ids]), np.array([first[id_] for id_ in ids])),
        (second.total(), first.total()),
    )
    results = [
        Difference(
            id_,
            labels[id_],
            first[id_],
            first[id_] / first.total(),
            second[id_],
            second[id_] / second.total(),
        )
        for id_ in clear
        if shown is None or id_ in shown
    ]
    return sorted(results, key=lambda row: (-abs(row.second_share - row.first_share), row.topic_id))
