"""`search` and `neighbours`: cosine queries in SQL."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pgvector.sqlalchemy import VECTOR
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Double,
    and_,
    cast,
    func,
    literal,
    select,
    true,
)
from sqlalchemy.dialects.postgresql import TSQUERY

from store.context import Context
from store.db import collections, documents, tables
from store.db.collections import Collection
from store.db.fields import resolve
from store.db.filters import Filter
from store.db.transaction import Row, Transaction, is_among
from store.errors import StoreError, UsageError, require_positive, require_threshold
from store.search.results import Match
from store.support.arrays import Array
from store.text.folding import is_blank
from store.text.passages import as_written
from store.text.search_terms import search_terms
from store.text.storable import storable

_DOCUMENT, _VECTOR, _PASSAGE = tables.documents.c, tables.vectors.c, tables.passages.c
_WITH_PASSAGES = tables.documents.join(
    tables.passages, tables.same(tables.documents, tables.passages, "vector_id")
)
_HYBRID_CANDIDATES = 100  # from each ranking; one below that would not reach the fused top
_MAX_QUERY_TERMS = 64  # each term costs a query
_COMMON = 2000  # documents; a term in more than these adds no candidates
_TEXT_WEIGHT = 0.5  # about the gap in cosine between an unrelated text and a copy
_CODE_WEIGHT = 3  # a code is meant exactly, where a word has synonyms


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
    text, seen = _checked(context, text, query)
    target = _known(context.embed(seen, [text], queries=True)[0], seen)
    with context.reading() as (transaction, collection):
        seen.require_same_model(collection)
        rows = Finder(transaction, collection, query).search(
            transaction, target, text if hybrid else None
        )
    return _matches(rows, query)


def search_all(context: Context, text: str, query: Query) -> list[Match]:
    """Returns every document that is about the text, the clearest first. One whose id is the text leads them.

    The whole collection decides what is about it, so a filter only removes rows.
    """
    from store.search.algorithms.relevance import fit_subject
    from store.search.subjects import StoredPile, embed_wordings

    text, seen = _checked(context, text, query)
    context.encoder_of(seen)
    embedded = embed_wordings(context, seen, [text])
    with context.snapshot() as (snapshot, collection):
        seen.require_same_model(collection)
        pile = StoredPile(context, snapshot, collection)
        if not len(pile.ids):
            return []
        scores = fit_subject(pile, [text], embedded)[1]
        found = dict(zip(pile.ids[scores >= 0].tolist(), scores[scores >= 0].tolist(), strict=True))
        finder, target = Finder(snapshot, collection, query), _known(embedded[0], seen)
        rows = finder.among(snapshot, target, np.array(list(found), np.int64), text.strip())
    rows.sort(
        key=lambda row: (row["id"] != text.strip(), -found.get(row["vector_id"], 0), row["seq"])
    )
    return _matches([row for row in rows if row["similarity"] >= (query.threshold or -1)], query)


def _checked(context: Context, text: str, query: Query) -> tuple[str, Collection]:
    text = storable(text)[0]
    if is_blank(text):
        raise UsageError("Give some text to search for.")
    with context.reading() as (transaction, collection):
        query.chosen.condition(
            transaction, collection
        )  # a wrong filter fails before the model loads
    return text, collection


def _known(target: Array, collection: Collection) -> Array:
    if not target.any():
        raise StoreError(
            f"{collection.model} knows none of these words.", "Try others, or `store reembed`."
        )
    return target


def neighbours(context: Context, document_id: str, query: Query) -> list[Match]:
    with context.reading() as (transaction, collection):
        document = documents.require(transaction, collection, document_id)
        if document["vector_id"] is None:
            raise StoreError(
                f"The document '{document_id}' has no vector, so it has no neighbours."
            )
        target = transaction.value(
            select(_VECTOR.embedding).where(
                collection.owns(tables.vectors), _VECTOR.vector_id == document["vector_id"]
            )
        )
        finder = Finder(transaction, collection, query, document["seq"])
        return _matches(finder.nearest(transaction, target, query.k, query.threshold), query)


def _matches(rows: list[Row], query: Query) -> list[Match]:
    return [
        Match(
            row["id"],
            row["similarity"],
            row["text"],
            {key: row[f"shown{n}"] for n, key in enumerate(query.show)},
            as_written(row["passage"], row["text"], row["position"])
            if "passage" in row
            else row["text"],
        )
        for row in rows
    ]


class Finder:
    """Finds the documents that are nearest to a vector and pass a query's filters."""

    def __init__(
        self,
        transaction: Transaction,
        collection: Collection,
        query: Query,
        other_than: int = 0,
        *,
        characters: int | None = None,
    ) -> None:
        """`other_than` is the `seq` of a document to leave out. `characters` limits the length of returned texts."""
        self._collection, self._query = collection, query
        self._text = (
            _DOCUMENT.text
            if characters is None
            else func.left(_DOCUMENT.text, characters).label("text")
        )
        self._condition = and_(
            query.chosen.condition(transaction, collection),
            _DOCUMENT.seq != other_than,
            _DOCUMENT.vector_id.is_not(None),
        )
        self._shown = [
            resolve(transaction, collection, key).value.label(f"shown{n}")
            for n, key in enumerate(query.show)
        ]

    def nearest(
        self, transaction: Transaction, target: Array, k: int, threshold: float | None = None
    ) -> list[Row]:
        """Returns the `k` nearest documents. With a threshold, only those that reach it, and none is missed."""
        ids = None
        if self._collection.index_table and not self._query.exact:
            ids = transaction.value(
                select(
                    func.nearest_vectors(
                        self._collection.id,
                        cast(target, VECTOR),
                        min(k, 10**9),
                        bool(self._query.chosen),
                        cast(threshold, Double),
                    )
                )
            )
        rows = []
        if ids is not None:
            among = is_among(_DOCUMENT.vector_id, np.array(ids, np.int64))
            rows = self._scored(transaction, among, target, k)
        if ids is None or (threshold is None and len(rows) < k):
            rows = self._scored(transaction, true(), target, k, are_few=ids is not None)
        return [row for row in rows if threshold is None or row["similarity"] >= threshold]

    def among(
        self, transaction: Transaction, target: Array, vector_ids: Array, or_id: str
    ) -> list[Row]:
        """Returns the documents that have these vectors or this id, each with its best passage."""
        is_wanted = is_among(_DOCUMENT.vector_id, vector_ids) | (_DOCUMENT.id == or_id)
        rows = {row["seq"]: row for row in self._scored(transaction, is_wanted, target, None)}
        self._add_best_passages(transaction, target, rows)
        return list(rows.values())

    def with_terms(
        self, transaction: Transaction, target: Array, terms: Sequence[str], k: int
    ) -> list[Row]:
        """Returns the `k` documents that have the most of these terms. An earlier term counts for a little more."""
        # The sum keeps the planner from reading the collection's whole key for each term.
        seqs = transaction.column(
            """select seq from unnest(%(terms)s::text[]) with ordinality wanted (term, place), lateral (
                   select seq from (
                       select seq from document_rows
                       where collection_id + 0 = %(c)s and terms @@ quote_literal(term)::tsquery offset 0
                   ) matching limit %(common)s) d
               group by seq order by sum(1.0 / (place + 10)) desc, seq limit %(k)s""",
            c=self._collection.id,
            terms=list(terms),
            common=_COMMON,
            k=k,
        )
        return self._scored(
            transaction, is_among(_DOCUMENT.seq, np.array(seqs, np.int64)), target, None
        )

    def _scored(
        self,
        transaction: Transaction,
        among: ColumnElement[bool],
        target: Array,
        k: int | None,
        *,
        are_few: bool = False,
    ) -> list[Row]:
        """Returns the `k` most similar documents, or all if `k` is None, that pass the filters and `among`.

        The planner cannot tell how many pass a test of metadata, and would read every vector. With `are_few`,
        it looks up only theirs.
        """
        similarity = 1 - _VECTOR.embedding.cosine_distance(target)
        has_vector = tables.same(tables.documents, tables.vectors, "vector_id")
        if are_few:
            similarity = select(similarity).where(has_vector).scalar_subquery()
        similarity = similarity.label("similarity")
        best = (
            select(_DOCUMENT.seq, similarity)
            .select_from(
                tables.documents if are_few else tables.documents.join(tables.vectors, has_vector)
            )
            .where(self._condition, among)
            .order_by(similarity.desc(), _DOCUMENT.seq)
            .limit(literal(k, BigInteger))
            .subquery()
        )
        return transaction.rows(
            select(
                *_DOCUMENT["seq", "id", "vector_id"], self._text, best.c.similarity, *self._shown
            )
            .join(best, best.c.seq == _DOCUMENT.seq)
            .where(self._collection.owns(tables.documents))
            .order_by(best.c.similarity.desc(), _DOCUMENT.seq)
        )

    def search(self, transaction: Transaction, target: Array, words: str | None) -> list[Row]:
        """Returns the best documents, each scored by its whole text or its best passage, whichever is closer.

        With `words`, the full-text score is added to the similarity. Fusing the two by rank instead would
        bury the only hit for a rare code.
        """
        query = self._query
        wanted = query.k if words is None else max(query.k, _HYBRID_CANDIDATES)
        ranks = (
            self._text_ranks(transaction, search_terms(words)[:_MAX_QUERY_TERMS]) if words else {}
        )
        nearest = self.nearest(transaction, target, wanted, query.threshold)
        rows = {row["seq"]: row for row in nearest}
        by_passage = self._nearest_by_passage(transaction, target, wanted)
        by_text = sorted(ranks, key=lambda seq: (-ranks[seq], seq))[:wanted]
        if others := {*by_passage, *by_text} - rows.keys():
            among = is_among(_DOCUMENT.seq, np.array(sorted(others)))
            rows |= {row["seq"]: row for row in self._scored(transaction, among, target, None)}
        if by_passage:
            self._add_best_passages(transaction, target, rows)
        reached = (row for row in rows.values() if row["similarity"] >= (query.threshold or -1))
        fused = sorted(
            reached,
            key=lambda row: (
                -row["similarity"] - _TEXT_WEIGHT * ranks.get(row["seq"], 0),
                row["seq"],
            ),
        )
        return fused[: query.k]

    def _nearest_by_passage(self, transaction: Transaction, target: Array, k: int) -> list[int]:
        closest = func.min(_PASSAGE.embedding.cosine_distance(target))
        query = (
            select(_DOCUMENT.seq)
            .select_from(_WITH_PASSAGES)
            .where(self._condition)
            .group_by(_DOCUMENT.seq)
        )
        return transaction.column(
            query.order_by(closest, _DOCUMENT.seq).limit(literal(k, BigInteger))
        )

    def _add_best_passages(
        self, transaction: Transaction, target: Array, rows: dict[int, Row]
    ) -> None:
        seqs = np.array(list(rows), np.int64)
        distance = _PASSAGE.embedding.cosine_distance(target)
        scored = (
            select(
                _DOCUMENT.seq,
                (1 - distance).label("similarity"),
                _PASSAGE.text.label("passage"),
                cast(_PASSAGE.number / func.count().over(partition_by=_DOCUMENT.seq), Double).label(
                    "position"
                ),
                func.row_number()
                .over(partition_by=_DOCUMENT.seq, order_by=[distance, _PASSAGE.number])
                .label("rank"),
            )
            .select_from(_WITH_PASSAGES)
            .where(self._collection.owns(tables.documents), is_among(_DOCUMENT.seq, seqs))
            .subquery()
        )
        for best in transaction.rows(select(scored).where(scored.c.rank == 1)):
            row = rows[best["seq"]]
            row |= best | {"similarity": max(row["similarity"], best["similarity"])}

    def _text_ranks(self, transaction: Transaction, terms: list[str]) -> dict[int, float]:
        """Returns each document's share of the query's terms, by `seq`.

        Terms are weighted by IDF, which ts_rank ignores.
        """
        total = collections.count(transaction, self._collection, tables.documents)
        ranks: dict[int, float] = defaultdict(float)
        total_weight = 0.0
        for term in terms:
            has_term = _DOCUMENT.terms.bool_op("@@")(cast(f"'{term}'", TSQUERY))
            seqs = transaction.column(
                select(_DOCUMENT.seq).where(self._condition, has_term).limit(_COMMON)
            )
            if 0 < len(seqs) < _COMMON:
                weight = math.log1p(total / len(seqs)) ** 2
                weight *= _CODE_WEIGHT if any(map(str.isdigit, term)) else 1
                total_weight += weight
                for seq in seqs:
                    ranks[seq] += weight
        return {seq: rank / total_weight for seq, rank in ranks.items()}
