"""Categories that people describe and teach."""

import os
import pty
import subprocess

import psycopg
import pytest
from helpers import STORE, column, rows, subject, subjects, texts_by_id, ticket_rows

from store import NotFound, Store, UsageError
from store.encoders.transformer import TransformerEncoder
from store.tags import fitting


def tagged(store, name="crashes"):
    return {document.id for document in store.documents(tag=name)}


def answers(store):
    return rows(store, "select tag, answers from store.tags"), sorted(
        column(store, "select document_id from store.document_tags where confirmed")
    )


@pytest.mark.parametrize("description", ["the app crashes", "앱 충돌", "ऐप क्रैश"])
def test_a_description_gives_a_first_answer(tickets, cli, description):
    assert "is a guess" in cli("tag", "crashes", "--like", description).out
    about = {id_ for id_, text in texts_by_id(tickets).items() if "app crashes" in text.lower()}
    assert about <= tagged(tickets) and len(tagged(tickets)) < 40
    assert sum(topic.size for topic in tickets.topics(tag="crashes")) <= tickets.tags()[0].size
    assert {match.id for match in tickets.search("refund", 3, tag="crashes")} <= tagged(tickets)


@pytest.mark.parametrize("pool", [25_000, 300])
def test_answers_improve_it_and_give_the_count_a_range(store, monkeypatch, pool):
    monkeypatch.setattr(fitting, "_POOL", pool)
    made = [row | {"text": "plain"} for row in subjects(0, 10, 60, spread=1.2)]
    store.ingest(made, vector="v")
    truth = {row["id"] for row in made if subject(row["id"]) in ("0.0", "0.1")}

    def mistakes():
        return len(tagged(store, "two") ^ truth)

    tag = store.tag("two", include=["0.0-0", "0.1-0"], ask=5)
    first, asked = mistakes(), set()
    assert tag.low is None
    for _ in range(10):
        ids = {question.id for question in tag.questions}
        assert len(ids) == 5 and not ids & asked
        asked |= ids
        tag = store.tag("two", include=sorted(ids & truth), exclude=sorted(ids - truth), ask=5)
    assert mistakes() < min(first, 20) and 90 <= tag.low <= len(truth) <= tag.high <= 170


def test_texts_outside_the_pool_are_read_only_if_they_may_be_members(store, monkeypatch):
    monkeypatch.setattr(fitting, "_POOL", 1000)
    store.ingest([row | {"text": "plain"} for row in subjects(0, 30, 100)], vector="v")
    read, read_texts = [], fitting.read_texts
    monkeypatch.setattr(
        fitting, "read_texts", lambda *given: read.append(len(given[-1])) or read_texts(*given)
    )
    store.tag("some", include=["0.0-0", "0.0-1"])
    monkeypatch.setattr(fitting._Fitter, "_possible_members", lambda *given: given[-1])
    store.tag("all", include=["0.0-0", "0.0-1"])
    assert read[0] < read[1] / 2
    assert tagged(store, "some") == tagged(store, "all") and len(tagged(store, "all")) > 50


def test_new_documents_are_tagged_as_they_arrive_and_may_have_many_tags(tickets):
    tickets.tag("crashes", like="the app crashes")
    tickets.tag("app", like="a problem with the app")
    tickets.ingest(
        [
            {"id": "a", "text": "The app crashes every time I start it"},
            {"id": "b", "text": "Where is my parcel?"},
        ]
    )
    found = "select document_id, tag from store.document_tags where document_id in ('a', 'b') order by tag"
    assert rows(tickets, found) == [("a", "app"), ("a", "crashes")]
    tickets.ingest([{"id": "a", "text": "Please send my invoice"}])
    assert rows(tickets, found) == []
    assert len(tickets.tags()) == 2 and "tags" not in tickets.status().collections[0].out_of_date
    tickets.delete("b")
    tickets.run()
    assert tickets.status().collections[0].out_of_date == []


def test_answers_win_and_are_kept(tickets, bare_url, tmp_path):
    tickets.tag("crashes", like="the app crashes")
    fits, other = min(tagged(tickets)), min(texts_by_id(tickets).keys() - tagged(tickets))
    tickets.tag("crashes", include=other, exclude=fits)
    for step in (
        lambda: tickets.ingest(row | {"text": row["text"] + " Thanks."} for row in ticket_rows()),
        tickets.run,
        lambda: tickets.reembed("lsa"),
    ):
        step()
        assert other in tagged(tickets) and fits not in tagged(tickets)
    tickets.ingest([{"id": "new", "text": "The app crashes, the app crashes"}])
    assert "new" in tagged(tickets)
    tickets.backup(tmp_path / "backup")
    with Store(bare_url) as restored:
        restored.restore(tmp_path / "backup")
        assert answers(restored) == ([("crashes", 2)], [other]) and tagged(restored) == tagged(
            tickets
        )
        assert restored.tag("refunds", like="refund").size
    tickets.delete(other)
    assert answers(tickets) == ([("crashes", 1)], [])


