"""Builds an ONNX Runtime graph of a BERT or XLM-R encoder from its weights.

The input is a batch of equally long token embeddings, so there is no padding and no mask.
"""

import numpy as np

from store.encoders.checkpoint import Settings, Weights
from store.encoders.onnx_graph import FUSED, GraphBuilder


class _Encoder(GraphBuilder):
    def __init__(self, settings: Settings, weights: Weights) -> None:
        super().__init__()
        self.settings, self.weights = settings, weights

    def weight(self, name: str) -> str:
        return self.constant(self.weights.get(name).T)

    def project(self, value: str, name: str) -> str:
        return self.node("MatMul", value, self.weight(f"{name}.weight"))

    def norm_weights(self, name: str) -> list[str]:
        return [self.weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias")]

    def add_and_norm(self, value: str, residual: str, name: str) -> str:
        # These three nodes take a third of the time of the fused SkipLayerNormalization.
        total = self.node(
            "Add", self.project(value, f"{name}.dense"), self.weight(f"{name}.dense.bias")
        )
        total = self.node("Add", total, residual)
        return self.node(
            "LayerNormalization", total, *self.norm_weights(name), epsilon=self.settings.epsilon
        )

    def layer(self, hidden: str, name: str, first_token_only: bool) -> str:
        query_tokens = hidden
        if first_token_only:
            # The first token is taken twice, because a single row would use another kernel, and the last bits
            # of the result would then depend on the batch.
            query_tokens = self.node("Gather", hidden, self.constant(np.zeros(2, np.int64)), axis=1)
        query, key, value = (f"{name}.attention.self.{part}" for part in ("query", "key", "value"))
        biases = np.concatenate([self.weights.get(f"{part}.bias") for part in (query, key, value)])
        attended = self.node(
            "MultiHeadAttention",
            self.project(query_tokens, query),
            self.project(hidden, key),
            self.project(hidden, value),
            self.constant(biases),
            domain=FUSED,
            num_heads=self.settings.heads,
        )
        attended = self.add_and_norm(attended, query_tokens, f"{name}.attention.output")
        widened = self.node(
            "BiasGelu",
            self.project(attended, f"{name}.intermediate.dense"),
            self.weight(f"{name}.intermediate.dense.bias"),
            domain=FUSED,
        )
        return self.add_and_norm(widened, attended, f"{name}.output")


def build_graph(settings: Settings, weights: Weights) -> bytes:
    build = _Encoder(settings, weights)
    hidden = build.node(
        "LayerNormalization",
        build.input("tokens", np.float32),
        *build.norm_weights("embeddings"),
        epsilon=settings.epsilon,
    )
    for index in range(settings.layers):
        first_token_only = settings.pooling == "cls" and index == settings.layers - 1
        hidden = build.layer(hidden, f"encoder.layer.{index}", first_token_only)
    reduction = "ReduceMax" if settings.pooling == "max" else "ReduceMean"
    return build.serialise([build.node(reduction, hidden, axes=[1], keepdims=0)])
