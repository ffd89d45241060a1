from collections import Counter, defaultdict

import pytest
from helpers import (
    column,
    main_topic,
    rows,
    subject,
    subjects,
    texts_by_id,
    ticket_rows,
    topic_of,
    topic_with,
)

from store import Store, StoreError
from store.topics import analysis as cluster

POLICIES = {
    "leave": [
        "Employees earn twenty days of annual leave each year.",
        "Sick leave longer than three days needs a doctor's note.",
        "Parental leave lasts six months for all employees.",
        "Unused annual leave days carry over until March.",
    ],
    "travel": [
        "Book business travel flights in economy class.",
        "Hotel costs on business travel are reimbursed with receipts.",
        "Submit travel receipts for flights and taxis after the trip.",
        "A manager approves each business trip before travel is booked.",
    ],
    "security": [
        "Security rules require a strong password on every laptop.",
        "Report phishing emails to the security team.",
        "Never share a password, even with the security team.",
        "Encrypt your laptop and install security updates.",
    ],
}


def partition(store):
    members = defaultdict(set)
    for id_, topic in topic_of(store).items():
        members[topic].add(id_)
    return {frozenset(ids) for ids in members.values()}


@pytest.fixture(params=["all in the sample", "sampled"])
def either_size(request, monkeypatch):
    if request.param == "sampled":
        monkeypatch.setattr(cluster, "SAMPLE", 300)


@pytest.mark.parametrize("model", [None, "lsa:4"])
def test_three_policies(store, model):
    store.ingest(
        (
            {"id": f"{name}-{n}", "text": text}
            for name, texts in POLICIES.items()
            for n, text in enumerate(texts)
        ),
        model=model,
    )
    store.cluster(3)
    assert partition(store) == {frozenset(f"{name}-{n}" for n in range(4)) for name in POLICIES}


def test_the_example_tickets_get_readable_topics(tickets):
    topics, topic_of_id = tickets.topics(), topic_of(tickets)
    for word in ("refund", "password", "parcel", "invoice", "subscription", "address", "crash"):
        assert sum(word in topic.label for topic in topics) == 1
    # Broken goods and assembly are close in meaning, but two subjects.
    ids = {text: id_ for id_, text in texts_by_id(tickets).items()}
    broken, assembly = (
        "Chair arrived with a broken leg.",
        "Which tools do I need to assemble the dining table?",
    )
    assert topic_of_id[ids[broken]] != topic_of_id[ids[assembly]]
    for topic in topics:
        assert len(topic.label.split()) <= 6 and "," not in topic.label
        members = [
            text for id_, text in texts_by_id(tickets).items() if topic_of_id[id_] == topic.topic_id
        ]
        for part in topic.label.lower().split(" & "):
            assert any(part in text.lower() for text in members)
        assert any(topic.description in text for text in members) and len(topic.description) >= 20
        examples = tickets.topic(topic.topic_id).examples
        assert len({example.text for example in examples}) == 5
        assert {topic_of(tickets)[example.document_id] for example in examples} == {topic.topic_id}
    assert sum(topic.size for topic in topics) >= 180


def test_topics_follow_the_subject_and_not_the_language(tickets):
    query = "select distinct topic_id from store.document_topics where text ~ %s"
    assert column(tickets, query, "पासवर्ड|비밀번호") == [topic_with(tickets, "password").topic_id]


@pytest.mark.parametrize("method", ["auto", "kmeans", "hdbscan"])
def test_each_method_finds_clear_subjects(store, method):
    store.ingest(subjects(0, 8, 40), vector="v")
    assert len(store.cluster(method=method).topics) == 8
    assert all(len(set(map(subject, ids))) == 1 for ids in partition(store))


@pytest.mark.parametrize(
    ("count", "method"), [(1, "auto"), (4, "auto"), (25, "auto"), (150, "auto"), (7, "kmeans")]
)
def test_exactly_n_topics_with_distinct_labels(tickets, count, method):
    topics = tickets.cluster(count, method=method).topics
    assert len(topics) == len({topic.label for topic in topics}) == count
    tickets.ingest(text for texts in POLICIES.values() for text in texts)
    assert len(tickets.run().clustering.topics) == count


def test_the_order_of_arrival_does_not_matter(tickets):
    with Store(tickets.url(), "reversed") as other:
        other.ingest(ticket_rows()[:100:-1])
        other.ingest(ticket_rows()[100::-1])
        assert other.cluster().topics == tickets.topics()
        assert topic_of(other) == topic_of(tickets)


