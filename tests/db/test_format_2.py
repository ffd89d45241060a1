"""What format 2 stored opens whole. format2/build.py made the fixture with that release."""

import gzip
import json

import psycopg
import pytest
from following import backlog
from helpers import ROOT, assert_views_are, column, rows, tables_holding, texts_by_id, topic_of

from store import EmptyError, Store, Unavailable

FIXTURE = ROOT / "tests" / "format2"
VIEWS = json.loads(gzip.decompress((FIXTURE / "views.json.gz").read_bytes()))
(MAP,) = VIEWS.pop("map")
del VIEWS["backlog"]  # its held deletions are pending now


@pytest.fixture(params=["folder_url", "backup_url"])
def opened(request):
    with Store(request.getfixturevalue(request.param)) as store:
        yield store


def test_every_row_of_every_view_is_kept(opened):
    assert_views_are(opened.url(), VIEWS)
    assert backlog(opened.for_collection("live")) == (5 + 16, 1, 0)
    drawn = opened.map()
    assert set(zip(drawn.ids, drawn.x, drawn.y, strict=True)) == set(
        zip(MAP["ids"], MAP["x"], MAP["y"], strict=True)
    )
    assert "economy class" in opened.search("Book business flights in economy class")[0].passage


def test_the_users_own_views_survive_and_the_search_index_is_rebuilt(folder_url, monkeypatch):
    monkeypatch.setenv("STORE_INDEX_FROM", "10")
    with Store(folder_url) as store:
        assert len(rows(store, "select * from public.mine")) == len(VIEWS["topics"])
        assert len(rows(store, "select * from public.my_lag")) == 2
        store.run()
        assert store.describe().is_indexed
        assert store.neighbours("T-1001") == store.neighbours("T-1001", exact=True)


def test_corrections_hold_and_can_all_be_undone(opened):
    before = topic_of(opened)
    opened.run([{"id": "new", "text": "Where is my refund?"}])
    assert "My own name" in [topic.label for topic in opened.topics()]
    assert topic_of(opened)["T-1001"] == before["T-1001"]
    assert [opened.undo().kind for _ in range(8)] == [
        *("mark", "mark", "tag", "move"),
        *("split-topic", "hide-topic", "merge-topics", "rename-topic"),
    ]
    with pytest.raises(EmptyError):
        opened.undo()
    assert "My own name" not in [topic.label for topic in opened.topics()]
    assert (opened.tags(), column(opened, "select same from store.duplicate_decisions")) == ([], [])


def test_installed_triggers_go_on_and_no_change_is_lost(folder_url):
    with Store(folder_url, "live") as store, psycopg.connect(folder_url, autocommit=True) as app:
        app.execute(
            """create publication everything for all tables; set role app;
               create table cases_2 partition of cases for values from (1000) to (2000)"""
        )
        (id_,) = app.execute("insert into cases (body) values ('After') returning id").fetchone()
        assert app.execute("select lastval()").fetchone() == (id_,)
        app.execute("insert into cases (id, body) values (1500, 'In a new partition'); reset role")
        store.worker(once=True)
        stored = app.execute("select id::text, body from cases where id <> 99").fetchall()
        assert texts_by_id(store) == dict(stored) | {"from-sql": "A newer text about my card"}
        assert backlog(store) == (0, 1, 0) and tables_holding(store, "kept-by-format-2") == []
        store.for_collection("default").delete("T-1001")  # also from its search index
        # The row of a deletion that was held comes back with its answer.
        (text,) = [d["text"] for d in VIEWS["documents"] if d["id"] == "40"]
        app.execute("insert into cases (id, body) values (40, %s)", [text])
        store.worker(once=True)
        assert store.tags()[0].answers == 3


def test_a_restored_link_waits_until_it_is_followed_again(backup_url):
    with Store(backup_url, "live") as store:
        before = texts_by_id(store)
        store.sql("create table cases (id int primary key, body text, status text)", write=True)
        with pytest.raises(Unavailable, match="since a restore"):
            store.worker(once=True)
        assert texts_by_id(store) == before | {"from-sql": "A newer text about my card"}
        store.sql("insert into cases values (1, %s)", [before["1"]], write=True)
        assert store.follow("cases").embedded == 0
        assert (set(texts_by_id(store)), backlog(store)) == ({"1", "from-sql"}, (0, 0, 0))


def test_its_history_can_be_read(backup_url):
    with Store(backup_url) as store:
        collections = list(map(store.for_collection, store.collections()))
        assert all(str(edit) for one in collections for edit in one.edits())
        assert any(one.loads() for one in collections) and all(one.outline() for one in collections)
