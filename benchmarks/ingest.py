"""`store ingest` against sentence-transformers plus COPY."""

import json
import time

import numpy as np
import psycopg

from benchmarks.bench import STORE, Bench, process, say
from store.db.vectors import rows_to_wire
from store.support.arrays import Array, spans
from store.text.passages import is_long
from store.text.preparation import Preparation


def copy_into_plain_table(
    connection: psycopg.Connection, texts: list[str], embedded: Array
) -> None:
    connection.execute("drop table if exists plain")
    connection.execute(
        f"create table plain (id int primary key, text text, embedding vector({embedded.shape[1]}))"
    )
    with connection.cursor().copy("copy plain from stdin (format binary)") as copy:
        copy.set_types(["integer", "text", "bytea"])
        for span in spans(len(texts), 1000):
            for row in zip(
                range(len(texts))[span], texts[span], rows_to_wire(embedded[span]), strict=True
            ):
                copy.write_row(row)
    connection.commit()


def long_texts(bench: Bench) -> None:
    """The peer gets the very passages that store embeds, so both run the model on the same tokens."""
    reports = [
        f"{row['Summary']}\n{row['Description']}" for row in bench.rows("hadoop_jira_export.csv")
    ]
    path = bench.work / "long.json"
    path.write_text(json.dumps([text for text in reports if is_long(Preparation().prepare(text))]))
    with bench.empty_store() as store:
        ours = process(STORE, "ingest", path)
        count, passages = (
            len(store.documents()),
            store.sql("select text, embedding::real[] from store.passages").rows,
        )
        texts = [text for text, _ in passages]
        fastest = bench.fastest("embed", np.empty(0), texts)
        peer = fastest["process"].seconds
        # The last form to run is float32, which shows how exact store's vectors are.
        embedded = np.load(bench.work / "embedded.npy")
        with psycopg.connect(store.url()) as connection:
            started = time.perf_counter()
            copy_into_plain_table(connection, texts, embedded)
            peer += time.perf_counter() - started
    say(f"store ingest of {count} long reports, in {len(texts):,} passages", ours)
    say(
        f"sentence-transformers, {fastest['form']}, and COPY",
        f"{peer:.1f} s, {peer / ours.seconds:.2f}× store's",
    )
    cosines = np.einsum("ij,ij->i", embedded, [vector for _, vector in passages])
    say("The lowest cosine to a passage's vector in float32", f"{cosines.min():.6f}")