def test_nothing_changes_without_new_text(tickets):
    def everything():
        return (
            topic_of(tickets),
            tickets.topics(),
            rows(tickets, "select * from store.topic_events"),
        )

    before, runs = everything(), rows(tickets, "select * from store.runs")
    assert not tickets.run().clustering.ran
    assert rows(tickets, "select * from store.runs") == runs
    tickets.ingest([ticket_rows()[0] | {"status": "reopened"}])
    assert not tickets.cluster().ran
    tickets.cluster(3, dry_run=True)
    tickets.cluster(fresh=True)
    assert everything() == before


@pytest.mark.parametrize("seed", range(2))
def test_ids_and_labels_survive_growth(store, either_size, seed):
    made = subjects(seed, 10, 66, spread=2.2)  # blurred enough that a fresh run would differ
    store.ingest(made[:600], vector="v")
    labels, before = (
        {topic.topic_id: topic.label for topic in store.cluster().topics},
        topic_of(store),
    )
    store.ingest(made[600:], vector="v")
    topics, after = store.cluster().topics, topic_of(store)
    assert sum(after[id_] == topic for id_, topic in before.items()) >= 0.97 * 600
    assert all(labels.get(topic.topic_id, topic.label) == topic.label for topic in topics)


def test_a_subject_is_born_and_retired_and_its_id_is_not_reused(store, either_size):
    store.ingest(subjects(0, 6, 150), vector="v")
    store.cluster()
    before, new = topic_of(store), subjects(1, 1, 25)
    store.ingest(new, vector="v")
    assert {topic_of(store)[row["id"]] for row in new} == {None}
    store.cluster()
    assert {topic_of(store)[row["id"]] for row in new} == {7}
    store.delete(*(row["id"] for row in new))
    store.cluster()
    assert topic_of(store) == before
    store.ingest(subjects(2, 1, 25), vector="v")
    store.cluster()
    assert rows(
        store, "select topic_id, event from store.topic_events where topic_id > 6 order by run_id"
    ) == [(7, "born"), (7, "retired"), (8, "born")]


def test_splits_and_merges_are_recorded(store):
    store.ingest(subjects(0, 4, 30), vector="v")
    store.cluster(3)
    (split,) = store.cluster(4).events
    assert (split.topic_id, split.event, split.other_topic_id) == (4, "split", 1)
    (merged,) = store.cluster(3).events
    assert (merged.event, {merged.topic_id, merged.other_topic_id}) == ("merged", {1, 4})


def test_growth_splits_a_topic_that_held_two_subjects(store):
    made = subjects(0, 12, 60)
    for size in (30, 60, 120, 240, 480, 720):
        store.ingest(made[:size], vector="v")
        store.cluster()
    assert len({main_topic(store, f"0.{number}") for number in range(12)}) == 12


def test_corrections_survive_runs_and_reembed(tickets, cli):
    refunds, invoices, crashes, parcels = (
        topic_with(tickets, word).topic_id for word in ("refund", "invoice", "crash", "parcel")
    )
    cli("rename-topic", parcels, "Late deliveries")
    cli("merge-topics", refunds, invoices)
    hidden = {id_ for id_, topic in topic_of(tickets).items() if topic == crashes}
    cli("hide-topic", crashes)
    corrected = {
        id_: topic
        for id_, topic in topic_of(tickets).items()
        if topic in (refunds, parcels) or id_ in hidden
    }
    new = ["Please send a VAT invoice for my order", "The app crashes when I open it"]
    tickets.ingest({"id": f"new{n}", "text": text} for n, text in enumerate(new))
    assert [topic_of(tickets)[id_] for id_ in ("new0", "new1")] == [refunds, None]
    for step in (
        tickets.cluster,
        lambda: tickets.cluster(fresh=True),
        lambda: tickets.reembed("lsa:300"),
        tickets.cluster,
    ):
        step()
        assert corrected.items() <= topic_of(tickets).items()
        live = {topic.topic_id: topic.label for topic in tickets.topics()}
        assert live[parcels] == "Late deliveries"
        assert not {invoices, crashes} & live.keys()
    assert [entry.event for entry in tickets.topic(parcels).history][:2] == ["born", "renamed"]
    with pytest.raises(StoreError, match="already called"):
        tickets.rename_topic(refunds, "late deliveries")
    tickets.hide_topic(crashes, undo=True)
    assert {topic_of(tickets)[id_] for id_ in hidden} == {crashes}


