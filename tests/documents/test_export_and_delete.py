import csv
import json
import os
import pty
import subprocess

import pytest
from helpers import CASES, STORE, column, rows, tables_holding, texts_by_id, ticket_rows, topic_with

from store import Store

EVERYTHING = """select id, text, source, metadata::text, created_at, label, embedding::text
                from store.documents where collection = %s order by id"""


@pytest.mark.parametrize("kind", ["jsonl", "json", "parquet"])
def test_an_export_reads_back_to_the_same_documents(store, write, tmp_path, kind):
    awkward = (
        '{"id": "007", "text": " 배송\\r\\n", "date": "2026-01-31T10:00:00.123456+09:00", '
        '"kind": "a", "price": 1.10, "user": {"tags": [1, {"b": null}], "none": {}}, '
        '"source": "web", "label": "x"}'
    )
    store.ingest(write("a.jsonl", awkward + '\n{"text": ""}\n'), label="kind")
    store.run(CASES / "no_ids.csv")
    store.export(tmp_path / f"out.{kind}")
    with Store(store.url(), "copy") as copy:
        copy.ingest(tmp_path / f"out.{kind}")
    assert rows(store, EVERYTHING, "copy") == rows(store, EVERYTHING, "default")
    assert not store.ingest(tmp_path / f"out.{kind}").changed_anything


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_supplied_vectors_are_exported(store, tmp_path, kind):
    store.ingest(CASES / "four_vectors.jsonl", vector="v")
    store.export(tmp_path / f"out.{kind}")
    with Store(store.url(), "copy") as copy:
        copy.ingest(tmp_path / f"out.{kind}", vector="embedding")
    assert rows(store, EVERYTHING, "copy") == rows(store, EVERYTHING, "default")


def test_csv_opens_safely_in_excel(cli, store, tmp_path):
    texts = ["배송이 늦어요", "=1+1", "+cmd", "-2+3", "@SUM(A1)", " =1", "two\rlines"]
    store.ingest({"id": n, "text": text, "=key": -5} for n, text in enumerate(texts))
    cli("export", "-o", tmp_path / "out.csv", "--columns", "text,=key")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["text", "'=key"],
            *([f"'{t}" if t in texts[1:6] else t, "-5"] for t in texts),
        ]
    assert "'=1+1" in cli("sql", "select text from store.documents", "--format", "csv").out


def test_a_failed_export_leaves_the_old_file(cli, tickets, write):
    path = write("out.csv", "old")
    assert "channel" in cli("export", "-o", path, "--columns", "nope", status=1).err
    cli("export", "-o", path, "--since", "soon", status=2)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_delete_leaves_no_trace_and_block_keeps_it_out(cli, tickets, write):
    lines = [
        f'{{"id": "z{n}", "customer": "c9", "text": "Zebulon Quark asks about llama {what}"}}'
        for n, what in enumerate(["wool", "wool", "food", "shelter", "rides", "care"])
    ]
    path = write(
        "z.jsonl",
        "\n".join(
            [
                *lines,
                '{"id": "z0", "text": "Zebulon Quark again',
                '{"customer": "c9", "text": "Zebulon too',
            ]
        ),
    )
    vectors = column(tickets, "select count(*) from store.vectors")
    tickets.run(path)
    assert {"document_rows", "reject_rows", "topic_rows"} <= set(tables_holding(tickets, "zebulon"))
    assert "--yes" in cli("delete", "--where", "customer=c9", status=1).err
    cli("delete", "--where", "customer=c9", "--block", "--yes")
    assert column(tickets, "select count(*) from store.vectors") == vectors
    assert not rows(tickets, "select from store.duplicates where document_id like 'z%%'")
    assert tickets.run(path).ingested.blocked == 6
    assert tables_holding(tickets, "zebulon") == []


def test_deleting_an_unknown_id_deletes_nothing(cli, tickets):
    assert "no document 'nope'" in cli("delete", "T-1001", "nope", status=1).err
    assert len(texts_by_id(tickets)) == 200


def test_drop_takes_one_collection_whole(cli, tickets):
    with Store(tickets.url(), "other") as other:
        other.run(ticket_rows()[:5])
    cli("drop", "default", status=1)
    cli("drop", "default", "--yes")
    owners = {
        owner
        for table in column(
            tickets,
            "select table_name from information_schema.columns where column_name = 'collection_id'",
        )
        for owner in column(tickets, f"select collection_id from store.{table}")
    }
    assert owners == set(
        column(tickets, "select collection_id from store.collections where name = 'other'")
    )


