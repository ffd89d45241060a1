"""Builds the ONNX graph of a Llama-style model, with 8-bit weights.

It takes some tokens' embeddings, their positions, and a mask that says which cached tokens each of
them sees. It adds them to the cache, and gives the logits that follow the `wanted` ones.
"""

import numpy as np

from store.encoders.checkpoint import Weights
from store.encoders.onnx_graph import FUSED, GraphBuilder
from store.language_model.architecture import Architecture
from store.support.arrays import Array

CONTEXT = 3072  # tokens that the cache holds
EMBEDDINGS = "model.embed_tokens.weight"
_BLOCK = 128  # weights that share a scale


class _Decoder(GraphBuilder):
    def __init__(self, architecture: Architecture, weights: Weights) -> None:
        super().__init__()
        self._shape, self._weights = architecture, weights
        size = architecture.head_size
        angles = np.outer(
            np.arange(CONTEXT), architecture.rope_theta ** (-np.arange(0, size, 2) / size)
        )
        self._rotations = [
            self.constant(turn(angles).astype(np.float32)) for turn in (np.cos, np.sin)
        ]

    def project(self, value: str, matrix: Array) -> str:
        """Multiplies in 8-bit integers, with a scale for each block of the weights and of the input."""
        outputs, inputs = matrix.shape
        block = int(np.gcd(inputs, _BLOCK))
        blocks = matrix.reshape(outputs, -1, block)
        scales = np.maximum(np.abs(blocks).max(axis=2, keepdims=True) / 127, 1e-12)
        return self.node(
            "MatMulNBits",
            value,
            self.constant((np.rint(blocks / scales) + 128).astype(np.uint8)),
            self.constant(scales.ravel()),
            domain=FUSED,
            K=inputs,
            N=outputs,
            bits=8,
            block_size=block,
            accuracy_level=4,
        )

    def norm(self, value: str, name: str) -> str:
        weight = self.constant(self._weights.get(f"{name}.weight"))
        return self.node("SimplifiedLayerNormalization", value, weight, epsilon=self._shape.epsilon)

    def attention(self, hidden: str, layer: int) -> str:
        shape, name = self._shape, f"model.layers.{layer}"
        packed = np.vstack(
            [self._weights.get(f"{name}.self_attn.{part}_proj.weight") for part in "qkv"]
        )
        attended, *_ = self.node_with_outputs(
            [f"attended{layer}", *(f"new_{cache}" for cache in cache_names(layer))],
            "GroupQueryAttention",
            self.project(self.norm(hidden, f"{name}.input_layernorm"), packed),
            "",  # the keys and values are packed with the queries
            "",
            *(self.input(cache, np.float32) for cache in cache_names(layer)),
            "last_index",
            "length",
            *self._rotations,
            "positions",
            "mask",
            domain=FUSED,
            num_heads=shape.heads,
            kv_num_heads=shape.key_heads,
            scale=shape.attention_scale,
            do_rotary=1,
        )
        output = self._weights.get(f"{name}.self_attn.o_proj.weight") * shape.residual_scale
        return self.node("Add", hidden, self.project(attended, output))

    def feed_forward(self, hidden: str, layer: int) -> str:
        name, get = f"model.layers.{layer}", self._weights.get
        if f"{name}.mlp.up_proj.weight" in self._weights:
            gate, up, down = (
                get(f"{name}.mlp.{part}_proj.weight") for part in ("gate", "up", "down")
            )
        else:
            gate, up = np.split(get(f"{name}.shared_mlp.input_linear.weight"), 2)
            down = get(f"{name}.shared_mlp.output_linear.weight")
        normed = self.norm(hidden, f"{name}.post_attention_layernorm")
        gated = self.node("QuickGelu", self.project(normed, gate), domain=FUSED, alpha=1.0)  # SiLU
        product = self.node("Mul", gated, self.project(normed, up))
        return self.node("Add", hidden, self.project(product, down * self._shape.residual_scale))


def cache_names(layer: int) -> tuple[str, str]:
    return f"keys{layer}", f"values{layer}"


def build_graph(architecture: Architecture, weights: Weights) -> bytes:
    build = _Decoder(architecture, weights)
    hidden = build.input("tokens", np.float32)
    build.input("mask", np.float32)
    for name in ("positions", "wanted"):
        build.input(name, np.int64)
    for name in ("last_index", "length"):
        build.input(name, np.int32)
    layers = range(architecture.layers)
    for layer in layers:
        hidden = build.feed_forward(build.attention(hidden, layer), layer)
    hidden = build.norm(build.node("Gather", hidden, "wanted", axis=1), "model.norm")
    head = weights.get(EMBEDDINGS if architecture.has_tied_embeddings else "lm_head.weight")
    logits = build.node("LogSoftmax", build.project(hidden, head / architecture.logit_divisor))
    return build.serialise(
        [logits, *(f"new_{name}" for layer in layers for name in cache_names(layer))]
    )
