"""Topics and trends on raw tweets and reviews."""

import random
import time
from collections import Counter
from datetime import date, timedelta

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.bench import Bench, empty, forget_topics, say
from benchmarks.topics import LEFT_OUT, topics_by_id

TWEETS = "airline_tweets.csv"
# Each pile, the file with its labels, and their column.
_LABELLED = (
    (TWEETS, TWEETS, "label"),
    ("broker_app_reviews.csv", "broker_app_problems.csv", "problems"),
    ("fitness_app_reviews_ko.csv", "fitness_app_problems_ko.csv", "problems"),
)
NO_PROBLEM = {"praise", "vague", "other", "positive", "neutral", "Can't Tell"}


def korean_reviews(bench: Bench) -> list[dict[str, str]]:
    reviews = bench.rows("nsmc_ko_reviews.csv.gz")
    random.Random(0).shuffle(reviews)
    return reviews


def problem_f1(
    problems: dict[str, str], topics: dict[str, int], listed: list[int]
) -> tuple[float, float, int]:
    """Matches problems to topics one to one by F1 over the labelled documents.

    Returns the mean F1 weighted by size, the unweighted mean, and how many of the five largest problems are
    matched with one of the first seven `listed` topics.
    """
    sizes = Counter(problem for problem in problems.values() if problem not in NO_PROBLEM)
    names, counts = zip(*sizes.most_common(), strict=True)
    shared = Counter((problem, topics.get(id_, LEFT_OUT)) for id_, problem in problems.items())
    labelled = Counter(topics.get(id_, LEFT_OUT) for id_ in problems)
    scores = np.array(
        [
            [2 * shared[name, topic] / (sizes[name] + labelled[topic]) for topic in listed]
            for name in names
        ]
    )
    rows, columns = linear_sum_assignment(scores, maximize=True)
    matched = np.zeros(len(names))
    matched[rows] = scores[rows, columns]
    return (
        float(np.average(matched, weights=counts)),
        float(matched.mean()),
        int(np.sum((rows < 5) & (columns < 7))),
    )


def problems(bench: Bench) -> None:
    for namer in ("local", "none"):  # the last is remembered, for the other benchmarks
        results = []
        for file, labels_file, column in _LABELLED:
            main_problem = {row["id"]: row[column].split(";")[0] for row in bench.rows(labels_file)}
            store = bench.collection(file)
            forget_topics(store)
            started = time.perf_counter()
            result = store.cluster(namer=namer)
            seconds, listed = (
                time.perf_counter() - started,
                [topic.topic_id for topic in result.topics],
            )
            results.append(problem_f1(main_problem, topics_by_id(store), listed))
            say(
                f"{file}, --namer {namer}",
                "F1 {:.3f} ({:.3f} unweighted), {} of five listed early; ".format(*results[-1])
                + f"{len(listed)} topics, {result.without_topic / result.documents:.0%} left out, "
                f"{seconds:.0f} s, {result.names_left} names left",
            )
        say("  Mean", "{:.3f} ({:.3f})".format(*np.mean(results, axis=0)))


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
