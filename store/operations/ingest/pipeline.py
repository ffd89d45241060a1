"""An ingest from start to end: read, check, write in batches, tidy up."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from store.analyses import index
from store.context import Context
from store.db import collections, runs, statistics
from store.db.collections import SUPPLIED, Collection
from store.db.transaction import Transaction, array
from store.encoders import models
from store.errors import StoreError, UsageError, require_positive
from store.operations import deletion
from store.operations.ingest import target as targets
from store.operations.ingest import writer
from store.operations.ingest.plan import Plan, make_plan
from store.operations.ingest.spool import Spool
from store.readers.dates import ORDERS
from store.readers.options import IngestOptions
from store.readers.sources import QUERY, Source, named, open_source
from store.results import IngestResult
from store.support.arrays import batches, evenly_spaced

_LOADED = ("document_rows", "vectors", "assignment_rows")
_PREVIEWED = 5
_TIMED = 200


def ingest(context: Context, sources: Sequence[Source], options: IngestOptions) -> IngestResult:
    _check_usage(sources, options)
    target = targets.find_target(context, options)
    result = IngestResult(target.name, target.model)
    with closing(Spool(options, result, target.dimensions)) as spool:
        with context.progress.task("Reading") as advance:
            for name, source in named(sources or [QUERY], options):
                with open_source(context, source, options) as table:
                    if table.note:
                        context.progress.message(f"{name}: {table.note}.")
                    spool.add(name, table, advance)
        for name, columns in result.columns.items():
            context.progress.message(f"{name}: {columns}")
        if result.set_aside and not len(spool):
            raise StoreError(f"No row could be read. The first: {result.first_rejects[0]}.")
        with context.database.write() as transaction:
            plan = make_plan(transaction, target, spool, options, result)
        result.pruned = len(plan.to_prune)
        if options.prune and (options.sample or result.set_aside):
            cause = "only a sample was asked for" if options.sample else "rows were set aside"
            context.progress.message(f"Nothing is pruned, because {cause}.")
        if target.id == targets.UNSAVED and not len(plan.positions):
            return result

        rules = (
            targets.with_new_footers(context, target, spool)
            if plan.new_texts
            else target.preparation
        )
        if target.id == targets.UNSAVED:
            target = targets.with_model(context, replace(target, preparation=rules), spool)
        if options.dry_run:
            _preview(context, replace(target, preparation=rules), spool, plan, result)
            return result
        if target.id == targets.UNSAVED:
            target = targets.create(context, target)
        _store(context, targets.adopt_footers(context, target, rules), spool, plan, result)
    if not options.no_index:
        index.keep_current(context)
    return result


def _check_usage(sources: Sequence[Source], options: IngestOptions) -> None:
    if bool(sources) == bool(options.query):
        raise UsageError("Give either files to ingest, or - for standard input, or --query.")
    if options.source_db and not options.query:
        raise UsageError("--source-db needs --query.")
    if options.id and options.no_id:
        raise UsageError("Give either --id or --no-id.")
    if options.date_format and options.date_format not in ORDERS and "%" not in options.date_format:
        raise UsageError(f"--date-format is {', '.join(ORDERS)} or a pattern such as '%d/%m/%Y'.")
    require_positive("--sample", options.sample)


def _store(
    context: Context, target: Collection, spool: Spool, plan: Plan, result: IngestResult
) -> None:
    names = [origin.name for origin in spool.inputs]
    with runs.shared(context) as run:
        if len(plan.positions) or len(plan.to_prune):
            run.begin("ingest", {"sources": names, "rows": result.read})
            result.changed_anything = True
        with context.database.write() as transaction:
            _replace_rejects(transaction, collections.lock_unchanged(transaction, target), spool)
        load = partial(models.encoder_of, context, target)
        description = "Storing" if target.model == SUPPLIED else "Embedding"
        if len(plan.positions):
            with context.progress.task(description, len(plan.positions)) as advance:
                for number, rows in enumerate(writer.in_batches(plan.rows(spool)), 1):
                    target = writer.write_batch(context, target, rows, load, result)
                    advance(len(rows))
                    if number.bit_count() == 1:  # each time the load has doubled
                        with context.database.write() as transaction:
                            statistics.refresh(transaction, target.id, *_LOADED)
        with context.database.write() as transaction:
            if len(plan.to_prune):
                result.pruned = _prune(transaction, target, plan, names)
            if len(plan.positions):
                statistics.refresh(transaction, target.id, *_LOADED)


def _prune(transaction: Transaction, target: Collection, plan: Plan, sources: list[str]) -> int:
    now = collections.lock_unchanged(transaction, target)
    (seqs,) = transaction.integers(
        ["seq"],
        """from document_rows where collection_id = %(c)s and seq = any(%(seqs)s::bigint[])
           and version <= %(version)s and source = any(%(sources)s)""",
        c=now.id,
        seqs=array(plan.to_prune),
        version=plan.version,
        sources=sources,
    )
    deletion.remove(transaction, now, seqs)
    return len(seqs)


def _replace_rejects(transaction: Transaction, collection: Collection, spool: Spool) -> None:
    transaction.execute(
        "delete from reject_rows where collection_id = %(c)s and source = any(%(sources)s)",
        c=collection.id,
        sources=[origin.name for origin in spool.inputs],
    )
    for rejects in batches(spool.rejects(), 1000):
        hashes = [deletion.blocking_hashes(raw) for *_, raw in rejects]
        blocked = transaction.column(
            "select id_hash from blocked_ids where collection_id = %(c)s and id_hash = any(%(hashes)b)",
            c=collection.id,
            hashes=list(set().union(*hashes, [b""])),
        )
        transaction.copy(
            "reject_rows",
            {
                "collection_id": "integer",
                "source": "text",
                "line": "bigint",
                "reason": "text",
                "raw": "text",
            },
            (
                (
                    collection.id,
                    source,
                    line,
                    reason,
                    raw if found.isdisjoint(blocked) else deletion.ERASED,
                )
                for (source, line, reason, raw), found in zip(rejects, hashes, strict=True)
            ),
        )


def _preview(
    context: Context, target: Collection, spool: Spool, plan: Plan, result: IngestResult
) -> None:
    positions = plan.positions if len(plan.positions) else np.arange(len(spool))
    rows = spool.rows(map(int, positions[evenly_spaced(len(positions), _TIMED)]))
    texts = [text for row in rows if (text := target.preparation.prepare(row.text))]
    result.preview = [texts[at] for at in evenly_spaced(len(texts), _PREVIEWED)]
    result.estimated_seconds = 0.0
    if target.model.startswith("openai:"):
        result.estimated_seconds = None  # a dry run sends no document anywhere
    elif texts and plan.new_texts and target.model != SUPPLIED:
        encoder = models.encoder_of(context, target)
        encoder.encode(["warm up"])
        timed = [
            text[:5000] for text in texts[:: 1 + sum(min(len(t), 5000) for t in texts) // 30_000]
        ]
        started = time.perf_counter()
        encoder.encode(timed)
        per_character = (time.perf_counter() - started) / sum(map(len, timed))
        result.estimated_seconds = (
            per_character * plan.new_texts * sum(map(len, texts)) / len(texts)
        )
