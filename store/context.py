"""What every operation works with: the database, the collection's name, and the loaded models."""

import threading
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, cast

from store.db import collections
from store.db.collections import SUPPLIED, Collection
from store.db.connection import Database
from store.db.leases import Lease
from store.db.runs import Editor
from store.db.transaction import Transaction
from store.encoders import models
from store.encoders.documents import embed_documents
from store.encoders.library import CustomEncoder
from store.encoders.models import Encoder
from store.encoders.options import ModelOptions
from store.errors import StoreError
from store.progress import Progress
from store.support.arrays import Array
from store.support.workers import DaskCluster, Executor, Threads
from store.text.preparation import Preparation


@dataclass
class _CacheEntry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    key: object = field(default_factory=object)
    value: Any = None


@dataclass
class _Shared:
    """What the contexts of one Store's collections have in common. Each part is opened only once."""

    database: Database | None = None
    executor: Executor | None = None
    encoders: dict[tuple[str, str, str | None], Encoder] = field(default_factory=dict)
    # The cache of `Context.keep`, by the collection's name and the value's name.
    kept: dict[tuple[str, str], _CacheEntry] = field(default_factory=dict)
    open_lock: threading.Lock = field(default_factory=threading.Lock)


class Context:
    def __init__(
        self,
        url: str | None,
        collection: str,
        progress: Progress,
        scheduler: str | None = None,
        custom_model: object = None,
        *,
        read_only: bool = False,
    ) -> None:
        self.url, self.collection, self.progress = url, collection, progress
        self._scheduler, self._custom_model = scheduler, custom_model
        self.is_read_only = read_only
        self.editor = Editor()
        self._may_lack_vectors = False
        self._shared = _Shared()
        self._encoders = self._shared.encoders

    def for_collection(self, name: str, progress: Progress | None = None) -> Context:
        """A context for another collection, with the same connections and loaded models."""
        other = copy(self)
        other.collection, other.progress = name, progress or self.progress
        return other

    def for_reembedding(self) -> Context:
        """A copy that can also read a collection whose vectors were lost."""
        other = copy(self)
        other._may_lack_vectors = True
        return other

    def keep[T](self, collection: Collection, name: str, key: object, make: Callable[[], T]) -> T:
        """Returns what `make` returns, cached until the key changes or the collection is replaced."""
        entry = self._shared.kept.setdefault((collection.name, name), _CacheEntry())
        key = collection.instance, key
        with entry.lock:
            if entry.key != key:
                entry.value, entry.key = make(), key
            return cast(T, entry.value)

    def forget_dropped(self, existing: Container[str]) -> None:
        """Frees what `keep` has cached for collections that no longer exist."""
        for key in [key for key in list(self._shared.kept) if key[0] not in existing]:
            self._shared.kept.pop(key, None)

    @property
    def database(self) -> Database:
        shared = self._shared
        with shared.open_lock:
            shared.database = shared.database or Database(
                self.url, self.progress, read_only=self.is_read_only
            )
            return shared.database

    @property
    def executor(self) -> Executor:
        shared = self._shared
        with shared.open_lock:
            shared.executor = shared.executor or (
                DaskCluster(self._scheduler) if self._scheduler else Threads()
            )
            return shared.executor

    def close(self) -> None:
        shared = self._shared
        for opened in (shared.database, shared.executor):
            if opened:
                opened.close()
        shared.database = shared.executor = None

    @contextmanager
    def reading(self) -> Iterator[tuple[Transaction, Collection]]:
        with self.database.read() as transaction:
            yield transaction, self._require(transaction)

    @contextmanager
    def snapshot(self) -> Iterator[tuple[Transaction, Collection]]:
        """As `reading`, for work that computes for a long time between its statements."""
        with self.database.snapshot() as transaction:
            yield transaction, self._require(transaction)

    def _require(self, transaction: Transaction) -> Collection:
        collection = collections.require(transaction, self.collection)
        if not self._may_lack_vectors:
            collection.require_vectors()
        return collection

    def current(self) -> Collection:
        with self.reading() as (_, collection):
            return collection

    def exclusive(self, collection: Collection, subject: str) -> AbstractContextManager[Lease]:
        """Holds the lease on this subject of the collection, after waiting for any command that has it."""
        waiting = f"Waiting for another command that is working on {subject}."
        return self.database.leases.hold(
            collection.id, subject, lambda: self.progress.message(waiting)
        )

    @property
    def default_model(self) -> str:
        return models.DEFAULT_MODEL if self._custom_model is None else models.CUSTOM

    def new_encoder(
        self,
        name: str,
        corpus: Callable[[], Iterable[str]] = list,
        options: ModelOptions | None = None,
    ) -> Encoder:
        options = options or ModelOptions.for_new_model(name, None, None)
        if name != models.CUSTOM:
            return models.new_encoder(name, options, self.executor, self.progress, corpus)
        if self._custom_model is None:
            raise StoreError(
                "This needs the encoder that was passed from Python.",
                "Pass it again as Store(encoder=...), or switch with `store reembed --model NAME`.",
            )
        return CustomEncoder(self._custom_model, options)

    def with_model(
        self,
        collection: Collection,
        name: str,
        options: ModelOptions,
        corpus: Callable[[], Iterable[str]],
    ) -> Collection:
        """The collection as it would be under this model, which is loaded or fitted."""
        encoder = self.new_encoder(name, corpus, options)
        probe = models.probe(encoder)
        if models.is_probed(name):
            earlier = collection.model_options
            is_replaced = name == collection.model and not models.are_same_model(
                earlier.probe, probe
            )
            options = replace(options, probe=probe, generation=earlier.generation + is_replaced)
        new = replace(
            collection,
            model=name,
            model_options=options,
            fingerprint=options.fingerprint(encoder.fingerprint),
            dimensions=len(probe),
        )
        self._encoders[_encoder_key(new)] = encoder
        return new

    def encoder_of(self, collection: Collection) -> Encoder:
        """The model that made the collection's vectors, loaded once. Fails if that model has changed."""
        options = collection.model_options
        encoder = self._encoders.get(_encoder_key(collection)) or self._load(collection)
        if options.fingerprint(encoder.fingerprint) != collection.fingerprint:
            raise StoreError(
                f"The weights of {collection.model} are not those that embedded '{collection.name}'.",
                "Restore them, or run `store reembed`.",
            )
        self._encoders[_encoder_key(collection)] = encoder
        # Checked at every use, since a server can change its model while this process runs.
        if options.probe and not models.are_same_model(options.probe, models.probe(encoder)):
            raise StoreError(
                f"{collection.model} is now another model than the one that embedded '{collection.name}'.",
                "Bring that one back, or switch to the new one with `store reembed`.",
            )
        return encoder

    def _load(self, collection: Collection) -> Encoder:
        if collection.model == SUPPLIED:
            raise StoreError(
                f"'{collection.name}' holds your own vectors, so it has no model to embed text with.",
                "Use `store neighbours ID`, or give it one with `store reembed --model default`.",
            )
        if collection.model.partition(":")[0] != "lsa":
            return self.new_encoder(collection.model, options=collection.model_options)
        from store.encoders.lsa import LsaEncoder

        with self.database.read() as transaction:
            return LsaEncoder(collections.model_state(transaction, collection))

    def embed(
        self, collection: Collection | None, texts: Sequence[str], *, queries: bool = False
    ) -> Array:
        """Embeds the texts as the collection would, or without one, as a new collection would."""
        encoder = (
            self.encoder_of(collection) if collection else self.new_encoder(self.default_model)
        )
        rules = collection.preparation if collection else Preparation()
        return embed_documents(encoder, list(map(rules.prepare, texts)), queries=queries)[0]


def _encoder_key(collection: Collection) -> tuple[str, str, str | None]:
    return collection.model, collection.fingerprint, collection.model_options.query_prefix
