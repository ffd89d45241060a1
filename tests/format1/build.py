"""Builds the format 1 fixture. Run it in this folder with a Python that has commit 4cb7d6d installed.

It writes the embedded server's data folder, a backup, and every row of every documented view.
"""

import gzip
import json
import os
import subprocess
import tempfile
from pathlib import Path

import psycopg

from store import Progress, Store
from store.database.account import server_account
from store.database.programs import program_folder

VIEWS = """documents unique_documents rejects duplicates topics document_topics topic_examples
           topic_events topic_trends predictions outliers runs""".split()


def fill(store: Store, model: str) -> None:
    store.ingest("files/tickets.csv", label="kind", model=model)
    for name in ("survey.csv", "mails.csv", "broken.jsonl", "policies", "letters/README.md"):
        store.ingest(f"files/{name}")
    store.ingest([{"text": "Refund please", "customer": "ann", "seen": "2026-11-03"}])
    store.delete("T-1002", block=True)
    first, second, third, fourth, *_ = store.run(topics=7).clustering.topics
    store.rename_topic(first.topic_id, "My own name")
    store.merge_topics(second.topic_id, third.topic_id)
    store.hide_topic(fourth.topic_id)
    store.cluster()
    store.outliers()
    store.classify_all()


with tempfile.TemporaryDirectory() as home:
    os.environ["STORE_HOME"] = home
    for collection, model in (("default", "default"), ("small", "lsa:16")):
        with Store(collection=collection) as store:
            fill(store, model)
    with Store() as store:
        store.sql(
            "create view public.mine as select collection, label, size from store.topics",
            write=True,
        )
        store.sql("create view public.my_runs as select kind, status from store.runs", write=True)
        with psycopg.connect(store.url()) as connection:
            expected = {
                view: [
                    row for (row,) in connection.execute(f"select to_jsonb(v) from store.{view} v")
                ]
                for view in VIEWS
            }
        Path("views.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode()))
        Path("backup.dump").unlink(missing_ok=True)
        store.backup("backup.dump")
        store.stop()
    # The server was stopped cleanly, so an empty write-ahead log loses nothing and packs small.
    reset = [program_folder(Progress()) / "pg_resetwal", "--wal-segsize=1", f"{home}/postgres/data"]
    subprocess.run(reset, check=True, cwd="/", **server_account().process_options())
    pack = ["tar", "-cJf", "home.tar.xz", "--exclude=store.conf", "--exclude=postmaster.opts"]
    subprocess.run(
        [*pack, "-C", home, "postgres/data"], check=True, env=os.environ | {"XZ_OPT": "-9"}
    )
