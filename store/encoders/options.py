"""What a collection records about its model, besides the name."""

import hashlib
import re
from dataclasses import dataclass

# Prefixes that a model's card requires and its files do not state, for queries and for documents.
# E5's card asks for "query: " on both sides wherever texts are compared with each other.
_CARD_PREFIXES = {
    re.compile(r"(?:^|[/:-])e5-(?:small|base|large)(?!.*instruct)", re.I): ("query: ", "query: ")
}


@dataclass(frozen=True)
class ModelOptions:
    # None means the prefix that the model's own files state.
    query_prefix: str | None = None
    document_prefix: str | None = None
    # The vector of a fixed text, for a model whose weights cannot be seen.
    probe: list[float] | None = None
    # How many times a different model was found under the same name.
    generation: int = 0

    @classmethod
    def for_new_model(
        cls, name: str, query_prefix: str | None, document_prefix: str | None
    ) -> ModelOptions:
        query, document = next(
            (pair for known, pair in _CARD_PREFIXES.items() if known.search(name)), (None, None)
        )
        return cls(
            query if query_prefix is None else query_prefix,
            document if document_prefix is None else document_prefix,
        )

    def prefix(self, *, queries: bool) -> str | None:
        return self.query_prefix if queries else self.document_prefix

    def fingerprint(self, of_encoder: str) -> str:
        """Returns the collection's fingerprint: the encoder's, combined with the options that change stored vectors."""
        if self.document_prefix is None and not self.generation:
            return of_encoder
        return hashlib.sha256(
            repr((of_encoder, self.document_prefix, self.generation)).encode()
        ).hexdigest()
