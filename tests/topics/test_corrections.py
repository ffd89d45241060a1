"""Splitting, moving and undoing."""

import pytest
from helpers import column, main_topic, subject, subjects, tables_holding, topic_of, topic_with

from store import EmptyError, NotFound, StoreError, UsageError


def state(store):
    return topic_of(store), [
        (t.topic_id, t.label, t.description, t.size, t.theme) for t in store.topics()
    ]


def later_runs(store):
    for step in (lambda: store.run(["Where is my parcel now?"]), lambda: store.cluster(fresh=True)):
        step()
        yield


def test_a_split_follows_the_subjects_and_lasts(store, cli):
    store.ingest(subjects(0, 3, 30)[:80], vector="v")
    store.cluster(1)
    store.rename_topic(1, "Mine")
    assert "Mine" in cli("split-topic", 1, "--into", 3).out
    parts, split = store.topics(), topic_of(store)
    assert parts[0].topic_id == 1 and len({topic.label for topic in parts}) == 3
    assert all(topic.description and store.topic(topic.topic_id).examples for topic in parts)
    assert len({(subject(id_), topic) for id_, topic in split.items() if topic}) == 3
    late = subjects(0, 3, 30)[80:]
    store.ingest(late, vector="v")
    assert all(topic_of(store)[row["id"]] == main_topic(store, subject(row["id"])) for row in late)
    store.cluster(fresh=True)
    assert {id_: topic for id_, topic in split.items() if topic}.items() <= topic_of(store).items()
    store.undo()
    assert [(topic.label, topic.size >= 85) for topic in store.topics()] == [("Mine", True)]


def test_a_moved_document_stays(tickets, cli):
    crashes, refunds = (topic_with(tickets, word).topic_id for word in ("crash", "refund"))
    example = tickets.topic(crashes).examples[0]
    tickets.ingest([{"id": "copy", "text": example.text}])
    assert "copies included" in cli("move", example.document_id, "--to", refunds).out
    examples = tickets.topic(crashes).examples
    assert len(examples) == 5 and example.text not in [other.text for other in examples]
    for _ in later_runs(tickets):
        assert topic_of(tickets)[example.document_id] == topic_of(tickets)["copy"] == refunds
    tickets.reembed("lsa")
    assert tickets.undo().documents >= 2 and topic_of(tickets)["copy"] == crashes


def test_undo_takes_back_every_kind_in_turn(tickets, cli):
    lone = tickets.documents(topic=topic_with(tickets, "discount").topic_id)
    states = [state(tickets)]
    for command in (
        ("rename-topic", 1, "Mine"),
        ("split-topic", 1),
        ("merge-topics", 2, 3, 1 + len(tickets.topics())),
        ("hide-topic", 4),
        ("move", *(document.id for document in lone), "--to", 5),
        ("rename-topic", 1, ""),
    ):
        cli(*command)
        states.append(state(tickets))
        assert states[-1] != states[-2]
    for kind in (
        "rename-topic",
        "move",
        "hide-topic",
        "merge-topics",
        "split-topic",
        "rename-topic",
    ):
        assert f"Took back {kind}" in cli("undo").out
        states.pop()
        assert state(tickets)[0] == states[-1][0]
        assert [row[:4] for row in state(tickets)[1]] == [row[:4] for row in states[-1][1]]
    assert state(tickets) == states[0]
    assert (
        column(
            tickets,
            "select 1 from store.topic_rows where is_live and (is_named or is_shaped or is_hidden)",
        )
        == []
    )
    with pytest.raises(EmptyError, match="no correction"):
        tickets.undo()


def test_undoing_a_merge_sorts_what_came_later_and_keeps_no_deleted_word(tickets):
    refunds, crashes = (topic_with(tickets, word) for word in ("refund", "crash"))
    before = topic_of(tickets)
    tickets.merge_topics(refunds.topic_id, crashes.topic_id)
    tickets.run([{"id": "new", "text": "The app crashes when I open a photo"}])
    tickets.delete("T-1094")
    assert tables_holding(tickets, crashes.description) == ["document_rows"]
    tickets.undo()
    assert topic_of(tickets)["new"] == crashes.topic_id
    assert "crash" in tickets.topic(crashes.topic_id).topic.label
    assert sum(before.get(id_) == topic for id_, topic in topic_of(tickets).items()) >= 196


def test_hidden_documents_are_counted_apart(tickets, cli):
    before, size = tickets.cluster(), tickets.topic(1).topic.size
    tickets.hide_topic(1)
    after = tickets.cluster()
    assert (after.without_topic, after.hidden) == (before.without_topic, size)
    assert f"{size} hidden" in cli("cluster").out


def test_a_correction_that_cannot_be_made_changes_nothing(tickets):
    before = state(tickets)
    for error, attempt in (
        (NotFound, lambda: tickets.move("T-1094", "nope", to=1)),
        (NotFound, lambda: tickets.move("T-1094", to=99)),
        (UsageError, lambda: tickets.split_topic(1, 1)),
        (StoreError, lambda: tickets.split_topic(1, 99)),
        (EmptyError, tickets.undo),
    ):
        with pytest.raises(error):
            attempt()
    assert state(tickets) == before


def test_the_undo_log_keeps_no_word_that_was_deleted_before_the_correction(store):
    made = subjects(0, 3, 20)
    store.ingest(made, vector="v")
    topic = store.cluster().topics[0]
    word = topic.label.split()[0]
    edited = [row | {"text": "harmless issue"} for row in made if word in row["text"]]
    store.ingest(edited, vector="v", replace=True)
    store.rename_topic(topic.topic_id, "Mine")
    store.cluster()
    assert tables_holding(store, word) == []
    store.undo()
    assert store.topic(topic.topic_id).topic.label == "harmless issue"


@pytest.mark.parametrize("parts_deleted", [1, 2])
def test_undo_reaches_past_a_split_whose_topics_have_ended(tickets, parts_deleted):
    tickets.rename_topic(2, "Mine")
    parts = sorted(part.topic_id for part in tickets.split_topic(1))
    members = {part: [d.id for d in tickets.documents(topic=part)] for part in parts}
    for part in parts[:parts_deleted]:
        tickets.delete(*members.pop(part))
    tickets.cluster()
    undone = tickets.undo()
    assert ("have ended" in undone.subject) == (parts_deleted == 2)
    assert {topic_of(tickets)[id_] for ids in members.values() for id_ in ids} <= {1}
    assert all(topic.label and topic.theme for topic in tickets.topics())
    assert tickets.undo().kind == "rename-topic"
