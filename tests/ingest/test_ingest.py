import json

import numpy as np
import pandas as pd
import psycopg
import pytest
from helpers import CASES, TICKETS, column, groups, rows, texts_by_id, ticket_rows

from store import ConfirmationRequired, Store, StoreError
from store.encoders import models
from store.ingest import writer


def test_columns_are_found_and_reported(cli, store):
    result = cli("ingest", TICKETS, "--model", "lsa")
    assert "text = text, id = id, date = created_at" in result.err
    assert "200 added" in result.out
    first = ticket_rows()[0]
    query = """select text, source, metadata, to_char(created_at at time zone 'UTC', 'YYYY-MM-DD HH24:MI')
               from store.documents where id = 'T-1001'"""
    assert rows(store, query) == [
        (
            first["text"],
            "tickets.csv",
            {"channel": first["channel"], "status": first["status"]},
            first["created_at"],
        )
    ]


def test_each_distinct_text_is_embedded_once(store):
    assert (
        store.ingest(["Lamp broken", "LAMP   broken", "Lamp broken", "New address"]).embedded == 2
    )


def test_unchanged_rows_and_new_metadata_load_no_model(tickets, monkeypatch):
    monkeypatch.setattr(models, "new_encoder", None)
    assert tickets.ingest(TICKETS).unchanged == 200
    result = tickets.ingest([ticket_rows()[0] | {"status": "reopened"}])
    assert (result.updated, result.embedded) == (1, 0)
    assert column(
        tickets, "select metadata ->> 'status' from store.documents where id = 'T-1001'"
    ) == ["reopened"]


def test_rows_without_ids(store, write):
    for _ in range(2):
        store.ingest(CASES / "no_ids.csv")
        assert len(texts_by_id(store)) == 3
    store.find_dupes()
    assert len(groups(store)) == 1
    renamed = write("no_ids (1).csv", (CASES / "no_ids.csv").read_text() + "One more\n")
    with pytest.raises(StoreError, match=r"--source 'no_ids\.csv'"):
        store.ingest(renamed)
    assert store.ingest(renamed, source="no_ids.csv").added == 1


def test_one_id_in_two_collections(store):
    store.ingest([{"id": 5, "text": "one"}])
    with Store(store.url(), "other") as other:
        other.ingest([{"id": 5, "text": "two"}])
    assert rows(store, "select collection, text from store.documents order by 1") == [
        ("default", "one"),
        ("other", "two"),
    ]


def test_one_id_with_two_contents_is_refused(cli, store):
    error = cli("ingest", CASES / "repeated_ids.csv", status=1).err
    assert all(part in error for part in ("5.70306E+17", "lines 2 and 3", "--no-id"))
    assert store.status().collections == []
    assert "3 added" in cli("ingest", CASES / "repeated_ids.csv", "--no-id").out


def test_an_exactly_repeated_row_is_one_document(store):
    result = store.ingest([{"id": 1, "text": "lamp"}] * 2)
    assert (result.read, result.added, result.unchanged) == (2, 1, 1)


def test_wholesale_replacement_is_refused_and_edits_are_not(store):
    texts = [row["text"] for row in ticket_rows()]

    def numbered(some):
        return [{"id": n, "text": text} for n, text in enumerate(some)]

    store.ingest(numbered(texts[:30]), model="lsa")
    with pytest.raises(StoreError, match=r"--id-prefix.*--replace"):
        store.ingest(numbered(texts[30:60]))
    assert (
        store.ingest(
            numbered(
                f"{text}\nUpdate: we have now heard back from the team." for text in texts[:30]
            )
        ).updated
        == 30
    )
    store.ingest(numbered(texts[30:60]), id_prefix="b-")
    store.ingest(numbered(texts[60:90]), replace=True)
    assert sorted(texts_by_id(store).values()) == sorted(texts[30:90])


def test_an_interrupted_ingest_is_finished_without_embedding_twice(store, monkeypatch):
    monkeypatch.setattr(writer, "_BATCH_ROWS", 10)
    texts, real = [f"request number {n}" for n in range(35)], writer.write_batch
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):

        def interrupted(context, collection, batch, result, run_id):
            if result.embedded == 20:
                raise KeyboardInterrupt
            return real(context, collection, batch, result, run_id)

        patch.setattr(writer, "write_batch", interrupted)
        store.ingest(texts)
    result = store.ingest(texts)
    assert (result.unchanged, result.added, result.embedded) == (20, 15, 15)
    assert column(store, "select status from store.runs order by run_id") == [
        "interrupted",
        "done",
    ]


def test_a_broken_line_is_set_aside(cli, store, write):
    assert (
        "2 added, 0 updated, 0 unchanged, 1 set aside"
        in cli("ingest", CASES / "broken_line.jsonl", status=3).out
    )
    assert rows(store, "select source, line, raw from store.rejects") == [
        ("broken_line.jsonl", 2, '{"id": "2", "text": "cut off in the mid')
    ]
    cli("ingest", write("broken_line.jsonl", '{"id": "2", "text": "mended"}'))
    assert rows(store, "select * from store.rejects") == []


