"""What the sender wrote decides, and the history that a message quotes does not."""

import pytest
from helpers import CASES, groups

from store.text.difference import difference
from store.text.preparation import Preparation

QUOTE = "We are sorry about the sofa. Our supplier can send a new cover in grey or in green, which takes three weeks."
HISTORIES = [
    "On Tue, 3 Mar 2026 at 10:12, Shop <help@shop.example> wrote:\n> {}",
    "On Tue, Mar 3, 2026 at 10:12 AM The Shop Customer Desk <\nhelp@shop.example> wrote:\n\n> {}",
    "On 3 May 2026, Help wrote:\n{}",
    "From: Shop <help@shop.example>\nSent: 3 March 2026 10:12\nTo: Ann\nSubject: RE: Order\n\n{}",
    "-----Original Message-----\n{}",
    "2026년 3월 3일 (화) 오전 10:12, 가게 <help@shop.example>님이 작성:\n> {}",
    "보낸 사람: 가게 <help@shop.example>\n보낸 날짜: 2026년 3월 3일 오전 10:12\n받는 사람: 민아\n제목: 주문\n\n{}",
    "मंगल, 3 मार्च 2026 को 10:12 am बजे Shop <help@shop.example> ने लिखा:\n> {}",
    "प्रेषक: Shop <help@shop.example>\nभेजा गया: 3 मार्च 2026 10:12\nप्रति: Ann\nविषय: ऑर्डर\n\n{}",
    "Am 03.03.2026 um 10:12 schrieb Shop <help@shop.example>:\n> {}",
    "> {}",
]
written = Preparation().lines


@pytest.mark.parametrize("history", HISTORIES)
def test_a_reply_is_what_stands_above_the_history(history):
    reply = f"Green please.\n\n{history.format(QUOTE)}"
    assert written(reply) == written(reply.replace("\n", "\r\n")) == "green please."
    assert QUOTE.lower() in Preparation().prepare(reply)


@pytest.mark.parametrize("history", HISTORIES)
@pytest.mark.parametrize("note", ["", "FYI", "Fwd: Sofa\nCan you take this one, Sam?"])
def test_a_bare_forward_counts_by_what_it_quotes(history, note):
    assert QUOTE.lower() in written(f"{note}\n\n{history.format(QUOTE)}")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (HISTORIES[0].format("Which colour?") + "\nGreen.\n> And when?\nFriday.", "green. friday."),
        ("Green. " + HISTORIES[0].format(QUOTE).replace("\n", " "), "green."),
        (
            "<div>Green.</div><div>On 3 Mar 2026, &lt;a@b.example&gt; wrote:</div><blockquote>Sorry</blockquote>",
            "green.",
        ),
        ("FYI\n" + HISTORIES[3].format("Green.\n" + HISTORIES[0].format(QUOTE)), "fyi green."),
        (
            "Customer: No sound.\nAgent: Sorry!\nTry this.\nCustomer: Still none.",
            "customer: no sound. customer: still none.",
        ),
    ],
    ids=["between the lines", "on one line", "html", "a forwarded reply", "transcript"],
)
def test_other_layouts(text, expected):
    assert " ".join(written(text).split()) == expected


@pytest.mark.parametrize(
    "text",
    [
        f"The page shows this:\n> {QUOTE}",
        f"It crashes at start\n\n> TypeError in the loader. {QUOTE}",
        "On 3 May I ordered a lamp and your agent wrote: it is on its way.",
        "Booking\nFrom: Delhi\nTo: Seoul\nDate: 3 March 2026\nMy seat was broken.",
        "User: ann\nSystem: Windows\nIt crashes at start.",
    ],
)
def test_what_only_looks_like_history_stays(text):
    assert written(text).split()[-3:] == text.lower().split()[-3:]


def test_quoted_history_decides_no_duplicate_but_can_be_searched(store):
    store.ingest(CASES / "quoted_reply.csv")
    (pair,) = store.pairs()
    assert pair[:2] == ("u1", "u2") and pair.similarity < 0.9999
    assert difference(store.get("u1").text, store.get("u2").text) == "wording"
    store.find_dupes()
    assert len(groups(store)) == 1
    assert {match.id for match in store.search("torn cushion cover", 3)} == {"u2", "v1", "v2"}
    assert "warehouse" not in {row.word for row in store.words()}
