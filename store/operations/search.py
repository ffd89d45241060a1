"""`search` and `neighbours`: cosine queries in SQL."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from store.context import Context
from store.db import collections, vectors
from store.db.collections import Collection
from store.db.filters import Filter, field_sql
from store.db.transaction import Row, Transaction
from store.encoders import models
from store.errors import StoreError, UsageError, require_positive, require_threshold
from store.results import Match
from store.text.preparation import is_blank
from store.text.search_terms import search_terms
from store.text.storable import storable

_HYBRID_CANDIDATES = 100
_MOST_QUERY_TERMS = 64
_COMMON = 2000  # documents; a term in more than these adds no candidates
_TEXT_WEIGHT = 0.5


@dataclass(frozen=True)
class Query:
    k: int
    threshold: float | None
    show: Sequence[str]
    exact: bool
    chosen: Filter

    def __post_init__(self) -> None:
        require_positive("-k", self.k)
        require_threshold(self.threshold)


def search(context: Context, text: str, query: Query, *, hybrid: bool) -> list[Match]:
    text = storable(text)[0]
    if is_blank(text):
        raise UsageError("Give some text to search for.")
    with context.reading() as (transaction, collection):
        finder = _Finder(transaction, collection, query)
        vector = models.embed_texts(context, collection, [text], queries=True)[0]
        if not vector.any():
            raise StoreError(
                f"{collection.model} knows none of these words. Try others, or `store reembed`."
            )
        target = vectors.to_text(vector)
        return _matches(
            finder.hybrid(target, text) if hybrid else finder.nearest(target, query.k), query
        )


def neighbours(context: Context, document_id: str, query: Query) -> list[Match]:
    with context.reading() as (transaction, collection):
        own = collections.require_document(transaction, collection, document_id)
        if own["vector_id"] is None:
            raise StoreError(
                f"The document '{document_id}' has no vector, so it has no neighbours."
            )
        target = transaction.value(
            "select embedding::text from locate(%(name)s, %(id)s)",
            name=collection.name,
            id=document_id,
        )
        return _matches(
            _Finder(transaction, collection, query, own["seq"]).nearest(target, query.k), query
        )


def _matches(rows: list[Row], query: Query) -> list[Match]:
    return [
        Match(
            row["id"],
            row["similarity"],
            row["text"],
            {key: row[f"shown{n}"] for n, key in enumerate(query.show)},
        )
        for row in rows
        if query.threshold is None or row["similarity"] >= query.threshold
    ]


class _Finder:
    def __init__(
        self, transaction: Transaction, collection: Collection, query: Query, other_than: int = 0
    ) -> None:
        self._transaction, self._query = transaction, query
        self._condition, self._values = query.chosen.sql(transaction, collection)
        self._condition += f" and d.seq <> {other_than} and d.vector_id is not null"
        self._shown = "".join(
            f", {field_sql(transaction, collection, key)} as shown{n}"
            for n, key in enumerate(query.show)
        )

    def nearest(self, target: str, k: int) -> list[Row]:
        # With a threshold the question is "is there a duplicate?", and an index could miss it.
        if not (self._query.exact or self._query.chosen or self._query.threshold):
            candidates = "(select nearest_vectors(%(c)s, %(target)s::vector, %(wanted)s))::bigint[]"
            rows = self._scored(
                f"d.vector_id = any({candidates})", target, k, wanted=min(k, 10**9) + 1
            )
            if len(rows) == k:
                return rows
        return self._scored("true", target, k)

    def _scored(self, among: str, target: str, k: int | None, **values: Any) -> list[Row]:
        return self._transaction.rows(
            f"""select d.seq, d.id, best.similarity, d.text {self._shown}
                from (select d.seq, 1 - (v.embedding <=> %(target)s::vector) as similarity
                      from document_rows d join vectors v using (collection_id, vector_id)
                      where {self._condition} and {among}
                      order by 2 desc, 1 limit %(k)s) best
                join document_rows d on (d.collection_id, d.seq) = (%(c)s, best.seq)
                order by best.similarity desc, d.seq""",
            target=target,
            k=k,
            **self._values,
            **values,
        )

    def hybrid(self, target: str, text: str) -> list[Row]:
        """Similarity plus full-text rank. Fusing by position alone would bury a rare code's one hit."""
        wanted = max(self._query.k, _HYBRID_CANDIDATES)
        ranks = self._text_ranks(search_terms(text)[:_MOST_QUERY_TERMS])
        by_text = sorted(ranks, key=lambda seq: (-ranks[seq], seq))[:wanted]
        rows = self.nearest(target, wanted) + self._scored(
            "d.seq = any(%(seqs)s::bigint[])", target, None, seqs=by_text
        )
        distinct = {
            row["seq"]: row for row in rows if row["similarity"] >= (self._query.threshold or -1)
        }
        fused = sorted(
            distinct.values(),
            key=lambda row: -row["similarity"] - _TEXT_WEIGHT * ranks.get(row["seq"], 0),
        )
        return fused[: self._query.k]

    def _text_ranks(self, terms: list[str]) -> dict[int, float]:
        """Each document's share of the query's terms, weighted by rarity, which ts_rank ignores."""
        total = self._transaction.value(
            "select count(*) from document_rows where collection_id = %(c)s", **self._values
        )
        ranks: dict[int, float] = defaultdict(float)
        whole = 0.0
        for term in terms:
            seqs = self._transaction.column(
                f"select seq from document_rows d where {self._condition} "
                f"and terms @@ %(term)s::tsquery limit {_COMMON}",
                term=f"'{term}'",
                **self._values,
            )
            if 0 < len(seqs) < _COMMON:
                # A code is meant exactly, where a word has synonyms.
                weight = math.log1p(total / len(seqs)) ** 2 * (
                    3 if any(map(str.isdigit, term)) else 1
                )
                whole += weight
                for seq in seqs:
                    ranks[seq] += weight
        return {seq: rank / whole for seq, rank in ranks.items()}