def test_unstorable_characters(store):
    assert store.ingest(CASES / "unstorable_characters.jsonl").replaced_characters == 3
    assert rows(
        store, "select text, metadata from store.documents where id in ('2', '3') order by id"
    ) == [
        ("refund\ufffdplease", {"note": "a\ufffdb"}),
        ("great service \ufffd", {}),
    ]


def test_values_stay_as_typed(store, write):
    store.ingest(CASES / "ids_as_typed.csv")
    assert dict(rows(store, "select id, metadata ->> 'zip' from store.documents")) == {
        "0042": "01234",
        "42": "NA",
        "4.2e1": "",
        "NA": "00000",
    }
    assert texts_by_id(store)["NA"] == "null"
    store.ingest(
        write(
            "n.jsonl",
            '{"id": 1.10, "text": "x", "price": 1.10, "big": 12345678901234567890123, "odd": 1e999999, "nan": NaN}',
        )
    )
    assert column(store, "select metadata::text from store.documents where id = '1.10'") == [
        '{"big": 12345678901234567890123, "nan": null, "odd": "1e999999", "price": 1.10}'
    ]


def test_limits(store, write):
    lines = [
        {"id": "fine", "text": "word " * 40_000},
        {"id": "x" * 1001, "text": "long id"},
        {"id": "huge", "text": "x" * 5_000_001},
    ]
    deep = [
        '{"id": "deep", "text": "x", "a": ' + "[" * depth + "]" * depth + "}"
        for depth in (150, 100_000)
    ]
    result = store.ingest(
        write("limits.jsonl", "\n".join([*map(json.dumps, lines), *deep])), model="lsa"
    )
    assert (result.added, result.set_aside) == (1, 4)
    reasons = column(store, "select reason from store.rejects order by line")
    assert all(
        part in reason
        for part, reason in zip(
            ("1,000 bytes", "5,000,000", "100 deep", "100 deep"), reasons, strict=True
        )
    )
    store.ingest(write("cell.csv", f'id,text\ncell,"{"word," * 40_000}"'))
    assert len(texts_by_id(store)["cell"]) == 200_000


def test_supplied_vectors(store):
    vectors = {
        "short": [1],
        "a": [1, 0],
        "b": "[0, 2]",
        "nan": [float("nan"), 1],
        "zero": [0, 0],
        "none": None,
        "huge": [1e30, 1],
    }
    result = store.ingest(
        ({"id": id_, "text": "same", "v": v} for id_, v in vectors.items()), vector="v"
    )
    assert (result.added, result.set_aside) == (2, 5)
    assert rows(store, "select id, embedding::text from store.documents order by 1") == [
        ("a", "[1,0]"),
        ("b", "[0,2]"),
    ]


def test_the_widest_vectors(store):
    wide = np.random.default_rng(0).normal(size=(5, 16_000))
    wide[4] = wide[0] + 0.01
    result = store.run(({"id": n, "text": "x", "v": v} for n, v in enumerate(wide)), vector="v")
    assert result.duplicates.duplicates == 1
    assert groups(store) == {"4": "0"}


def test_excluded_and_nested_fields(store):
    ticket = {
        "key": "a",
        "ticket": {"body": "lamp"},
        "user": {"email": "x@y.z", "plan": "pro"},
        "card": {"number": 4},
    }
    store.ingest([ticket], text="ticket.body", id="key", exclude=["user.email", "card"])
    assert rows(store, "select id, text, metadata from store.documents") == [
        ("a", "lamp", {"user.plan": "pro"})
    ]


def test_a_data_frame(store):
    frame = pd.DataFrame(
        {
            "id": [1, 2],
            "text": ["lamp", None],
            "date": pd.to_datetime(["2026-01-31", None]),
            "stars": [4.5, None],
        }
    )
    store.ingest(frame.set_index("id"))
    assert rows(
        store,
        "select id, text, extract(day from created_at), metadata from store.documents order by 1",
    ) == [
        ("1", "lamp", 31, {"stars": 4.5}),
        ("2", "", None, {"stars": None}),
    ]


def test_a_dry_run_stores_nothing(cli, store, write):
    out = cli("ingest", write("a.txt", "@Ann LOOK https://x.org here\n"), "--dry-run").out
    assert "@ann look x.org here" in out and "Estimated time" in out
    assert store.status().collections == []


def test_a_full_ingest_reuses_a_sample(store):
    texts = [f"request number {n}" for n in range(40)]
    sampled = store.ingest(texts, sample=10)
    assert (sampled.added, sampled.not_sampled) == (10, 30)
    assert set(texts_by_id(store).values()) != set(texts[:10])
    assert store.ingest(texts).embedded == 30


