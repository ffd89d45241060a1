"""Trends, bursts and breakdowns."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from helpers import as_rows, blob, column, main_topic, rows, subject, subjects, topic_of
from scipy.stats import fisher_exact

from store import StoreError
from store.support.arrays import unit

LAST = datetime(2026, 3, 15, 9, tzinfo=UTC)


def dated(made, days_ago):
    """`days_ago(n)` dates the nth row. One more row marks the unfinished last day."""
    return [
        row | {"date": LAST - timedelta(days=days_ago(n) if n else 0)} for n, row in enumerate(made)
    ]


def test_trending_is_by_share_and_leaves_out_the_last_day(cli, store):
    last = datetime(2026, 3, 15, 9, tzinfo=UTC)
    # Documents in the week before, in the week, and on the unfinished day. All volume doubles.
    plan = {"0.0": (40, 50, 0), "0.1": (5, 40, 0), "0.2": (15, 30, 30), "0.3": (0, 3, 0)}
    made = subjects(0, 4, 90)
    planned = [
        row | {"date": last - timedelta(days=days), "plan": "pro"}
        for name, counts in plan.items()
        for row, days in zip(
            (row for row in made if subject(row["id"]) == name),
            [10] * counts[0] + [3] * counts[1] + [0] * counts[2],
            strict=False,
        )
    ]
    store.ingest(planned, vector="v")
    store.cluster(4)
    (rising,) = store.trending(7).topics
    assert (rising.topic_id, rising.count, rising.previous_count) == (
        main_topic(store, "0.1"),
        40,
        5,
    )
    assert rising.lift == pytest.approx((40 / 123) / (5 / 60))
    in_sql = """select count, share, lift from store.trending('default', '2026-03-08Z', '2026-03-15Z')
                where topic_id = %s"""
    assert rows(store, in_sql, rising.topic_id) == [pytest.approx((40, rising.share, rising.lift))]
    verdicts = (
        "select count, direction from store.trending('default', '2026-03-08Z', '2026-03-15Z')"
    )
    assert dict(rows(store, verdicts)) == {40: "rising", 50: "falling", 30: None, 3: None}
    assert column(
        store,
        "select documents from store.topic_trends where topic_id = %s order by day",
        rising.topic_id,
    ) == [5, 40]
    listed = cli(
        "topics", "--trending", "--window", "1w", "--where", "plan=pro", "--format", "json"
    ).json
    assert [(row["direction"], row["count"]) for row in listed] == [("rising", 40), ("falling", 50)]
    assert cli("topics", "--trending", "--where", "plan!=pro", "--format", "json").json == []


@pytest.mark.parametrize(("span", "window"), [(6, 3), (20, 7), (400, 91)])
def test_the_window_follows_the_span(store, span, window):
    store.ingest(dated(subjects(0, 4, 100), lambda n: 1 + n % span), vector="v")
    store.cluster()
    result = store.trending()
    assert result.days == window and result.is_comparable
    assert store.trending(since="2026-03-12", until="2026-03-14").days == 2


def test_the_p_value_is_fishers(store):
    random = np.random.default_rng(0)
    for total, previous_total in [(20, 20), (123, 60), (50_000, 30_000)]:
        for count, previous in random.integers(0, min(total, previous_total) + 1, (5, 2)).tolist():
            table = [[count, total - count], [previous, previous_total - previous]]
            tails = [fisher_exact(table, side).pvalue for side in ("less", "greater")]
            query = "select store.fisher_p_value(%s, %s, %s, %s)"
            found = column(store, query, count, previous, total, previous_total)
            assert found == [pytest.approx(min(1, 2 * min(tails)), rel=1e-6, abs=1e-200)]


def test_chance_alone_makes_no_trend(store):
    days = np.random.default_rng(0).integers(1, 15, 1200)
    store.ingest(dated(subjects(0, 40, 30), lambda n: int(days[n])), vector="v")
    store.cluster()
    result = store.trending()
    assert result.is_comparable and result.topics + result.falling == []


def test_too_little_to_compare(store, cli, tmp_path):
    store.ingest(dated(subjects(0, 3, 30), lambda n: 14 if n < 3 else 2), vector="v")
    store.cluster()
    assert not store.trending().is_comparable
    assert "Too little to compare" in cli("topics", "--trending").err
    assert "Too little to compare" in store.report(tmp_path / "report.html").read_text()


def pile_and_burst(store, count, distinct=46):
    """The burst is near enough to the first subject to be placed in it."""
    made = subjects(0, 8, 100, spread=1.6)
    store.ingest(dated(made, lambda n: 1 + n % 14), vector="v")
    store.cluster(count)
    random = np.random.default_rng(1)
    near = unit(sum(row["v"] for row in made if subject(row["id"]) == "0.0"))
    jokes = blob(random, 0.55 * near + unit(random.normal(size=48)), distinct, 0.4)
    burst = as_rows(
        jokes[np.arange(46) % distinct], "joke-", text="penguin joke", date=LAST - timedelta(days=1)
    )
    store.ingest(burst, vector="v")
    return [row["id"] for row in burst]


def test_strangers_do_not_make_a_topic_rise(store):
    burst = pile_and_burst(store, None)
    assert sum(topic_of(store)[id_] == main_topic(store, "0.0") for id_ in burst) > 30
    assert store.trending().topics == []


@pytest.mark.parametrize("distinct", [46, 1])
@pytest.mark.parametrize("count", [None, 8, 4])
def test_a_burst_gets_a_topic_of_its_own(store, count, distinct):
    burst = pile_and_burst(store, count, distinct)
    topics = store.run().clustering.topics
    (new,) = store.trending().topics
    assert (new.topic, new.direction) == ("penguin joke", "new") and len(topics) == (count or 9)
    assert {id_ for id_, topic in topic_of(store).items() if topic == new.topic_id} == set(burst)


def test_more_of_an_old_subject_is_a_rise_and_no_new_topic(store):
    made = subjects(0, 6, 160, spread=1.6)
    extra = [row for row in made if subject(row["id"]) == "0.0"][:80]
    usual = [
        row
        for row in made
        if subject(row["id"]) != "0.0" or row["id"] not in {r["id"] for r in extra}
    ]
    store.ingest(dated(usual, lambda n: 1 + n % 14), vector="v")
    store.cluster()
    store.ingest([row | {"date": LAST - timedelta(days=1)} for row in extra], vector="v")
    assert len(store.cluster().topics) == 6
    assert [(t.topic_id, t.direction) for t in store.trending().topics] == [
        (main_topic(store, "0.0"), "rising")
    ]


def test_a_breakdown_is_the_same_in_sql(store, cli):
    made = sorted(subjects(0, 2, 30), key=lambda row: row["id"])
    plans = ["pro"] * 20 + ["free"] * 10 + ["pro"] * 5 + ["free"] * 24 + [""]
    store.ingest((row | {"plan": plan} for row, plan in zip(made, plans, strict=True)), vector="v")
    store.cluster(2)
    first = main_topic(store, "0.0")
    found = store.breakdown("plan")
    assert [
        (row.value, row.documents, row.share, row.lift) for row in found if row.topic_id == first
    ] == [
        ("pro", 20, pytest.approx(20 / 25), pytest.approx(40 / 25)),
        ("free", 10, pytest.approx(10 / 34), pytest.approx(20 / 34)),
    ]
    assert None in [row.value for row in found]
    in_sql = rows(store, "select * from store.breakdown('default', 'plan')")
    assert in_sql == [pytest.approx(tuple(vars(row).values())) for row in found]
    assert cli("topics", "--by", "plan", "--format", "json").json[0].keys() == vars(found[0]).keys()
    assert "80.0% ▲" in cli("topics", "--by", "plan").out
    assert [(t.topic_id == first, t.size) for t in store.topics(where="plan=pro")] == [
        (True, 20),
        (False, 5),
    ]
    for arguments, cause in (
        (("default", "nope"), "has the key"),
        (("nope", "plan"), "no collection"),
    ):
        with pytest.raises(StoreError, match=cause):
            column(store, "select * from store.breakdown(%s, %s)", *arguments)
