import numpy as np
import pytest
from helpers import as_rows, blob, column, rows, ticket_rows, topic_of, topic_with, wait_for

from store import NotAllowed, Store, StoreError, UsageError
from store.classify import queries as classify
from store.search import narrowing, resident
from store.search.algorithms.quantised import Quantised
from store.support.arrays import unit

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
    assert row["duplicates"][0] == {"id": "T-1094", "similarity": pytest.approx(1)}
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


@pytest.mark.parametrize("width", [1, 3, 384])
def test_a_bound_is_never_below_the_cosine(width):
    random = np.random.default_rng(width)
    vectors = blob(random, random.normal(size=width) ** 3, 500, 0.7)
    for query in [*vectors[:5], *unit(random.normal(size=(5, width))).astype(np.float32)]:
        for own in (vectors, vectors[:1]):
            slack = Quantised.of(own).upper_bounds(query) - own @ query
            assert slack.min() >= 0 and slack.max() < 0.05


def test_vectors_in_memory_give_the_results_of_a_scan(store, url, monkeypatch):
    monkeypatch.setattr(resident, "_BLOCK", 400)
    monkeypatch.setattr(resident, "_MOST_SMALL_BLOCKS", 2)
    random = np.random.default_rng(0)

    def add(prefix, count):
        made = as_rows(blob(random, np.ones(24), count, 0.9), prefix)
        store.ingest((row | {"team": str(n % 300)} for n, row in enumerate(made)), vector="v")

    add("", 1500)
    store.warm_up()
    for step in range(5):
        for options in (
            {},
            {"where": "team=7"},
            {"where": "team!=7", "k": 200},
            {"threshold": 0.8, "k": 900},
        ):
            with Store(url) as cold:
                assert store.neighbours("0", **options) == cold.neighbours("0", **options)
        store.delete(*(match.id for match in store.neighbours("0", 3)))
        add(f"{step}-", 100)


def test_narrow_filters_in_a_warm_process_follow_every_change(store, url, monkeypatch):
    monkeypatch.setattr(narrowing, "_SPARE_ROWS", -1300)
    random = np.random.default_rng(0)
    vectors = np.concatenate([blob(random, centre, 250, 0.5) for centre in np.eye(24)[:6]])

    def put(numbers):
        made = [
            {"id": str(n), "text": f"text {n}", "v": vectors[n], "team": int(random.integers(100))}
            | {"created_at": f"2026-01-01T00:{random.integers(60):02}:59.{random.integers(10)}"}
            for n in numbers
        ]
        store.ingest(made, vector="v")

    put(range(1500))
    store.cluster()
    far = topic_of(store)["1499"]
    store.warm_up()
    minute = {"since": "2026-01-01T00:07:59.6", "until": "2026-01-01T00:08:59.4"}
    for _ in range(5):
        for options in (
            {"where": "team=7"},
            {"topic": far},
            minute,
            {"topic": far, "where": "team=8"},
        ):
            with Store(url) as cold:
                assert store.neighbours("0", **options) == cold.neighbours("0", **options)
        assert store.neighbours("0", where="team=none") == []
        store.delete(store.neighbours("0", 1, where="team=7")[0].id)
        put(random.choice(1500, 100, replace=False))
    assert {name for _, name in store._context._shared.kept} >= {
        "column date",
        "column metadata.team",
    }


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