def rejected(store):
    return column(store, "select raw from store.rejects order by source, line")


def test_deleting_leaves_unrelated_rejects_alone(store, write):
    store.ingest(
        write("a.csv", "id,text,stars\n1,Lamp broken,5\n2,no,3\n3,oh,no,1\n4,not now,1,no\n")
    )
    store.ingest(write("b.jsonl", '{"id": 5, "text": "Desk"}\n{"id": 6, "stars": 1, "text": "no'))
    before = rejected(store)
    store.delete("1", block=True)
    store.delete(where=["stars=3"], yes=True)
    assert len(before) == 3 and rejected(store) == before


@pytest.mark.parametrize(
    "twin",
    [
        json.dumps({"id": "other", "text": "배송이 너무 늦어요 환불해 주세요", "more": 1})[:-3],
        json.dumps({"text": "배송이 너무 늦어요 환불해 주세요"})[:-21],
        '{"text": "changed", "id": 7, "more": ',
    ],
    ids=["escaped", "cut inside the text", "by its id"],
)
def test_deleting_erases_a_broken_twin(store, write, twin):
    store.ingest(
        write(
            "a.jsonl",
            json.dumps({"id": 7, "text": "배송이 너무 늦어요 환불해 주세요"}) + "\n" + twin,
        )
    )
    store.delete("7")
    assert rejected(store) == ["(erased with a deleted document)"]


def test_an_ambiguous_key_deletes_nothing(cli, store, write):
    store.ingest(
        write("a.csv", "id,text\n1,Lamp\n2,Desk\n"), write("b.csv", "id,text,source\n3,Rug,web\n")
    )
    error = cli("delete", "--where", "source!=a.csv", "--yes", status=1).err
    assert "document.source" in error and "metadata.source" in error
    assert [d.id for d in store.documents(where="metadata.source=web")] == ["3"]
    cli("delete", "--where", "document.source!=a.csv", "--yes")
    assert sorted(texts_by_id(store)) == ["1", "2"]


def test_csv_holds_every_value_of_a_wide_table(store, tmp_path):
    metadata = {f"q{n}": str(n) for n in range(2000)} | {
        "topic": "mine",
        "metadata.topic": "nested",
    }
    store.ingest([{"id": "1", "text": "Lamp"} | metadata])
    store.export(tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["topic"], row["metadata.topic"], row["metadata.metadata.topic"]) == (
        "",
        "mine",
        "nested",
    )
    assert all(row[f"q{n}"] == str(n) for n in range(2000))


@pytest.mark.parametrize("kind", ["csv", "jsonl", "json"])
def test_an_export_to_a_terminal_is_inert(store, url, kind):
    store.ingest(["배송 \x1b[2J \x9b31m"])
    screen, terminal = pty.openpty()
    subprocess.run([STORE, "export", "--format", kind, "--db", url], stdout=terminal, check=True)
    shown = os.read(screen, 10_000).decode()
    for descriptor in (screen, terminal):
        os.close(descriptor)
    assert "배송 \\u001b[2J \\u009b31m" in shown


def test_a_topics_words_go_with_its_last_documents(tickets):
    topic = topic_with(tickets, "assword")
    words = [word for word in topic.keywords if "password" in word]
    ids = {d.id for d in tickets.documents() if d.topic_id == topic.topic_id or "assword" in d.text}
    tickets.delete(*ids)
    assert words and tables_holding(tickets, "password") == []
    assert topic.topic_id not in [own.topic_id for own in tickets.topics()]
    assert topic.topic_id not in tickets.outline().topics


@pytest.mark.parametrize("is_redacted", [False, True])
def test_a_name_goes_with_its_documents_though_the_topic_keeps_others(tickets, is_redacted):
    named = [
        {"id": f"z{n}", "text": f"Zorblatt clinic leaked my diagnosis, case {n}"} for n in range(12)
    ]
    others = [
        f"The hospital leaked my medical {what}" for what in ("records", "file", "results", "chart")
    ]
    tickets.run(named + others)
    assert "topic_rows" in tables_holding(tickets, "zorblatt")
    if is_redacted:
        tickets.ingest([row | {"text": others[0]} for row in named], replace=True)
    else:
        tickets.delete(*(row["id"] for row in named))
    assert tables_holding(tickets, "zorblatt") == []
    assert not any(topic.label.startswith("Topic ") for topic in tickets.cluster().topics)
