"""Runs the graph over a tree of tokens, so that alternative continuations share what comes before them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from store.encoders.checkpoint import Weights
from store.encoders.onnx_graph import open_session
from store.language_model.architecture import Architecture
from store.language_model.graph import CONTEXT, EMBEDDINGS, cache_names
from store.support.arrays import Array
from store.support.workers import core_count

_HIDDEN = -1e30  # in a mask


class Network:
    """The cache holds a prompt, and after it the tokens of any continuations.

    A continuation is given by its path: the indexes in the cache of its tokens.
    """

    def __init__(self, graph: Path, architecture: Architecture, weights: Weights) -> None:
        self._session = open_session(graph, core_count())
        self._weights, self._scale = weights, architecture.embedding_scale
        self._prompt: list[int] = []
        self._length = 0
        self._binding = self._session.io_binding()
        self._binding.bind_output(self._session.get_outputs()[0].name)
        # Each array is bound as an input and as an output, so the graph adds to it in place.
        shape = 1, architecture.key_heads, CONTEXT, architecture.head_size
        self._caches = {
            name: np.zeros(shape, np.float32)
            for layer in range(architecture.layers)
            for name in cache_names(layer)
        }
        for name, cache in self._caches.items():
            self._binding.bind_input(name, "cpu", 0, np.float32, shape, cache.ctypes.data)
            self._binding.bind_output(f"new_{name}", "cpu", 0, np.float32, shape, cache.ctypes.data)

    def read(self, prompt: list[int]) -> Array:
        """Returns the log probabilities of the next token. What the last prompt began with is not read again."""
        pairs = zip(prompt[:-1], self._prompt, strict=False)
        shared = next(
            (index for index, (new, old) in enumerate(pairs) if new != old),
            min(len(prompt) - 1, len(self._prompt)),
        )
        self._prompt, self._length = [], shared
        count = len(prompt) - shared
        mask = np.zeros((count, len(prompt)), np.float32)  # the graph hides later tokens itself
        predicted = self._run(prompt[shared:], np.arange(shared, len(prompt)), mask, [count - 1])
        self._prompt = prompt
        return predicted

    def extend(
        self, paths: Sequence[list[int]], tokens: Sequence[int]
    ) -> tuple[list[list[int]], Array]:
        """Adds a token to each path. Returns the longer paths, and the log probabilities after each."""
        longer = [[*path, self._length + index] for index, path in enumerate(paths)]
        mask = np.full((len(paths), self._length + len(paths)), _HIDDEN, np.float32)
        mask[:, : len(self._prompt)] = 0
        for row, path in zip(mask, longer, strict=True):
            row[path] = 0
        positions = np.array([len(self._prompt) + len(path) for path in paths])
        return longer, self._run(tokens, positions, mask, range(len(paths)))

    def follow(self, continuations: Sequence[list[int]]) -> list[Array]:
        """For each continuation of the prompt, the log probabilities after each of its tokens."""
        lengths = list(map(len, continuations))
        owners, self._length = np.repeat(np.arange(len(lengths)), lengths), len(self._prompt)
        mask = np.zeros((len(owners), self._length + len(owners)), np.float32)
        mask[:, self._length :][owners[:, None] != owners] = _HIDDEN
        positions = self._length + np.concatenate(list(map(np.arange, lengths)))
        tokens = [token for continuation in continuations for token in continuation]
        logits = self._run(tokens, positions, mask, range(len(tokens)))
        return list(np.split(logits, np.cumsum(lengths)[:-1]))

    def _run(
        self, tokens: Sequence[int], positions: Array, mask: Array, wanted: Sequence[int]
    ) -> Array:
        self._length += len(tokens)
        inputs = {
            "tokens": self._scale * self._weights.get(EMBEDDINGS, np.array([tokens])),
            "positions": positions[None],
            "mask": mask[None, None],
            "wanted": np.array(wanted),
            "last_index": np.array([self._length - 1], np.int32),
            "length": np.array(self._length, np.int32),
        }
        for name, value in inputs.items():
            self._binding.bind_cpu_input(name, value)
        self._binding.bind_output(self._session.get_outputs()[0].name)  # its shape changes
        self._session.run_with_iobinding(self._binding)
        predicted: Array = self._binding.get_outputs()[0].numpy()[0]
        return predicted
