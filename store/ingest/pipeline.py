"""An ingest from start to end: read, check, write in batches, tidy up."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
from sqlalchemy import select

from store.context import Context
from store.db import collections, loads, rejects, runs, statistics, tables
from store.db import sources as stored_sources
from store.db.collections import SUPPLIED, Collection
from store.db.transaction import is_among
from store.documents import registry
from store.documents.reembed import upgrade_rules
from store.errors import StoreError, UsageError, require_positive
from store.ingest import target as targets
from store.ingest import writer
from store.ingest.plan import Plan, make_plan
from store.ingest.reading import read_sources
from store.ingest.results import IngestResult
from store.ingest.spool import Spool
from store.options import Source
from store.readers.dates import ORDERS
from store.readers.options import IngestOptions
from store.support.arrays import evenly_spaced
from store.support.workers import one_ahead
from store.text.passages import CONTEXT

_TEXTS_PREVIEWED = 5
_TEXTS_TIMED = 200  # a dry run embeds these, which takes under a second


def ingest(context: Context, sources: Sequence[Source], options: IngestOptions) -> IngestResult:
    check_usage(sources, options)
    if not options.dry_run:
        upgrade_rules(context)
    target = targets.find_target(context, options)
    result = IngestResult(target.name, target.model)
    with closing(Spool(result, target.dimensions)) as spool:
        read_sources(context, target, sources, options, spool)
        result.columns = {
            origin.name: origin.describe_columns()
            for origin, rows in zip(spool.inputs, spool.ranges, strict=True)
            if rows
        }
        for name, columns in result.columns.items():
            context.progress.message(f"{name}: {columns}")
        mention_secrets(context, result)
        if result.set_aside and not len(spool):
            raise StoreError("No row could be read.", f"The first: {result.first_rejects[0]}.")
        if result.unreadable_files and not len(spool):
            raise StoreError(f"No file could be read: {', '.join(result.unreadable_files[:10])}.")
        with context.database.write() as transaction:
            plan = make_plan(transaction, target, spool, options, result)
        result.pruned = len(plan.to_prune)
        if options.prune and (options.sample or result.is_incomplete):
            cause = (
                "only a sample was asked for" if options.sample else "rows or files were set aside"
            )
            context.progress.message(f"Nothing is pruned, because {cause}.")
        if target.id == targets.UNSAVED and not len(plan.positions):
            return result

        ready = prepare_target(context, target, spool, plan, options.dry_run, result)
        if options.dry_run:
            return result
        _store(context, ready, spool, plan, result)
    if not options.no_index:
        registry.run_automatic(context)
    return result


def mention_secrets(context: Context, result: IngestResult) -> None:
    if result.left_out:
        context.progress.message(
            f"Left out, as passwords or keys: {', '.join(result.left_out)}. "
            "To store one, name it with --keep."
        )


def prepare_target(
    context: Context,
    target: Collection,
    spool: Spool,
    plan: Plan,
    dry_run: bool,
    result: IngestResult,
) -> Collection:
    """Learns the input's boilerplate, and creates the collection if it is new. A dry run previews instead."""
    rules = (
        targets.with_new_boilerplate(context, target, spool)
        if plan.new_texts
        else target.preparation
    )
    if target.id == targets.UNSAVED:
        target = targets.with_model(context, replace(target, preparation=rules), spool)
    if dry_run:
        _preview(context, replace(target, preparation=rules), spool, plan, result)
        return target
    if target.id == targets.UNSAVED:
        target = targets.create(context, target)
    if plan.new_texts:
        target = targets.with_probe(context, target)
    return targets.adopt_boilerplate(context, target, rules)


