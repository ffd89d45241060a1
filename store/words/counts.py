"""The bag of words of a collection, a topic or a filter."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched

from sqlalchemy import select

from store.db.collections import Collection
from store.db.filters import Filter
from store.db.tables import documents
from store.db.transaction import Row, Transaction
from store.support.workers import in_processes
from store.text.preparation import Preparation
from store.text.words import words
from store.words.results import DocumentWords, WordCount

_BATCH = 1000  # documents
_BATCHES_ALONE = 15  # about as long as processes take to start, and then to catch up


def matrix(
    transaction: Transaction,
    collection: Collection,
    chosen: Filter,
    keep_stop_words: bool,
) -> Iterator[DocumentWords]:
    """Yields the word counts of each document that passes the filters."""
    query = select(*documents.c["id", "text"]).where(chosen.condition(transaction, collection))
    rows = transaction.stream(query.order_by(documents.c.seq))
    split = (collection.preparation, keep_stop_words)
    for counted in in_processes(_count, split, batched(rows, _BATCH), alone=_BATCHES_ALONE):
        yield from (DocumentWords(*document) for document in counted)


def _count(
    split: tuple[Preparation, bool], rows: Sequence[Row]
) -> list[tuple[str, dict[str, int]]]:
    preparation, keep_stop_words = split
    tokens = (
        words(preparation.lines(row["text"]), keep_stop_words=keep_stop_words) for row in rows
    )
    return [
        (row["id"], dict(sorted(Counter(found).items())))
        for row, found in zip(rows, tokens, strict=True)
    ]


def frequencies(rows: Iterable[Mapping[str, int]]) -> list[WordCount]:
    """Adds up the documents' word counts, and returns them with the most frequent word first."""
    counts: Counter[str] = Counter()
    documents: Counter[str] = Counter()
    for row in rows:
        counts.update(row)
        documents.update(row.keys())
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return [WordCount(word, count, documents[word]) for word, count in ranked]
