"""Search inside long documents, and what cleaning does to the tweets and bug reports."""

import time

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score

from benchmarks.bench import Bench, documents, empty, say
from store.encoders.models import Encoder
from store.encoders.whole_text import combine_by_text
from store.support.arrays import Array
from store.text.passages import is_long, split_passages
from store.text.preparation import Preparation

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


def passage_lengths(bench: Bench) -> None:
    """The even queries choose the length. `search_long_documents` reports on the odd ones."""
    texts, queries = joined_reports(bench)
    rules, context = Preparation().with_boilerplate_of(texts), empty("long")._context
    encoder = context.new_encoder(context.default_model)
    asked = encoder.encode([rules.prepare(summary) for summary, _ in queries[::2]], queries=True)
    right = [number for _, number in queries[::2]]
    for length in (40, 60, 90, 120):
        parts = [split_passages(rules.prepare(text), length) for text in texts]
        rate = _hit_rate(encoder, parts, asked, right)
        say(f"Passages of {length} words", f"{rate:.1%} first, {sum(map(len, parts)):,} vectors")

    # The passages' mean stands for a long text in duplicates and topics, so it must stay good too.
    rows = bench.rows(HADOOP)
    rules = Preparation().with_boilerplate_of(row["Description"] for row in rows)
    reports = [(rules.prepare(row["Summary"]), rules.prepare(row["Description"])) for row in rows]
    reports = [(summary, text) for summary, text in reports if is_long(text) and len(text) < 8000]
    asked = encoder.encode([summary for summary, _ in reports], queries=True)
    texts = [text for _, text in reports]
    for length in (40, 60, 120):
        whole = combine_by_text(
            texts, [encoder.encode(split_passages(text, length)) for text in texts]
        )
        rate = np.mean((asked @ whole.T).argmax(axis=1) == np.arange(len(texts)))
        say(f"{len(texts)} long reports by the mean of {length}-word passages", f"{rate:.1%} first")


def _hit_rate(encoder: Encoder, parts: list[list[str]], asked: Array, right: list[int]) -> float:
    """How often the best of all passages is in the right document."""
    owners = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    embedded = encoder.encode([part for own in parts for part in own])
    return float(np.mean(owners[(asked @ embedded.T).argmax(axis=1)] == right))


def search_long_documents(bench: Bench) -> None:
    texts, queries = joined_reports(bench)
    summaries, right = map(list, zip(*queries[1::2], strict=True))
    store = empty("long")
    started = time.perf_counter()
    store.ingest({"id": number, "text": text} for number, text in enumerate(texts))
    say(f"Ingesting {len(texts)} documents", f"{time.perf_counter() - started:.1f} s")
    found = np.array([int(store.search(summary, 1)[0].id) for summary in summaries])
    say(
        f"store search finds the right one first, of {len(right):,}",
        f"{np.mean(found == right):.1%}",
    )

    context = store._context
    collection = context.current()
    asked = context.embed(collection, summaries, queries=True)
    by_whole = (asked @ documents(store)[2].T).argmax(axis=1)
    say("By the whole document's vector", f"{np.mean(by_whole == right):.1%}")
    for name, prepare in (("raw", str.lower), ("cleaned", collection.preparation.prepare)):
        parts = [
            [
                " ".join(words[at : at + _BASELINE_WORDS])
                for at in range(0, len(words), _BASELINE_WORDS)
            ]
            for words in (prepare(text).split() for text in texts)
        ]
        rate = _hit_rate(context.encoder_of(collection), parts, asked, right)
        say(f"Brute force over {_BASELINE_WORDS}-word passages, {name}", f"{rate:.1%}")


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
