"""Chooses the one sentence that describes a topic."""

import re
from collections.abc import Sequence

from store.text.folding import fold
from store.text.masking import EVERY_KIND, mask
from store.text.words import words

_BREAK = re.compile(r"\n|(?<=[.!?।])\s+|(?<=[。！？])")
_PREFERRED_LENGTHS = range(20, 161)  # enough to say something, and short enough for a slide
_MAX_LENGTH = 200


def typical_sentence(label: str, texts: Sequence[str], written: Sequence[str]) -> tuple[int, str]:
    """Returns the position of a text and its sentence that best fits `label`, with details masked.

    `texts` are prepared, the most typical first. `written` has each as it was given.
    """
    label_stems = {word[:5] for word in words(fold(label).lower())}
    best = (-float("inf"), 0, "")
    for text_index, (text, given) in enumerate(zip(texts, written, strict=True)):
        masked = mask(given, EVERY_KIND)
        lowered = fold(masked).lower()
        sentences = [part.strip(" .,:;-–") for part in _BREAK.split(mask(text, EVERY_KIND))]
        for sentence_index, sentence in enumerate(filter(None, sentences[:4])):
            # A sentence that lost a link or markup is not in the text as it was written.
            start = lowered.find(sentence) if len(lowered) == len(masked) else -1
            sentence_stems = {word[:5] for word in words(sentence)}
            score = (
                2 * len(label_stems & sentence_stems) / max(1, len(label_stems))
                + min(len(sentence_stems), 4) / 4
                + (len(sentence) in _PREFERRED_LENGTHS)
                + 2 * (start >= 0)
                - 2 * ("[" in sentence)
                - ("#" in sentence)
                - 0.3 * sentence_index
                - 0.08 * text_index
            )
            if score > best[0]:
                end = start + len(sentence)
                shown = (
                    masked[start : end + masked.startswith(".", end)] if start >= 0 else sentence
                )
                best = score, text_index, " ".join(shown.split())
    _, text_index, sentence = best
    if len(sentence) > _MAX_LENGTH:
        sentence = f"{sentence[:_MAX_LENGTH].rsplit(' ', 1)[0]}…"
    return text_index, sentence
