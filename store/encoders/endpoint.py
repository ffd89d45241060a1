"""An OpenAI-compatible embeddings endpoint."""

import hashlib
import http.client
import json
import os
import re
import time
import urllib.error
import urllib.request
import zlib
from collections.abc import Sequence
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from store.encoders.whole_text import combine_windows
from store.errors import StoreError, UsageError
from store.progress import Progress
from store.support.arrays import Array, spans, unit

_BATCH = 64
_ATTEMPTS = 6
_LONGEST_WAIT = 600
_RETRIED = (408, 429, 500, 502, 503, 504)
_WINDOW_BYTES = 1500  # about 400 tokens in any script; servers cut longer input without a word


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *arguments: Any) -> None:
        """A redirect would carry the key to another host."""


class EndpointEncoder:
    state = None

    def __init__(self, model: str, progress: Progress) -> None:
        # No default address: text must never go to a service that the user did not name.
        base = os.environ.get("OPENAI_BASE_URL", "")
        if not model or not re.match(r"https?://[^@]+$", base):
            raise UsageError(
                "--model openai:NAME needs a name, and OPENAI_BASE_URL set to the server, such as "
                "http://localhost:11434/v1.",
                "A key goes in OPENAI_API_KEY.",
            )
        self._model, self._progress = model, progress
        self._url = base.rstrip("/") + "/embeddings"
        self._key = "".join(os.environ.get("OPENAI_API_KEY", "").split())
        self.fingerprint = hashlib.sha256(f"openai:{model}".encode()).hexdigest()

    def encode(self, texts: Sequence[str], *, queries: bool = False) -> Array:
        parts = [_windows(text) for text in texts]
        windows = [window for part in parts for window in part]
        embedded = np.concatenate([self._embed(windows[s]) for s in spans(len(windows), _BATCH)])
        by_text = np.split(embedded, np.cumsum([len(part) for part in parts])[:-1])
        return np.array(
            [
                rows[0] if len(rows) == 1 else combine_windows(rows, _word_numbers(text))
                for text, rows in zip(texts, by_text, strict=True)
            ]
        )

    def _embed(self, texts: list[str]) -> Array:
        answer = self._post({"model": self._model, "input": texts, "encoding_format": "float"})
        try:
            by_index = {item["index"]: item["embedding"] for item in json.loads(answer)["data"]}
            vectors = np.array([by_index[index] for index in range(len(texts))], np.float32)
        except (KeyError, TypeError, ValueError):
            raise self._failure("did not answer with one embedding per text") from None
        if vectors.ndim != 2 or not np.isfinite(vectors).all() or not vectors.any(axis=1).all():
            raise self._failure("answered with empty or invalid vectors")
        return unit(vectors)

    def _post(self, body: dict[str, Any]) -> bytes:
        request = urllib.request.Request(self._url, json.dumps(body).encode())
        request.add_header("Content-Type", "application/json")
        if self._key:
            request.add_header("Authorization", f"Bearer {self._key}")
        for attempt in range(1, _ATTEMPTS + 1):
            wait = 2.0**attempt / 8
            try:
                with urllib.request.build_opener(_NoRedirect).open(
                    request, timeout=300
                ) as response:
                    return bytes(response.read())
            except urllib.error.HTTPError as error:
                problem = f"answered {error.code}"
                if error.code not in (401, 403):  # those quote parts of the key
                    problem += ": " + " ".join(error.read(2000).decode(errors="replace").split())
                wait = max(wait, _seconds(error.headers.get("Retry-After", "")))
                if error.code not in _RETRIED or wait > _LONGEST_WAIT:
                    break
            except (OSError, http.client.HTTPException) as error:
                problem = f"cannot be reached ({getattr(error, 'reason', error)})"
            if attempt < _ATTEMPTS:
                self._progress.message(f"The embedding server is not ready; waiting {wait:.1f} s.")
                time.sleep(wait)
        raise self._failure(problem)

    def _failure(self, problem: str) -> StoreError:
        problem = problem.replace(self._key, "***") if self._key else problem
        return StoreError(
            f"The embedding server at {urlsplit(self._url).netloc} {problem[:300]}.",
            "Check OPENAI_BASE_URL, OPENAI_API_KEY and the model's name.",
            # What follows the colon is the server's own answer, which may repeat the documents.
            for_log=f"The embedding server {problem.partition(':')[0]}.",
        )


def _seconds(retry_after: str) -> float:
    try:
        if retry_after[:1].isdigit():
            return float(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except ValueError:
        return 0


def _windows(text: str) -> list[str]:
    count = -(-len(text.encode()) // _WINDOW_BYTES)
    return [
        text[len(text) * part // count : len(text) * (part + 1) // count] for part in range(count)
    ]


def _word_numbers(text: str) -> Array:
    return np.array([0, *(zlib.crc32(word.encode()) for word in re.findall(r"[a-z]+|\S", text))])
