"""A run after a small change to a large collection. The samples are shrunk, so that 3,000 texts are large."""

import numpy as np
import pytest
from helpers import column, rows, subjects, topic_of

from store.outliers import analysis as outliers
from store.support.arrays import top_columns
from store.text.words import phrases_not_in
from store.topics import analysis

ROWS = subjects(0, 10, 320)


@pytest.fixture
def large(store, monkeypatch):
    monkeypatch.setattr(analysis, "SAMPLE", 1000)
    monkeypatch.setattr(outliers, "_REFERENCE", 1000)
    store.run(ROWS[:3000], vector="v")
    return store


def was_fitted(store):
    return column(
        store, "select not facts ? 'changed_since_fit' from store.analyses where kind = 'topics'"
    )[0]


def scores(store):
    return dict(rows(store, "select document_id, score from store.outliers"))


def test_topics_and_scores_stay_until_the_changes_add_up(large):
    topics, before = topic_of(large), scores(large)
    large.delete(ROWS[0]["id"])
    large.run(ROWS[3000:3020], vector="v")
    assert not was_fitted(large) and large.describe().out_of_date == []
    del topics[ROWS[0]["id"]], before[ROWS[0]["id"]]
    assert topics.items() < topic_of(large).items() and None not in topic_of(large).values()
    assert before.items() < scores(large).items() and len(scores(large)) == 3019
    assert max(scores(large).values()) < 1.1 * max(before.values())
    large.run(ROWS[3020:3040], vector="v")
    assert was_fitted(large) and not before.items() < scores(large).items()


def test_a_small_new_subject_gets_its_topic_at_once(large):
    new, known = subjects(1, 1, 15), set(topic_of(large).values())
    large.run(new, vector="v")
    (topic,) = {topic_of(large)[row["id"]] for row in new}
    assert topic and topic not in known


def test_a_deleted_documents_words_leave_the_topics(large):
    first, second = large.topics()[:2]
    (quoted,) = column(
        large,
        f"select id from store.document_rows join store.topic_rows on seq = any(quoted) "
        f"where topic_id = {first.topic_id}",
    )
    write = "update store.topic_rows set {} where topic_id = {}"
    large.sql(write.format("keywords = keywords || 'zebra'::text", first.topic_id), write=True)
    large.delete(quoted)
    assert large.cluster().topics and not was_fitted(large)
    kept = large.topic(first.topic_id).topic
    assert (kept.label, kept.keywords, kept.description) == (
        first.label,
        first.keywords,
        first.description,
    )

    large.sql(write.format("label = 'zebra'", second.topic_id), write=True)
    large.delete(ROWS[7]["id"])
    assert "zebra" not in str(large.cluster().topics) and was_fitted(large)


@pytest.mark.parametrize(
    ("phrase", "text", "is_gone"),
    [
        ("Tim Ross", "time to play music from across the world", True),
        ("Ann", "we cannot pay", True),
        ("राम", "कृपया आराम करें", True),
        ("김민수", "배송이 늦어요", True),
        ("Tim Ross", "ask tim, ross", False),
        ("required", "do i require a visa", False),
        ("lost bags", "did you lose my bag", False),
        ("킬링타임 & 재밌다", "킬링타임용으로 재밌어요", False),
    ],
)
def test_a_phrase_is_looked_for_by_its_whole_words(phrase, text, is_gone):
    assert bool(phrases_not_in([phrase], ["hello", text])) == is_gone


def test_the_next_fit_checks_names_against_earlier_deletions(large):
    large.delete(ROWS[0]["id"])
    assert large.cluster().kept
    large.sql("update store.topic_rows set label = 'zebra' where topic_id = 1", write=True)
    result = large.cluster(fresh=True)
    assert not result.kept and "zebra" not in str(result.topics)


@pytest.mark.parametrize(("width", "count"), [(5, 5), (1000, 1), (1003, 11), (16_001, 60)])
def test_top_columns_are_those_of_a_sort(width, count):
    values = np.random.default_rng(0).normal(size=(9, width))
    values[0].sort()
    assert np.array_equal(top_columns(values, count), np.argsort(-values)[:, :count])
