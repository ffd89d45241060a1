"""Tags and likely duplicates, with published labels standing in for the person."""

import statistics
import time

import numpy as np

from benchmarks.bench import DEBIAN, Bench, empty, forget, say
from benchmarks.passages import HADOOP
from benchmarks.raw_piles import TWEETS, korean_reviews
from store import Store

_REASONS = {
    "Lost Luggage": "lost luggage",
    "Late Flight": "late flight",
    "Cancelled Flight": "cancelled flight",
}
_ANSWERS, _AT_A_TIME = 50, 5


def tags(bench: Bench) -> None:
    intents = sorted({row["label"] for row in bench.rows("banking77_test.csv")})[::8]
    for file, descriptions in (
        (TWEETS, _REASONS),
        ("banking77_test.csv", {intent: intent.replace("_", " ") for intent in intents}),
    ):
        store, scores = bench.collection(file), []
        for label, description in descriptions.items():
            truth = {document.id for document in store.documents(where=f"metadata.label={label}")}
            asked: set[str] = set()
            tag = store.tag("measured", like=description, ask=_AT_A_TIME)
            first, first_size = _f1(store, truth, asked), tag.size
            while len(asked) < _ANSWERS:
                ids = {question.id for question in tag.questions}
                tag = store.tag(
                    "measured", include=list(ids & truth), exclude=list(ids - truth), ask=_AT_A_TIME
                )
                asked |= ids
            scores.append((first, _f1(store, truth, asked)))
            say(
                f"{label}: {len(truth)} documents",
                f"F1 {first:.2f} with {first_size}, then {scores[-1][1]:.2f} with {tag.size} ({tag.low} to {tag.high})",
            )
            store.drop_tag("measured")
        say(f"Mean on {file}", "F1 {:.3f}, then {:.3f}".format(*np.mean(scores, axis=0)))


def _f1(store: Store, truth: set[str], asked: set[str]) -> float:
    found = {document.id for document in store.documents(tag="measured")} - asked
    return 2 * len(found & truth) / (len(found) + len(truth - asked))


def answer_speed(bench: Bench) -> None:
    store = Store(collection="reviews20000")
    store.ingest(korean_reviews(bench)[:20_000])
    tag, seconds = store.tag("measured", like="배우들의 연기", ask=1), []
    for number in range(20):
        started, ids = time.perf_counter(), [tag.questions[0].id]
        tag = store.tag("measured", include=ids[: number % 2], exclude=ids[number % 2 :], ask=1)
        seconds.append(time.perf_counter() - started)
    store.drop_tag("measured")
    say(
        "One answer at 20,000 documents",
        f"median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s",
    )


def likely(bench: Bench) -> None:
    store = bench.collection(HADOOP)
    forget(store, "likely_rows")
    marked = {frozenset(row.values()) for row in bench.rows("hadoop_duplicates.csv")}
    store.likely_duplicates()
    stored = store.sql(
        "select document_id, original_id from store.likely_duplicates where collection = %s order by score desc",
        [store.collection],
    )
    pairs = list(map(frozenset, stored.rows))
    say(
        "Hadoop: the marked original in the top five",
        f"{len(marked & set(map(frozenset, stored.rows)))} of {len(marked)}",
    )
    say("Marked pairs among the best 500", len(marked & set(pairs[:500])))

    rows = bench.rows("pairs_ko_question_test.csv")
    store = empty("questions")
    store.ingest(
        {"id": text, "text": text}
        for text in dict.fromkeys(row[side] for side in ("text_a", "text_b") for row in rows)
    )
    store.likely_duplicates()
    marked = {
        frozenset((row["text_a"], row["text_b"]))
        for row in rows
        if row["label"] == "1" and row["text_a"] != row["text_b"]
    }
    by_cosine = """select d.id, o.id from store.document_rows d join store.vectors v using (collection_id, vector_id),
                   lateral (select id, embedding <=> v.embedding as distance
                            from store.document_rows join store.vectors using (collection_id, vector_id)
                            where collection_id = d.collection_id and seq < d.seq order by 2 limit 5) o
                   where d.collection_id = (select collection_id from store.collections where name = 'questions')
                   order by distance"""
    by_score = """select document_id, original_id from store.likely_duplicates
                  where collection = 'questions' order by score desc"""
    for name, query in (("cosine", by_cosine), ("--likely", by_score)):
        pairs = list(map(frozenset, store.sql(query).rows))
        best = len(marked & set(pairs[: len(marked)]))
        say(
            f"Korean, {name}: of {len(marked)} pairs, in the top five and among as many best",
            f"{len(marked & set(pairs))}, {best}",
        )


def likely_growth(bench: Bench) -> None:
    rows = bench.embedded_rows(DEBIAN)
    for size in (15_000, 30_000, 60_000):
        store = empty("likely")
        store.ingest(rows[:size], vector="v")
        for name, more in (
            (f"{size:,} documents", []),
            ("  after 100 more", rows[size : size + 100]),
        ):
            if more:
                store.ingest(more, vector="v")
            started = time.perf_counter()
            store.likely_duplicates(10)
            say(name, f"{time.perf_counter() - started:.1f} s")
