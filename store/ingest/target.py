"""The collection that an ingest writes to: checked against the options, or created."""

from collections.abc import Iterator
from dataclasses import replace

from sqlalchemy import select

from store.context import Context
from store.db import collections, tables
from store.db.collections import SUPPLIED, SUPPLIED_FINGERPRINT, Collection
from store.documents import reembed
from store.documents.boilerplate import find_blocks
from store.encoders import models
from store.encoders.options import ModelOptions
from store.errors import StoreError, UsageError
from store.ingest.spool import Spool
from store.readers.options import IngestOptions, listed
from store.text.preparation import BOILERPLATE_SAMPLE, Preparation

UNSAVED = 0  # the id of a collection that does not exist yet
_LATEST_TEXTS = 1000  # enough to find boilerplate in one text of 200, and quick to read


def find_target(context: Context, options: IngestOptions) -> Collection:
    """The stored collection, checked against the options, or else a new one with the id UNSAVED."""
    if options.vector and options.model:
        raise UsageError("--vector brings its own vectors, so it does not go with --model.")
    model = SUPPLIED if options.vector else options.model and models.full_name(options.model)
    rules = Preparation(clean=not options.no_clean, strip=listed(options.strip))
    with context.database.read() as transaction:
        existing = collections.find(transaction, context.collection)
    if existing is None:
        model = model or context.default_model
        prefixes = ModelOptions.for_new_model(model, options.query_prefix, options.document_prefix)
        return Collection(UNSAVED, context.collection, model, "", None, rules, prefixes)
    existing.require_vectors()
    if context.default_model == models.CUSTOM:
        model = model or models.CUSTOM
    if model and model != existing.model:
        raise StoreError(
            f"'{existing.name}' was embedded with {existing.model}, and a collection never mixes two "
            "models.",
            "Use another with -c, or switch with `store reembed --model NAME`.",
        )
    stored = existing.preparation
    prefixes = existing.model_options
    if (
        (rules.strip and rules.strip != stored.strip)
        or (stored.clean and not rules.clean)
        or options.query_prefix not in (None, prefixes.query_prefix)
        or options.document_prefix not in (None, prefixes.document_prefix)
    ):
        raise StoreError(
            f"'{existing.name}' was prepared with other --strip, --no-clean or prefix options.",
            "Leave them out to use the collection's, or change them with `store reembed`.",
        )
    return existing


def with_model(context: Context, target: Collection, spool: Spool) -> Collection:
    """Fills in a new collection's fingerprint and width. An unknown model fails here, before any change."""
    if target.model == SUPPLIED:
        return replace(target, fingerprint=SUPPLIED_FINGERPRINT, dimensions=spool.width)

    def corpus() -> Iterator[str]:
        from store.encoders.lsa import FIT_TEXTS

        return map(target.preparation.prepare, spool.sample(FIT_TEXTS))

    return context.with_model(target, target.model, target.model_options, corpus)


def create(context: Context, target: Collection) -> Collection:
    state = None if target.model == SUPPLIED else context.encoder_of(target).state
    with context.database.write() as transaction:
        created = collections.create(transaction, target, state)
    if (created.model, created.dimensions) != (target.model, target.dimensions):
        raise StoreError(f"Another command has just created '{target.name}' with another model.")
    return created


def create_empty(context: Context, options: IngestOptions) -> bool:
    """Creates the collection without documents. Returns False if it exists already."""
    target = find_target(context, options)
    if target.id != UNSAVED:
        return False
    if target.model.partition(":")[0] == "lsa":
        raise UsageError(
            "lsa is fitted to documents, so it cannot start an empty collection.",
            "Ingest some first.",
        )
    create(context, context.with_model(target, target.model, target.model_options, list))
    return True


def with_probe(context: Context, target: Collection) -> Collection:
    """Gives a collection of format 1, which has no probe, the probe of the model that answers now."""
    if target.model_options.probe or not models.is_probed(target.model):
        return target
    probe = models.probe(context.encoder_of(target))
    with context.database.write() as transaction:
        now = collections.lock_unchanged(transaction, target)
        if len(probe) == now.dimensions:
            now = replace(now, model_options=replace(now.model_options, probe=probe))
            collections.save_model(transaction, now)
    return now


def with_new_boilerplate(context: Context, target: Collection, spool: Spool) -> Preparation:
    """The collection's rules, plus what recurs in the input and the stored texts."""
    if not target.preparation.clean:
        return target.preparation
    texts = list(spool.sample(BOILERPLATE_SAMPLE))
    if target.id != UNSAVED and len(spool) < BOILERPLATE_SAMPLE:
        # If mail arrives a few messages at a time, its footer recurs only among the stored texts.
        latest = select(tables.documents.c.text).where(target.owns(tables.documents))
        with context.database.read() as transaction:
            texts += transaction.column(
                latest.order_by(tables.documents.c.seq.desc()).limit(_LATEST_TEXTS)
            )
    rules = target.preparation.with_boilerplate_of(texts)
    if new_blocks := find_blocks(rules, texts, rules.ignored - target.preparation.ignored):
        example = new_blocks[0].text
        if len(example) > 70:
            example = example[:70] + "…"
        context.progress.message(
            f'Ignoring text that recurs around different messages, such as "{example}". '
            "`store boilerplate` lists it."
        )
    return rules


def adopt_boilerplate(context: Context, target: Collection, rules: Preparation) -> Collection:
    """Saves newly learned boilerplate, and embeds again the stored documents that contain it."""
    if rules.learned <= target.preparation.learned:
        return target
    now = reembed.change_rules(
        context, lambda stored: replace(stored, learned=stored.learned | rules.learned)
    )
    target.require_same_model(now)
    return now
