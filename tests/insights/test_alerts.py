"""Alerts, and the webhook that they are posted to."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from helpers import http_server, main_topic, rows, subject, subjects

from store.insights.algorithms import spikes

TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def pile(last_day, burst=30):
    """Three subjects with three documents a day for two weeks, and then a day with a burst of one of them."""
    made = subjects(0, 3, 80)
    of_subject = [[row for row in made if subject(row["id"]) == f"0.{n}"] for n in range(3)]
    usual = [
        row | {"date": last_day - timedelta(days=1 + at // 3)}
        for some in of_subject
        for at, row in enumerate(some[:42])
    ]
    private = "<!channel> {} down again, write to ann@example.org about case {}"
    return usual, [
        row | {"date": last_day, "text": private.format(row["text"], "abc"[at % 3] * (at + 1))}
        for at, row in enumerate(of_subject[1][42 : 42 + burst])
    ]


@contextmanager
def webhook(monkeypatch, statuses=()):
    posted, left = [], list(statuses)

    def answer(request):
        status = left.pop(0) if left else 200
        if status == 200:
            posted.append(json.loads(request.body))
        return status, {}, b""

    with http_server(answer) as address:
        monkeypatch.setenv("STORE_WEBHOOK_URL", f"{address}/secret")
        yield posted


def test_a_spike_is_alerted_on_its_day_and_posted_once(store, cli, monkeypatch):
    usual, burst = pile(TODAY)
    with webhook(monkeypatch) as posted:
        store.run(usual, vector="v")
        assert store.alerts() == [] == posted
        store.run(burst[:25], vector="v")
        store.run(burst[25:], vector="v")
    by_topic = {alert.topic_id: alert for alert in store.alerts()}
    alert = by_topic[main_topic(store, "0.1")]
    assert (alert.day, alert.documents, alert.usual, len(alert.examples)) == (
        TODAY.date(),
        30,
        3,
        3,
    )
    assert sorted(one["topic_id"] or 0 for one in posted) == sorted(id_ or 0 for id_ in by_topic)
    assert all(
        "[email]" in one["text"] and "ann@" not in str(one) and "<!" not in str(one)
        for one in posted
    )
    assert set(rows(store, "select topic_id, documents from store.alerts")) == {
        (row["topic_id"], row["documents"]) for row in cli("alerts", "--format", "json").json
    }
    assert "secret" not in str(rows(store, "select * from store.runs"))


def test_a_failed_post_is_tried_again_and_does_not_fail_the_run(store, cli, monkeypatch):
    usual, burst = pile(TODAY)
    store.ingest(usual + burst, vector="v")
    with webhook(monkeypatch, [500]) as posted:
        told = cli("run").err
        assert "answered 500" in told and "secret" not in told and posted == []
        cli("worker", "--once")
        assert len(posted) == len(store.alerts()) > 0


def test_a_first_load_of_old_data_posts_nothing(store, monkeypatch):
    usual, burst = pile(TODAY - timedelta(days=40))
    with webhook(monkeypatch) as posted:
        store.run(usual + burst, vector="v")
    assert store.alerts() and posted == []


def test_a_tag_is_alerted_too_and_a_hidden_topic_is_not(store):
    usual, burst = pile(TODAY)
    store.run(usual + burst, vector="v")
    store.tag("outage", like="down again")
    store.hide_topic(main_topic(store, "0.1"))
    assert {(alert.topic_id, alert.tag) for alert in store.alerts()} == {
        (None, None),
        (None, "outage"),
    }


@pytest.mark.parametrize("rhythm", [[1] * 7, [1, 1, 1, 6, 0.05, 1, 1]])
def test_chance_and_a_weekly_rhythm_raise_few_alerts_and_fivefold_days_do(rhythm):
    random = np.random.default_rng(0)
    levels = np.outer(random.uniform(3, 20, 30), np.tile(rhythm, 30))
    counts = random.poisson(levels * random.gamma(30, 1 / 30, levels.shape))
    assert len({day for _, day, _ in spikes(counts, counts.sum(axis=0), 28)}) <= (210 - 28) / 30
    caught = []
    for row, day in zip(range(30), range(28, 210, 6), strict=False):
        raised = counts.copy()
        raised[row, day] = 5 * levels[row, day]
        if raised[row, day] >= 15:
            caught.append(
                (row, day) in [found[:2] for found in spikes(raised, raised.sum(axis=0), day)]
            )
    assert np.mean(caught) >= 0.9
