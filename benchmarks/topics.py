"""Topic quality against BERTopic and EVoC, stability under growth, and speed."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score

from benchmarks.bench import (
    DEBIAN,
    STORE,
    Bench,
    documents,
    empty,
    forget_topics,
    median,
    process,
    say,
)
from store import Store
from store.support.arrays import Array, unit

SETS = ("banking77_test.csv", "clinc150_test.csv", "ynat_ko_4000.csv", "sib200_hi_train.csv")
LEFT_OUT = -1


def topics_by_id(store: Store, level: str = "topic_id") -> dict[str, int]:
    query = f"select document_id, coalesce({level}, -1) from store.document_topics where collection = %s"
    return dict(store.sql(query, [store.collection]).rows)


def score(labels: list[str], topics: Array, embedded: Array) -> float:
    """Adjusted mutual information, after documents left out are given their nearest topic."""
    centred = unit(embedded - embedded.mean(axis=0))
    ids = np.setdiff1d(topics, [LEFT_OUT])
    centres = unit(np.array([centred[topics == topic].mean(axis=0) for topic in ids]))
    filled = np.where(topics == LEFT_OUT, ids[(centred @ centres.T).argmax(axis=1)], topics)
    return float(adjusted_mutual_info_score(labels, filled))


def stored_score(store: Store, labels: list[str], level: str = "topic_id") -> tuple[float, Array]:
    ids, _, embedded = documents(store)
    topics = np.array(list(map(topics_by_id(store, level).get, ids)))
    return score(labels, topics, embedded), topics


def quality(bench: Bench) -> None:
    means = defaultdict(list)
    for file in SETS:
        store, labels = bench.collection(file), [row["label"] for row in bench.rows(file)]
        forget_topics(store)
        store.cluster()
        scores = {level: stored_score(store, labels, f"{level}_id") for level in ("topic", "theme")}
        for level, (found, topics) in scores.items():
            say(f"{file}: {level}s", _summary(found, topics))
            means[level].append(found)
    for level, own in means.items():
        say(f"Mean: {level}s", f"{np.mean(own):.3f}")
    _languages(bench)


def quality_of_peers(bench: Bench) -> None:
    for name in ("bertopic", "evoc"):
        scores = []
        for file in SETS:
            _, texts, embedded = documents(bench.collection(file))
            topics = np.array(
                bench.peer(name, embedded, texts, {"evoc": {"random_state": 0}})["topics"]
            )
            scores.append(score([row["label"] for row in bench.rows(file)], topics, embedded))
            say(f"{file}: {name}", _summary(scores[-1], topics))
        say(f"Mean: {name}", f"{np.mean(scores):.3f}")


def _summary(found: float, topics: Array) -> str:
    count = len(np.setdiff1d(topics, [LEFT_OUT]))
    return f"AMI {found:.3f}, {count} groups, {np.mean(topics == LEFT_OUT):.1%} left out"


def _languages(bench: Bench) -> None:
    rows = [
        row | {"id": f"{language}-{row['id']}", "language": language}
        for language in ("en", "hi", "ko")
        for row in bench.embedded_rows(f"sib200_{language}_train.csv")
    ]
    store = empty("sib200")
    store.ingest(rows, vector="v")
    count = len(store.cluster().topics)
    by_subject, by_language = (
        stored_score(store, [row[key] for row in rows])[0] for key in ("label", "language")
    )
    say(
        "SIB-200 in three languages",
        f"{count} topics; AMI {by_subject:.3f} with the subject, {by_language:.3f} with the language",
    )


def stability(bench: Bench) -> None:
    rows = _shuffled(bench.embedded_rows("banking77_train.csv"))
    store, shares = empty("growing"), []
    for tenth in range(1, 11):
        shares.append(_grow(store, rows[: len(rows) * tenth // 10]))
    labels = [row["label"] for row in rows]
    grown = stored_score(store, labels)[0]
    store.cluster(fresh=True)
    say(
        "Banking77 grown from 10% to 100%: ids kept each round",
        " ".join(f"{share:.1%}" for share in shares[1:]),
    )
    say("  AMI, and that of --fresh", f"{grown:.3f}, {stored_score(store, labels)[0]:.3f}")

    for file in ("banking77_train.csv", *SETS, "airline_tweets.csv", DEBIAN):
        rows, store = _shuffled(bench.embedded_rows(file)), empty("growing")
        _grow(store, rows[: len(rows) * 10 // 11])
        say(f"{file}: ids kept after 10% more rows", f"{_grow(store, rows):.1%}")

    strangers = bench.embedded_rows("clinc150_train.csv")
    for file, size in (("banking77_test.csv", 3000), (DEBIAN, 60_000)):
        for subject in ("weather", "recipe", "flight_status"):
            store, rows = empty("growing"), bench.embedded_rows(file)[:size]
            _grow(store, rows)
            before = set(topics_by_id(store).values())
            new = [
                row | {"id": f"new-{row['id']}"} for row in strangers if row["label"] == subject
            ][:40]
            _grow(store, new)
            topics = topics_by_id(store)
            topic, count = Counter(topics[row["id"]] for row in new).most_common(1)[0]
            kind = "an old" if topic in before else "a new"
            say(
                f"40 on {subject} added to {size:,} of {file}",
                f"{count} in {kind} topic of {Counter(topics.values())[topic]}",
            )


def _shuffled(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [rows[at] for at in np.random.default_rng(0).permutation(len(rows))]


def _grow(store: Store, rows: list[dict[str, Any]]) -> float:
    """The share of earlier documents whose topic id, NULL included, is unchanged."""
    before = topics_by_id(store)
    store.ingest(rows, vector="v")
    store.cluster()
    after = topics_by_id(store)
    return sum(after[id_] == topic for id_, topic in before.items()) / max(1, len(before))


def speed(bench: Bench) -> None:
    store, costs = bench.collection(DEBIAN), []
    for _ in range(3):
        forget_topics(store)
        costs.append(process(STORE, "cluster", "-c", store.collection))
    whole = median(costs)
    result = store.cluster()
    say(
        "The whole cluster process",
        f"{whole}; {len(result.topics)} topics, {result.without_topic / result.documents:.1%} left out",
    )
    store.run()
    page = bench.work / "report.html"
    report = process(STORE, "report", "-c", store.collection, "-o", page)
    say(
        "The whole report process",
        f"{report}, {report.seconds / whole.seconds:.2f}× cluster; {page.stat().st_size / 1e6:.1f} MB",
    )
    _, texts, embedded = documents(store)
    # The first run may compile its code.
    bench.peer("evoc", embedded, texts)
    evoc = bench.fastest("evoc", embedded, texts)
    seconds = evoc["seconds"]
    say(
        f"The fit of EVoC, {evoc['form']}",
        f"{seconds:.1f} s, {seconds / whole.seconds:.2f}× the process",
    )
