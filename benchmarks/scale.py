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
    for size in (60_000, _ROWS):
        embedded = np.array(made[:size])
        copies: list[float] = []
        costs: dict[str, list[Cost]] = {"--no-index": [], "": []}
        for _ in range(3):  # in turns, so that each meets the same disk
            with bench.empty_store() as store, psycopg.connect(store.url()) as connection:
                started = time.perf_counter()
                copy_into_plain_table(connection, texts[:size], embedded)
                copies.append(time.perf_counter() - started)
            for options, own in costs.items():
                with bench.empty_store():
                    own.append(_load(bench, size, *options.split(), with_fields=False))
        say("Plain COPY", ", ".join(f"{seconds:.2f} s" for seconds in copies))
        for options, own in costs.items():
            say(
                f"ingest --vector {options}, {size:,} rows",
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
    with bench.empty_store() as store:
        tenth = _load(bench, 100_000)
        _settle(store)
        _index_recall(store, made[:100_000])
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


def _recall(connection: psycopg.Connection, made: Array, query: str) -> str:
    """Of a query for a row's ten neighbours, on a connection that stays open."""
    rows, recalls, times = np.arange(3, len(made), len(made) // 200), [], []
    for row, scores in zip(rows, made[rows] @ made.T, strict=True):
        started = time.perf_counter()
        found = [int(id_) for (id_,) in connection.execute(query.format(row=row))]
        times.append(time.perf_counter() - started)
        recalls.append(np.sum(scores[found] >= np.partition(scores, -11)[-11] - 1e-5) / 10)
    return f"recall@10 {np.mean(recalls):.3f}, {1000 * np.median(times):.1f} ms each"


def _index_recall(store: Store, made: Array) -> None:
    with psycopg.connect(store.url(), autocommit=True) as connection:
        query = "select id from store.neighbours('default', '{row}', 10)"
        say(f"store.neighbours in SQL, among {len(made):,}", _recall(connection, made, query))


def hnsw(bench: Bench) -> None:
    """pgvector's own index on the million, at its default size, with every core and memory enough to build it."""
    made, texts = synthetic(bench)
    made = np.array(made)
    query = """select id from plain where id <> {row}
               order by embedding <=> (select embedding from plain where id = {row}) limit 10"""
    with bench.empty_store() as store, psycopg.connect(store.url(), autocommit=True) as connection:
        copy_into_plain_table(connection, texts, made)
        connection.execute("set maintenance_work_mem = '4GB'")
        started = time.perf_counter()
        connection.execute("create index on plain using hnsw (embedding vector_cosine_ops)")
        say("Building HNSW", f"{time.perf_counter() - started:.0f} s")
        _settle(store)
        for breadth in (40, 200, 1000):
            connection.execute(f"set hnsw.ef_search = {breadth}")
            say(f"  ef_search {breadth}", _recall(connection, made, query))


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