def check_usage(sources: Sequence[Source], options: IngestOptions) -> None:
    if bool(sources) == bool(options.query):
        raise UsageError("Give either files to ingest, or - for standard input, or --query.")
    if options.source_db and not options.query:
        raise UsageError("--source-db needs --query.")
    if options.id and options.no_id:
        raise UsageError("Give either --id or --no-id.")
    if options.date_format and options.date_format not in ORDERS and "%" not in options.date_format:
        raise UsageError(f"--date-format is {', '.join(ORDERS)} or a pattern such as '%d/%m/%Y'.")
    if (
        options.date_format
        and max(Counter(re.findall(r"%([^%])", options.date_format)).values(), default=0) > 1
    ):
        raise UsageError(f"--date-format has one part twice: '{options.date_format}'.")
    require_positive("--sample", options.sample)


def _store(
    context: Context, target: Collection, spool: Spool, plan: Plan, result: IngestResult
) -> None:
    names = spool.source_names
    with context.database.write() as transaction:
        collections.lock_unchanged(transaction, target)
        for origin in spool.inputs:
            stored_sources.save(transaction, target, origin.to_remember())
        rejects.replace(transaction, target, names, spool.rejects())
        result.changed_anything = bool(len(plan.positions) or len(plan.to_prune))
        if not len(plan.positions):
            loads.settle(transaction, target, names, None)
    # A schedule would fill the log with loads that changed nothing, but a person looks for theirs.
    if not (result.changed_anything or context.editor.author):
        return
    with runs.logged(
        context.database,
        target,
        loads.KIND,
        {"sources": names, "rows": result.read},
        author=context.editor.author,
        outcome={"counts": result.counts, "left": len(plan.positions), "added": []},
    ) as run_id:
        description = "Storing" if target.model == SUPPLIED else "Embedding"
        with context.progress.task(description, len(plan.positions)) as advance:
            remaining = len(plan.positions)
            # The generator reads `target` anew for each batch, since another ingest may have
            # changed its rules.
            batches = (writer.Batch(target, rows) for rows in writer.in_batches(plan.rows(spool)))
            with closing(one_ahead(batches)) as prepared:
                for number, batch in enumerate(prepared, 1):
                    target = writer.write_batch(context, target, batch, result, run_id)
                    advance(len(batch.rows))
                    remaining -= len(batch.rows)
                    if number.bit_count() == 1 or not remaining:  # at each doubling, and at the end
                        with context.database.write() as transaction:
                            statistics.refresh_loaded(
                                transaction, target.id, is_loading=bool(remaining)
                            )
        if len(plan.to_prune):
            result.pruned = _prune(context, target, plan, names)
        with context.database.write() as transaction:
            loads.settle(transaction, target, names, run_id)


def _prune(context: Context, target: Collection, plan: Plan, sources: list[str]) -> int:
    """Deletes the planned documents, except those written since the plan. Returns how many it deleted."""
    row = tables.documents.c
    with registry.writing(context, target) as document_writer:
        (seqs,) = document_writer.transaction.integers(
            select(row.seq)
            .where(target.owns(tables.documents), is_among(row.seq, plan.to_prune))
            .where(row.version <= plan.version, row.source.in_(sources))
        )
        document_writer.delete(seqs)
    return len(seqs)


def _preview(
    context: Context, target: Collection, spool: Spool, plan: Plan, result: IngestResult
) -> None:
    """Fills in a dry run's sample of prepared texts, and its estimate of the time to embed."""
    positions = plan.positions if len(plan.positions) else np.arange(len(spool))
    rows = spool.rows(map(int, positions[evenly_spaced(len(positions), _TEXTS_TIMED)]))
    texts = [text for row in rows if (text := target.preparation.prepare(row.text))]
    result.preview = [
        texts[index].replace(CONTEXT, " [counts for little:] ")
        for index in evenly_spaced(len(texts), _TEXTS_PREVIEWED)
    ]
    result.estimated_seconds = 0.0
    if target.model.startswith("openai:"):
        result.estimated_seconds = None  # a dry run sends no document anywhere
    elif texts and plan.new_texts and target.model != SUPPLIED:
        encoder = context.encoder_of(target)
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
