"""The bag of words of a collection, a topic or a filter."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from sqlalchemy import select

from store.db.collections import Collection
from store.db.filters import Filter
from store.db.tables import documents
from store.db.transaction import Transaction
from store.text.words import words
from store.words.results import DocumentWords, WordCount


def matrix(
    transaction: Transaction,
    collection: Collection,
    chosen: Filter,
    keep_stop_words: bool,
) -> Iterator[DocumentWords]:
    """Yields the word counts of each document that passes the filters."""
    query = select(*documents.c["id", "text"]).where(chosen.condition(transaction, collection))
    rows = transaction.stream(query.order_by(documents.c.seq))
    for row in rows:
        tokens = words(collection.preparation.lines(row["text"]), keep_stop_words=keep_stop_words)
        yield DocumentWords(row["id"], dict(sorted(Counter(tokens).items())))


def frequencies(rows: Iterable[Mapping[str, int]]) -> list[WordCount]:
    """Adds up the documents' word counts, and returns them with the most frequent word first."""
    counts: Counter[str] = Counter()
    documents: Counter[str] = Counter()
    for row in rows:
        counts.update(row)
        documents.update(row.keys())
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return [WordCount(word, count, documents[word]) for word, count in ranked]
