"""BERT and XLM-R sentence models on ONNX Runtime."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from store.encoders import hub
from store.encoders.checkpoint import Settings, Weights, read_settings, unsupported
from store.encoders.network import SAMPLE_TEXTS, Network, compile_graphs
from store.encoders.options import ModelOptions
from store.encoders.tokens import Tokens, save_for_lookup
from store.encoders.whole_text import combine_windows, seeded_vector
from store.errors import StoreError, UsageError
from store.progress import Progress
from store.support.arrays import Array, positions_by_value, spans, unit
from store.support.files import replacing
from store.support.paths import cache_home
from store.support.workers import Executor

_GRAPH_VERSION = 3  # part of the cache key of compiled graphs
_BATCH_TOKENS = 512  # a batch's activations stay in one core's cache
_loading = threading.Lock()


class TransformerEncoder:
    state = None
    reads_whole_texts = False

    def __init__(
        self, name: str, executor: Executor, progress: Progress, options: ModelOptions | None = None
    ) -> None:
        self.name, self._executor, self._options = name, executor, options or ModelOptions()
        self._model = _compiled(name, progress)
        self.fingerprint = self._model.fingerprint
        self._tokens = _tokens(self._model)

    def encode(self, texts: Sequence[str], *, queries: bool = False) -> Array:
        settings = self._model.settings
        prefix = self._options.prefix(queries=queries)
        if prefix is None:
            prefix = settings.query_prefix if queries else settings.document_prefix
        prefix_ids, *tokens = self._tokens.encode([prefix.strip(), *texts])
        prefix_ids = [self._tokens.first, *prefix_ids]
        room = settings.longest - len(prefix_ids) - 1
        if 2 * room < settings.longest:
            raise UsageError(
                f"The prefix takes up most of what {self.name} can read.", "Give a shorter one."
            )

        vectors = np.empty((len(texts), settings.width), np.float32)
        windows: list[list[int]] = []
        text_of_window: list[int] = []
        for index, ids in enumerate(tokens):
            if not self._tokens.is_readable(ids):
                vectors[index] = seeded_vector(texts[index], settings.width)
                continue
            count = -(-len(ids) // room)
            for part in range(count):
                window = ids[len(ids) * part // count : len(ids) * (part + 1) // count]
                windows.append([*prefix_ids, *window, self._tokens.last])
                text_of_window.append(index)

        embedded = self._embed(windows)
        for index, rows in positions_by_value(np.array(text_of_window)).items():
            if len(rows) == 1:
                vectors[index] = embedded[rows[0]]
            else:
                vectors[index] = combine_windows(embedded[rows], np.array(tokens[index]))
        return vectors

    def _embed(self, windows: list[list[int]]) -> Array:
        lengths = np.array([len(window) for window in windows])
        groups = [
            rows[span]
            for length, rows in reversed(positions_by_value(lengths).items())
            for span in spans(len(rows), max(1, _BATCH_TOKENS // length))
        ]
        batches = (np.array([windows[row] for row in rows]) for rows in groups)
        embedded = np.empty((len(windows), self._model.settings.width), np.float32)
        results = self._executor.map(_run_batch, (self.name, self.fingerprint), batches)
        for rows, result in zip(groups, results, strict=True):
            embedded[rows] = result
        return unit(embedded)


@dataclass(frozen=True)
class _Compiled:
    folder: Path
    settings: Settings
    graph: Path
    fingerprint: str


def _compiled(name: str, progress: Progress) -> _Compiled:
    """Returns the model's graph and fingerprint, which are computed once per version of its files."""
    folder = hub.model_folder(name, progress, lambda partial: read_settings(name, partial))
    settings = read_settings(name, folder)
    files = [folder / "model.safetensors", folder / "tokenizer.json"]
    for file in files:
        if not file.exists():
            raise unsupported(name, f"has no {file.name}")
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    key = hashlib.sha256(repr((_GRAPH_VERSION, settings, stamps)).encode()).hexdigest()[:32]
    graph, digest = (cache_home() / "models" / f"{key}.{kind}" for kind in ("onnx", "sha256"))
    if not (graph.exists() and digest.exists()):
        graph.parent.mkdir(parents=True, exist_ok=True)
        save_for_lookup(files[1], graph)
        tokens = Tokens(files[1], graph)
        sample = [
            [tokens.first, *ids[: settings.longest - 2], tokens.last]
            for ids in tokens.encode(SAMPLE_TEXTS)
        ]
        try:
            compile_graphs(settings, Weights(files[0]), sample, graph)
        except (KeyError, ValueError) as error:
            raise StoreError(
                f"The weights in {files[0]} are damaged or incomplete.",
                "Delete them and fetch the model again.",
            ) from error
        usage = (
            settings.pooling,
            settings.longest,
            settings.query_prefix,
            settings.document_prefix,
        )
        identity = hashlib.sha256(f"{hub.fingerprint(files)}{usage}".encode())
        with replacing(digest) as partial:
            partial.write_text(identity.hexdigest())
    return _Compiled(folder, settings, graph, digest.read_text())


@cache
def _tokens(model: _Compiled) -> Tokens:
    return Tokens(model.folder / "tokenizer.json", model.graph)


@cache
def _network(name: str, fingerprint: str) -> Network:
    model = _compiled(name, Progress())
    if model.fingerprint != fingerprint:
        raise StoreError(
            f"A worker has other weights for '{name}'.", "Give every machine the same."
        )
    return Network(model.settings, Weights(model.folder / "model.safetensors"), model.graph)


def _run_batch(model: tuple[str, str], ids: Array) -> Array:
    with _loading:
        network = _network(*model)
    return network.run(ids)
