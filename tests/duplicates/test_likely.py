"""Likely duplicates, and people's decisions on pairs."""

from datetime import UTC, datetime, timedelta
from itertools import combinations

import numpy as np
import pytest
from helpers import CASES, as_rows, blob, column, groups, rows, ticket_rows
from hypothesis import given, settings
from hypothesis import strategies as st

from store import NotFound, Store, StoreError, UsageError
from store.duplicates.algorithms import likely
from store.duplicates.algorithms.regroup import components, regroup

REPORTS = [
    {
        "id": "first",
        "text": "Export to XLSX hangs\nThe spinner never stops when I save the ledger.",
        "created_at": "2026-01-02",
    },
    {
        "id": "again",
        "text": "Cannot finish saving my ledger as XLSX\nIt waits forever.",
        "created_at": "2026-12-02",
    },
]


def suggested(store):
    query = "select document_id, original_id from store.likely_duplicates where collection = %s"
    return set(rows(store, query, store.collection))


def twins(count):
    """Each of `count` random documents, then a distant twin of each."""
    random = np.random.default_rng(0)
    pairs = np.array([blob(random, random.normal(size=48), 2, 0.6) for _ in range(count)])
    made = as_rows(pairs[:, 0], "a") + as_rows(pairs[:, 1], "b")
    start = datetime(2026, 1, 1, tzinfo=UTC)
    return [row | {"date": start + timedelta(hours=n), "team": n % 2} for n, row in enumerate(made)]


def test_a_report_in_other_words_finds_its_original(tickets, cli):
    tickets.ingest(REPORTS)
    assert "again" not in groups(tickets)
    listed = cli("find-dupes", "--likely", "--format", "json").json
    assert [row["score"] for row in listed] == sorted(
        (row["score"] for row in listed), reverse=True
    )
    own = "select original_id, rank from store.likely_duplicates where document_id = 'again' order by score desc"
    assert rows(tickets, own)[0] == ("first", 1) and [rank for _, rank in rows(tickets, own)] == [
        1,
        2,
        3,
        4,
        5,
    ]
    dates = {document.id: document.created_at for document in tickets.documents()}
    assert all(dates[old] <= dates[new] for new, old in suggested(tickets))
    tickets.mark(listed[0]["original_id"], listed[0]["document_id"], same=True)
    assert tickets.likely_duplicates(1)[0].document_id == listed[1]["document_id"]
    assert listed[0]["document_id"] in cli("undo").out
    assert "Shown: the best" in cli("find-dupes", "--likely").err


def test_lookalike_forms_do_not_come_first(store):
    store.ingest(CASES / "issue_form.csv", no_clean=True)
    store.ingest(REPORTS)
    assert [(pair.document_id, pair.original_id) for pair in store.likely_duplicates(1)] == [
        ("again", "first")
    ]


@pytest.mark.parametrize("is_exact", [True, False])
@pytest.mark.parametrize("limits", [{}, {"within": "team"}, {"within_days": 20}], ids=str)
def test_twins_are_found_within_the_limits(store, monkeypatch, is_exact, limits):
    if not is_exact:
        monkeypatch.setattr(likely, "_EXACT_UP_TO", 200)
        monkeypatch.setattr(likely, "_EXACT_PAIRS", 0)
    made = {row["id"]: row for row in twins(400)}
    store.ingest(made.values(), vector="v")
    best = store.likely_duplicates(400, **limits)
    assert sum(pair.document_id[1:] == pair.original_id[1:] for pair in best) >= (
        400 if is_exact else 380
    )
    for new, old in (map(made.get, pair) for pair in suggested(store)):
        assert (
            timedelta(0)
            < new["date"] - old["date"]
            <= timedelta(days=limits.get("within_days", 999))
        )
        assert "within" not in limits or new["team"] == old["team"]


def test_run_ranks_only_what_changed_and_gets_the_same_best_pairs(store, url, monkeypatch):
    made = twins(300)
    store.ingest(made[5:-5], vector="v")
    store.likely_duplicates()
    store.ingest(made[:5] + made[-5:], vector="v")
    store.delete("a100")
    ranked, originals = [], likely.Ranker.originals
    monkeypatch.setattr(
        likely.Ranker,
        "originals",
        lambda self, own, *rest: ranked.append(len(own)) or originals(self, own, *rest),
    )
    store.run()
    assert 10 <= ranked[0] < 100 and store.status().collections[0].out_of_date == []
    with Store(url, "whole") as whole:
        whole.ingest([row for row in made if row["id"] != "a100"], vector="v")
        ours, theirs = (
            {(p.document_id, p.original_id) for p in own.likely_duplicates(299)}
            for own in (store, whole)
        )
        assert ours == theirs and len(suggested(store)) == len(suggested(whole))


