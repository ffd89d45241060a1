"""Reads a sentence-transformers folder: its settings and its weights."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from store.errors import StoreError
from store.support.arrays import Array

_POOLING_FLAGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
_BESIDE_MODULES = ("1_Pooling", "sentence_bert_config.json", "config_sentence_transformers.json")
_STORED_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


@dataclass(frozen=True)
class Settings:
    layers: int
    heads: int
    width: int
    epsilon: float
    first_position: int
    # The maximum length of the input, in tokens.
    longest: int
    pooling: str
    query_prefix: str
    document_prefix: str


def unsupported(name: str, what: str) -> StoreError:
    return StoreError(
        f"The model '{name}' {what}, so the built-in runner cannot run it exactly.",
        f"Use --model sentence-transformers:{name}, after `pip install '.[sentence-transformers]'`.",
    )


def read_settings(name: str, folder: Path) -> Settings:
    """Reads a model's settings, and raises StoreError if the built-in runner cannot run it.

    It needs only the small JSON files, so a model can be refused before its weights are downloaded.
    """
    refuse = partial(unsupported, name)
    config = read_json(folder / "config.json")
    architecture = config.get("model_type", "unknown")
    if architecture not in ("bert", "xlm-roberta"):
        raise refuse(f"has the architecture '{architecture}'")
    for key, supported in (("hidden_act", "gelu"), ("position_embedding_type", "absolute")):
        if config.get(key, supported) != supported:
            raise refuse(f"has {key} '{config[key]}'")
    if "auto_map" in config:
        raise refuse("brings code of its own")
    # A plain transformer has none of these files, and is pooled by the mean. If any of them exists,
    # modules.json must exist too.
    if not (folder / "modules.json").exists() and any(
        (folder / part).exists() for part in _BESIDE_MODULES
    ):
        raise StoreError(
            f"The files of the model '{name}' are incomplete: modules.json is missing from {folder}.",
            "Fetch the model again.",
        )

    pooling = "mean"
    for module in read_json(folder / "modules.json"):
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            pooling = _pooling(read_json(folder / module["path"] / "config.json"))
        elif kind not in ("Transformer", "Normalize"):
            raise refuse(f"has a {kind} module")
    if not pooling:
        raise StoreError(
            f"The files of the model '{name}' are incomplete: its pooling is missing.",
            "Fetch the model again.",
        )
    if pooling not in _POOLING_FLAGS.values():
        raise refuse(f"pools by '{pooling}'")

    first_position = config.get("pad_token_id", 1) + 1 if architecture == "xlm-roberta" else 0
    positions = config["max_position_embeddings"] - first_position
    stated = read_json(folder / "sentence_bert_config.json").get("max_seq_length")
    stated = stated or read_json(folder / "tokenizer_config.json").get("model_max_length")
    usage = read_json(folder / "config_sentence_transformers.json")
    prompts = usage.get("prompts") or {}
    default = prompts.get(usage.get("default_prompt_name"), "")
    return Settings(
        layers=config["num_hidden_layers"],
        heads=config["num_attention_heads"],
        width=config["hidden_size"],
        epsilon=config.get("layer_norm_eps", 1e-12),
        first_position=first_position,
        longest=int(min(stated or positions, positions)),
        pooling=pooling,
        query_prefix=prompts.get("query") or default,
        document_prefix=prompts.get("document") or prompts.get("passage") or default,
    )


def _pooling(config: dict[str, Any]) -> str:
    modes = config.get("pooling_mode") or [
        key.removeprefix("pooling_mode_")
        for key, on in config.items()
        if key.startswith("pooling_mode_") and on
    ]
    modes = [modes] if isinstance(modes, str) else modes
    if not config.get("include_prompt", True):
        modes.append("without the prompt")
    return " ".join(_POOLING_FLAGS.get(mode, mode) for mode in modes)


class Weights:
    """A safetensors file. It is memory-mapped, because a query needs only a few rows of the vocabulary."""

    def __init__(self, path: Path) -> None:
        self._bytes = np.asarray(np.memmap(path, dtype=np.uint8, mode="r"))
        self._start = 8 + int(self._bytes[:8].view("<u8")[0])
        header = json.loads(self._bytes[8 : self._start].tobytes())
        self._tensors = {
            name.removeprefix("bert.").removeprefix("roberta."): entry
            for name, entry in header.items()
        }

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def get(self, name: str, rows: Array | slice = slice(None)) -> Array:
        entry = self._tensors[name]
        begin, end = (self._start + offset for offset in entry["data_offsets"])
        stored = self._bytes[begin:end].view(_STORED_TYPES[entry["dtype"]])
        values: Array = stored.reshape(entry["shape"])[rows]
        if entry["dtype"] == "BF16":  # the upper half of a float32
            return (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32)