def test_an_answer_can_be_changed_and_undone_and_a_tag_dropped(tickets, cli):
    tickets.tag("crashes", like="the app crashes")
    before = tagged(tickets)
    tickets.tag("crashes", include="T-1094")
    tickets.tag("crashes", exclude="T-1094")
    assert "T-1094" not in tagged(tickets)
    assert tickets.undo().kind == "tag" and answers(tickets)[1] == ["T-1094"]
    tickets.undo()
    assert tagged(tickets) == before
    assert [list(row) for row in cli("tag", "crashes", "--ask", 3, "--format", "json").json] == [
        ["id", "text"]
    ] * 3
    tickets.tag("crashes", include="T-1094")
    cli("drop-tag", "crashes")
    assert (
        cli("tags", "--format", "json").json == [] == rows(tickets, "select from store.tag_members")
    )
    assert "the removal of 'crashes'" in cli("undo").out and answers(tickets)[1] == ["T-1094"]
    tickets.tag("crashes", like="password")
    tickets.undo()
    assert (tickets.tags()[0].descriptions, answers(tickets)[1]) == (
        ["the app crashes"],
        ["T-1094"],
    )
    tickets.undo()
    assert tagged(tickets) == before
    assert tickets.undo().subject == "the new tag 'crashes'" and tickets.tags() == []


def test_it_asks_on_a_terminal(tickets, url):
    ours, theirs = pty.openpty()
    os.write(ours, b"y\nwhat\ns\nn\nq\n")
    arguments = [STORE, "tag", "crashes", "--like", "the app crashes", "--ask", "9", "--db", url]
    subprocess.run(
        arguments, stdin=theirs, stdout=theirs, stderr=subprocess.DEVNULL, check=True, timeout=200
    )
    os.close(theirs)
    os.close(ours)
    assert answers(tickets)[0] == [("crashes", 2)] and len(answers(tickets)[1]) == 1


def test_a_wrong_request_changes_nothing(tickets):
    for error, attempt in (
        (NotFound, lambda: tickets.tag("crashes", like="crash", include=["T-1094", "nope"])),
        (UsageError, lambda: tickets.tag("crashes", include="T-1094", exclude="T-1094")),
        (UsageError, lambda: tickets.tag("crashes", like=" ")),
        (NotFound, lambda: tickets.tag("crashes", exclude="T-1094")),
        (NotFound, lambda: tickets.tag("crashes", ask=3)),
        (NotFound, lambda: tickets.documents(tag="crashes")),
        (NotFound, lambda: tickets.drop_tag("crashes")),
    ):
        with pytest.raises(error):
            attempt()
    assert tickets.tags() == []


@pytest.mark.parametrize(
    "texts", [[""], ["Lamp broken"], ["Lamp broken", "Refund please"], ["Lamp broken"] * 5]
)
def test_tiny_collections(store, texts):
    store.ingest({"id": n, "text": text} for n, text in enumerate(texts))
    store.tag("lamps", like="a broken lamp", ask=3)
    assert "1" not in tagged(store, "lamps") or texts[1] == texts[0]
    store.tag("lamps", include="0", ask=3)
    assert "0" in tagged(store, "lamps")
    assert len(store.likely_duplicates()) <= 10


def test_no_transaction_is_open_while_a_description_is_embedded(tickets, url, monkeypatch):
    encode, open_ones = TransformerEncoder.encode, []

    def watched(*arguments, **options):
        with psycopg.connect(url) as other:
            open_ones.extend(
                other.execute(
                    """select query from pg_stat_activity
                       where datname = current_database() and state = 'idle in transaction'"""
                )
            )
        return encode(*arguments, **options)

    monkeypatch.setattr(TransformerEncoder, "encode", watched)
    assert tickets.tag("refunds", like="I want my money back").size
    tickets.drop_tag("refunds")
    with Store(url) as later:
        later.undo()
        assert later.tags()[0].size and open_ones == []
