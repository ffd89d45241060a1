import numpy as np
import pytest
from helpers import CASES, column, rows, subjects, ticket_rows

from store import EmptyError

SKY = ("The sky is blue", "The sun is bright", "The sun in the sky is bright")
FILMS = [
    "I loved the movie. It was amazing!",
    "The movie was okay.",
    "I hated the movie. It was boring.",
]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [("jaccard", [0.333333, 0.428571, 0.666667]), ("tfidf", [0.339579, 0.508890, 0.764461])],
)
def test_the_worked_comparisons(cli, metric, expected):
    found = cli(
        "compare",
        *SKY,
        "--metric",
        metric,
        "--format",
        "json",
        "--db",
        "postgresql://127.0.0.1:1/none",
    ).json
    assert [(row["a"], row["b"], round(row["similarity"], 6)) for row in found] == list(
        zip((0, 0, 1), (1, 2, 2), expected, strict=True)
    )


def test_comparing_lemmas_and_meanings(store):
    assert store.compare("The cats sat", "the cat sat", metric="jaccard")[0][1] == 1
    scores = store.compare("I forgot my password", "비밀번호를 잊어버렸어요", "The sky is blue")
    assert scores[0][1] > scores[0][2]


@pytest.mark.parametrize("metric", ["embedding", "tfidf", "jaccard"])
def test_comparing_texts_without_words(store, metric):
    scores = np.array(store.compare("", "!!!", "!!!", metric=metric))
    assert scores.tolist() == [[1, 0, 0], [0, 1, 1], [0, 1, 1]]


def test_the_worked_bag_of_words(cli, store):
    store.ingest(FILMS)
    matrix = [
        row["counts"]
        for row in cli("words", "--keep-stop-words", "--matrix", "--format", "json").json
    ]
    vocabulary = sorted(set().union(*matrix))
    assert vocabulary == "amazing boring hated it loved movie okay the was".split()
    assert [" ".join(str(row.get(word, 0)) for word in vocabulary) for row in matrix] == [
        "1 0 0 1 1 1 0 1 1",
        "0 0 0 0 0 1 1 1 1",
        "0 1 1 1 0 1 0 1 1",
    ]
    assert cli("words", "--format", "json").json[0] == {"word": "movie", "count": 3, "documents": 3}
    assert "█" in cli("words").out


def test_several_processes_count_the_same_words(tickets, monkeypatch):
    alone = list(tickets.word_matrix())
    monkeypatch.setattr("store.words.counts._BATCH", 7)
    monkeypatch.setattr("store.support.workers.core_count", lambda: 2)
    assert list(tickets.word_matrix()) == alone


def test_words_of_a_topic(tickets):
    topic = next(topic for topic in tickets.topics() if "invoice" in topic.label)
    assert tickets.words(topic=topic.topic_id)[0].word == "invoice"


@pytest.mark.filterwarnings("error:Glyph")
def test_a_chart_has_every_glyph(cli, store, tmp_path):
    store.ingest(CASES / "words.jsonl")
    cli("words", "--plot", tmp_path / "words.png", "--where", "id=1")
    cli("words", "--plot", tmp_path / "words.svg")
    assert (tmp_path / "words.png").read_bytes().startswith(b"\x89PNG")
    drawn = (tmp_path / "words.svg").read_text()
    assert "배송" in drawn and "भुगतान" in drawn and "LastResort" not in drawn


@pytest.fixture
def labelled(tickets):
    """Every other ticket on three subjects gets a label; returns the right label of them all."""
    truth = {
        row["id"]: word
        for row in ticket_rows()
        for word in ("refund", "password", "invoice")
        if word in row["text"].lower()
    }
    tickets.ingest(
        [row | {"kind": truth[row["id"]]} for row in ticket_rows() if row["id"] in truth][::2],
        label="kind",
    )
    return truth


@pytest.mark.parametrize("method", ["linear", "nearest"])
def test_classification(cli, tickets, labelled, method):
    given = rows(
        tickets, "select id, label from store.documents where label is not null order by 1"
    )
    result = tickets.classify_all(method=method)
    assert result.accuracy > 0.85 and result.predicted == 200 - len(given)
    predicted = dict(rows(tickets, "select document_id, label from store.predictions"))
    assert (
        np.mean([predicted[id_] == label for id_, label in labelled.items() if id_ in predicted])
        > 0.9
    )
    tickets.ingest(ticket_rows())
    assert (
        rows(tickets, "select id, label from store.documents where label is not null order by 1")
        == given
    )
    (answer,) = cli(
        "classify", "비밀번호가 기억나지 않아요", "--method", method, "--format", "json"
    ).json
    assert answer["label"] == "password"
    assert [reason["label"] for reason in answer["reasons"][:1]] == ["password"] * (
        method == "nearest"
    )
    cli("label", next(iter(predicted)), "other")
    assert column(tickets, "select count(*) from store.predictions") == [len(predicted) - 1]


@pytest.mark.parametrize("method", ["linear", "nearest"])
def test_confidence_is_calibrated_and_copies_do_not_flatter(store, method):
    made = [
        row | {"text": "x", "kind": row["id"].partition("-")[0]}
        for row in subjects(0, 6, 400, spread=3.2)
    ]
    store.ingest(
        made[:900] + [row | {"id": row["id"] + "copy"} for row in made[:900]],
        vector="v",
        label="kind",
    )
    store.ingest(made[900:], vector="v")
    result = store.classify_all(method=method)
    found = rows(
        store, "select label = split_part(document_id, '-', 1), confidence from store.predictions"
    )
    is_right, confidence = np.array(found, float).T
    assert result.confusions and is_right.mean() < 0.92
    assert result.accuracy == pytest.approx(is_right.mean(), abs=0.06)
    assert (
        np.abs(np.bincount((confidence * 5).astype(int), confidence - is_right)).sum() / len(found)
        < 0.06
    )


@pytest.mark.parametrize("method", ["linear", "nearest"])
def test_too_few_labels(store, method):
    store.ingest(
        {"id": n, "text": text}
        for n, text in enumerate(["Refund please", "App crashes", "I want a refund"])
    )
    store.label("0", "money")
    with pytest.raises(EmptyError, match="at least two labels"):
        store.classify_all(method=method)
    store.label("1", "bug")
    assert store.classify_all(method=method).accuracy is None
    assert rows(store, "select document_id, label from store.predictions") == [("2", "money")]


@pytest.mark.parametrize("endings", [[""] * 5, ["", "!", " Thanks", " Thanks!", ".."]])
def test_five_copies_do_not_hide_a_stray(tickets, endings):
    stray = "The glaciers of Patagonia are retreating faster than geologists predicted."
    tickets.ingest({"id": f"stray{n}", "text": stray + ending} for n, ending in enumerate(endings))
    tickets.run()
    top = tickets.outliers(10)
    assert sum(outlier.document_id.startswith("stray") for outlier in top) == 5
    assert all(outlier.nearest_topic for outlier in top)
    assert column(tickets, "select count(*) from store.outliers") == [205]