def test_new_documents_get_the_same_topics_singly_or_together(tickets):
    new = [
        {"id": f"new{n}", "text": f"Hi. {row['text']}"} for n, row in enumerate(ticket_rows()[:10])
    ]
    tickets.ingest(new)
    together = topic_of(tickets)
    assert sum(together[row["id"]] is not None for row in new) >= 8
    tickets.delete(*(row["id"] for row in new))
    for row in new:
        tickets.ingest([row])
    assert topic_of(tickets) == together


def test_many_copies_do_not_crowd_out_the_rest(store):
    store.ingest(["Automatic reply: I am out of the office"] * 200, source="copies")
    store.ingest(ticket_rows()[:40])
    store.cluster()
    topics = topic_of(store)
    copies = {topic for id_, topic in topics.items() if not id_.startswith("T-")}
    others = [topic for id_, topic in topics.items() if id_.startswith("T-")]
    assert len(copies) == 1 and None not in copies
    assert len(set(others) - copies - {None}) >= 3
    assert others.count(None) <= 8


def test_a_deleted_word_leaves_the_label(store):
    store.ingest(subjects(0, 3, 20), vector="v")
    label = store.cluster().topics[0].label
    word = next(part for part in label.replace(",", "").split() if part != "issue")
    edited = [row | {"text": "harmless issue"} for row in subjects(0, 3, 20) if word in row["text"]]
    store.ingest(edited, vector="v", replace=True)
    store.cluster()
    assert word not in str(
        rows(store, "select t::text, h::text from store.topic_rows t, store.theme_rows h")
    )


def test_a_collection_that_was_emptied(tickets):
    tickets.delete(*texts_by_id(tickets))
    assert tickets.cluster().topics == []
    tickets.ingest(ticket_rows())
    assert min(topic.topic_id for topic in tickets.cluster().topics) > 5


def test_labels_stay_true_while_the_pile_grows_in_small_steps(store):
    made = ticket_rows()
    for size in range(30, 201, 5):
        store.ingest(made[:size])
        topics = store.cluster().topics
    assert len(topics) >= 8
    for word in ("subscription", "password", "crash"):
        about = Counter(topic_of(store)[row["id"]] for row in made if word in row["text"].lower())
        assert word in store.topic(about.most_common(1)[0][0]).topic.label


def test_a_subject_that_trickles_in_becomes_a_topic(store):
    old, new = subjects(0, 6, 60, spread=1.2), subjects(1, 1, 40, spread=1.2)
    neighbour = next(row["v"] for row in old)
    store.ingest(old, vector="v")
    store.cluster()
    for start in range(0, 40, 2):
        store.ingest(
            [row | {"v": row["v"] + 0.8 * neighbour} for row in new[start : start + 2]], vector="v"
        )
        store.cluster()
    assert sum(topic_of(store)[row["id"]] == 7 for row in new) >= 36


def test_edits_keep_topics_and_corrections(tickets):
    tickets.rename_topic(2, "Mine")
    tickets.hide_topic(9)
    before = topic_of(tickets)
    tickets.ingest(row | {"text": row["text"] + " ."} for row in ticket_rows())
    tickets.cluster()
    assert sum(topic_of(tickets)[id_] == topic for id_, topic in before.items()) >= 194
    assert tickets.topic(2).topic.label == "Mine"


def test_a_named_topic_outlives_its_first_members(tickets):
    crashes = topic_with(tickets, "crash").topic_id
    tickets.rename_topic(crashes, "Mine")
    old = [id_ for id_, topic in topic_of(tickets).items() if topic == crashes]
    tickets.ingest(
        f"The app crashes when I open {what}" for what in ("it", "search", "my basket", "a photo")
    )
    tickets.delete(*old)
    tickets.cluster()
    assert (tickets.topic(crashes).topic.label, tickets.topic(crashes).topic.size) == ("Mine", 4)


def test_corrected_topics_swallow_no_others_and_count_towards_n(tickets):
    tickets.rename_topic(7, "Mine")
    tickets.hide_topic(9)
    size = tickets.topic(7).topic.size
    for count in (4, 20, 2):
        assert len(tickets.cluster(count).topics) == count
        assert tickets.topic(7).topic.size == size
    with pytest.raises(StoreError, match="from 2 to"):
        tickets.cluster(1)
    with pytest.raises(StoreError, match="hidden"):
        tickets.merge_topics(9, 7)
    result = tickets.cluster()
    assert result.without_topic < 35
    assert "outliers" in tickets.status().collections[0].out_of_date
