"""The language models that can name topics, and which of them a collection uses."""

import os
from pathlib import Path

from sqlalchemy import select

from store.context import Context
from store.db import changes, collections, tables
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.encoders.hub import DEFAULT_LANGUAGE_MODEL
from store.errors import UsageError
from store.language_model.architecture import read_architecture
from store.progress import Progress
from store.topics.algorithms.namer import Namer

NONE, LOCAL = "none", "local"


def checked(namer: str, progress: Progress) -> str:
    """Returns it as it is stored, and refuses one that could not be asked."""
    kind, _, model = namer.partition(":")
    if namer in (NONE, LOCAL):
        return namer
    if kind not in (LOCAL, "openai") or not model.strip():
        raise UsageError(
            f"The namer can be local, local:NAME, openai:MODEL or none, not '{namer}'."
        )
    if kind == "openai":
        load(namer, progress)
    elif (folder := Path(model).expanduser()).is_dir():
        read_architecture(model, folder)
        return f"{LOCAL}:{folder.resolve()}"
    return namer


def load(namer: str, progress: Progress) -> Namer:
    kind, _, model = namer.partition(":")
    if kind == LOCAL:
        from store.topics.namers.local import LocalNamer

        return LocalNamer(model or DEFAULT_LANGUAGE_MODEL, progress)
    from store.topics.namers.endpoint import EndpointNamer

    return EndpointNamer(model, progress)


def default(progress: Progress) -> str:
    return checked(os.environ.get("STORE_NAMER") or LOCAL, progress)


def remembered(transaction: Transaction, collection: Collection) -> str | None:
    namer: str | None = transaction.value(
        select(tables.collections.c.namer).where(collection.owns(tables.collections))
    )
    return namer


def remember(context: Context, namer: str) -> None:
    """After "none", the next run gives key phrases to the topics and themes that a model named."""
    with context.database.write() as transaction:
        collection = collections.require(transaction, context.collection, lock=True)
        collections.update(transaction, collection, namer=namer)
        if namer != NONE:
            return
        topics, themes = tables.topics, tables.themes
        was_named = collection.owns(topics) & (topics.c.namer.is_not(None) | topics.c.is_written)
        was_named &= ~topics.c.is_named & ~topics.c.is_general
        was_asked = collection.owns(themes) & themes.c.namer.is_not(None) & ~themes.c.is_named
        reset = transaction.execute(topics.update().where(was_named).values(named_size=None))
        reset += transaction.execute(themes.update().where(was_asked).values(label="", namer=None))
        if reset:
            changes.record(transaction, collection, Changes({changes.UNNAMED: []}))
