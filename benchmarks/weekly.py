"""The weekly questions: how many are about a subject, and what spiked."""

import random
from collections import Counter
from datetime import date, timedelta

import numpy as np

from benchmarks.bench import Bench, empty, say
from benchmarks.raw_piles import NO_PROBLEM, TWEETS
from benchmarks.topics import topics_by_id
from store import Store
from store.db.filters import Filter
from store.insights.algorithms import can_judge, spikes
from store.insights.timeline import Timeline

BROKER = "broker_app_reviews.csv"
_OTHER_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# But for the first two, none of these was used in choosing a constant.
_ABSENT = (
    "Cold food", "Volcano", "Bed bugs", "Overdue library books", "Hair dye allergy", "Tractor repair",
    "Piano tuning", "Spoiled milk", "Torn curtains", "Dentist appointment",
)  # fmt: skip


def relevance(bench: Bench) -> None:
    problems = {
        row["id"]: row["problems"].split(";") for row in bench.rows("broker_app_problems.csv")
    }
    sizes = Counter(
        name for raised in problems.values() for name in raised if name not in NO_PROBLEM
    )
    truths = {
        name: {id_ for id_ in problems if name in problems[id_]}
        for name, _ in sizes.most_common(10)
    }

    def f1(found: set[str], name: str) -> float:
        return 2 * len(found & truths[name]) / (len(found & problems.keys()) + len(truths[name]))

    def tagged(store: Store, name: str) -> float:
        return f1({document.id for document in store.documents(tag=name)}, name)

    for model in (None, _OTHER_MODEL):
        stores = {}
        for file in (BROKER, TWEETS):
            stores[file] = Store(collection=f"{'mini_' if model else ''}{file.partition('.')[0]}")
            stores[file].ingest(bench.data / file, model=model)
            counts = [len(stores[file].search(subject, all=True)) for subject in _ABSENT]
            say(f"{model or 'default'}, {file}: absent subjects", counts)
        store, scores = stores[BROKER], []
        for name in truths:
            store.tag(name, like=name)
            scores.append(tagged(store, name))
            store.drop_tag(name)
        say("  The ten largest problems, each from its name", f"F1 {np.mean(scores):.3f}")
        store.tags_from({name: [] for name in sizes})
        say(
            f"  With all {len(sizes)} names as a list",
            f"F1 {np.mean([tagged(store, name) for name in truths]):.3f}",
        )
        store.undo()
        store.cluster()
        topics, pairs = topics_by_id(store), []
        for name in truths:
            members = {
                topic.topic_id: {id_ for id_ in problems if topics.get(id_) == topic.topic_id}
                for topic in store.topics()
            }
            best = max(members, key=lambda topic_id: f1(members[topic_id], name))
            store.tag(name, from_topic=best)
            pairs.append((f1(members[best], name), tagged(store, name)))
            store.drop_tag(name)
        say(
            "  Each one's best topic, and a tag from it",
            "F1 {:.3f}, {:.3f}".format(*np.mean(pairs, axis=0)),
        )


def _replay(
    rows: list[dict[str, object]], dates: list[str], since: str
) -> tuple[Store, dict[str, list[str]]]:
    """Loads what came before `since`, then loads and clusters a day at a time. Returns each day's alerts."""
    store, alerted = empty("replay"), {}
    dated = [row | {"created_at": stamp} for row, stamp in zip(rows, dates, strict=True)]
    if earlier := [row for row, stamp in zip(dated, dates, strict=True) if stamp < since]:
        store.ingest(earlier, vector="v")
        store.cluster()
    for day in sorted({stamp[:10] for stamp in dates if stamp >= since}):
        store.ingest(
            [row for row, stamp in zip(dated, dates, strict=True) if stamp[:10] == day], vector="v"
        )
        store.cluster()
        alerted[day] = [
            f"{alert.name} {alert.documents} (usually {alert.usual})"
            for alert in store.alerts(since=day)
        ]
    return store, alerted


def _planted(store: Store) -> list[bool]:
    """Repeats each topic's documents of each day five times, in turn. Returns whether each was alerted."""
    with store._context.snapshot() as (transaction, collection):
        timeline = Timeline(transaction, collection, Filter())
        topics, nearest = timeline.topics.ids, timeline.nearest_topics(timeline.first_day).ids
    days = (timeline.times.astype("datetime64[D]") - timeline.first_day).astype(int)
    caught = []
    for day in (day for day in range(days.max() + 1) if can_judge(np.bincount(days), day)):
        for topic in timeline.topics.names:
            copies = np.where((topics == topic) & (days == day), 5, 1) * (days <= day)
            counts, recounted = (
                np.bincount(days, copies * (ids == topic))[None] for ids in (topics, nearest)
            )
            if counts[0, day] >= 15:
                caught.append(any(spikes(counts, np.bincount(days, copies), day, recounted.copy)))
    return caught


def alerts(bench: Bench) -> None:
    for file, days, shuffles in ((TWEETS, 30, 6), (BROKER, 28, 1)):
        rows = bench.embedded_rows(file)
        dates = [str(row["created_at"]) for row in rows]
        since = str(date.fromisoformat(max(dates)[:10]) - timedelta(days=days))
        store, alerted = _replay(rows, dates, since)
        for day, found in alerted.items():
            if found:
                say(f"{file}, {day}", "; ".join(found))
        caught = _planted(store)
        say("  Planted fivefold days that are caught", f"{sum(caught)} of {len(caught)}")
        false = []
        for seed in range(shuffles):
            random.Random(seed).shuffle(dates)
            false += list(_replay(rows, dates, since)[1].items())[
                3:
            ]  # the first three cannot be judged
        say(
            "  With shuffled dates, days with an alert",
            f"{sum(bool(found) for _, found in false)} of {len(false)}: {[one for one in false if one[1]]}",
        )