def test_documents_marked_different_are_never_grouped_or_suggested(tickets, cli):
    tickets.ingest(
        {"id": f"c{n}", "text": "The kettle leaks", "created_at": f"2026-12-0{n}"}
        for n in (1, 2, 3)
    )
    tickets.likely_duplicates()
    tickets.find_dupes()
    before = groups(tickets)
    cli("mark", "c3", "c2", "--different")
    for step in (
        lambda: None,
        lambda: tickets.run(["Another"]),
        lambda: tickets.find_dupes(0.9),
        lambda: tickets.reembed("lsa"),
        tickets.run,
    ):
        step()
        assert "c3" not in groups(tickets) and ("c3", "c2") not in suggested(tickets)
    tickets.reembed("default")
    tickets.run(threshold=0.95)
    assert "c3" in column(tickets, "select id from store.unique_documents")
    assert tickets.undo().kind == "mark" and groups(tickets) == before
    tickets.run()
    assert ("c3", "c2") in suggested(tickets)


def test_documents_marked_the_same_are_one_group(tickets, cli):
    tickets.run(REPORTS)
    cli("mark", "again", "first", "--same")
    own = (
        "select document_id, difference from store.duplicates where keeper_id = 'first' order by 1"
    )
    assert rows(tickets, own) == [("again", "confirmed"), ("first", "none")]
    assert "confirmed 1" in cli("export", "--one-per-group").err
    tickets.run([REPORTS[1] | {"id": "copy", "created_at": "2026-12-20"}])
    tickets.ingest([REPORTS[0] | {"text": "Export hangs"}])
    assert column(tickets, own) == ["again", "copy", "first"]
    assert "again" in column(tickets, "select id from store.unique_documents")
    tickets.delete("first")
    assert (
        rows(tickets, "select from store.duplicate_decisions") == []
        and groups(tickets)["copy"] == "again"
    )
    tickets.undo()


def test_a_wrong_or_contradictory_mark_changes_nothing(tickets, cli):
    a, b, c = (row["id"] for row in ticket_rows()[:3])
    tickets.mark(a, b, same=True)
    tickets.mark(b, c, same=True)
    before = groups(tickets)
    for error, arguments in (
        (StoreError, (a, c, False)),
        (NotFound, (a, "nope", True)),
        (UsageError, (a, a, True)),
        (NotFound, (a, c, None)),
    ):
        with pytest.raises(error):
            tickets.mark(*arguments[:2], same=arguments[2])
    cli("mark", a, c, "--same", "--different", status=2)
    assert groups(tickets) == before and column(
        tickets, "select same from store.duplicate_decisions"
    ) == [True, True]


def test_marks_feed_calibrate(tickets, cli):
    assert "both kinds" in cli("calibrate", "--marked", status=1).err
    pair = next(iter(tickets.pairs()))
    tickets.mark(pair.id_a, pair.id_b, same=True)
    tickets.mark(pair.id_a, tickets.neighbours(pair.id_a, 150)[-1].id, same=False)
    result = tickets.calibrate_labelled()
    assert (result.pairs, result.recommended.f1) == (2, 1) and "From your marks" in cli(
        "calibrate"
    ).out


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.floats(0, 1), min_size=7, max_size=7),
    st.dictionaries(st.sampled_from(list(combinations(range(7), 2))), st.booleans(), max_size=6),
)
def test_any_consistent_decisions_are_respected(places, decided):
    def similarity(first, second):
        return 1 - abs(places[first] - places[second])

    keepers = {}
    for item in range(7):
        near = [
            keeper for keeper in sorted(set(keepers.values())) if similarity(item, keeper) >= 0.8
        ]
        keepers[item] = max(near, key=lambda keeper: similarity(item, keeper), default=item)
    same = [pair for pair, said in decided.items() if said]
    root = components([*same, *((item, item) for item in range(7))])
    different = [(a, b) for (a, b), said in decided.items() if not said and root[a] != root[b]]
    found = regroup(range(7), keepers, same, different, similarity, 0.8)
    keeper_of = {item: group[0] for group in found for item in group}
    assert sorted(item for group in found for item in group) == list(range(7))
    assert all(keeper_of[a] == keeper_of[b] for a, b in same)
    assert all(keeper_of[a] != keeper_of[b] for a, b in different)
    assert decided or keeper_of == keepers
