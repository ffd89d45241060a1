"""The collection that an ingest writes to: checked against the options, or created."""

import hashlib
import heapq
from collections.abc import Iterator
from dataclasses import replace

from store.analyses.registry import writing
from store.context import Context, require_current_rules
from store.db import collections, leases
from store.db.collections import SUPPLIED, Collection
from store.encoders import models
from store.encoders.options import ModelOptions
from store.errors import StoreError, UsageError
from store.operations import reembed
from store.operations.ingest.spool import Spool
from store.readers.options import IngestOptions, listed
from store.text.preparation import FOOTER_SAMPLE, Preparation

UNSAVED = 0  # the id of a collection that does not exist yet


def find_target(context: Context, options: IngestOptions) -> Collection:
    if options.vector and options.model:
        raise UsageError("--vector brings its own vectors, so it does not go with --model.")
    model = SUPPLIED if options.vector else options.model and models.full_name(options.model)
    rules = Preparation(clean=not options.no_clean, strip=listed(options.strip))
    with context.database.read() as transaction:
        found = collections.find(transaction, context.collection)
    if found is None:
        model = model or context.default_model
        prefixes = ModelOptions.for_new_model(model, options.query_prefix, options.document_prefix)
        return Collection(UNSAVED, context.collection, model, "", None, rules, prefixes)
    if context.default_model == models.CUSTOM:
        model = model or models.CUSTOM
    if model and model != found.model:
        raise StoreError(
            f"'{found.name}' was embedded with {found.model}, and a collection never mixes two "
            "models.",
            "Use another with -c, or switch with `store reembed --model NAME`.",
        )
    require_current_rules(found)
    stored = found.preparation
    prefixes = found.model_options
    if (
        (rules.strip and rules.strip != stored.strip)
        or (stored.clean and not rules.clean)
        or options.query_prefix not in (None, prefixes.query_prefix)
        or options.document_prefix not in (None, prefixes.document_prefix)
    ):
        raise StoreError(
            f"'{found.name}' was prepared with other --strip, --no-clean or prefix options.",
            "Leave them out to use the collection's, or change them with `store reembed`.",
        )
    return found


def with_model(context: Context, target: Collection, spool: Spool) -> Collection:
    """A new collection's fingerprint and width. An unknown model fails here, before any change."""
    if target.model == SUPPLIED:
        fingerprint = hashlib.sha256(SUPPLIED.encode()).hexdigest()
        return replace(target, fingerprint=fingerprint, dimensions=spool.width)

    def corpus() -> Iterator[str]:
        from store.encoders.lsa import FIT_TEXTS

        return map(target.preparation.prepare, _sample(spool, FIT_TEXTS))

    return context.with_model(target, target.model, target.model_options, corpus)


def create(context: Context, target: Collection) -> Collection:
    state = None if target.model == SUPPLIED else context.encoder_of(target).state
    with context.database.write() as transaction:
        created = collections.create(transaction, target, state)
    if (created.model, created.dimensions) != (target.model, target.dimensions):
        raise StoreError(f"Another command has just created '{target.name}' with another model.")
    return created


def with_probe(context: Context, target: Collection) -> Collection:
    """A collection of format 1 has no probe yet, and takes that of the model that answers now."""
    if target.model_options.probe or not models.is_probed(target.model):
        return target
    probe = models.probe(context.encoder_of(target))
    with context.database.write() as transaction:
        now = collections.lock_unchanged(transaction, target)
        if len(probe) == now.dimensions:
            now = replace(now, model_options=replace(now.model_options, probe=probe))
            collections.save_model(transaction, now)
    return now


def with_new_footers(context: Context, target: Collection, spool: Spool) -> Preparation:
    """The collection's rules, plus the footers that recur in the input and the stored texts."""

    def texts() -> Iterator[str]:
        yield from _sample(spool, FOOTER_SAMPLE)
        if target.id != UNSAVED and len(spool) < FOOTER_SAMPLE:
            # Mail that arrives a few at a time shows its footer only beside the latest ones.
            with context.database.read() as transaction:
                for row in transaction.stream(
                    "select text from document_rows where collection_id = %(c)s order by seq desc limit 1000",
                    c=target.id,
                ):
                    yield row["text"]

    rules, wordings = target.preparation.with_footers_of(texts())
    if wordings:
        example = " ".join(wordings[0].split())
        context.progress.message(
            f'Ignoring recurring closing text, such as "{example[:70]}{"…" * (len(example) > 70)}".'
        )
    return rules


def adopt_footers(context: Context, target: Collection, rules: Preparation) -> Collection:
    """Stored documents under a new footer are embedded again, so that all follow the same rules."""
    if rules.footers <= target.preparation.footers:
        return target
    with context.exclusive(target, leases.VECTORS):
        old = context.current()
        target.require_same_model(old)
        merged = replace(old.preparation, footers=old.preparation.footers | rules.footers)
        new = replace(old, preparation=merged)
        if old.model == SUPPLIED:  # the rules only shape its labels
            with writing(context, old) as writer:
                collections.save_model(writer.transaction, new)
        else:
            reembed.switch(context, old, new)
    return new


def _sample(spool: Spool, most: int) -> Iterator[str]:
    """The texts with the lowest hashes: the same ones in whatever order the rows come."""
    if len(spool) <= most:
        return (row.text for row in spool.rows())
    lowest = heapq.nsmallest(most, ((row.text_hash, row.position) for row in spool.rows()))
    return (row.text for row in spool.rows(iter(sorted(position for _, position in lowest))))
