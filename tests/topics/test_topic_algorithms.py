"""Ids, evolution and labels, on inputs small enough to work out by hand."""

import numpy as np
import pytest
from scipy import sparse

from store import Event
from store.topics.algorithms import identity
from store.topics.algorithms.bursts import find_bursts
from store.topics.algorithms.evolve import Budget, Evolution
from store.topics.algorithms.keywords import Vocabulary


def digits(text):
    return np.array([int(digit) for digit in text.replace(" ", "")])


@pytest.mark.parametrize(
    ("previous", "clusters", "pinned", "expected"),
    [
        ("111 222", "222 111", [], "111 222"),
        ("11111", "11122", [], "11155"),
        ("111 22", "111 11", [], "111 11"),
        ("111 000", "111 222", [], "111 555"),
        ("11111", "11122", [1], "11111"),
        ("111 22", "111 11", [1], "111 22"),
    ],
    ids=["renumbered", "split", "merged", "born", "pinned stays whole", "pinned takes no other"],
)
def test_an_id_follows_the_main_part(previous, clusters, pinned, expected):
    assert (
        identity.match(digits(previous), digits(clusters), 3, pinned).tolist()
        == digits(expected).tolist()
    )


def test_votes_can_send_an_id_with_the_smaller_part():
    assert identity.match(digits("11111"), digits("11122"), 3, votes=digits("11133")).tolist() == [
        4,
        4,
        4,
        1,
        1,
    ]


def test_new_topics_are_numbered_by_their_documents():
    assert identity.number_new(digits("1 77 9"), digits("1 11 5"), 4).tolist() == [1, 5, 5, 4]


def test_events():
    found = identity.events(digits("1111 22 33 00"), digits("1155 11 00 66"), {1, 2, 3})
    assert found == [
        Event(5, "split", 1),
        Event(6, "born"),
        Event(2, "merged", 1),
        Event(3, "retired"),
    ]


def evolve(
    previous,
    fresh,
    *,
    moves=0,
    reshaping=0,
    savings=0,
    new="",
    recent="",
    pinned=(),
    keep_count=False,
):
    """The graph has a clique for each cluster of `fresh`."""
    previous, fresh = digits(previous), digits(fresh)
    is_new, is_recent = (
        digits(flags.ljust(len(fresh), "0")).astype(bool) for flags in (new, recent)
    )
    graph = sparse.csr_array((fresh[:, None] == fresh) - np.eye(len(fresh)))
    evolution = Evolution(graph, 1.0, previous, 1.0 * ~is_new, np.isin(previous, pinned))
    topics = evolution.run(
        fresh, Budget(moves, reshaping, savings), is_recent, keep_count=keep_count
    )
    return "".join(map(str, topics))


def test_new_texts_move_for_free():
    assert evolve("0000 1111 2222", "3332 1111 2222", new="1111") == "333211112222"


def test_an_old_text_moves_only_within_the_budget():
    assert evolve("11112 2222", "11111 2222") == "111122222"
    assert evolve("11112 2222", "11111 2222", moves=1) == "111112222"
    assert evolve("11112 2222", "11111 2222", moves=1, pinned=[2]) == "111122222"


@pytest.mark.parametrize(
    ("options", "splits"),
    [
        ({"reshaping": 3}, False),
        ({"reshaping": 4}, True),
        ({"savings": 4}, True),
        ({"recent": "1111"}, True),
        ({"reshaping": 4, "keep_count": True}, False),
        ({"reshaping": 4, "pinned": [1]}, False),
    ],
    ids=str,
)
def test_what_pays_for_a_split(options, splits):
    assert (
        evolve("1111 1111 2222", "3333 1111 2222", **options)
        == ("3333" if splits else "1111") + "11112222"
    )


def keywords(*groups):
    vocabulary = Vocabulary(text for group in groups for text in group)
    ends = np.cumsum([len(group) for group in groups])
    ranked = vocabulary.rank({n: range(end - len(groups[n]), end) for n, end in enumerate(ends)})
    return [list(map(vocabulary.spell, terms)) for terms in ranked.values()]


def test_keywords_are_distinctive_phrases_as_people_spell_them():
    rates, cards = keywords(
        [
            "the exchange rate of my account",
            "wrong exchange rates on my account",
            "what exchange rate has an account",
        ],
        ["card lost, and my account", "i lose cards. account", "stolen card; account"],
    )
    assert rates[0] == "exchange rate" and "rate" not in rates
    assert cards[0] == "card" and cards.index("account") > 0


def test_a_word_counts_once_per_text():
    assert keywords(["lamp", "lamp", "lamp, desk desk desk desk desk"], ["sofa"])[0][0] == "lamp"


def test_subjects_that_arrive_together_are_separate_bursts():
    subject = np.repeat(np.arange(7), 10)  # the first is old
    points, is_new = np.eye(7)[subject], subject > 0
    neighbours = 10 * subject[:, None] + (np.arange(70)[:, None] + [1, -1, 2, -2, 3, -3, 4]) % 10
    for row in range(10, 60, 10):  # a stray pair of neighbours joins each new subject to the next
        neighbours[row + 9, 0], neighbours[row + 10, 0] = row + 10, row + 9
    bursts = find_bursts(points, neighbours, 1 * ~is_new, np.ones(70, int), is_new, 1 + subject)
    assert sorted(subject[rows].tolist() for rows in bursts) == [[n] * 10 for n in range(1, 7)]
