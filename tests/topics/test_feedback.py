"""Praise, texts without a subject, themes that people name, and what corrections teach."""

import itertools

import numpy as np
import pytest
from helpers import as_rows, blob, rows, topic_of

from store import NotFound, StoreError
from store.support.arrays import unit

PRAISE = [
    "Great",
    "Very good",
    "Nice app",
    "Love it",
    "Excellent",
    "Thanks a lot",
    "Awesome",
    "Best app ever",
    "Superb",
]
ANGER = ["Worst app", "Very bad", "Useless", "Terrible", "I hate it", "Pathetic"]
PROBLEMS = {
    "login": [
        "I cannot log in",
        "The login code never arrives",
        "Login fails with my password",
        "Locked out after login",
    ],
    "fees": [
        "The fees are too high",
        "Far too many hidden fees",
        "Your fees went up again",
        "Please lower the fees",
    ],
}
ENDINGS = ["", "!", " overall", " really", " so far"]


def reviews():
    kinds = {"praise": (PRAISE, 5), "anger": (ANGER, 1)} | {
        kind: (texts, 2) for kind, texts in PROBLEMS.items()
    }
    return [
        {"id": f"{kind}-{n}", "text": text + ending, "rating": rating}
        for kind, (texts, rating) in kinds.items()
        for n, (text, ending) in enumerate(itertools.product(texts, ENDINGS))
    ]


def test_texts_without_a_subject_are_gathered_and_listed_last(store, cli, tmp_path):
    topics = store.run(reviews()).clustering.topics
    of = topic_of(store)
    praise, anger = topics[-2:]
    assert [topic.is_general for topic in topics] == [False] * (len(topics) - 2) + [True, True]
    assert praise.size > topics[0].size and (praise.is_praise, anger.is_praise) == (True, False)
    assert (praise.label, anger.label) == ("General praise and thanks", "General dissatisfaction")
    assert praise.theme == anger.theme == "General comments"
    for kind, topic in (("praise", praise), ("anger", anger)):
        assert (
            np.mean([found == topic.topic_id for id_, found in of.items() if id_.startswith(kind)])
            > 0.85
        )

    order = [topic.topic_id for topic in topics]
    assert [topic.topic_id for topic in store.overview().topics] == order
    assert [row["topic_id"] for row in cli("topics", "--format", "json").json] == order
    assert list(dict.fromkeys(row.topic_id for row in store.breakdown("rating"))) == order
    in_sql = "select topic_id from store.topics order by is_general, is_praise and not is_general, size desc, topic_id"
    assert rows(store, in_sql) == [(id_,) for id_ in order]
    page = store.report(tmp_path / "report.html").read_text()
    assert page.index(topics[0].label) < page.index(praise.label)

    later = store.run([{"id": "new", "text": "Wonderful, thank you", "rating": 5}]).clustering
    assert later.events == [] and topic_of(store)["new"] == praise.topic_id


def test_tickets_have_no_praise_and_no_general_topic(tickets):
    assert not [topic for topic in tickets.topics() if topic.is_general or topic.is_praise]


def test_a_themes_name_lasts_and_can_be_undone(tickets, cli):
    first, second = (
        tickets.topics()[0],
        next(t for t in tickets.topics() if t.theme_id != tickets.topics()[0].theme_id),
    )
    cli("rename-theme", first.theme_id, "  Our <own>  heading ")
    tickets.rename_topic(first.topic_id, "Mine")
    tickets.run(["Where is my parcel now?"])
    tickets.cluster(fresh=True)
    assert tickets.topic(first.topic_id).topic.theme == "Our <own> heading"
    with pytest.raises(StoreError, match="already called"):
        tickets.rename_theme(second.theme_id, "our <own> heading")
    with pytest.raises(NotFound):
        tickets.rename_theme(999, "None")
    assert [tickets.undo().kind for _ in range(2)] == ["rename-topic", "rename-theme"]
    assert tickets.topic(first.topic_id).topic.theme == first.theme


def two_subjects_in_one(store):
    """Topic "a" has a corner that a person would rather have with "b". Returns a maker of rows."""
    random, axes = np.random.default_rng(0), np.eye(48)
    centres = {"a": axes[0], "b": axes[1], "c": axes[2], "corner": unit(axes[0] + 0.9 * axes[3])}

    def made(name, count, prefix=""):
        return as_rows(blob(random, centres[name], count, 0.6), f"{prefix}{name}-")

    store.ingest([*made("a", 60), *made("b", 60), *made("c", 60), *made("corner", 3)], vector="v")
    store.cluster()
    return made


def test_after_a_few_moves_documents_like_them_go_the_same_way(store):
    made = two_subjects_in_one(store)
    before = topic_of(store)
    assert before["corner-0"] == before["a-0"]
    for n in range(3):
        store.move(f"corner-{n}", to=before["b-0"])
    for batch in ("first-", "second-"):
        store.ingest([*made("corner", 3, batch), *made("a", 3, batch)], vector="v")
        for _ in ("at once", "after a run"):
            now = topic_of(store)
            assert {now[f"{batch}corner-{n}"] for n in range(3)} == {before["b-0"]}
            assert {now[f"{batch}a-{n}"] for n in range(3)} == {before["a-0"]}
            store.cluster()


def test_after_a_merge_documents_of_either_part_go_to_the_merged_topic(store):
    made = two_subjects_in_one(store)
    before = topic_of(store)
    store.merge_topics(before["b-0"], before["c-0"])
    for batch in ("first-", "second-"):
        store.ingest(made("c", 30, batch), vector="v")
        assert store.cluster().events == []
        assert {topic for id_, topic in topic_of(store).items() if id_.startswith(batch)} == {
            before["b-0"]
        }
