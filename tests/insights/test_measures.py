"""What topics and tags do to a number, how two values differ, and the one-screen page."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from helpers import HOSTILE, column, main_topic, rows, subject, subjects, ticket_rows, visitor

from store import StoreError


@pytest.fixture
def rated(store):
    """Subject 0 has one star and comes mostly from version 2. The others have four or five."""
    made = [
        row
        | {
            "rating": "1" if subject(row["id"]) == "0.0" else ["4", 5, "", "n/a"][at % 4],
            "version": 2 if (at % 10 > 0 if subject(row["id"]) == "0.0" else at % 3 == 0) else 1,
        }
        for at, row in enumerate(subjects(0, 4, 60))
    ]
    store.ingest(made, vector="v")
    store.cluster(4)
    return made


def test_impact_is_the_change_of_the_mean_without_the_topic(store, rated, cli):
    stars = [
        (subject(row["id"]), float(row["rating"])) for row in rated if str(row["rating"]).isdigit()
    ]
    impact = np.mean([n for name, n in stars if name != "0.0"]) - np.mean([n for _, n in stars])
    first, *_ = measures = store.measure("rating")
    assert (first.topic_id, first.documents, first.mean) == (main_topic(store, "0.0"), 60, 1)
    assert first.impact == pytest.approx(impact)
    expected = [vars(row) for row in measures]
    assert cli("topics", "--measure", "rating", "--format", "json").json == expected
    assert rows(store, "select * from store.measure('default', 'rating')") == [
        tuple(row.values()) for row in expected
    ]
    with visitor(store) as client:
        headers = {"Authorization": f"Bearer {client.token}"}
        assert (
            client.get("/api/collections/default/measure?key=rating", headers=headers).json()
            == expected
        )
        assert f"{impact:+.3f}" in client.get("/impact?key=rating").text
    assert sum(row.documents for row in store.measure("rating", where="version=1")) == sum(
        row["version"] == 1 and str(row["rating"]).isdigit() for row in rated
    )
    for key in ("ratin", "id"):
        with pytest.raises(StoreError, match=key):
            store.measure(key)


def test_two_values_are_compared_by_the_topics_that_clearly_differ(store, rated, cli):
    first, *_ = found = store.differences("version", "1", "2")
    assert first.topic_id == main_topic(store, "0.0") and first.second_share > 5 * first.first_share
    assert column(
        store, "select topic_id from store.differences('default', 'version', '1', '2')"
    ) == [row.topic_id for row in found]
    assert (
        "Its commonest values are"
        in cli("topics", "--by", "version", "--between", 1, 3, status=1).err
    )


def test_tags_have_the_measures_breakdowns_and_trends_of_topics(tickets, cli):
    tickets.ingest(
        row | {"minutes": 30 if "crash" in row["text"].lower() else 5} for row in ticket_rows()
    )
    size = tickets.tag("crashes", like="the app crashes").size
    (measure,) = cli("tags", "--measure", "minutes", "--format", "json").json
    assert measure["documents"] == size and measure["mean"] > 10 and measure["impact"] < 0
    assert rows(tickets, "select * from store.tag_measure('default', 'minutes')") == [
        tuple(measure.values())
    ]
    assert (
        sum(row["documents"] for row in cli("tags", "--by", "status", "--format", "json").json)
        == size
    )
    assert column(tickets, "select sum(documents) from store.tag_trends") == [size]
    assert [row["direction"] for row in cli("tags", "--trending", "--format", "json").json] in (
        ["rising"],
        ["new"],
    )


def test_quotes_pass_the_filter(tickets, cli):
    topic = tickets.topics()[0].topic_id
    quotes = cli("topics", topic, "--quotes", 2, "--where", "status=open", "--format", "json").json
    texts = [document.text for document in tickets.documents(topic=topic, where="status=open")]
    assert len(quotes) == 2 and all(any(row["quote"] in text for text in texts) for row in quotes)


def test_the_page_compares_the_period_with_the_one_before(tickets, tmp_path):
    since, before = "2026-11-17", "2026-11-03"
    top = tickets.topics(since=since)[0]
    tickets.rename_topic(top.topic_id, f"[Call](//x) 415-555-2671 {HOSTILE[:40]}")
    page = tickets.report(tmp_path / "week.md", since=since, until="2026-12-01").read_text()
    digest = tickets.digest(since=since, until="2026-12-01")
    days = (digest.last_day - digest.first_day).days + 1
    before = digest.first_day - timedelta(days=days)
    earlier = tickets.documents(since=before, until=since)
    now = tickets.documents(since=since, until="2026-12-01")
    assert f"{len(now)} documents, against {len(earlier)} in" in page
    assert digest.problems[0].previous_documents == sum(
        document.topic_id == top.topic_id for document in earlier
    )
    assert (
        all(len(problem.quotes) == 2 for problem in digest.problems) and len(page.splitlines()) < 45
    )
    assert "2671" not in page and "\\<img" in page and "[Call\\](" in page
    assert (
        "“"
        not in tickets.report(tmp_path / "bare.md", texts=False)
        .read_text()
        .partition("Next come")[0]
    )


def test_a_rise_counts_also_when_the_new_messages_say_more(store):
    last = datetime(2026, 3, 15, tzinfo=UTC)
    given = ticket_rows()
    store.run(
        row
        | {
            "created_at": last
            - timedelta(days=20 if "crash" in row["text"].lower() else 1 + at % 14)
        }
        for at, row in enumerate(given)
    )
    crashes = [row["text"] for row in given if "crash" in row["text"].lower()]
    more = [
        "I have been a customer for years.",
        "Please look at it today.",
        "My colleague has the same phone.",
    ]
    store.ingest(
        {
            "id": f"new{at}",
            "text": f"{crashes[at % len(crashes)]} {more[at % 3]}",
            "created_at": last - timedelta(days=2),
        }
        for at in range(36)
    )
    assert store.get("new0").topic_id in [
        trend.topic_id for trend in store.trending(7, until=last).topics
    ]


def test_a_period_after_the_data_is_no_all_clear(tickets, cli, tmp_path):
    for command in (["alerts"], ["report", "-o", tmp_path / "week.md"]):
        assert (
            "The newest document is from 2026-11-30"
            in cli(*command, "--since", "2026-12-01", status=1).err
        )
