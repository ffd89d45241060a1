import json
from collections import Counter

import pytest
from helpers import CASES

from store.text.difference import difference, highlight
from store.text.passages import as_written
from store.text.preparation import Preparation
from store.text.search_terms import search_terms
from store.text.words import words


def test_words_in_five_languages():
    lines = (CASES / "words.jsonl").read_text().splitlines()
    counts = Counter(
        word for line in lines for word in words(Preparation().lines(json.loads(line)["text"]))
    )
    expected = {
        "भुगतान": 2,
        "배송": 3,
        "앱": 1,
        "退款": 2,
        "rückerstattung": 1,
        "login": 1,
        "logout": 1,
    }
    assert {word: counts[word] for word in expected} == expected


def test_stop_words_follow_the_language():
    assert words("the car will die on my bill") == ["car", "die", "bill"]
    assert words("die lieferung ist noch nicht angekommen") == ["lieferung", "angekommen"]


@pytest.mark.parametrize(
    ("keeper", "member", "kind"),
    [
        ("Where is it?", "where IS it", "none"),
        ("I can’t pay", "I can't pay.", "none"),
        ("Order 48113 is late", "Order 48131 is late", "numbers"),
        ("Balance is 5", "Balance is -5", "numbers"),
        ("Took 1.5 kg", "Took 15 kg", "numbers"),
        ("Rating: *", "Rating: *****", "wording"),
        ("Balance (500.00)", "Balance 500.00", "wording"),
        ("Blood group A-", "Blood group A", "wording"),
        ("Paid $5", "Paid €5", "wording"),
        ("Nice 👍", "Nice 👎", "wording"),
        ("Thanks :)", "Thanks :(", "wording"),
        ("Bug in C#", "Bug in C", "wording"),
        ("!!!", "???", "wording"),
        ("savings to checking", "checking to savings", "wording"),
        ("I want to cancel", "I don't want to cancel", "negation"),
        ("It does not work", "It doesn't work", "wording"),
        ("भुगतान हुआ", "भुगतान नहीं हुआ", "negation"),
        ("결제가 돼요", "결제가 안 돼요", "negation"),
        ("취소하고 싶어요", "취소하고 싶지 않아요", "negation"),
        ("배송 문의", "안녕하세요 배송 문의", "wording"),
    ],
)
def test_difference(keeper, member, kind):
    assert difference(keeper, member) == kind


def test_highlight_finds_a_late_difference():
    pieces = highlight("word " * 100 + "order 7 late", "word " * 100 + "order 8 late", 40)
    assert [text for text, differs in pieces if differs] == ["7"]
    assert pieces[0][0] == "…"


def test_search_terms_keep_codes_and_see_through_particles():
    assert {"err-4021", "4021", "배송", "भुगतान"} <= set(search_terms("ERR-4021이 배송은 भुगतान"))


def test_a_passage_keeps_its_last_vowel_sign():
    text = "नमस्ते। अवकाश के लिए आवेदन पहले भेजें। धन्यवाद।"
    assert as_written("अवकाश के लिए आवेदन पहले भेजें।", text, 0) == "अवकाश के लिए आवेदन पहले भेजें।"


def test_no_before_a_number_is_no_negation():
    for spelled in ("no. 5512", "No: 5512", "no 5512"):
        assert difference("Where is order 5512", f"Where is order {spelled}") == "wording"
    assert difference("It gets 5 stars", "It gets no 5 stars") == "negation"
