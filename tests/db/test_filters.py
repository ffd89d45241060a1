import pytest
from helpers import topic_of

from store import NotFound, UsageError

ROWS = [
    {"id": "a", "rating": 1, "labels": ["vip", "eu"]},
    {"id": "b", "rating": " 2.0", "labels": "vip"},
    {"id": "c", "rating": "10", "labels": [5], "a > b": "x<3"},
    {"id": "d", "rating": "n/a", "labels": []},
    {"id": "e", "rating": "1e999999"},
]


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("rating<=2", "ab"),
        ("rating < 2", "a"),
        ("rating>2", "c"),
        (["rating>=1.5", "rating<11"], "bc"),
        (["rating=1", "metadata.rating=10"], "ac"),
        (["rating=1", "rating=10", "labels=vip"], "a"),
        (["rating!=1", "rating!=10"], "bde"),
        ("labels=vip", "ab"),
        ("labels!=vip", "cde"),
        ("labels=5", "c"),
        ("labels=", "e"),
        ("a > b=x<3", "c"),
    ],
    ids=str,
)
def test_where(store, where, ids):
    store.ingest([row | {"v": [1, at]} for at, row in enumerate(ROWS)], vector="v")
    assert "".join(document.id for document in store.documents(where=where)) == ids


@pytest.mark.parametrize(
    ("value", "number"),
    [("-1.", -1), (" +.5e1\n", 5), ("9" * 96 + "e99", float("9" * 96 + "e99"))]
    + [
        (other, None)
        for other in ("", ".", "1e100", "9" * 101, "1\u2003", "1_0", "NaN", "0x1", "1.2.3")
    ],
)
def test_what_counts_as_a_number(store, value, number):
    assert store.sql("select store.as_number(%s)::float8", [value]).rows == [(number,)]


def test_a_range_needs_a_number(tickets):
    for wrong in ("status<=open", "status<", "status"):
        with pytest.raises(UsageError, match="with a number"):
            tickets.documents(where=wrong)


def test_a_filter_that_matches_nothing_names_the_keys_values(cli):
    cli("ingest", "-", stdin="text,status\nLamp,open\nDesk,open\nRug,closed\n")
    assert "No document has status=Open. Its values are: open, closed." in (
        cli("list", "--where", "status=Open").err
    )
    assert "Its values" not in cli("list", "--where", "status=open").err


def test_theme_and_untagged(tickets):
    theme = tickets.topics()[0].theme_id
    members = {topic.topic_id for topic in tickets.topics() if topic.theme_id == theme}
    assert {d.id for d in tickets.documents(theme=theme)} == {
        id_ for id_, topic in topic_of(tickets).items() if topic in members
    }
    with pytest.raises(NotFound, match="no theme 99"):
        tickets.documents(theme=99)
    tickets.tag("refunds", like="I want my money back", exclude="T-1001")
    tagged, others = (
        {d.id for d in tickets.documents(**own)} for own in ({"tag": "refunds"}, {"untagged": True})
    )
    assert "T-1001" in others and tagged and tagged ^ others == topic_of(tickets).keys()


def test_a_search_finds_a_rare_value_in_a_list(store):
    rows = [{"id": at, "v": [1, at / 1000], "labels": "other"} for at in range(1000)]
    rows[900]["labels"], rows[950]["labels"] = ["vip"], "gold"
    store.ingest(rows, vector="v")
    assert [m.id for m in store.neighbours("0", where=["labels=vip", "labels=gold"])] == [
        "900",
        "950",
    ]
