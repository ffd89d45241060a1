"""Loading, small changes and search, on up to a million supplied vectors."""

import time
from collections.abc import Callable
from datetime import date
from typing import Any

import numpy as np
import psycopg
import pyarrow as pa

from benchmarks.bench import STORE, Bench, Cost, forget, median, process, say
from benchmarks.duplicates import ROUNDING, THRESHOLD
from benchmarks.ingest import copy_into_plain_table
from benchmarks.synthetic import age, parquet, synthetic, table
from store import Store
from store.support.arrays import Array

_ROWS = 200_000
_GROUPS = "select document_id::int, keeper_id::int from store.duplicates order by 1"


def _load(bench: Bench, size: int, *options: str, with_fields: bool = True) -> Cost:
    return process(
        STORE, "ingest", parquet(bench, size, with_fields=with_fields), "--vector", "v", *options
    )


def _settle(store: Store) -> None:
    """Or the vacuum and the writes that follow a load would be timed with the next step."""
    with psycopg.connect(store.url(), autocommit=True) as connection:
        connection.execute("vacuum analyze")
        connection.execute("checkpoint")


def load(bench: Bench) -> None:
    made, texts = synthetic(bench)
    embedded = np.array(made[:_ROWS])
    copies: list[float] = []
    costs: dict[str, list[Cost]] = {"--no-index": [], "": []}
    for _ in range(3):  # in turns, so that each meets the same disk
        with bench.empty_store() as store, psycopg.connect(store.url()) as connection:
            started = time.perf_counter()
            copy_into_plain_table(connection, texts[:_ROWS], embedded)
            copies.append(time.perf_counter() - started)
        for options, own in costs.items():
            with bench.empty_store():
                own.append(_load(bench, _ROWS, *options.split(), with_fields=False))
    say("Plain COPY", ", ".join(f"{seconds:.2f} s" for seconds in copies))
    for options, own in costs.items():
        say(
            f"ingest --vector {options}, {_ROWS:,} rows",
            f"{median(own)}: {median(own).seconds / np.median(copies):.1f}× plain COPY",
        )


def incremental(bench: Bench) -> None:
    """The dates of the changed rows are spread over the three years of the others."""
    with bench.empty_store() as store:
        _load(bench, _ROWS)
        _settle(store)
        full = process(STORE, "run")
        say(f"A full run on {_ROWS:,} rows", full)
        _settle(store)
        added, other = (
            table(bench, start + np.arange(200), with_fields=True) for start in (_ROWS, 2 * _ROWS)
        )
        edited, deleted = np.random.default_rng(0).choice(_ROWS, (2, 200), replace=False)
        steps: dict[str, Callable[[], object]] = {
            "added": lambda: store.ingest(added, vector="v"),
            "edited": lambda: store.ingest(
                other.set_column(0, "id", pa.array(edited)), vector="v", replace=True
            ),
            "deleted": lambda: store.delete(*map(str, deleted)),
        }
        for name, step in steps.items():
            step()
            cost = process(STORE, "run")
            say(
                f"After 0.1% are {name}",
                f"{cost}, {cost.seconds / full.seconds:.1%} of the full run",
            )
        groups = store.sql(_GROUPS).rows
        forget(store)
        store.find_dupes(limit=0)
        say(
            f"The {len(groups):,} members of groups are those of a full run",
            groups == store.sql(_GROUPS).rows,
        )


def million(bench: Bench) -> None:
    made = np.array(synthetic(bench)[0])
    with bench.empty_store():
        tenth = _load(bench, 100_000)
    with bench.empty_store() as store:
        path = parquet(bench, len(made), with_fields=True)
        say("ingest --dry-run", process(STORE, "ingest", path, "--vector", "v", "--dry-run"))
        costs = {"ingest": _load(bench, len(made))}
        for command in ("find-dupes", "cluster", "neighbours 7"):
            costs[command] = process(STORE, *command.split())
        for command, cost in costs.items():
            say(command, cost)
        say("The whole job", f"{sum(cost.seconds for cost in costs.values()):.0f} s")
        say(
            "ingest of a tenth",
            f"{tenth}; the million took {costs['ingest'].seconds / tenth.seconds:.1f}× as long",
        )
        _settle(store)
        _check_keepers(store, made)
        _index_recall(store, made)
        _filtered_search(store)
    faiss = bench.peer("faiss_sampled", made, [])["seconds"]
    say(
        "FAISS flat, scaled",
        f"{faiss:.0f} s, {faiss / costs['find-dupes'].seconds:.1f}× find-dupes",
    )


def _check_keepers(store: Store, made: Array) -> None:
    keeper_of = np.arange(len(made))
    members, keepers = np.array(store.sql(_GROUPS).rows).T
    keeper_of[members] = keepers
    agreeing = in_groups = 0
    for rows in np.random.default_rng(1).choice(len(made), (20, 250), replace=False):
        for row, scores in zip(rows, made[rows] @ made.T, strict=True):
            near = np.flatnonzero(scores >= THRESHOLD + ROUNDING)
            near = near[(keeper_of[near] == near) & (age(near) < age(row))]
            agreeing += keeper_of[row] == (near[scores[near].argmax()] if len(near) else row)
            in_groups += bool(len(near))
    say(
        "Of 5,000 rows, those with the keeper that brute force gives",
        f"{agreeing} ({in_groups} are duplicates)",
    )


def _index_recall(store: Store, made: Array) -> None:
    rows, recalls, times = np.arange(3, len(made), 10_000), [], []
    for row, scores in zip(rows, made[rows] @ made.T, strict=True):
        started = time.perf_counter()
        found = store.sql("select id from store.neighbours('default', %s, 10)", [str(row)]).rows
        times.append(time.perf_counter() - started)
        recalls.append(
            np.mean(scores[[int(id_) for (id_,) in found]] >= np.partition(scores, -11)[-11] - 1e-5)
        )
    say(
        "Recall@10 of store.neighbours in SQL",
        f"{np.mean(recalls):.3f}, {1000 * np.median(times):.0f} ms each",
    )


def _filtered_search(store: Store) -> None:
    """Each query has another document, and where it can another value to filter by."""
    plain = 0.0
    ways: dict[str, Callable[[int], dict[str, Any]]] = {
        "plain": lambda n: {},
        "threshold 0.9": lambda n: {"threshold": 0.9},
        "a sixth, by date": lambda n: {"since": "2026-07-01"},
        "one day": lambda n: {"since": date(2025, 1, n), "until": date(2025, 1, n + 1)},
        "one of the 20 largest topics": lambda n: {"topic": n},
        "one in 10, by a field": lambda n: {"where": f"team={n % 10}"},
        "one in 100": lambda n: {"where": f"product={n}"},
        "one in 10,000": lambda n: {"where": f"customer={n}"},
    }
    for name, options in ways.items():
        times = []
        for number in range(1, 21):
            started = time.perf_counter()
            store.neighbours(str(49_999 * number), **options(number))
            times.append(1000 * (time.perf_counter() - started))
        plain = plain or np.median(times)
        say(
            f"neighbours, {name}",
            f"{np.median(times):.0f} ms, {np.median(times) / plain:.1f}×; the slowest {max(times):.0f} ms",
        )
