"""The protocol that every model follows, and the choice of one by name."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Protocol

from store.progress import Progress
from store.support.arrays import Array
from store.support.workers import Executor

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


def new_encoder(
    name: str, executor: Executor, progress: Progress, corpus: Callable[[], Iterable[str]] = list
) -> Encoder:
    """`corpus` gives prepared texts, and is called only for a model that has to be fitted."""
    kind, _, rest = name.partition(":")
    if kind == "lsa":
        from store.encoders.lsa import LsaEncoder

        return LsaEncoder.fit(rest, corpus())
    if kind == "openai":
        from store.encoders.endpoint import EndpointEncoder

        return EndpointEncoder(rest, progress)
    if kind == "model2vec":
        from store.encoders.static import StaticEncoder

        return StaticEncoder(rest, progress)
    from store.encoders.transformer import TransformerEncoder

    return TransformerEncoder(name, executor, progress)
