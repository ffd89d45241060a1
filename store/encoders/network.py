"""Runs a model's graph on token ids: in integers where that is nearly exact, and otherwise in float32."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from store.encoders.checkpoint import Settings, Weights
from store.encoders.onnx_graph import open_session
from store.support.arrays import Array, pack, unit, unpack
from store.support.files import replacing

# Cosines to the float32 vectors of the texts below.
_MIN_MEAN, _MIN_EACH = 0.999, 0.998
# The integer graph is fitted to these, and checked on them.
SAMPLE_TEXTS = (
    "I was charged twice for order 48131, and nobody has answered my e-mail since Monday!",
    "앱을 업데이트한 후에 로그인이 되지 않습니다. 확인 부탁드려요",
    "मेरा ऑर्डर अभी तक नहीं आया, कृपया पैसे वापस करें।",
    "ok",
    "NullPointerException at org.example.Parser.read(Parser.java:42)",
    "Great service 👍 thank you",
    "La livraison est arrivée en retard.",
    "注文した商品がまだ届きません。",
    "garden tools, piano lessons, river fishing, wedding dress, algebra homework, horse riding, roof repair, "
    "chess opening, desert climate, coffee beans, ancient history, city council, oil painting, bus timetable",
)


class _Embeddings:
    def __init__(self, settings: Settings, weights: Weights) -> None:
        self._weights = weights
        positions = weights.get("embeddings.position_embeddings.weight")
        token_type = weights.get("embeddings.token_type_embeddings.weight")[0]
        self._positions = positions[settings.first_position :] + token_type

    def run(self, session: Any, ids: Array) -> list[Array]:
        tokens = self._weights.get("embeddings.word_embeddings.weight", ids)
        tokens += self._positions[: ids.shape[1]]
        return list(session.run(None, {"tokens": tokens}))


def compile_graphs(
    settings: Settings, weights: Weights, sample: Sequence[list[int]], stem: Path
) -> None:
    """Writes the float32 graph, and the integer one if this model tolerates it. `sample` has `SAMPLE_TEXTS`."""
    from store.encoders.graph import build_graph

    embeddings, batches = _Embeddings(settings, weights), [np.array([ids]) for ids in sample]
    session = open_session(build_graph(settings, weights, with_activations=True), threads=1)
    pooled, *layers = zip(*(embeddings.run(session, ids) for ids in batches), strict=True)
    peaks = [
        np.max([np.abs(values).max(axis=(0, 1)) for values in layer], axis=0) for layer in layers
    ]
    files = {".onnx": build_graph(settings, weights)}
    integer, exact = build_graph(settings, weights, peaks), unit(np.concatenate(pooled))
    session = open_session(integer, threads=1)
    cosines = (
        unit(np.concatenate([embeddings.run(session, ids)[0] for ids in batches])) * exact
    ).sum(axis=1)
    if cosines.mean() >= _MIN_MEAN and cosines.min() >= _MIN_EACH:
        files |= {".int8.onnx": integer, ".check.npz": pack(ids=batches[0], exact=exact[0])}
    for suffix, content in files.items():
        with replacing(stem.with_suffix(suffix)) as partial:
            partial.write_bytes(content)


class Network:
    def __init__(self, settings: Settings, weights: Weights, stem: Path) -> None:
        self._embeddings, check = _Embeddings(settings, weights), stem.with_suffix(".check.npz")
        self.is_integer = check.exists()
        if self.is_integer:  # the cache may come from another processor, so it is checked again
            self._session = open_session(stem.with_suffix(".int8.onnx"), threads=1)
            saved = unpack(check.read_bytes())
            self.is_integer = bool(unit(self.run(saved["ids"]))[0] @ saved["exact"] >= _MIN_EACH)
        if not self.is_integer:
            self._session = open_session(stem.with_suffix(".onnx"), threads=1)

    def run(self, ids: Array) -> Array:
        return self._embeddings.run(self._session, ids)[0]
