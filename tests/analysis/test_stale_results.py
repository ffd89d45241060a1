"""What a change leaves of the stored results, and what it puts out of date."""

import json
import time

import psycopg
import pytest
from helpers import as_rows, column, groups, http_server, rows, tables_holding, ticket_rows

from store import Store, StoreError
from store.topics import analysis as topic_analysis


def out_of_date(store):
    return store.status().collections[0].out_of_date


def test_dates_take_no_example_or_prediction_away(store):
    made = [row | {"kind": ["a", "b", "", ""][n % 4]} for n, row in enumerate(ticket_rows()[:60])]
    store.run(made, label="kind", date="")
    store.classify_all()
    views = (
        "select * from store.topic_examples order by 2, 3",
        "select * from store.predictions order by 2",
    )
    before = [rows(store, view) for view in views]
    assert store.ingest(made, label="kind").updated == 60
    assert all(before) and [rows(store, view) for view in views] == before
    assert out_of_date(store) == ["find-dupes"]


@pytest.mark.parametrize(
    ("within", "key"), [("metadata.source", "source"), ("team", "team"), ("label", "kind")]
)
def test_groups_follow_the_field_that_they_are_within(store, within, key):
    made = as_rows([[1, 0]] * 3, **{key: "web"})
    options = {"vector": "v", "label": "kind" if key == "kind" else None}
    store.ingest(made, **options)
    store.find_dupes(within=within)
    store.ingest([made[2] | {"other": "key"}], **options)
    assert "find-dupes" not in out_of_date(store)
    store.ingest([made[1] | {key: "mail"}], **options)
    assert "find-dupes" in out_of_date(store) and groups(store) == {"2": "0"}
    store.find_dupes(within=within)
    assert (
        groups(store) == {pair.id_b: pair.id_a for pair in store.pairs(within=within)} == {"2": "0"}
    )


def test_run_outlives_the_key_and_dates_that_it_remembers(store):
    store.ingest(as_rows([[1, 0]] * 2, team="a", date="2026-01-01"), vector="v")
    store.find_dupes(within="team", within_days=1)
    assert store.run(as_rows([[1, 0]] * 2), vector="v").duplicates.duplicates == 0


def test_a_wanted_count_is_made_up_after_corrections(tickets):
    first, second, third, *_ = (topic.topic_id for topic in tickets.cluster(6).topics)
    tickets.merge_topics(first, second)
    tickets.hide_topic(third)
    assert "cluster" in out_of_date(tickets)
    assert len(tickets.cluster(6).topics) == 6
    assert not tickets.cluster(6).ran


@pytest.mark.parametrize("again", [None, 3])
def test_a_wanted_count_gives_way_to_deletes_and_comes_back(store, again):
    texts = ["Zebras need stripes", "Refund my lamp", "Password reset fails"]
    store.run(({"id": n, "text": text} for n, text in enumerate(texts)), topics=3)
    store.delete("0")
    assert len(store.run(topics=again).clustering.topics) == 2
    assert tables_holding(store, "zebra") == []
    assert not rows(store, "select from store.outliers") and out_of_date(store) == []
    assert len(store.run(["The invoice is wrong", "Where is my parcel"]).clustering.topics) == 3


def test_a_label_goes_with_its_last_document(store):
    kinds = ["quokka", "wombat", "", ""]
    store.run(
        [row | {"kind": kinds[n % 4]} for n, row in enumerate(ticket_rows()[:40])], label="kind"
    )
    store.classify_all()
    store.classify("refund", method="nearest")
    store.delete(where=["label=quokka"], yes=True)
    assert column(store, "select distinct label from store.predictions") == ["wombat"]
    store.run()
    assert not rows(store, "select from store.predictions") and out_of_date(store) == []
    assert tables_holding(store, "quokka") == []
    assert not [
        state
        for state in column(store, "select state from store.analyses")
        if state and "quokka".encode("utf-32-le") in state
    ]


def test_run_renews_predictions(store):
    store.run(
        [{"text": "Refund please", "kind": "money"}, {"text": "App crashes", "kind": "bug"}],
        label="kind",
    )
    store.classify_all(method="nearest")
    store.run([{"id": "new", "text": "I want a refund"}])
    assert rows(store, "select document_id, label from store.predictions") == [("new", "money")]


