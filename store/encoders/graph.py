"""Builds an ONNX Runtime graph of a BERT or XLM-R encoder from its weights, in float32 or in 8-bit integers.

The input is a batch of equally long token embeddings, so there is no padding and no mask.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from store.encoders.checkpoint import Settings, Weights
from store.encoders.onnx_graph import FUSED, GraphBuilder
from store.support.arrays import Array

# The byte that stands for zero. A GELU's output is hardly ever negative, so it gets more bytes above zero.
_ZERO, _ZERO_AFTER_GELU = 128, 32


class _Quantised(NamedTuple):
    """Values as bytes, with a scale for each token, so that no text depends on the others in its batch."""

    values: str
    scales: str
    zero: str


class _Encoder(GraphBuilder):
    def __init__(self, settings: Settings, weights: Weights, peaks: Sequence[Array] | None) -> None:
        super().__init__()
        self.settings, self.weights, self.peaks = settings, weights, peaks
        self.activations: list[str] = []

    def weight(self, name: str) -> str:
        return self.constant(self.weights.get(name))

    def quantised(self, value: str, zero: int = _ZERO) -> str | _Quantised:
        if self.peaks is None:
            return value
        rows, zero_point = (
            self.node("Flatten", value, axis=2),
            self.constant(np.array(zero, np.uint8)),
        )
        above, below = (
            self.node(
                "Mul",
                self.node(extreme, rows, axes=[1], keepdims=0),
                self.constant(np.array(1 / room, np.float32)),
            )
            for extreme, room in (("ReduceMax", 255 - zero), ("ReduceMin", -zero))
        )
        scales = self.node("Max", above, below)
        zeros = self.node("Expand", zero_point, self.node("Shape", scales))
        per_token = self.node(
            "Concat", self.node("Shape", value, end=2), self.constant(np.array([1])), axis=0
        )
        return _Quantised(
            self.node(
                "Reshape",
                self.node("QuantizeLinear", rows, scales, zeros, axis=0),
                self.node("Shape", value),
            ),
            self.node("Reshape", scales, per_token),
            zero_point,
        )

    def project(self, value: str | _Quantised, name: str, factors: Array | float = 1) -> str:
        """`factors` are what the value's channels have been divided by."""
        matrix = (self.weights.get(f"{name}.weight") * factors).T
        if isinstance(value, str):
            return self.node("MatMul", value, self.constant(matrix))
        # A processor without VNNI adds two neighbouring products in 16 bits, so their sum has to fit too.
        largest = np.abs(np.vstack([matrix, matrix[:-1:2] + matrix[1::2]])).max(axis=0)
        scales = np.maximum(largest / 127, 1e-12)
        return self.node(
            "MatMulIntegerToFloat",
            value.values,
            self.constant(np.rint(matrix / scales).astype(np.int8)),
            value.scales,
            self.constant(scales),
            value.zero,
            domain=FUSED,
        )

    def norm(self, value: str, name: str) -> str:
        weights = (self.weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        return self.node("LayerNormalization", value, *weights, epsilon=self.settings.epsilon)

    def add_and_norm(self, projected: str, residual: str, name: str) -> str:
        # These three nodes take a third of the time of the fused SkipLayerNormalization.
        total = self.node("Add", projected, self.weight(f"{name}.dense.bias"))
        return self.norm(self.node("Add", total, residual), name)

    def layer(self, hidden: str, index: int) -> str:
        name, residual = f"encoder.layer.{index}", hidden
        tokens = queries = self.quantised(hidden)
        if self.settings.pooling == "cls" and index == self.settings.layers - 1:
            # Only the first token is needed from here on, which is cheap in float32. It is taken twice, because
            # a single row would use another kernel, and the last bits would then depend on the batch.
            queries = residual = self.node(
                "Gather", hidden, self.constant(np.zeros(2, np.int64)), axis=1
            )
            self.peaks = None
        query, key, value = (f"{name}.attention.self.{part}" for part in ("query", "key", "value"))
        attended = self.node(
            "MultiHeadAttention",
            self.project(queries, query),
            self.project(tokens, key),
            self.project(tokens, value),
            self.constant(
                np.concatenate([self.weights.get(f"{part}.bias") for part in (query, key, value)])
            ),
            domain=FUSED,
            num_heads=self.settings.heads,
        )
        attended = self.project(self.quantised(attended), f"{name}.attention.output.dense")
        attended = self.add_and_norm(attended, residual, f"{name}.attention.output")
        widened = self.node(
            "BiasGelu",
            self.project(self.quantised(attended), f"{name}.intermediate.dense"),
            self.weight(f"{name}.intermediate.dense.bias"),
            domain=FUSED,
        )
        self.activations.append(widened)
        factors: Array | float = 1
        if self.peaks is not None:
            # A few channels are far larger than the rest. They share that with their weights (SmoothQuant).
            peaks = np.maximum(self.peaks[index], np.median(self.peaks[index]))
            factors = np.sqrt(
                peaks
                / np.abs(self.weights.get(f"{name}.output.dense.weight")).max(axis=0).clip(1e-6)
            )
            widened = self.node("Mul", widened, self.constant(np.reciprocal(factors)))
        narrowed = self.project(
            self.quantised(widened, _ZERO_AFTER_GELU), f"{name}.output.dense", factors
        )
        return self.add_and_norm(narrowed, attended, f"{name}.output")


def build_graph(
    settings: Settings,
    weights: Weights,
    peaks: Sequence[Array] | None = None,
    *,
    with_activations: bool = False,
) -> bytes:
    """With `peaks`, the largest activation of each channel in each layer, the graph multiplies in integers.

    `with_activations` adds the outputs that those peaks are taken from.
    """
    build = _Encoder(settings, weights, peaks)
    hidden = build.norm(build.input("tokens", np.float32), "embeddings")
    for index in range(settings.layers):
        hidden = build.layer(hidden, index)
    pooled = build.node(
        "ReduceMax" if settings.pooling == "max" else "ReduceMean", hidden, axes=[1], keepdims=0
    )
    return build.serialise([pooled, *(build.activations if with_activations else ())])
