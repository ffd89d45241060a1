"""The quality of classification and of outlier scores."""

from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.bench import DEBIAN, STORE, Bench, empty, process, say
from store.support.arrays import positions_by_value


def classification(bench: Bench) -> None:
    train, test = (bench.embedded_rows(f"banking77_{part}.csv") for part in ("train", "test"))
    for method in ("linear", "nearest"):
        say(
            f"Banking77, train to test: {method}",
            "accuracy {:.4f}, calibration error {:.3f}".format(*_classify(train, test, method)),
        )
    by_intent = positions_by_value(
        np.unique([row["label"] for row in train], return_inverse=True)[1]
    )
    results = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        few = [train[at] for rows in by_intent.values() for at in random.permutation(rows)[:10]]
        results.append(_classify(few, test, "linear"))
    accuracies, errors = zip(*results, strict=True)
    say(
        "10 examples per intent, 5 draws",
        f"accuracy {np.mean(accuracies):.4f} ({min(accuracies):.4f} to {max(accuracies):.4f}), "
        f"calibration error {np.mean(errors):.3f}",
    )


def _classify(
    train: list[dict[str, Any]], test: list[dict[str, Any]], method: str
) -> tuple[float, float]:
    """Accuracy, and expected calibration error over 10 bins. The test texts are in the collection, unlabelled."""
    store = empty("classified")
    store.ingest(train, vector="v", label="label", id_prefix="train-")
    store.ingest(test, vector="v", exclude="label")
    store.classify_all(method=method)
    truth = {row["id"]: row["label"] for row in test}
    rows = store.sql(
        "select document_id, label, confidence from store.predictions where collection = 'classified'"
    ).rows
    is_right = np.array([truth[id_] == label for id_, label, _ in rows])
    confidence = np.array([row[2] for row in rows])
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - is_right)
    return is_right.sum() / len(test), np.abs(gaps).sum() / len(test)


def classify_speed(bench: Bench) -> None:
    rows = bench.embedded_rows(DEBIAN)
    for tenths in (1, 9):
        with bench.empty_store() as store:
            hidden = (
                row | {"label": ""} if at % 10 >= tenths else row for at, row in enumerate(rows)
            )
            store.ingest(hidden, vector="v", label="label")
            cost = process(STORE, "classify")
            truth = {row["id"]: row["label"] for row in rows}
            predicted = store.sql("select document_id, label from store.predictions").rows
            accuracy = np.mean([truth[id_] == label for id_, label in predicted])
        say(
            f"classify, {len(rows):,} descriptions, {tenths}0% labelled",
            f"{cost}; {accuracy:.1%} right",
        )


def outliers(bench: Bench) -> None:
    inside, outside = (bench.embedded_rows(f"clinc150_{part}.csv") for part in ("test", "oos_test"))
    areas = []
    for seed in range(5):
        strays = [outside[at] for at in np.random.default_rng(seed).permutation(len(outside))[:100]]
        store = empty("strays")
        store.ingest(inside + [row | {"id": f"oos-{row['id']}"} for row in strays], vector="v")
        store.cluster()
        scored = store.outliers(len(inside) + 100)
        areas.append(
            roc_auc_score(
                [row.document_id.startswith("oos") for row in scored], [row.score for row in scored]
            )
        )
    say(
        "CLINC150 with 100 out-of-scope queries, 5 draws",
        f"AUROC {np.mean(areas):.4f} ({min(areas):.4f} to {max(areas):.4f})",
    )
