"""`store ingest` against sentence-transformers plus COPY."""

import time

import numpy as np
import psycopg

from benchmarks.bench import DEBIAN, STORE, Bench, empty, median, process, say
from store.db.vectors import to_wire
from store.support.arrays import Array


def copy_into_plain_table(
    connection: psycopg.Connection, texts: list[str], embedded: Array
) -> None:
    connection.execute("drop table if exists plain")
    connection.execute(
        f"create table plain (id int primary key, text text, embedding vector({embedded.shape[1]}))"
    )
    with connection.cursor().copy("copy plain from stdin (format binary)") as copy:
        copy.set_types(["integer", "text", "bytea"])
        for number, text in enumerate(texts):
            copy.write_row((number, text, to_wire(embedded[number])))
    connection.commit()


def against_sentence_transformers(bench: Bench) -> None:
    for file in ("banking77_train.csv", DEBIAN):
        store = empty(file.partition(".")[0])
        command = (STORE, "ingest", bench.data / file, "-c", store.collection)
        first = process(*command)
        again = median([process(*command) for _ in range(3)])
        say(f"{file}: store ingest", first)
        say("  again, unchanged", f"{again}, {again.seconds / first.seconds:.1%} of the first")
    texts = [row["text"] for row in bench.rows(DEBIAN)]
    embedding = bench.peer("embed", np.empty(0), texts)["process"].seconds
    with psycopg.connect(store.url()) as connection:
        started = time.perf_counter()
        copy_into_plain_table(connection, texts, np.load(bench.work / "embedded.npy"))
        peer = embedding + time.perf_counter() - started
    say("  sentence-transformers and COPY", f"{peer:.1f} s, {peer / first.seconds:.2f}× store's")
