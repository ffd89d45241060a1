import json
from collections import Counter

import pytest
from helpers import CASES, ticket_rows

from store.text.difference import difference, highlight
from store.text.preparation import Preparation
from store.text.search_terms import search_terms
from store.text.words import words

FOOTER = (
    "This message and its attachments are confidential and meant only for the named recipient. "
    "If it reached you by mistake, tell the sender and destroy every copy of it."
)


@pytest.mark.parametrize(
    ("given", "prepared"),
    [
        ("  MY   Card\r\nＤＥＣＬＩＮＥＤ\u200b ", "my card declined"),
        ("@airline my bag is lost https://t.co/x1", "my bag is lost"),
        ("write to ann@example.com", "write to ann@example.com"),
        ('<div class="a">Fish &amp; chips<br>cold</div><style>p{}</style>', "fish & chips cold"),
        ("List<String> fails if a <b and c> d", "list<string> fails if a <b and c> d"),
        ("See [the docs](http://x.org/a) {code:java}foo(){code}", "see the docs foo()"),
        ("Still broken for me\n\nOn 3 May 2026, Help wrote:\nTry again", "still broken for me"),
        ("On 3 May 2026, Help wrote:\n> Fixed?\nNo, still broken", "no, still broken"),
        (
            "FYI\nFrom: Ann\nSent: Monday\nThe lift is stuck",
            "fyi from: ann sent: monday the lift is stuck",
        ),
        (
            "From the web form\nFrom: ann\nDate: 3 May\nDelete it",
            "from the web form from: ann date: 3 may delete it",
        ),
        (
            "Please see below\n-----Original Message-----\nLift stuck",
            "please see below -----original message----- lift stuck",
        ),
        (
            "I need some help\nOn the form you wrote:\nDenied",
            "i need some help on the form you wrote: denied",
        ),
        ("Still not fixed\nFrom: Help\nSent: Monday\nTo: Ann\nTry again", "still not fixed"),
        ("NPE on start\n\tat org.a.B.run(B.java:12)\n\t... 3 more", "npe on start"),
        ('Boom\n  File "a.py", line 1, in f\n    g()\nKeyError: x', "boom keyerror: x"),
        ("https://example.com/Only", "https://example.com/only"),
        ("https://example.com/a에서 오류", "에서 오류"),
        (" \t\u200b", ""),
    ],
)
def test_preparation(given, prepared):
    assert Preparation().prepare(given) == prepared


def test_strip_and_no_clean():
    rules = Preparation(clean=False, strip=(r"^\[Ticket \d+\]",))
    assert rules.prepare("[Ticket 7] @Ann see http://x.org") == "@ann see http://x.org"


@pytest.mark.parametrize("separator", ["\n\n", " "])
def test_a_recurring_footer_is_stripped_whatever_its_numbers(separator):
    requests = [
        f"Please {what}."
        for what in (
            "delete my account",
            "send an invoice",
            "call tomorrow morning",
            "fix the lamp",
            "stop these emails",
        )
    ]
    rules, _ = Preparation().with_footers_of(
        f"{text}{separator}{FOOTER} Ref {n}" for n, text in enumerate(requests)
    )
    assert rules.prepare(f"Where is it?{separator}{FOOTER} Ref 99") == "where is it?"
    assert rules.prepare(FOOTER).startswith("this message")


def test_a_common_complaint_is_not_a_footer():
    names = [
        "Ann Lee",
        "Bo Chan",
        "Cy Roy",
        "Di Fox",
        "Ed Kim",
        "Flo Das",
        "Gus Oh",
        "Hal Wu",
        "Ida Rao",
        "Jo Park",
        "Kai Sen",
    ]
    texts = [f"Hello, {name} here.\nI was charged twice for my order." for name in names]
    texts += [f"Dear {name},{gap}{FOOTER}" for name in names for gap in "\n "]
    texts += [f"Alert on host {n}.\n{FOOTER}" for n in range(50)]
    assert (
        not Preparation().with_footers_of(texts + [row["text"] for row in ticket_rows()])[0].footers
    )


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
