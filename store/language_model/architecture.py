"""Reads the shape of a Llama-style model from its settings."""

from dataclasses import dataclass
from pathlib import Path

from store.encoders.checkpoint import read_json
from store.errors import StoreError

_MODEL_TYPES = ("llama", "granite", "granitemoehybrid")
# Settings that the graph has no code for. Each must be absent, or off.
_UNSUPPORTED = ("attention_bias", "mlp_bias", "rope_scaling", "num_local_experts", "auto_map")


@dataclass(frozen=True)
class Architecture:
    layers: int
    heads: int
    key_heads: int
    head_size: int
    epsilon: float
    rope_theta: float
    has_tied_embeddings: bool
    # Granite scales these four values. For other models the factors change nothing.
    attention_scale: float
    embedding_scale: float
    residual_scale: float
    logit_divisor: float


def read_architecture(name: str, folder: Path) -> Architecture:
    """Needs only config.json, so it can refuse a model before its weights are fetched."""
    config = read_json(folder / "config.json")
    if not config:
        raise StoreError(f"'{name}' is no model: it has no config.json.")
    rope = config.get("rope_parameters") or config
    if (
        config.get("model_type") not in _MODEL_TYPES
        or any(map(config.get, _UNSUPPORTED))
        or set(config.get("layer_types") or ()) - {"attention", "full_attention"}
        or config.get("position_embedding_type", "rope") != "rope"
        or rope.get("rope_type", "default") != "default"
    ):
        raise StoreError(
            f"'{name}' is not a plain Llama or Granite model, so the store cannot run it.",
            "Serve it with a program such as Ollama, and use --namer openai:MODEL.",
        )
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    return Architecture(
        layers=config["num_hidden_layers"],
        heads=heads,
        key_heads=config.get("num_key_value_heads", heads),
        head_size=head_size,
        epsilon=config["rms_norm_eps"],
        rope_theta=rope.get("rope_theta", 10_000),
        has_tied_embeddings=config.get("tie_word_embeddings", False),
        attention_scale=config.get("attention_multiplier", head_size**-0.5),
        embedding_scale=config.get("embedding_multiplier", 1),
        residual_scale=config.get("residual_multiplier", 1),
        logit_divisor=config.get("logits_scaling", 1),
    )
