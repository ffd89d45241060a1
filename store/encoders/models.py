"""The protocol that every model follows, and the choice of one by name."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Protocol

from store.context import Context
from store.db.collections import SUPPLIED, Collection
from store.errors import StoreError
from store.support.arrays import Array
from store.text.preparation import RULES_VERSION, Preparation

DEFAULT_MODEL = "ibm-granite/granite-embedding-107m-multilingual"


class Encoder(Protocol):
    @property
    def fingerprint(self) -> str:
        """Hexadecimal, and different whenever the vectors would be."""

    @property
    def state(self) -> bytes | None:
        """What a fitted model needs stored with the collection."""

    def encode(self, texts: Sequence[str], *, queries: bool = False) -> Array:
        """A unit row per prepared text; zeros where the model can say nothing of it."""


def full_name(name: str) -> str:
    """The name under which a collection records the model: a folder's is its absolute path."""
    kind, colon, rest = name.partition(":")
    if colon and kind == "model2vec":
        return f"model2vec:{full_name(rest)}"
    if name == "default":
        return DEFAULT_MODEL
    if kind not in ("lsa", "openai") and (name.startswith((".", "~")) or Path(name).is_dir()):
        return str(Path(name).expanduser().resolve())
    return name


def new_encoder(context: Context, name: str, corpus: Callable[[], Iterable[str]] = list) -> Encoder:
    """`corpus` gives prepared texts, and is called only for a model that has to be fitted."""
    kind, _, rest = name.partition(":")
    if kind == "lsa":
        from store.encoders.lsa import LsaEncoder

        return LsaEncoder.fit(rest, corpus())
    if kind == "openai":
        from store.encoders.endpoint import EndpointEncoder

        return EndpointEncoder(rest, context.progress)
    if kind == "model2vec":
        from store.encoders.static import StaticEncoder

        return StaticEncoder(rest, context.progress)
    from store.encoders.transformer import TransformerEncoder

    return TransformerEncoder(name, context.executor, context.progress)


def require_current_rules(collection: Collection) -> None:
    if collection.preparation.version != RULES_VERSION:
        raise StoreError(
            f"Another release of store prepared the text of '{collection.name}'. Run `store reembed`."
        )


def encoder_of(context: Context, collection: Collection) -> Encoder:
    """The very model that made the collection's vectors, loaded once."""
    key = (collection.model, collection.fingerprint)
    if key not in context.encoders:
        encoder = _load(context, collection)
        if encoder.fingerprint != collection.fingerprint:
            raise StoreError(
                f"The weights of {collection.model} are not those that embedded "
                f"'{collection.name}'. Restore them, or run `store reembed`."
            )
        context.encoders[key] = encoder
    return context.encoders[key]


def _load(context: Context, collection: Collection) -> Encoder:
    if collection.model == SUPPLIED:
        raise StoreError(
            f"'{collection.name}' holds your own vectors, so it has no model to embed text with. "
            "Use `store neighbours ID`, or give it one with `store reembed --model default`."
        )
    if collection.model.partition(":")[0] != "lsa":
        return new_encoder(context, collection.model)
    from store.encoders.lsa import LsaEncoder

    with context.database.read() as transaction:
        statement = "select model_state from collections where collection_id = %(c)s"
        return LsaEncoder(transaction.packed(statement, c=collection.id))


def embed_texts(
    context: Context, collection: Collection | None, texts: Sequence[str], *, queries: bool = False
) -> Array:
    """As the collection would embed them; without one, as a new collection would."""
    if collection is None:
        return new_encoder(context, DEFAULT_MODEL).encode(list(map(Preparation().prepare, texts)))
    require_current_rules(collection)
    prepared = list(map(collection.preparation.prepare, texts))
    return encoder_of(context, collection).encode(prepared, queries=queries)
