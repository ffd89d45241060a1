"""An OpenAI-compatible embeddings endpoint."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np

from store.encoders.options import ModelOptions
from store.encoders.whole_text import combine_by_text
from store.errors import UsageError
from store.progress import Progress
from store.support.arrays import Array, unit
from store.support.http import Endpoint, RequestFailed

_BATCH = 64  # texts per request; it stays halved once a server refuses that many
_WINDOW_BYTES = 1500  # about 400 tokens of prose; some servers silently cut longer input
_SHORTEST_SPLIT = 100  # bytes; if a shorter text is refused, its length is not the reason


class EndpointEncoder:
    state = None
    reads_whole_texts = False

    def __init__(self, model: str, options: ModelOptions, progress: Progress) -> None:
        if not model:
            raise UsageError("--model openai:NAME needs the model's name.")
        self._model, self._options = model, options
        self._endpoint = Endpoint("/embeddings", "embedding server", progress)
        self._batch = _BATCH
        self.fingerprint = hashlib.sha256(f"openai:{model}".encode()).hexdigest()

    def encode(self, texts: Sequence[str], *, queries: bool = False) -> Array:
        prefix = self._options.prefix(queries=queries) or ""
        parts = [_split(text, -(-len(text.encode()) // _WINDOW_BYTES)) for text in texts]
        windows = [window for part in parts for window in part]
        embedded: list[Array] = []
        while len(embedded) < len(windows):
            embedded += self._embed(windows[len(embedded) : len(embedded) + self._batch], prefix)
        rows = iter(embedded)
        return combine_by_text(
            texts, [np.concatenate([next(rows) for _ in part]) for part in parts]
        )

    def _embed(self, windows: list[str], prefix: str) -> list[Array]:
        """Returns each window's vectors: one, or several if the server accepted the window only in pieces."""
        try:
            return list(self._request([prefix + window for window in windows])[:, None])
        except RequestFailed as refusal:
            if not refusal.may_be_too_large or (
                len(windows) == 1 and len(windows[0].encode()) < _SHORTEST_SPLIT
            ):
                raise
        if len(windows) == 1:
            return [
                np.concatenate([self._embed([half], prefix)[0] for half in _split(windows[0], 2)])
            ]
        middle = -(-len(windows) // 2)
        embedded = self._embed(windows[:middle], prefix) + self._embed(windows[middle:], prefix)
        # If no window had to be split, the server refused the size of the batch.
        if all(len(rows) == 1 for rows in embedded):
            self._batch = min(self._batch, middle)
        return embedded

    def _request(self, texts: list[str]) -> Array:
        answer = self._endpoint.post(
            {"model": self._model, "input": texts, "encoding_format": "float"}
        )
        try:
            items = json.loads(answer)["data"]
            # Gemini leaves out an index of 0. The sort is stable, for a server that leaves out all.
            ordered = sorted(items, key=lambda item: item.get("index", 0))
            vectors = np.array([item["embedding"] for item in ordered], np.float32)
        except AttributeError, KeyError, TypeError, ValueError:
            vectors = np.empty(0, np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts):
            raise self._endpoint.failure("did not answer with one embedding per text")
        if not np.isfinite(vectors).all() or not vectors.any(axis=1).all():
            raise self._endpoint.failure("answered with empty or invalid vectors")
        return unit(vectors)


def _split(text: str, count: int) -> list[str]:
    return [
        text[len(text) * part // count : len(text) * (part + 1) // count] for part in range(count)
    ]
