"""The protocol that every model follows, and the choice of one by name."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from store.encoders import hub
from store.encoders.options import ModelOptions
from store.errors import UsageError
from store.progress import Progress
from store.support.arrays import Array
from store.support.workers import Executor

DEFAULT_MODEL = hub.DEFAULT_MODEL
CUSTOM = "custom"  # the name of an encoder that a Python caller passed
# Models whose weights cannot be fingerprinted. The vector of a fixed text, the probe, shows whether such a
# model has changed.
_PROBED = ("openai", "sentence-transformers", CUSTOM)
_PROBE = "my order arrived late, and the lamp in it was broken. 배송이 늦었어요."
# The minimum cosine between two probes of the same model. Half precision and other hardware stay above it,
# and other weights fall far below.
_SAME_MODEL = 0.99


class Encoder(Protocol):
    @property
    def fingerprint(self) -> str:
        """A hexadecimal digest that changes whenever the vectors would."""

    @property
    def state(self) -> bytes | None:
        """What a fitted model needs stored with the collection."""

    @property
    def reads_whole_texts(self) -> bool:
        """True for a model with no limit on length, which needs no passages to embed a long text."""

    def encode(self, texts: Sequence[str], *, queries: bool = False) -> Array:
        """Returns a unit vector for each prepared text, or zeros if the model cannot represent it."""


def full_name(name: str) -> str:
    """Returns the name under which a collection records the model. For a folder, that is its absolute path."""
    kind, colon, rest = name.partition(":")
    if colon and kind in ("model2vec", "sentence-transformers"):
        return f"{kind}:{full_name(rest)}"
    if name == "default":
        return DEFAULT_MODEL
    if kind not in ("lsa", "openai", CUSTOM) and (
        name.startswith((".", "~")) or Path(name).is_dir()
    ):
        return str(Path(name).expanduser().resolve())
    return name


def new_encoder(
    name: str,
    options: ModelOptions,
    executor: Executor,
    progress: Progress,
    corpus: Callable[[], Iterable[str]] = list,
) -> Encoder:
    """Creates the encoder for a model's name.

    `corpus` gives prepared texts, and is called only for a model that has to be fitted.
    """
    kind, _, rest = name.partition(":")
    if kind == "lsa":
        from store.encoders.lsa import LsaEncoder

        if options.query_prefix or options.document_prefix:
            raise UsageError("lsa only counts words, so it takes no prefix.")
        return LsaEncoder.fit(rest, corpus())
    if kind == "openai":
        from store.encoders.endpoint import EndpointEncoder

        return EndpointEncoder(rest, options, progress)
    if kind == "model2vec":
        from store.encoders.static import StaticEncoder

        return StaticEncoder(rest, options, progress)
    if kind == "sentence-transformers":
        from store.encoders.library import SentenceTransformersEncoder

        return SentenceTransformersEncoder(rest, options, progress)
    from store.encoders.transformer import TransformerEncoder

    return TransformerEncoder(name, executor, progress, options)


def is_probed(name: str) -> bool:
    return name.partition(":")[0] in _PROBED


def is_built_in(name: str) -> bool:
    """Whether it is a pretrained model that runs here, with no server, key or large library."""
    return not is_probed(name) and name.partition(":")[0] != "lsa"


def probe(encoder: Encoder) -> list[float]:
    vector: list[float] = encoder.encode([_PROBE])[0].astype(float).round(5).tolist()
    return vector


def are_same_model(first: list[float] | None, second: list[float] | None) -> bool:
    """True unless both probes exist and differ."""
    return not (first and second) or (
        len(first) == len(second) and bool(np.dot(first, second) >= _SAME_MODEL)
    )
