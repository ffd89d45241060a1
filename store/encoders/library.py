"""Models that another library runs: sentence-transformers, or an object that the caller passed."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from store.encoders.options import ModelOptions
from store.encoders.whole_text import combine_by_text
from store.errors import StoreError, missing_extra
from store.progress import Progress
from store.support.arrays import Array, unit
from store.support.paths import cache_home

_MAX_WINDOW = 2048  # tokens; attention over more takes gigabytes for one batch


class SentenceTransformersEncoder:
    """A model that sentence-transformers runs, on whatever device that library finds."""

    state = None
    reads_whole_texts = False

    def __init__(self, name: str, options: ModelOptions, progress: Progress) -> None:
        try:
            from sentence_transformers import SentenceTransformer
            from transformers.utils import logging
        except ImportError:
            raise missing_extra(
                "--model sentence-transformers:NAME", "sentence-transformers"
            ) from None
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            with progress.task(f"Loading {name}"):
                self._model: Any = _load(SentenceTransformer, name)
        except Exception as error:  # its loader passes on the errors of several libraries
            reason = (str(error).strip() or type(error).__name__).splitlines()[0][:300]
            raise StoreError(
                f"sentence-transformers cannot load '{name}' ({reason}).",
                "Check the name and the network.",
            ) from error
        self._options = options
        self.fingerprint = hashlib.sha256(f"sentence-transformers:{name}".encode()).hexdigest()

    def encode(self, texts: Sequence[str], *, queries: bool = False) -> Array:
        prefix = self._options.prefix(queries=queries)
        prompts = [*self._model.prompts.values(), prefix or ""]
        windows = [self._windows(text, max(prompts, key=len)) for text in texts]
        encode = self._model.encode_query if queries else self._model.encode_document
        flat = [window for text_windows in windows for window in text_windows]
        embedded = unit(
            np.asarray(encode(flat, prompt=prefix, show_progress_bar=False), np.float32)
        )
        return combine_by_text(texts, np.split(embedded, np.cumsum(list(map(len, windows)))[:-1]))

    def _windows(self, text: str, prompt: str) -> list[str]:
        """Splits a text into parts that each fit the model, which would otherwise drop the end of a long text."""
        max_tokens = min(self._model.max_seq_length or _MAX_WINDOW, _MAX_WINDOW)
        if len((prompt + text).encode()) < max_tokens - 2 or not callable(self._model.tokenizer):
            return [text]  # a token is at least a byte
        room = max(1, max_tokens - len(self._model.tokenizer(prompt)["input_ids"]))
        tokens = self._model.tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        starts = [start for start, _ in tokens["offset_mapping"]]
        count = -(-len(starts) // room)
        cuts = [0, *(starts[len(starts) * part // count] for part in range(1, count)), len(text)]
        return [text[start:end] for start, end in pairwise(cuts)]


def _load(model_class: Any, name: str) -> Any:
    """Loads a model, from the local cache alone if it has loaded before.

    The library would otherwise contact the hub at every load.
    """
    # Part of a download can load too, with the wrong pooling, so only a finished one is trusted.
    finished = cache_home() / "models" / f"{hashlib.sha256(name.encode()).hexdigest()[:32]}.loaded"
    if finished.exists():
        with suppress(Exception):  # the hub's cache may have been cleared since
            return model_class(name, local_files_only=True)
    model = model_class(name)
    with suppress(OSError):  # the cache may be read-only
        finished.parent.mkdir(parents=True, exist_ok=True)
        finished.touch()
    return model


class CustomEncoder:
    state = None
    reads_whole_texts = True
    fingerprint = hashlib.sha256(b"custom").hexdigest()

    def __init__(self, model: Any, options: ModelOptions) -> None:
        self._model, self._options = model, options

    def encode(self, texts: Sequence[str], *, queries: bool = False) -> Array:
        prefix = self._options.prefix(queries=queries) or ""
        vectors = np.asarray(self._model.encode([prefix + text for text in texts]), np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise StoreError("The encoder did not return one row of finite numbers for each text.")
        return unit(vectors)
