"""What release 0.1.0 stored opens whole. format1/build.py made the fixture with that release."""

import gzip
import json
import re
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, assert_views_are, column, rows, texts_by_id, topic_of

from store import Progress, Store, StoreError
from store.db.documents import Writer

FIXTURE = ROOT / "tests" / "format1"
VIEWS = json.loads(gzip.decompress((FIXTURE / "views.json.gz").read_bytes()))
SOURCES = (
    "tickets.csv",
    "survey.csv",
    "mails.csv",
    "broken.jsonl",
    "policies",
    "letters/README.md",
)
COLLECTIONS = ("default", "small")


@pytest.fixture
def files(tmp_path):
    return Path(shutil.copytree(FIXTURE / "files", tmp_path / "files"))


@pytest.mark.parametrize("origin", ["folder_url", "backup_url"])
def test_every_row_of_every_view_is_kept(request, origin):
    assert_views_are(request.getfixturevalue(origin), VIEWS)


def test_the_users_own_views_survive(folder_url):
    with Store(folder_url) as store:
        assert sorted(rows(store, "select * from public.mine")) == sorted(
            (topic["collection"], topic["label"], topic["size"]) for topic in VIEWS["topics"]
        )
        assert column(store, "select count(*) from public.my_runs") == [len(VIEWS["runs"])]


@pytest.mark.parametrize("origin", ["folder_url", "backup_url"])
def test_the_same_files_add_nothing_and_corrections_hold(request, origin, files):
    url = request.getfixturevalue(origin)
    for name in COLLECTIONS:
        with Store(url, name) as store:
            texts, topics = texts_by_id(store), topic_of(store)
            named = next(topic for topic in store.topics() if topic.label == "My own name")
            for source in SOURCES:
                result = store.ingest(
                    files / source, label="kind" if source == "tickets.csv" else None
                )
                assert (result.added, result.updated) == (0, 0), source
            again = store.ingest(
                [{"text": "Refund please", "customer": "ann", "seen": "2026-11-03"}]
            )
            assert again.unchanged == 1
            assert texts_by_id(store) == texts

            store.run([{"id": "new", "text": "Where is my refund?"}])
            assert store.topic(named.topic_id).topic.label == "My own name"
            members = {id_ for id_, topic in topics.items() if topic == named.topic_id}
            assert {topic_of(store)[id_] for id_ in members} == {named.topic_id}
            assert "refund" in store.search("refund")[0].text.lower()


def test_a_source_of_format_1_takes_other_columns_without_doubling(backup_url, files):
    with Store(backup_url) as store:
        ids = set(texts_by_id(store))
        for options in ({"date": "answered"}, {"text": "remark"}, {}):
            result = store.ingest(files / "survey.csv", **options)
            assert (result.added, result.updated) == (0, 9 if options else 0)
        row = {"text": "Refund please", "customer": "ann", "seen": "2026-11-03"}
        assert store.ingest([row], date="seen").updated == 1
        assert set(texts_by_id(store)) == ids
        assert store.ingest([row | {"customer": "bob"}]).added == 1


def test_a_namesake_of_a_format_1_document_replaces_nothing(backup_url, write):
    with Store(backup_url) as store:
        before = texts_by_id(store)
        store.ingest(write("it/README.md", "Resetting your password"))
        assert texts_by_id(store) == before | {"it/README.md": "Resetting your password"}


def test_a_backup_of_format_1_loads_into_an_empty_newer_store(store):
    store.restore(FIXTURE / "backup.dump")
    assert column(store, "select count(*) from store.documents") == [len(VIEWS["documents"])]
    assert [entry.out_of_date for entry in store.status().collections] == [
        ["find-dupes", "cluster"]
    ] * 2


def test_the_next_run_turns_lists_of_keywords_into_phrases(backup_url):
    with Store(backup_url) as store:
        before, members = {topic.topic_id: topic.label for topic in store.topics()}, topic_of(store)
        assert any(", " in label for label in before.values())
        topics = store.cluster().topics
        assert {topic.topic_id for topic in topics} == before.keys() and topic_of(store) == members
        for topic in topics:
            assert (topic.label == "My own name") == (before[topic.topic_id] == "My own name")
            assert ", " not in topic.label and topic.description


def test_todays_wider_guesses_change_no_source_of_format_1(backup_url, files, write):
    """Today, mails.csv would get its subject, id and date. Format 1 took only its body."""
    with Store(backup_url) as store:
        before = store.documents()
        for _ in range(2):
            assert store.ingest(files / "mails.csv").unchanged == 3
            assert (
                store.ingest(
                    [{"text": "Refund please", "customer": "ann", "seen": "2026-11-03"}]
                ).unchanged
                == 1
            )
        with pytest.raises(StoreError, match="stored already"):
            store.ingest(write("mails (1).csv", (files / "mails.csv").read_text()))
        assert store.documents() == before


def test_another_file_of_a_format_1_sources_name_prunes_none_of_it(backup_url, write):
    with Store(backup_url) as store:
        result = store.ingest(
            write("us/survey.csv", "comment\nThe rug has a stain\n"), prune=True, yes=True
        )
        assert (result.added, result.pruned, list(result.columns)) == (1, 0, ["us/survey.csv"])


def test_a_column_that_format_1_did_not_store_stays_out(backup_url, files):
    """`kind` was the label column, and might as well have been excluded."""
    with Store(backup_url) as store:
        assert not store.ingest(files / "tickets.csv").changed_anything


def test_the_next_write_embeds_only_the_changed_texts_and_can_be_interrupted(
    backup_url, monkeypatch
):
    said, vectors = (
        [],
        "select id, embedding::text from store.documents where collection = 'default'",
    )
    listener = type("Listener", (Progress,), {"message": lambda self, text: said.append(text)})
    with Store(backup_url, progress=listener()) as store:
        documents, before = store.documents(), dict(rows(store, vectors))
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(Writer, "switch_model", lambda *arguments: 1 / 0)
            store.find_dupes()
        assert (
            "refund" in store.search("refund")[0].text.lower()
            and dict(rows(store, vectors)) == before
        )
        store.find_dupes()
        assert any("embedded again" in text for text in said)
        changed = {id_ for id_, vector in rows(store, vectors) if vector != before[id_]}
        marked = {
            d.id for d in documents if "@billing" in d.text or d.id in ("leave.md", "travel.md")
        }
        respelled = {d.id for d in documents if re.search("[ँ़ऑ]", d.text)}
        assert changed == marked | respelled and store.documents() == documents
        assert "economy class" in store.search("Book business flights in economy class")[0].passage
        said.clear()
        store.run()
        assert said == []


def test_its_history_can_be_read(backup_url):
    with Store(backup_url) as store:
        collections = list(map(store.for_collection, store.collections()))
        assert all(str(edit) for one in collections for edit in one.edits())
        assert any(one.loads() for one in collections) and all(one.outline() for one in collections)
