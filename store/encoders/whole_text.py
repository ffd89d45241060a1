"""Makes vectors for texts that a model cannot tell apart by itself: very long ones, and all-unknown ones."""

import hashlib
import re
import zlib
from collections.abc import Sequence

import numpy as np

from store.support.arrays import Array, unit


def seeded_vector(text: str, width: int) -> Array:
    """Returns a pseudo-random unit vector that depends only on the text."""
    # Bits of a hash rather than a random generator, whose stream may change between releases.
    digest = hashlib.shake_256(text.encode()).digest(width)
    return unit(np.frombuffer(digest, np.uint8).astype(np.float32) - 127.5)


def combine_windows(windows: Array, tokens: Array) -> Array:
    """Combines the unit vectors of a text's windows into one unit vector.

    A normalised mean drifts towards the model's average, where all long texts look alike.
    So the length that averaging lost is filled with a signature of the text's own wording.
    """
    mean = windows.mean(axis=0)
    direction = unit(mean)
    signature = _bigram_signature(tokens, len(mean))
    signature = unit(signature - (signature @ direction) * direction)
    return unit(mean + np.sqrt(max(0.0, 1 - mean @ mean)) * signature)


def _bigram_signature(tokens: Array, width: int) -> Array:
    ids = tokens.astype(np.uint64)
    mixed = np.unique((ids[:-1] << np.uint64(32)) | ids[1:])
    for multiplier in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(multiplier)
    buckets = ((mixed >> np.uint64(24)) % np.uint64(width)).astype(np.int64)
    signs = 1.0 - 2.0 * (mixed >> np.uint64(63))
    return np.bincount(buckets, signs, width).astype(np.float32)


def combine_by_text(texts: Sequence[str], windows: Sequence[Array]) -> Array:
    """Combines each text's window vectors into one, for models whose token ids are not available."""
    return np.array(
        [
            rows[0] if len(rows) == 1 else combine_windows(rows, _word_numbers(text))
            for text, rows in zip(texts, windows, strict=True)
        ]
    )


def _word_numbers(text: str) -> Array:
    return np.array([0, *(zlib.crc32(word.encode()) for word in re.findall(r"[a-z]+|\S", text))])