@pytest.fixture
def source(bare_url):
    with psycopg.connect(bare_url, autocommit=True) as connection:
        connection.execute(
            """create table tickets as select n as id, 'request number ' || n as body,
                      timestamptz '2026-01-01 00:00Z' as created_at, 1.50 as price, '{"plan": "pro"}'::jsonb as extra
               from generate_series(1, 20) n"""
        )
        yield connection


def test_a_query_is_kept_in_sync(store, source, bare_url):
    sync = {
        "query": "select * from tickets where body like '%number%';",
        "source_db": bare_url,
        "prune": True,
    }
    store.ingest(["from elsewhere"])
    assert store.ingest(**sync).added == 20
    assert column(store, "select metadata::text from store.documents where id = '1'") == [
        '{"price": 1.50, "extra.plan": "pro"}'
    ]
    source.execute(
        "update tickets set body = body || ' again' where id = 1; delete from tickets where id = 2"
    )
    assert store.ingest(**sync, sample=5).pruned == 0
    assert store.ingest(**sync).pruned == 1
    assert store.ingest(**sync).embedded == 0
    source.execute("delete from tickets")
    with pytest.raises(ConfirmationRequired, match="19 of"):
        store.ingest(**sync)
    assert store.ingest(**sync, yes=True).pruned == 19
    assert list(texts_by_id(store).values()) == ["from elsewhere"]


@pytest.mark.parametrize(
    "query",
    [
        "delete from tickets returning *",
        "select id, body, 1 / (20 - id) from tickets",
        "select * from tickets; commit; delete from tickets",
    ],
)
def test_a_query_never_writes_and_a_failed_one_never_prunes(store, source, bare_url, query):
    store.ingest(query="select * from tickets", source_db=bare_url, source="tickets", model="lsa")
    with pytest.raises(StoreError, match="query failed"):
        store.ingest(query=query, source_db=bare_url, source="tickets", prune=True, yes=True)
    assert len(texts_by_id(store)) == source.execute("select from tickets").rowcount == 20


def test_nothing_is_pruned_when_a_row_was_set_aside(store, write):
    store.ingest(write("a.csv", "id,text\n1,lamp\n2,desk\n"))
    assert (
        store.ingest(write("a.csv", 'id,text\n1,lamp\n2,"desk\n'), prune=True, yes=True).pruned == 0
    )
    assert len(texts_by_id(store)) == 2


@pytest.mark.parametrize("count", [4, 30])
def test_a_shared_greeting_does_not_make_a_replacement_an_edit(store, count):
    def mails(some):
        wrapper = "Hello support team, I am writing to you about my account. {} Thanks in advance"
        return [{"id": n, "text": wrapper.format(row["text"])} for n, row in enumerate(some)]

    store.ingest(mails(ticket_rows()[:count]), model="lsa", no_clean=True)
    with pytest.raises(StoreError, match="unrelated"):
        store.ingest(mails(ticket_rows()[100:140]))


def test_files_of_one_name_stay_separate_sources(store, write):
    store.ingest(write("eu/survey.csv", "text\nlamp\n"), write("us/survey.csv", "text\ndesk\n"))
    assert column(store, "select source from store.documents order by 1") == [
        "eu/survey.csv",
        "us/survey.csv",
    ]


def test_an_excluded_column_stays_out_of_the_rejects(store, write):
    store.ingest(write("a.csv", "id,ssn,text\n1,111,lamp\n2,222,oh, dear\n"), exclude="ssn")
    assert rows(store, "select line, raw like '%222%' from store.rejects") == [(3, False)]


def test_a_query_with_times_that_python_lacks(store):
    store.ingest(
        query="select 1 as id, 'x' as text, 'infinity'::timestamptz as until, interval '1 month' as term"
    )
    assert column(store, "select metadata from store.documents") == [
        {"until": "infinity", "term": "1 mon"}
    ]


def test_supplied_vectors_without_text_are_kept(store):
    store.ingest([{"id": "a", "v": [1, 0.1]}, {"id": "b", "v": [1, 0.2]}], vector="v")
    assert (store.find_dupes().duplicates, store.find_dupes().copies) == (1, 0)
    with pytest.raises(ConfirmationRequired):
        store.reembed("default")


def test_the_planner_learns_of_a_new_collection_beside_an_old_one(store):
    """Otherwise each look-up by id reads the whole collection."""
    store.ingest(({"id": n, "v": [1, n]} for n in range(3000)), vector="v")
    with Store(store.url(), "new") as new:
        for start in range(0, 1200, 200):
            new.ingest(({"id": n, "v": [1, n]} for n in range(start, start + 200)), vector="v")
    for table in ("document_rows", "vectors"):
        (plan,) = column(
            store, f"explain (format json) select from store.{table} where collection_id = 2"
        )
        assert plan[0]["Plan"]["Plan Rows"] >= 400
