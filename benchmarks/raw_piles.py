"""Topics, names and trends on raw tweets, reviews and bug reports."""

import json
import random
from collections import Counter
from datetime import date, timedelta
from typing import Any

import numpy as np

from benchmarks.bench import Bench, documents, empty, forget_topics, say
from benchmarks.topics import topics_by_id
from store import Store
from store.support.arrays import unit

TWEETS = "airline_tweets.csv"
_JUDGED = 20
_SHOWN = 5


def korean_reviews(bench: Bench) -> list[dict[str, str]]:
    reviews = bench.rows("nsmc_ko_reviews.csv.gz")
    random.Random(0).shuffle(reviews)
    return reviews


def _piles(bench: Bench) -> dict[str, Store]:
    piles = {
        "tweets": bench.collection(TWEETS),
        "hadoop": bench.collection("hadoop_jira_export.csv"),
    }
    reviews = korean_reviews(bench)
    for size in (2000, 20_000):
        piles[f"reviews{size}"] = Store(collection=f"reviews{size}")
        piles[f"reviews{size}"].ingest(reviews[:size])
    return piles


def specific_topics(bench: Bench) -> None:
    """Also writes, for each pile, a blind test of its names and the answers to it."""
    for name, store in _piles(bench).items():
        forget_topics(store)
        result = store.cluster()
        themes = len({topic.theme_id for topic in result.topics})
        say(
            name,
            f"{len(result.topics)} topics in {themes} themes, "
            f"the largest {result.topics[0].size / result.documents:.1%}, "
            f"{result.without_topic / result.documents:.1%} left out",
        )
        if name == "tweets":
            pairs = Counter((d.topic_id, d.metadata["label"]) for d in store.documents())
            commonest = {
                topic: max(n for (own, _), n in pairs.items() if own == topic) for topic, _ in pairs
            }
            within = sum(commonest.values()) - commonest.get(None, 0)
            say(
                "  Purity of the topics",
                f"{within / (result.documents - result.without_topic):.3f}",
            )
            say(
                "  With those left out as one more",
                f"{sum(commonest.values()) / result.documents:.3f}",
            )
        questions, answers = _blind_test(store)
        for part, content in (("questions", questions), ("answers", answers)):
            (bench.work / f"{name}_{part}.json").write_text(
                json.dumps(content, ensure_ascii=False, indent=1)
            )


def _blind_test(store: Store) -> tuple[list[dict[str, Any]], list[str]]:
    """For random topics: random members, and its name among those of the five nearest topics."""
    chance, labels = random.Random(1), {topic.topic_id: topic.label for topic in store.topics()}
    ids, texts, embedded = documents(store)
    topics = np.array(list(map(topics_by_id(store).get, ids)))
    points = unit(embedded - embedded.mean(axis=0))
    centres = {topic: unit(points[topics == topic].sum(axis=0)) for topic in labels}
    questions, answers = [], []
    for topic in chance.sample(sorted(labels), _JUDGED):
        nearest = sorted(labels, key=lambda other: -centres[other] @ centres[topic])[: _SHOWN + 1]
        members = np.flatnonzero(topics == topic).tolist()
        shown = [
            " ".join(texts[row].split())[:240]
            for row in chance.sample(members, min(_SHOWN, len(members)))
        ]
        questions.append({"members": shown, "names": sorted(labels[other] for other in nearest)})
        answers.append(labels[topic])
    return questions, answers


def replay(bench: Bench) -> None:
    """The tweets arrive a day at a time, with their own dates and then with shuffled ones."""
    rows = bench.rows(TWEETS)
    dates = [row["created_at"] for row in rows]
    for name in ("own dates", "shuffled dates"):
        store = empty("replay")
        for day in sorted({stamp[:10] for stamp in dates}):
            before = topics_by_id(store)
            store.ingest(
                row | {"created_at": stamp}
                for row, stamp in zip(rows, dates, strict=True)
                if stamp[:10] == day
            )
            store.cluster()
            after = topics_by_id(store)
            kept = np.mean([after[id_] == topic for id_, topic in before.items()] or [1])
            found = store.trending(until=date.fromisoformat(day) + timedelta(days=1))
            listed = "; ".join(
                f"{t.topic} {t.direction} {t.previous_count}→{t.count}"
                for t in found.topics + found.falling
            )
            say(
                f"{name}, {day}, {found.days} d, {kept:.0%} kept",
                listed if found.is_comparable else "too little to compare",
            )
        random.Random(0).shuffle(dates)
