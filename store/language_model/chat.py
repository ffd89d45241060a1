"""A chat model that gives several short answers to a conversation."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from store.encoders import hub
from store.encoders.checkpoint import Weights, read_json
from store.errors import StoreError
from store.language_model.architecture import Architecture, read_architecture
from store.language_model.graph import CONTEXT, build_graph
from store.language_model.network import Network
from store.progress import Progress
from store.support.arrays import top_columns
from store.support.files import replacing
from store.support.paths import cache_home

_GRAPH_VERSION = 1
_MAX_BYTES = 3_600_000_000  # of 16-bit weights; at 8 bits they must fit ONNX's limit of 2 GB


@dataclass(frozen=True)
class Answer:
    text: str
    log_probability: float


class ChatModel:
    def __init__(self, name: str, progress: Progress) -> None:
        """`name` is a model on the hub, or an absolute folder."""
        folder = hub.model_folder(name, progress, lambda partial: read_architecture(name, partial))
        architecture = read_architecture(name, folder)
        try:
            weights_file = folder / "model.safetensors"
            if weights_file.stat().st_size > _MAX_BYTES:
                raise ValueError("its weights are over 3.6 GB")
            weights = Weights(weights_file)
            self._network = Network(
                _graph_file(weights_file, architecture, weights), architecture, weights
            )
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self._settings = read_json(folder / "tokenizer_config.json")
            template = folder / "chat_template.jinja"
            self._template = ImmutableSandboxedEnvironment(
                trim_blocks=True, lstrip_blocks=True
            ).from_string(
                template.read_text("utf-8")
                if template.exists()
                else self._settings["chat_template"]
            )
            self._end_tokens = set(
                np.ravel(read_json(folder / "generation_config.json")["eos_token_id"]).tolist()
            )
            # A small model would rather list the words that it was given than sum them up.
            self._list_tokens = [
                id_ for token, id_ in self._tokenizer.get_vocab().items() if "," in token
            ]
        except Exception as error:  # each of these libraries has its own errors
            raise StoreError(
                f"The language model '{name}' cannot be loaded ({error!r:.200})."
            ) from error

    def answers(
        self, conversation: Sequence[Mapping[str, str]], count: int, max_tokens: int
    ) -> list[Answer]:
        """Up to `count` answers of one line without commas, by beam search, the likeliest first."""
        prompt = self._prompt(conversation)
        if len(prompt) + count * max_tokens > CONTEXT:
            return []
        predicted = self._network.read(prompt)
        beams: list[list[int]] = [[]]
        paths: list[list[int]] = [[]]
        scores, finished = np.zeros(1, np.float32), list[Answer]()
        for _ in range(max_tokens):
            predicted[:, self._list_tokens] = -np.inf
            totals = (scores[:, None] + predicted).ravel()
            unfinished = []
            for index in top_columns(totals[None], count - len(finished))[0].tolist():
                beam, token = divmod(index, predicted.shape[1])
                if token in self._end_tokens or "\n" in self._tokenizer.decode([token]):
                    text = self._tokenizer.decode([*beams[beam], token]).partition("\n")[0]
                    finished.append(Answer(text.strip(), float(totals[index])))
                else:
                    unfinished.append((beam, token, totals[index]))
            if not unfinished:
                break
            parents, tokens, best = zip(*unfinished, strict=True)
            beams, scores = [[*beams[beam], token] for beam, token, _ in unfinished], np.array(best)
            paths, predicted = self._network.extend([paths[beam] for beam in parents], tokens)
        return sorted(finished, key=lambda answer: -answer.log_probability)

    def log_probabilities(
        self, conversation: Sequence[Mapping[str, str]], answers: Sequence[str]
    ) -> list[float]:
        """How likely each of these is as the whole answer."""
        prompt = self._prompt(conversation)
        encoded = [
            self._tokenizer.encode(answer, add_special_tokens=False).ids for answer in answers
        ]
        if len(prompt) + sum(map(len, encoded)) > CONTEXT:
            return [0.0] * len(answers)
        (first,) = self._network.read(prompt)
        return [
            float(
                first[tokens[0]]
                + after[np.arange(len(tokens) - 1), tokens[1:]].sum()
                + np.logaddexp.reduce(after[-1, list(self._end_tokens)])
            )
            for tokens, after in zip(encoded, self._network.follow(encoded), strict=True)
        ]

    def _prompt(self, conversation: Sequence[Mapping[str, str]]) -> list[int]:
        # A text must not end its turn by spelling one of the model's control tokens, which all start with "<".
        messages = [{**turn, "content": turn["content"].replace("<", "‹")} for turn in conversation]
        named_tokens = {
            key: value for key, value in self._settings.items() if key.endswith("_token")
        }
        text = self._template.render(messages=messages, add_generation_prompt=True, **named_tokens)
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)


def _graph_file(weights_file: Path, architecture: Architecture, weights: Weights) -> Path:
    """Builds the graph once for each version of the weights."""
    stamp = (
        _GRAPH_VERSION,
        architecture,
        weights_file,
        weights_file.stat().st_size,
        weights_file.stat().st_mtime_ns,
    )
    graph = (
        cache_home() / "models" / f"{hashlib.sha256(repr(stamp).encode()).hexdigest()[:32]}.onnx"
    )
    if not graph.exists():
        graph.parent.mkdir(parents=True, exist_ok=True)
        with replacing(graph) as partial:
            partial.write_bytes(build_graph(architecture, weights))
    return graph
