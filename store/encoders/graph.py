"""Builds an ONNX Runtime graph of a BERT or XLM-R encoder from its weights.

The input is a batch of equally long token embeddings, so there is no padding and no mask.
"""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from store.encoders.checkpoint import Settings, Weights
from store.support.arrays import Array

_FUSED = "com.microsoft"  # the domain of ONNX Runtime's fused operators


class _Builder:
    def __init__(self, settings: Settings, weights: Weights) -> None:
        self.settings, self.weights = settings, weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, value: Array) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(value), name))
        return name

    def weight(self, name: str) -> str:
        return self.constant(self.weights.get(name).T)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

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
            domain=_FUSED,
            num_heads=self.settings.heads,
        )
        attended = self.add_and_norm(attended, query_tokens, f"{name}.attention.output")
        widened = self.node(
            "BiasGelu",
            self.project(attended, f"{name}.intermediate.dense"),
            self.weight(f"{name}.intermediate.dense.bias"),
            domain=_FUSED,
        )
        return self.add_and_norm(widened, attended, f"{name}.output")


def build_graph(settings: Settings, weights: Weights) -> bytes:
    build = _Builder(settings, weights)
    hidden = build.node(
        "LayerNormalization", "tokens", *build.norm_weights("embeddings"), epsilon=settings.epsilon
    )
    for index in range(settings.layers):
        first_token_only = settings.pooling == "cls" and index == settings.layers - 1
        hidden = build.layer(hidden, f"encoder.layer.{index}", first_token_only)
    reduction = "ReduceMax" if settings.pooling == "max" else "ReduceMean"
    pooled = build.node(reduction, hidden, axes=[1], keepdims=0)
    shape: list[str | int] = ["texts", "length", settings.width]
    graph = helper.make_graph(
        build.nodes,
        "encoder",
        [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(pooled, TensorProto.FLOAT, ["texts", settings.width])],
        build.constants,
    )
    operators = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
    return bytes(
        helper.make_model(graph, opset_imports=operators, ir_version=9).SerializeToString()
    )
