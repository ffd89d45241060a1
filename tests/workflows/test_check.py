import numpy as np
import pytest
from helpers import as_rows, column, rows, ticket_rows, topic_of, topic_with, wait_for

from store import NotAllowed, Store, StoreError, UsageError
from store.classify import queries as classify

NEW = [
    "My parcel arrived with the lamp smashed to pieces",
    "환불이 아직도 안 들어왔어요",
    "पासवर्ड रीसेट का ईमेल नहीं आ रहा",
    "Quarterly rainfall in the Andes",
]


def test_check_says_what_storing_the_text_would(tickets):
    tickets.tag("refunds", like="I want my money back")
    for number, text in enumerate([*NEW, tickets.get("T-1094").text]):
        before = rows(tickets, "select version from store.collections")
        result = tickets.check(text)
        assert rows(tickets, "select version from store.collections") == before
        tickets.ingest([{"id": f"new{number}", "text": text}])
        stored = tickets.get(f"new{number}")
        assert (result.topic_id, result.topic) == (stored.topic_id, stored.topic)
        assert result.tags == column(
            tickets, "select tag from store.document_tags where document_id = %s", stored.id
        )
        assert [d.id for d in result.duplicates] == [
            m.id for m in tickets.neighbours(stored.id, threshold=0.95)
        ]
    assert result.duplicates[0].id == "T-1094" and result.label is None
    tagged = tickets.documents(tag="refunds")[0]
    assert tickets.check(f"Hello. {tagged.text}").tags == ["refunds"]


def test_check_and_likely_duplicates_name_the_same_originals(store, url):
    texts = list(dict.fromkeys(row["text"] for row in ticket_rows()))[:25]
    dated = [
        {"id": day, "text": text, "date": f"2026-01-{day:02}"} for day, text in enumerate(texts, 1)
    ]
    store.ingest(dated[:20])
    for row in dated[20:]:
        store.ingest([row])
        store.likely_duplicates()
        stored = "select original_id, score from store.likely_duplicates where document_id = %s order by rank"
        ids, scores = zip(*rows(store, stored, str(row["id"])), strict=True)
        with Store(url) as fresh:
            likely = fresh.check(row["text"], until=row["date"]).likely
        assert tuple(found.id for found in likely) == ids
        assert [found.score for found in likely] == pytest.approx(scores, abs=1e-5)


def test_a_rare_code_finds_the_original(tickets):
    tickets.ingest([{"id": "first", "text": "Checkout shows ERR-88213 when I pay"}])
    result = tickets.check("cannot finish my purchase, err-88213")
    assert result.duplicates == [] and result.likely[0].id == "first"
    assert result.likely[0].score > max(0, result.likely[1].score)


def test_every_copy_is_listed_up_to_k_and_filters_apply(tickets):
    tickets.ingest({"id": n, "text": NEW[0], "team": str(n % 2)} for n in range(120))
    assert [len(tickets.check(NEW[0], k).duplicates) for k in (3, 100, 1000)] == [3, 100, 120]
    assert [d.id for d in tickets.check(NEW[0], 2, where="team=1").duplicates] == ["1", "3"]
    assert tickets.check(NEW[0]).likely[0].id == "0"


def test_it_follows_corrections_and_the_last_threshold(tickets):
    text = ticket_rows()[0]["text"]
    other = next(t for t in tickets.topics() if t.topic_id != tickets.check(text).topic_id)
    tickets.move("T-1001", to=other.topic_id)
    assert tickets.check(text).topic == other.label
    tickets.hide_topic(other.topic_id)
    assert tickets.check(text).topic_id is None
    tickets.find_dupes(0.7)
    assert len(tickets.check(text).duplicates) > len(tickets.check(text, threshold=0.95).duplicates)


@pytest.mark.parametrize("quick_to_train", [2000, 10])
def test_the_label_follows_the_labels(tickets, monkeypatch, quick_to_train):
    monkeypatch.setattr(classify, "_QUICK_TO_TRAIN", quick_to_train)
    monkeypatch.setattr(classify, "_REST", 0)
    invoice = topic_with(tickets, "invoice").topic_id
    own = next(id_ for id_, topic in topic_of(tickets).items() if topic == invoice)
    tickets.label(own, "paperwork")
    assert tickets.check("Please send the invoice").label is None
    tickets.label("T-1013", "subscription")
    assert tickets.check("Please send the invoice").label == "paperwork"
    tickets.label(own, "billing")
    wait_for(lambda: tickets.check("Please send the invoice").label == "billing")


def test_the_command(cli, tickets):
    text = tickets.get("T-1094").text
    (row,) = cli("check", "-", "--format", "json", stdin=text).json
    assert list(row) == ["topic_id", "topic", "tags", "label", "duplicates", "likely"]
    first = row["duplicates"][0]
    assert (first["id"], first["similarity"], first["text"]) == ("T-1094", pytest.approx(1), text)
    assert "T-1095" in cli("check", text).out
    assert "Give some text" in cli("check", " ", status=2).err


def test_an_empty_collection_and_one_without_a_model(store):
    store.create()
    assert store.check("Lamp broken").duplicates == []
    own = store.for_collection("own")
    own.ingest(as_rows(np.eye(4)), vector="v")
    own.warm_up()
    with pytest.raises(StoreError, match="your own vectors"):
        own.check("Lamp broken")
    with pytest.raises(UsageError):
        store.check("Lamp", threshold=2)


def test_a_read_only_store_reads_and_is_refused_every_write(tickets, url):
    tickets.label("T-1001", "a")
    tickets.label("T-1013", "b")
    with Store(url, read_only=True) as reader:
        assert reader.check("Where is my refund?").label in ("a", "b")
        for write in (
            lambda: reader.ingest(["Lamp"]),
            lambda: reader.delete("T-1001"),
            lambda: reader.cluster(fresh=True),
            lambda: reader.rename_topic(1, "Mine"),
            lambda: reader.sql("delete from store.run_rows", write=True),
        ):
            with pytest.raises(NotAllowed, match="read-only"):
                write()


def test_candidates_come_with_their_text_date_and_metadata(tickets):
    result = tickets.check(tickets.get("T-1001").text)
    assert result.duplicates and result.likely
    for candidate in (*result.duplicates, *result.likely):
        stored = tickets.get(candidate.id)
        assert (candidate.text, candidate.created_at) == (stored.text, stored.created_at)
        assert candidate.metadata == stored.metadata != {}
