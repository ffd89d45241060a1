"""What the workbench and the report read: counts, pages and the map."""

from collections import Counter
from datetime import date
from itertools import combinations

import numpy as np
import pytest
from helpers import TICKETS, groups, rows, subjects

from store import EmptyError, Store


@pytest.mark.parametrize(
    "chosen", [{}, {"where": "status=open"}, {"since": "2026-11-10"}, {"topic": 1}, {"topic": 0}]
)
def test_every_count_equals_the_documents_behind_it(tickets, chosen):
    tickets.ingest(
        [
            {"id": "blank", "text": "!", "channel": ""},
            {"id": "odd", "text": "Rainfall in the Andes"},
        ]
    )
    counts, documents = tickets.overview("channel", **chosen), tickets.documents(**chosen)
    assert counts.documents == len(documents) == tickets.browse(1, **chosen).total
    assert counts.without_topic == sum(not d.topic_id for d in documents)
    assert counts.duplicates == len(groups(tickets).keys() & {d.id for d in documents})
    assert counts.duplicates == tickets.duplicate_groups(**chosen).duplicates
    assert counts.topics == tickets.topics(**chosen)
    for at, period in enumerate(counts.periods):
        own = [
            d
            for d in documents
            if d.created_at and period.since <= d.created_at.date() < period.until
        ]
        assert period.documents == len(own)
        assert {topic: line[at] for topic, line in counts.timelines.items() if line[at]} == Counter(
            d.topic_id for d in own if d.topic_id
        )
    (by,) = counts.comparisons
    assert {
        (t, value): n
        for t, row in by.counts.items()
        for value, n in zip(by.values, row, strict=True)
        if n
    } == Counter((d.topic_id, d.metadata.get("channel") or "") for d in documents if d.topic_id)


def test_a_stray_date_does_not_stretch_the_timeline(tickets):
    before = tickets.overview().periods
    tickets.ingest([{"text": "Lamp", "created_at": when} for when in ("1900-01-01", "9999-01-01")])
    assert tickets.overview().periods == before


def test_periods_follow_the_calendar(store):
    store.ingest(
        [
            {"text": f"Lamp {n}", "created_at": f"{2020 + n // 12}-{1 + n % 12:02}-15"}
            for n in range(30)
        ],
        model="lsa:2",
    )
    counts = store.overview()
    assert (counts.unit, counts.periods[0].since, counts.periods[-1].until) == (
        "month",
        date(2020, 1, 1),
        date(2022, 7, 1),
    )
    assert {period.documents for period in counts.periods} == {1}


def test_fields_tell_categories_from_ids(store):
    store.ingest(
        ({"text": f"Lamp {n}", "stars": 10 - n % 10, "customer": f"c{n}"} for n in range(3000)),
        model="lsa:2",
    )
    assert [(field.key, field.is_category) for field in store.outline().fields] == [
        ("stars", True),
        ("customer", False),
    ]
    stars, customers = store.overview(["stars", "customer"]).comparisons
    assert (stars.values, stars.others, customers.others) == (
        [str(n) for n in range(1, 11)],
        0,
        2990,
    )


@pytest.mark.parametrize("order", ["newest", "oldest", "typical", "unusual"])
def test_pages_hold_each_document_once(tickets, order):
    pages = [tickets.browse(70, skip=skip, order=order) for skip in (0, 70, 140, 210)]
    assert {page.total for page in pages} == {200}
    assert sorted(d.id for page in pages for d in page.documents) == sorted(
        d.id for d in tickets.documents()
    )


def test_groups_are_those_of_find_dupes(tickets):
    found, listed = tickets.find_dupes(), tickets.duplicate_groups(None, members=None)
    assert (listed.groups, listed.copies, listed.group_count) == (
        found.groups,
        found.copies,
        found.group_count,
    )
    members = [member.document_id for member in found.groups[0].members]
    assert [
        d.id for d in tickets.browse(duplicates_of=members[-1], order="oldest").documents
    ] == members
    assert tickets.connections(members[0]).group_size == len(members)


def test_a_pair_is_asked_about_once(tickets):
    tickets.likely_duplicates()
    pairs = tickets.pairs_to_review(5)
    assert (
        not {id_ for pair in pairs for id_ in (pair.document_id, pair.original_id)}
        & groups(tickets).keys()
    )
    for pair, same in zip(pairs, (True, False), strict=False):
        tickets.mark(pair.document_id, pair.original_id, same=same)
    assert not set(pairs[:2]) & set(tickets.pairs_to_review(100))


def places(store):
    found = store.map()
    return dict(zip(found.ids, zip(found.x, found.y, strict=True), strict=True))


def test_positions_stay_put_and_a_new_subject_gets_its_own_place(store):
    first = subjects(0, 5, 60)
    store.run(first, vector="v")
    store.draw_map()
    before = places(store)
    store.delete(first[0]["id"])
    del before[first[0]["id"]]
    more = [row | {"id": f"{row['id']}x", "v": row["v"] + 0.01} for row in first[1:40]]
    store.run(more + subjects(1, 1, 60), vector="v")
    store.cluster(fresh=True)
    store.draw_map()
    after = places(store)
    assert before.items() <= after.items() and len(after) == len(store.documents())

    names, points = (
        np.array([id_.partition("-")[0] for id_ in after]),
        np.array(list(after.values())),
    )
    middles = {name: np.median(points[names == name], axis=0) for name in set(names)}
    nearest = [
        min(middles, key=lambda name: np.linalg.norm(point - middles[name])) for point in points
    ]
    assert np.mean(nearest == names) > 0.95
    assert all(np.linalg.norm(a - b) > 5 for a, b in combinations(middles.values(), 2))
    store.draw_map(fresh=True)
    assert places(store) != after


def test_positions_outlast_a_new_model_and_go_with_their_documents(tickets):
    tickets.draw_map()
    before = places(tickets)
    tickets.reembed("lsa:16")
    tickets.run()
    assert places(tickets) == before
    assert set(tickets.map(where="status=open").ids) == {
        d.id for d in tickets.documents(where="status=open")
    }
    drawn = tickets.map()
    assert drawn.bounds == pytest.approx([min(drawn.x), min(drawn.y), max(drawn.x), max(drawn.y)])
    assert set(tickets.map(20).ids) < set(tickets.map(40).ids)
    tickets.drop("default", yes=True)
    assert rows(tickets, "select * from store.map_points") == []


def test_a_map_needs_topics_and_a_tiny_one_is_drawn_again(url):
    with Store(url) as store:
        store.ingest(["Lamp broken", "New address"])
        with pytest.raises(EmptyError, match="needs topics"):
            store.draw_map()
        store.run()
        store.draw_map()
        before = places(store)
        store.run(TICKETS)
        assert len(places(store)) == 202 and not before.items() <= places(store).items()
