"""Search inside long documents, and what cleaning does to the tweets and bug reports."""

import time

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score

from benchmarks.bench import Bench, empty, say

HADOOP = "hadoop_jira_export.csv"
_REPORTS_PER_DOCUMENT = 8
_BASELINE_WORDS = 170


def joined_reports(bench: Bench) -> tuple[list[str], list[tuple[str, int]]]:
    """The descriptions in eights, and each summary with the number of its document."""
    reports = [row for row in bench.rows(HADOOP) if row["Description"].strip()]
    starts = range(0, len(reports), _REPORTS_PER_DOCUMENT)
    texts = [
        "\n\n".join(row["Description"] for row in reports[at : at + _REPORTS_PER_DOCUMENT])
        for at in starts
    ]
    return texts, [(row["Summary"], at // _REPORTS_PER_DOCUMENT) for at, row in enumerate(reports)]


def search_long_documents(bench: Bench) -> None:
    texts, queries = joined_reports(bench)
    store = empty("long")
    started = time.perf_counter()
    store.ingest({"id": number, "text": text} for number, text in enumerate(texts))
    say(f"Ingesting {len(texts)} documents", f"{time.perf_counter() - started:.1f} s")
    # The even queries are for choosing the passage length, so the odd ones are reported.
    queries = queries[1::2]
    right = np.array([number for _, number in queries])
    found = np.array([int(store.search(summary, 1)[0].id) for summary, _ in queries])

    context = store._context
    collection = context.current()
    asked = context.embed(collection, [summary for summary, _ in queries], queries=True)
    whole = np.array(
        [
            row[0]
            for row in store.sql(
                "select embedding::real[] from store.documents where collection = 'long' order by id::int"
            ).rows
        ]
    )
    say(
        "First by the whole document's vector",
        f"{np.mean((asked @ whole.T).argmax(axis=1) == right):.1%}",
    )
    say(
        f"store search finds the right one first, of {len(queries):,}",
        f"{np.mean(found == right):.1%}",
    )
    for name, prepare in (("raw", str), ("cleaned", collection.preparation.prepare)):
        split = [prepare(text).split() for text in texts]
        parts = [
            (number, " ".join(words[at : at + _BASELINE_WORDS]))
            for number, words in enumerate(split)
            for at in range(0, len(words), _BASELINE_WORDS)
        ]
        embedded = context.encoder_of(collection).encode([part.lower() for _, part in parts])
        best = np.array([number for number, _ in parts])[(asked @ embedded.T).argmax(axis=1)]
        say(
            f"Brute force over {_BASELINE_WORDS}-word passages, {name}",
            f"{np.mean(best == right):.1%}",
        )


def cleaning(bench: Bench) -> None:
    for no_clean in (False, True):
        name = "--no-clean" if no_clean else "cleaned"
        tweets = empty("tweets")
        tweets.run(bench.data / "airline_tweets.csv", no_clean=no_clean)
        documents = tweets.documents()
        topics = [document.topic_id or 0 for document in documents]
        for key in ("airline", "label"):
            score = adjusted_mutual_info_score(
                [document.metadata[key] for document in documents], topics
            )
            say(f"Tweets, {name}: AMI of the topics with the {key}", f"{score:.3f}")
        reports = empty("reports")
        reports.ingest(bench.data / HADOOP, no_clean=no_clean)
        marked = [(row["id_a"], row["id_b"]) for row in bench.rows("hadoop_duplicates.csv")]
        near = sum(
            any(
                other in {m.id for m in reports.neighbours(one, 5)}
                for one, other in (pair, pair[::-1])
            )
            for pair in marked
        )
        say(f"Hadoop, {name}: marked pairs among five neighbours", f"{near} of {len(marked)}")
        say(f"Hadoop, {name}: pairs at 0.95", sum(1 for _ in reports.pairs()))
