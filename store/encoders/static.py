"""Model2Vec's static models: a table of token vectors, with no network to run."""

from collections.abc import Sequence

import numpy as np

from store.encoders import hub
from store.encoders.options import ModelOptions
from store.encoders.whole_text import seeded_vector
from store.errors import StoreError, missing_extra
from store.progress import Progress
from store.support.arrays import Array, unit


class StaticEncoder:
    state = None
    reads_whole_texts = True

    def __init__(self, name: str, options: ModelOptions, progress: Progress) -> None:
        self._options = options
        try:
            from model2vec import StaticModel
        except ImportError:
            raise missing_extra("A Model2Vec model", "model2vec") from None
        folder = hub.model_folder(name, progress)
        try:
            self._model = StaticModel.from_pretrained(folder, force_download=False)
        except Exception as error:  # its loader passes on the errors of three libraries
            raise StoreError(f"'{name}' is not a Model2Vec model ({error}).") from error
        self.fingerprint = hub.fingerprint(
            [folder / "model.safetensors", folder / "tokenizer.json"]
        )

    def encode(self, texts: Sequence[str], *, queries: bool = False) -> Array:
        prefix = self._options.prefix(queries=queries) or ""
        vectors = self._model.encode([prefix + text for text in texts], max_length=None)
        vectors = unit(np.asarray(vectors, np.float32))
        for index in np.flatnonzero(~vectors.any(axis=1)).tolist():
            vectors[index] = seeded_vector(texts[index], vectors.shape[1])
        return vectors
