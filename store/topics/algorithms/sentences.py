"""Chooses the one sentence that describes a topic."""

import re
from collections.abc import Sequence

from store.text.masking import EVERY_KIND, mask
from store.text.words import words

_BREAK = re.compile(r"\n|(?<=[.!?।])\s+|(?<=[。！？])")
_CHARACTERS = range(20, 161)  # enough to say something, and short enough for a slide
_LONGEST = 200


def typical_sentence(label: str, texts: Sequence[str], written: Sequence[str]) -> tuple[int, str]:
    """A sentence of these texts, with personal details masked, and the position of its text.

    `texts` are prepared, the most typical first. `written` has each as it was given.
    """
    wanted = {word[:5] for word in words(label.lower())}
    best = (-float("inf"), 0, "")
    for at, (text, given) in enumerate(zip(texts, written, strict=True)):
        masked = mask(given, EVERY_KIND)
        lowered = masked.lower()
        sentences = [part.strip(" .,:;-–") for part in _BREAK.split(mask(text, EVERY_KIND))]
        for place, sentence in enumerate(filter(None, sentences[:4])):
            # A sentence that lost a link or markup is not in the text as it was written.
            start = lowered.find(sentence) if len(lowered) == len(masked) else -1
            said = {word[:5] for word in words(sentence)}
            score = (
                2 * len(wanted & said) / max(1, len(wanted))
                + min(len(said), 4) / 4
                + (len(sentence) in _CHARACTERS)
                + 2 * (start >= 0)
                - 2 * ("[" in sentence)
                - ("#" in sentence)
                - 0.3 * place
                - 0.08 * at
            )
            if score > best[0]:
                end = start + len(sentence)
                shown = (
                    masked[start : end + masked.startswith(".", end)] if start >= 0 else sentence
                )
                best = score, at, " ".join(shown.split())
    _, at, sentence = best
    return at, sentence if len(
        sentence
    ) <= _LONGEST else f"{sentence[:_LONGEST].rsplit(' ', 1)[0]}…"
