"""How many documents are about a subject. One answer serves `search --all`, tags and the workbench."""

import csv
import io

import pytest
from helpers import tables_holding, texts_by_id, ticket_rows, topic_with, visitor

from store import StoreError
from store.text.search_terms import forms_of, stem


def about(store, text, **filters):
    return [match.id for match in store.search(text, all=True, **filters)]


def tagged(store, name):
    return {document.id for document in store.documents(tag=name)}


@pytest.mark.parametrize(
    "subject", ["volcano", "dog grooming", "piano tuning", "화산 폭발", "पहाड़ की चढ़ाई"]
)
def test_nothing_is_about_an_absent_subject(tickets, cli, subject):
    assert about(tickets, subject) == [] and tickets.tag("absent", like=subject).size == 0
    assert "No document seems to be about this" in cli("search", subject, "--all").err
    assert tickets.tag("absent", exclude=tickets.tag("absent", ask=1).questions[0].id).size == 0


def test_every_interface_finds_the_same_documents(tickets, cli):
    found = about(tickets, "the app crashes")
    assert {
        id_ for id_, text in texts_by_id(tickets).items() if "app crashes" in text.lower()
    } <= set(found)
    assert 10 < len(found) < 40
    tickets.tag("crashes", like="the app crashes")
    assert tagged(tickets, "crashes") == set(found) and "a guess" in cli("tags").out
    assert [
        row["id"] for row in cli("search", "the app crashes", "--all", "--format", "json").json
    ] == found
    is_open = {document.id for document in tickets.documents(where="status=open")}
    assert about(tickets, "the app crashes", where="status=open") == [
        id_ for id_ in found if id_ in is_open
    ]
    with visitor(tickets) as client:
        assert f"{len(found)} documents about" in client.get("/documents?q=the app crashes").text
        for query, expected in (("the app crashes", found), ("volcano", [])):
            download = client.get("/download/documents.csv", params={"q": query}).content.decode(
                "utf-8-sig"
            )
            assert [row["id"] for row in csv.DictReader(io.StringIO(download))] == expected


def test_a_code_or_an_id_finds_its_document_alone(tickets):
    having = [id_ for id_, text in texts_by_id(tickets).items() if "48131" in text]
    assert sorted(about(tickets, "48131")) == sorted(having) != []
    assert about(tickets, "T-1094") == ["T-1094"]


def test_a_subject_that_arrives_later_gets_its_tag(tickets):
    tickets.tag("pets", like="dog grooming")
    tickets.ingest([{"id": "dog", "text": "Do you offer grooming for dogs?"}])
    assert tagged(tickets, "pets") == {"dog"}


def test_a_tag_holds_no_word_of_a_document(store):
    store.ingest(
        row | {"text": row["text"].replace("crashes", "crashes zorblax")} for row in ticket_rows()
    )
    store.tag("crashes", like="the app crashes")
    store.delete(*[id_ for id_, text in texts_by_id(store).items() if "zorblax" in text], yes=True)
    (state,) = store.sql("select state from store.tag_rows").rows[0]
    assert tables_holding(store, "zorblax") == [] and "zorblax".encode("utf-32-le") not in state


@pytest.mark.parametrize(
    "terms",
    ["lag lags lagging lagged", "charge charges charged charging", "withdraw withdrawals", "환불"],
)
def test_the_forms_of_a_word_share_a_stem(terms):
    assert set(terms.split()) <= set(forms_of(stem(terms.split()[0])))


def test_a_list_of_categories(tickets, cli, write):
    path = write(
        "list.csv",
        "Category;Description\nCrashes;the app crashes\nPasswords;\nPasswords;cannot reset it\n;\nPets;dog grooming\n",
    )
    result = cli("tags", "--from", path, "--format", "json")
    sizes = {row["tag"]: row["size"] for row in result.json}
    assert sizes["Crashes"] > 10 and sizes["Passwords"] > 10 and sizes["Pets"] == 0
    assert not tagged(tickets, "Crashes") & tagged(tickets, "Passwords")
    assert f"No tag covers {len(tickets.documents(untagged=True))} documents" in result.err
    assert tickets.topics(untagged=True)[0].label in result.err
    tickets.tag("Crashes", include="T-1094")
    assert {
        tag.tag: tag.answers for tag in tickets.tags_from({"Crashes": "it freezes", "Refunds": []})
    }["Crashes"] == 1
    assert tickets.undo().subject == "the list of 2 tags"
    assert {tag.tag: tag.descriptions for tag in tickets.tags()} == {
        row["tag"]: row["descriptions"] for row in result.json
    }


def test_listed_tags_tell_each_other_apart(tickets):
    wordings = {
        "twice": "charged twice for my order",
        "late": "my order has not arrived",
        "broken": "my order arrived broken",
    }
    for name, like in wordings.items():
        tickets.tag(name, like=[name, like])

    def overlap():
        return sum(len(tagged(tickets, name)) for name in wordings) - len(
            set().union(*(tagged(tickets, name) for name in wordings))
        )

    alone = overlap()
    tickets.tags_from(wordings)
    assert overlap() < alone or alone == overlap() == 0


@pytest.mark.parametrize(
    "content", ["a,b\nx,y\n", "name,description\n,orphan\n", "name,description\n"]
)
def test_a_wrong_list_changes_nothing(tickets, write, content):
    with pytest.raises(StoreError):
        tickets.tags_from(write("list.csv", content))
    assert tickets.tags() == []


def test_a_tag_from_a_topic_also_counts_its_subject_beside_another(tickets, cli):
    topic = topic_with(tickets, "crash")
    both = "I was charged twice this month and I want a refund for the double charge. Also the app crashes."
    tickets.ingest([{"id": "both", "text": both}])
    cli("tag", "crashes", "--from-topic", topic.topic_id)
    members = {document.id for document in tickets.documents(topic=topic.topic_id)}
    assert "both" not in members and "both" in tagged(tickets, "crashes")
    assert len(members & tagged(tickets, "crashes")) >= 0.8 * len(members)
    cli("tag", "other", "--from-topic", 999, status=1)