def test_changes_during_clustering_are_followed(tickets, monkeypatch):
    real = topic_analysis.fit_topics

    def fit_while_others_write(*arguments):
        tickets.delete("T-1001", "T-1003")
        tickets.ingest([{"id": "new", "text": "Where is my refund, please?"}])
        tickets.label("new", "x")  # a later write must not trim the earlier ones from the log
        return real(*arguments)

    monkeypatch.setattr(topic_analysis, "fit_topics", fit_while_others_write)
    tickets.cluster(5)
    assert tickets.get("new").topic and "cluster" in out_of_date(tickets)
    assert column(tickets, "select vector_id from store.assignment_rows order by 1") == column(
        tickets, "select vector_id from store.vectors order by 1"
    )


def test_changes_are_kept_only_until_each_analysis_has_seen_them(tickets):
    for status in "abc":
        tickets.ingest(
            [ticket_rows()[0] | {"status": status, "text": f"Lamp {status}"}], replace=True
        )
    assert column(tickets, "select count(*) from store.changes where aspect = 'text'") == [3]
    tickets.run()
    tickets.label("T-1001", "x")
    assert column(tickets, "select aspect from store.changes") == ["label"]


def endpoint(monkeypatch, address):
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    return "openai:tiny"


def embeddings(request):
    texts = json.loads(request.body)["input"]
    return (
        200,
        {},
        json.dumps(
            {"data": [{"index": n, "embedding": [1, len(text)]} for n, text in enumerate(texts)]}
        ).encode(),
    )


def test_an_echoed_document_stays_out_of_the_run_log(store, monkeypatch):
    def answer(request):
        return (422, {}, request.body) if b"zebulon" in request.body else embeddings(request)

    with http_server(answer) as address, pytest.raises(StoreError, match="answered 422"):
        store.ingest(["Zebulon wants a refund"], model=endpoint(monkeypatch, address))
    assert rows(store, "select status, error from store.runs") == [
        ("failed", "The embedding server answered 422.")
    ]


def test_no_transaction_is_open_while_embedding(store, url, monkeypatch):
    seen = []

    def answer(request):
        with psycopg.connect(url) as watcher:
            others = "datname = current_database() and pid <> pg_backend_pid() and backend_type = 'client backend'"
            seen.append(
                watcher.execute(
                    f"select from pg_stat_activity where {others} and state like 'idle in%'"
                ).rowcount
            )
        return embeddings(request)

    with http_server(answer) as address:
        store.ingest(["Lamp", "Desk is broken"], model=endpoint(monkeypatch, address))
        store.reembed("openai:other")
        store.search("lamp")
    assert len(seen) >= 5 and set(seen) == {0}


def test_an_analysis_outlasts_the_idle_timeout_without_changing_it(tickets, url, monkeypatch):
    database = url.rpartition("/")[2]
    tickets.sql(
        f"alter database {database} set idle_in_transaction_session_timeout = '900ms'", write=True
    )
    real = topic_analysis.fit_topics
    monkeypatch.setattr(
        topic_analysis, "fit_topics", lambda *arguments: time.sleep(2) or real(*arguments)
    )
    with Store(url) as store:
        assert len(store.cluster(4).topics) == 4
        with store._context.database.write() as transaction:
            assert transaction.value("show idle_in_transaction_session_timeout") == "900ms"


def test_a_run_that_lost_its_lease_publishes_nothing(tickets, monkeypatch):
    before, real = tickets.topics(), topic_analysis.fit_topics

    def fit_after_a_takeover(*arguments):
        tickets.sql("delete from store.leases where subject = 'topics'", write=True)
        return real(*arguments)

    monkeypatch.setattr(topic_analysis, "fit_topics", fit_after_a_takeover)
    with pytest.raises(StoreError, match="took over"):
        tickets.cluster(3)
    assert tickets.topics() == before


def test_an_expired_lease_is_taken_over(tickets, url):
    with psycopg.connect(url, autocommit=True) as pooled:  # outlives its client, as behind a pooler
        pooled.execute(
            "insert into store.leases values (1, 'topics', gen_random_uuid(), pg_backend_pid(), now())"
        )
        assert len(tickets.cluster(3).topics) == 3
