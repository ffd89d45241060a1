"""What a collection offers to filter and compare by, and whether its results are current."""

import time
from collections import defaultdict

from sqlalchemy import exists, func, select

from store.admin.status import followed_tables
from store.context import Context
from store.db import corrections, stored_results, tables
from store.db.collections import SUPPLIED, Collection
from store.db.fields import Field
from store.db.transaction import Transaction
from store.documents import registry
from store.explore.results import MetadataField, Outline
from store.ingest.history import read_loads
from store.topics import storage
from store.workflows.edits import read_edit

_SAMPLE = 2000  # documents
_STOPPED_LOADS = 3
_MAX_FIELDS = 200
_MAX_VALUES = 30
_MAX_VALUE_LENGTH = 100  # characters; a longer one is free text
# A field is a category if its commonest values cover this share of its documents.
_MIN_COVERAGE = 0.6

# Samples documents at multiples of the golden ratio. These spread evenly and, unlike equal steps,
# do not miss a value that recurs at a fixed interval.
_VALUES = """
    with extent as (
        select min(seq) as low, max(seq) - min(seq) + 1 as width from document_rows where collection_id = %(c)s
    ), sample as (
        select distinct on (seq) d.*
        from extent, generate_series(0, least(width, %(sample)s) - 1) n, lateral (
            select seq, metadata, source, label from document_rows
            where collection_id = %(c)s
              and seq >= low + case when width <= %(sample)s then n
                                    else floor(width * mod(n * 0.6180339887, 1))::bigint end
            order by seq limit 1) d
    ), counted as (
        select is_metadata, key, left(value, %(longest)s + 1) as value, count(*) as documents
        from sample, lateral (
            (select true, * from jsonb_each_text(metadata) limit %(fields)s)
            union all values (false, 'source', source), (false, 'label', label)
        ) pair (is_metadata, key, value)
        where value <> '' group by 1, 2, 3
    )
    select * from (
        select *, sum(documents) over per_field as total,
               row_number() over (per_field order by documents desc, value) as value_rank
        from counted window per_field as (partition by is_metadata, key)
    ) ranked where value_rank <= %(values)s order by not is_metadata, key, value_rank
"""


def fields_of(
    context: Context, transaction: Transaction, collection: Collection
) -> list[MetadataField]:
    def read() -> list[MetadataField]:
        by_field = defaultdict(list)
        for row in transaction.rows(
            _VALUES,
            c=collection.id,
            sample=_SAMPLE,
            longest=_MAX_VALUE_LENGTH,
            fields=_MAX_FIELDS,
            values=_MAX_VALUES,
        ):
            by_field[Field(row["key"], row["is_metadata"])].append(row)
        offered = []
        for field, rows in by_field.items():
            short = [row for row in rows if len(row["value"]) <= _MAX_VALUE_LENGTH]
            repeated = sum(row["documents"] for row in short if row["documents"] > 2)
            if field.is_metadata or len(rows) > 1:
                offered.append(
                    MetadataField(
                        str(field) if field.is_metadata else f"document.{field.name}",
                        [row["value"] for row in short],
                        len(short) > 1 and repeated >= _MIN_COVERAGE * float(rows[0]["total"]),
                    )
                )
        # Categories with few values come first, since pages compare by the first field by default.
        return sorted(offered, key=lambda field: (not field.is_category, len(field.values) > 12))[
            :_MAX_FIELDS
        ]

    # A few writes hardly change a sample of a large collection, so it is cached for a minute, or until the
    # collection has grown by a sample's size. The span of `seq` is a quick estimate of that size.
    seq = tables.documents.c.seq
    width = (
        transaction.value(
            select(func.max(seq) - func.min(seq)).where(collection.owns(tables.documents))
        )
        or 0
    )
    state = (
        (width // _SAMPLE, time.monotonic() // 60) if width > 10 * _SAMPLE else collection.version
    )
    return context.keep(collection, "fields", state, read)


def outline(context: Context) -> Outline:
    with context.reading() as (transaction, collection):
        # Only a topic that lost its name can be empty, so only those are checked for documents.
        has_documents = storage.unnamed_topics(transaction, collection)
        live = [
            record
            for record in storage.read_records(transaction, collection).values()
            if record.is_live and has_documents.get(record.topic_id, True)
        ]
        live.sort(key=lambda record: record.label.casefold())
        stored = stored_results.by_kind(transaction, collection)
        analyses = [
            analysis
            for analysis in (*registry.STANDARD, *registry.ON_REQUEST)
            if analysis.kind in stored
        ]
        last = corrections.last_id(transaction, collection, context.editor.author)
        run = tables.runs.c
        return Outline(
            is_empty=not transaction.value(
                select(exists().where(collection.owns(tables.documents)))
            ),
            has_model=collection.model != SUPPLIED,
            topics={record.topic_id: record.label for record in live if not record.is_hidden},
            hidden_topics={record.topic_id: record.label for record in live if record.is_hidden},
            themes={record.topic_id: record.theme_id or 0 for record in live},
            theme_labels={
                id_: theme.label
                for id_, theme in storage.read_themes(transaction, collection).items()
                if theme.label
            },
            tags=transaction.column(
                select(tables.tags.c.name)
                .where(collection.owns(tables.tags))
                .order_by(tables.tags.c.name)
            ),
            fields=fields_of(context, transaction, collection),
            stored=[analysis.command for analysis in analyses],
            out_of_date=[
                analysis.command
                for analysis in analyses
                if not analysis.is_current(transaction, collection, stored[analysis.kind])
            ],
            last_edit=read_edit(transaction, collection, last) if last else None,
            last_run_id=transaction.value(
                select(func.coalesce(func.max(run.run_id), 0)).where(
                    collection.owns(tables.runs), run.writes.is_not(None)
                )
            ),
            stopped_loads=read_loads(transaction, collection, _STOPPED_LOADS, only_stopped=True),
            follows=followed_tables(transaction, collection),
            # Roughly when the oldest change in the queue arrived. Reading a long queue whole would be slow.
            waiting_since=transaction.value(
                "select min(queued_at) from (select queued_at from queue where collection_id = %(c)s limit 1000) few",
                c=collection.id,
            ),
        )
