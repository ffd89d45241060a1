"""Turns texts into a model's token ids.

Loading a multilingual vocabulary takes longer than all the rest of a search. A Unigram model only ever chooses
among the pieces that occur in a word, so for a few texts just those are looked up, in a sorted copy on disk.
"""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer
from tokenizers.models import Unigram

from store.support.arrays import Array
from store.support.files import replacing

_MAX_LOOKUP_CHARACTERS = 60_000  # for more text, loading the whole vocabulary is as quick


def _load(file: Path) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # "</s>" typed in a ticket is text, not a separator
    return tokenizer


def save_for_lookup(file: Path, stem: Path) -> None:
    """Writes what `Tokens` needs of a tokenizer.json, in files whose names start with `stem`."""
    whole, described = _load(file), json.loads(file.read_bytes())
    model = described["model"]
    summary = {
        "ends": whole.encode("").ids,
        "unknown": [whole.token_to_id(token) for token in ("<unk>", "[UNK]")],
    }
    if (
        model.get("type") == "Unigram"
        and model.get("unk_id") is not None
        and not model.get("byte_fallback")
        and described.get("normalizer")
        and described.get("pre_tokenizer")
        and all(token["special"] for token in described["added_tokens"])
    ):
        pieces, scores = map(np.array, zip(*model["vocab"], strict=True))
        order = np.argsort(pieces, kind="stable")
        for name, values in {"pieces": pieces[order], "ids": order, "scores": scores}.items():
            with (
                replacing(stem.with_suffix(f".{name}.npy")) as partial,
                partial.open("wb") as output,
            ):
                np.save(output, values)
        # Two pieces that every lookup needs: the unknown token, and the piece with the lowest score, from
        # which the unknown token's score is derived.
        summary["always"] = np.argsort(order)[[model["unk_id"], scores.argmin()]].tolist()
        # A tokenizer without a vocabulary, which loads at once and still normalises and splits into words.
        summary["splitter"] = described | {
            "model": model | {"vocab": [["", 0.0]], "unk_id": 0},
            "added_tokens": [],
        }
    with replacing(stem.with_suffix(".tokens.json")) as partial:
        partial.write_text(json.dumps(summary))


class Tokens:
    def __init__(self, file: Path, stem: Path) -> None:
        self._file, self._stem = file, stem
        self._summary = json.loads(stem.with_suffix(".tokens.json").read_text())
        self.first, self.last = self._summary["ends"]
        self._unknown = set(self._summary["unknown"])

    @cached_property
    def whole(self) -> Tokenizer:
        return _load(self._file)

    @cached_property
    def _splitter(self) -> Tokenizer:
        return Tokenizer.from_str(json.dumps(self._summary["splitter"]))

    @cached_property
    def _sorted_copy(self) -> list[Array]:
        files = (self._stem.with_suffix(f".{name}.npy") for name in ("pieces", "ids", "scores"))
        return [np.asarray(np.load(file, mmap_mode="r")) for file in files]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Returns each text's token ids, without the special first and last token."""
        if (
            "splitter" in self._summary
            and "whole" not in vars(self)  # the full tokenizer has not been loaded yet
            and sum(map(len, texts)) <= _MAX_LOOKUP_CHARACTERS
        ):
            return self._look_up(texts)
        return [
            encoding.ids
            for encoding in self.whole.encode_batch_fast(list(texts), add_special_tokens=False)
        ]

    def _look_up(self, texts: Sequence[str]) -> list[list[int]]:
        """Tokenises with a small Unigram model that has only the pieces that occur in these texts."""
        pieces, ids, scores = self._sorted_copy
        normalise, split = (
            self._splitter.normalizer.normalize_str,
            self._splitter.pre_tokenizer.pre_tokenize_str,
        )
        words_per_text = [[word for word, _ in split(normalise(text))] for text in texts]
        words = {word for text_words in words_per_text for word in text_words}
        max_piece_length = pieces.itemsize // 4  # NumPy stores four bytes for each character
        substrings = {
            word[start:end]
            for word in words
            for start in range(len(word))
            for end in range(start + 1, min(len(word), start + max_piece_length) + 1)
        }
        wanted = np.array(list(substrings), pieces.dtype)
        positions = np.searchsorted(pieces, wanted, "right") - 1
        always = self._summary["always"]
        positions = np.union1d(positions[pieces[positions] == wanted], always)
        piece_ids = ids[positions].tolist()
        model = Unigram(
            list(zip(pieces[positions].tolist(), scores[piece_ids].tolist(), strict=True)),
            positions.tolist().index(always[0]),
            False,
        )
        ids_of_word = {
            word: [piece_ids[token.id] for token in model.tokenize(word)] for word in words
        }
        return [
            [id_ for word in text_words for id_ in ids_of_word[word]]
            for text_words in words_per_text
        ]

    def is_readable(self, ids: list[int]) -> bool:
        """False if there are no tokens, or if some are unknown and the known ones have no letter or digit."""
        if self._unknown.isdisjoint(ids):
            return bool(ids)
        known = self.whole.decode([token for token in ids if token not in self._unknown])
        return any(character.isalnum() for character in known)
