"""Builds the format 2 fixture. Run it in this folder with a Python that has commit 85d8408 installed.

It writes the embedded server's data folder, a backup, and every row of every documented view.
"""

import csv
import gzip
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

import psycopg

from store import Progress, Store
from store.db.dashboard import VIEWS
from store.server.account import server_account
from store.server.programs import program_folder

TABLE = """
    create role app;
    create table cases (id serial primary key, body text, status text, password_hash text)
        partition by range (id);
    create table cases_1 partition of cases for values from (1) to (1000);
    alter table cases owner to app;
    alter table cases_1 owner to app;
    grant create on schema public to app
"""


def fill_from_files(store: Store) -> None:
    store.ingest("files/tickets.csv", label="kind")
    for name in ("survey.csv", "mails.csv", "broken.jsonl", "policies"):
        store.ingest(f"files/{name}")
    store.ingest([{"text": "Refund please", "customer": "ann"}])
    store.delete("T-1002", block=True)
    first, second, third, fourth, fifth, *_ = store.run(topics=7).clustering.topics
    store.rename_topic(first.topic_id, "My own name")
    store.merge_topics(second.topic_id, third.topic_id)
    store.hide_topic(fourth.topic_id)
    store.split_topic(fifth.topic_id)
    store.move("T-1001", to=second.topic_id)
    store.tag("refunds", like="I want my money back", include="T-1003", exclude="T-1004")
    store.mark("T-1005", "T-1006", same=True)
    store.mark("T-1007", "T-1008", same=False)
    store.likely_duplicates()
    store.classify_all()
    store.draw_map()
    store.run()


def fill_from_table(store: Store, app: psycopg.Connection) -> None:
    app.execute(TABLE)
    with open("files/tickets.csv", encoding="utf-8") as file:
        app.cursor().executemany(
            "insert into cases values (default, %(text)s, %(status)s, 'pbkdf2$kept-by-format-2')",
            list(csv.DictReader(file)),
        )
    store.follow("cases", text="body", model="lsa:16")
    store.run(topics=4)
    store.tag("mine", include=["1", "40"], exclude="2")
    app.execute("delete from cases where id > 30")  # held, since it is a mass delete
    app.execute("insert into cases (id, body) values (99, repeat('long ', 1000001))")  # set aside
    store.worker(once=True)
    # These stay in the queue.
    app.execute("insert into cases (id, body) values (100, 'Where is my refund?')")
    app.execute("update cases set body = 'Please cancel my membership' where id = 3")
    app.execute("delete from cases where id = 4")
    for text in ("An older text about my card", "A newer text about my card"):
        app.execute("select store.add('live', 'from-sql', %s)", [text])


fixture = Path.cwd()
with tempfile.TemporaryDirectory() as home, chdir(home):
    shutil.copytree(fixture.parent / "format1" / "files", "files")
    os.environ |= {"STORE_HOME": home, "STORE_INDEX_FROM": "10"}
    with Store() as store, psycopg.connect(store.url(), autocommit=True) as connection:
        fill_from_files(store)
        fill_from_table(store.for_collection("live"), connection)
        connection.execute("create view mine as select collection, label, size from store.topics")
        connection.execute("create view my_lag as select collection, pending from store.backlog")
        expected = {
            view: [row for (row,) in connection.execute(f"select to_jsonb(v) from store.{view} v")]
            for view in VIEWS
        }
        expected["map"] = [vars(store.map())]
        packed = json.dumps(expected, default=vars).encode()
        (fixture / "views.json.gz").write_bytes(gzip.compress(packed))
        (fixture / "backup.dump").unlink(missing_ok=True)
        store.backup(fixture / "backup.dump")
        store.stop()
    # The server was stopped cleanly, so an empty write-ahead log loses nothing and packs small.
    reset = [program_folder(Progress()) / "pg_resetwal", "--wal-segsize=1", f"{home}/postgres/data"]
    subprocess.run(reset, check=True, cwd="/", **server_account().process_options())
    pack = ["tar", "-cJf", fixture / "home.tar.xz", "--exclude=store.conf"]
    subprocess.run(
        [*pack, "--exclude=postmaster.opts", "postgres/data"],
        check=True,
        env=os.environ | {"XZ_OPT": "-9"},
    )
