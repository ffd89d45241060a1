"""Converts cell values to text, JSON and vectors, without changing what was typed."""

import json
import math
import re
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np

from store.readers.options import DEEPEST_NESTING, WIDEST_VECTOR
from store.support.arrays import Array
from store.text.storable import storable

# A JSON number as it was spelled. A float would turn 1.10 into 1.1, and round long ones.
Number = msgspec.Raw
_UTF8_AS_LATIN = re.compile("[\xc2-\xf4][^\0-\x7f]")


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    if isinstance(value, Number):
        return bytes(value).decode()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # a data frame stores integers as floats if any value is missing
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    plain = JsonCleaner().clean(value)
    if plain is None or isinstance(plain, str):
        return plain or ""
    return msgspec.json.encode(plain).decode()


class JsonCleaner:
    """Makes values that jsonb accepts, and counts the characters that it had to replace."""

    def __init__(self) -> None:
        self.replaced = self.repaired = 0
        # Whether to undo UTF-8 that was encoded twice, as in Messenger's exports.
        self.repairs_encoding = False

    def text(self, text: str) -> str:
        if self.repairs_encoding and not text.isascii() and _UTF8_AS_LATIN.search(text):
            from ftfy import fix_encoding

            # Only a value that is garbled throughout is mended, since a bug report may quote garbled words.
            mended = fix_encoding(text, decode_inconsistent_utf8=False, fix_c1_controls=False)
            text, self.repaired = mended, self.repaired + (mended != text)
        text, count = storable(text)
        self.replaced += count
        return text

    def encode(self, values: Mapping[str, Any]) -> str:
        return msgspec.json.encode(self.clean(values), order="sorted").decode() if values else "{}"

    def clean(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if value is None or isinstance(value, int):
            return value
        if depth > DEEPEST_NESTING:
            raise ValueError(f"nested more than {DEEPEST_NESTING} deep")
        if isinstance(value, Mapping):
            return {self.text(str(key)): self.clean(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.clean(item, depth + 1) for item in value]
        if isinstance(value, np.generic | np.ndarray):
            return self.clean(value.tolist(), depth)
        if isinstance(value, float | Decimal | Number):
            return _number(as_text(value) if isinstance(value, Number) else str(value))
        if isinstance(value, date | time):
            return value.isoformat()
        return _text_or_hex(value) if isinstance(value, bytes) else self.text(str(value))


def _text_or_hex(value: bytes) -> str:
    """Returns bytes as text if they are UTF-8 without binary control characters, and otherwise in hexadecimal.

    Impala and older Hive write Parquet strings without marking them as text.
    """
    with suppress(UnicodeDecodeError):
        if not re.search(rb"[\0-\x08\x0e-\x1a]", value):
            return value.decode()
    return value.hex()


def _number(spelling: str) -> Number | str | None:
    """Returns a number for jsonb: None for NaN, and a string if it is infinite or too long to store."""
    if math.isnan(float(spelling)):
        return None
    exponent = spelling.lower().partition("e")[2]
    fits = math.isfinite(float(spelling)) and len(spelling) < 1000 and len(exponent) <= 4
    return Number(spelling) if fits else spelling


def as_vector(value: Any) -> Array:
    """Returns a float32 vector from a list, or from a cell's text such as "[1, 2]", "{1,2}" or "1 2"."""
    if isinstance(value, str):
        value = value.strip("[]{}() \t\r\n").replace(",", " ").split()
    if isinstance(value, bytes | bytearray | memoryview | Mapping | Set):
        # Iterating over these can give numbers, but not the vector's.
        raise ValueError(f"its vector is of the type {type(value).__name__}, not a list of numbers")
    is_numeric = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind == "f"
    try:
        with np.errstate(all="ignore"):
            vector = np.asarray(value if is_numeric else list(map(float, value)), np.float32)
    except TypeError, ValueError, OverflowError:
        raise ValueError("its vector is missing, or is not a flat list of numbers") from None
    if not 0 < len(vector) <= WIDEST_VECTOR:
        raise ValueError(
            f"its vector has {len(vector):,} numbers; pgvector stores 1 to {WIDEST_VECTOR:,}"
        )
    if _have_cosines(vector):
        return vector
    if not np.isfinite(vector).all():
        raise ValueError("its vector has NaN or infinity")
    if not vector.any():
        raise ValueError("its vector is all zeros, which has no direction")
    raise ValueError("its vector is too short or too long for a cosine in float32")


def as_matrix(values: Sequence[Any], width: int) -> Array | None:
    """Returns a column of arrays as one, or None unless `as_vector` would accept each of them."""
    if not all(
        isinstance(value, np.ndarray) and value.shape == (width,) and value.dtype.kind == "f"
        for value in values
    ):
        return None
    with np.errstate(all="ignore"):
        matrix = np.array(values, np.float32)
    return matrix if _have_cosines(matrix) else None


def _have_cosines(vectors: Array) -> bool:
    squared_lengths = np.einsum("...i,...i->...", vectors, vectors)
    return bool(squared_lengths.min() > 1e-30 and squared_lengths.max() < 1e30)


def parse_json(text: str | bytes) -> Any:
    return json.loads(text, parse_float=Number)
