"""What format 2 stored opens whole. format2/build.py made the fixture with that release."""

import gzip
import json
from pathlib import Path

import pytest
from helpers import assert_views_are, column, rows, topic_of

from store import EmptyError, Store

FIXTURE = Path(__file__).with_name("format2")
VIEWS = json.loads(gzip.decompress((FIXTURE / "views.json.gz").read_bytes()))
(MAP,) = VIEWS.pop("map")


@pytest.fixture(params=["folder_url", "backup_url"])
def opened(request):
    with Store(request.getfixturevalue(request.param)) as store:
        yield store


def test_every_row_of_every_view_is_kept(opened):
    assert_views_are(opened.url(), VIEWS)
    drawn = opened.map()
    assert set(zip(drawn.ids, drawn.x, drawn.y, strict=True)) == set(
        zip(MAP["ids"], MAP["x"], MAP["y"], strict=True)
    )
    assert "economy class" in opened.search("Book business flights in economy class")[0].passage


def test_the_users_own_views_and_the_search_index_survive(folder_url):
    with Store(folder_url) as store:
        assert len(rows(store, "select * from public.mine")) == len(VIEWS["topics"])
        assert len(rows(store, "select * from public.my_lag")) == 2
        assert store.describe().is_indexed
        assert store.neighbours("T-1001") == store.neighbours("T-1001", exact=True)


def test_corrections_hold_and_can_all_be_undone(opened):
    before = topic_of(opened)
    opened.run([{"id": "new", "text": "Where is my refund?"}])
    assert "My own name" in [topic.label for topic in opened.topics()]
    assert topic_of(opened)["T-1001"] == before["T-1001"]
    assert [opened.undo().kind for _ in range(8)] == [
        *("mark", "mark", "tag", "move"),
        *("split-topic", "hide-topic", "merge-topics", "rename-topic"),
    ]
    with pytest.raises(EmptyError):
        opened.undo()
    assert "My own name" not in [topic.label for topic in opened.topics()]
    assert (opened.tags(), column(opened, "select same from store.duplicate_decisions")) == ([], [])
