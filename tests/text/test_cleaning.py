"""What the model sees: no meaning is erased, and boilerplate decides nothing."""

import csv
from collections import defaultdict

import pytest
from helpers import CASES, column, groups, ticket_rows, topic_of
from hypothesis import given, settings
from hypothesis import strategies as st

from store import NotFound, Store
from store.text.boilerplate import piece_key
from store.text.preparation import Preparation

FOOTER = (
    "This message and its attachments are confidential and meant only for the named recipient. "
    "If it reached you by mistake, tell the sender and destroy every copy of it."
)
KOREAN_FOOTER = (
    "본 메일은 지정된 수신인만을 위한 것이며 비밀 정보를 포함할 수 있습니다. "
    "잘못 받으셨다면 즉시 발신인에게 알리고 사본을 모두 삭제해 주시기 바랍니다."
)
HINDI_FOOTER = "यह ईमेल गोपनीय है और केवल नामित प्राप्तकर्ता के लिए है। यदि आपको गलती से मिला हो तो कृपया भेजने वाले को बताएं।"
CHINESE_FOOTER = "本邮件及其附件含有保密信息，仅供指定收件人使用。如果您误收了本邮件，请立即通知发件人并删除所有副本。"
with (CASES / "issue_form_plain.csv").open() as file:
    REQUESTS = [row["body"] for row in csv.DictReader(file)]


def learned(texts):
    return Preparation().with_boilerplate_of(texts)


@pytest.mark.parametrize(
    ("given", "prepared"),
    [
        ("  MY   Card\r\nＤＥＣＬＩＮＥＤ\u200b ", "my card declined"),
        (
            "@airline see https://www.shop.com/help/returns-policy?x=1",
            "@airline see shop.com help returns policy x 1",
        ),
        ("write to ann@example.com", "write to ann@example.com"),
        ('<div class="a">Fish &amp; chips<br>cold</div><style>p{}</style>', "fish & chips cold"),
        ("List<String> fails if a <b and c> d", "list<string> fails if a <b and c> d"),
        ("How do I centre a <table>?", "how do i centre a <table>?"),
        ("See [the docs](http://x.org/a) {code:java}foo(){code}", "see the docs x.org a foo()"),
        ("## Reply\n> > Fixed?\nNo, still broken", "reply: fixed? no, still broken"),
        (
            "NPE\n\tat org.a.B.run(B.java:12)\n\tat org.a.C.go(C.java:7)\n\t... 3 more",
            "npe org a b run java c go",
        ),
        (
            'Boom\n  File "a.py", line 1, in f\n    g()\nKeyError: x',
            "boom a py line in f g() keyerror: x",
        ),
        ("https://example.com/a에서 오류", "example.com a 에서 오류"),
        (" \t\u200b", ""),
    ],
)
def test_only_syntax_goes_before_anything_is_learned(given, prepared):
    assert Preparation().prepare(given) == prepared


def test_strip_and_no_clean():
    rules = Preparation(clean=False, strip=(r"^\[Ticket \d+\]",))
    assert rules.prepare("[Ticket 7] @Ann see http://x.org") == "@ann see http://x.org"


PLACES = [
    "@{} my bag is lost",
    "@support The @{} annotation is ignored",
    "See https://shop.example.com/help/{}?page=2",
    "See https://{}.example.com/help",
    "See [the page](https://shop.example.com/a?q={})",
    '<p>See <a href="https://shop.example.com/{}">this</a></p>',
    "How do I centre a <{}> here?",
    "It stops with:\n\n> Disk {} exceeded\n\nPlease help.",
    "Still broken for me\n\nOn 3 May 2026, Help wrote:\n> Try {} again",
    "Thanks for that\n-----Original Message-----\nFrom: {}\nSent: Monday\nTo: Ann\nHello",
    "Crash\n\tat a.B.run(B.java:1)\n\tat a.C.run(C.java:2)\n\tat a.D.run(D.java:3)\n\tat {}.E.run(E.java:4)",
    "Crash\n\tat a.B.run(B.java:1)\n\tat a.C.run(C.java:2)\n\tat a.D.{}(D.java:3)",
    'Boom\n  File "a.py", line 1, in f\n    {}()\nKeyError: x',
    "```{}\nprint(1)\n``` !shot.png! {{panel:title=x}}",
    "### Release\n{}\n\n### System\nLinux",
    "Lamp broken\n\n" + FOOTER + " {}",
    "Lamp broken\n\n" + FOOTER.replace("sender", "{}"),
    "Lamp broken\nKind regards,\n{}",
]
RARE = st.from_regex(r"q[a-z]{4,9}|[a-z]{2}[0-9]{3,5}", fullmatch=True)
# Each place recurs under every request, so everything about it that can be learned is.
LEARNED = {
    place: learned(f"{place.format('usual')}\n{request}" for request in REQUESTS)
    for place in PLACES
}


@settings(max_examples=500, derandomize=True, database=None, deadline=None)
@given(
    st.sampled_from(PLACES),
    st.sampled_from(["", *REQUESTS]),
    st.lists(RARE, min_size=2, max_size=2, unique=True),
)
def test_a_rare_word_counts_wherever_it_stands(place, request_text, words):
    assert sum(len(rules.learned) for rules in LEARNED.values()) > 15
    for rules in (Preparation(), LEARNED[place]):
        first, second = (rules.prepare(f"{place.format(word)}\n{request_text}") for word in words)
        assert first != second


@pytest.mark.parametrize(
    "block", [FOOTER, KOREAN_FOOTER, HINDI_FOOTER, CHINESE_FOOTER], ids=["en", "ko", "hi", "zh"]
)
@pytest.mark.parametrize("layout", ["{0}\n\n{1}", "{0} {1}", "{1}\n{0}", "{0}\n{1}\n{0}"])
def test_a_recurring_block_is_ignored_wherever_it_stands(block, layout):
    rules = learned(layout.format(request, block) for request in REQUESTS[::3])
    assert rules.prepare(layout.format("Where is it?", block)) == Preparation().prepare(
        layout.format("Where is it?", "")
    )
    assert rules.prepare(block) == Preparation().prepare(block)


def test_a_number_in_boilerplate_stays_unless_it_recurs():
    rules = learned(
        f"{request}\n{FOOTER}\nRef {n}, release 4.2.1" for n, request in enumerate(REQUESTS)
    )
    assert rules.prepare(f"Where is it?\n{FOOTER}\nRef 99, release 4.2.1") == "where is it? 99,"


def test_what_many_people_have_to_say_is_no_boilerplate():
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
    error = "Payment could not be completed because the issuing bank declined the transaction after the check failed."
    for texts in (
        [f"Hello, {name} here.\nI was charged twice for my order." for name in names],
        [f"Dear {name},\n{FOOTER}" for name in ("Ann", "Bo", "Cy", "Di", "Ed", "Flo")],
        [f"Alert on host {n}.\n{FOOTER}" for n in range(50)],
        [f"Refund request\n{request}" for request in REQUESTS],
        [f"{request} It shows this:\n{error}" for request in REQUESTS],
        [f"{request} The @Override annotation is ignored." for request in REQUESTS[:12]],
    ):
        assert not learned(texts + [row["text"] for row in ticket_rows()]).learned, texts[0]


def test_a_subject_line_above_a_footer_stays():
    subjects = ["Refund request", "Login trouble", "Wrong item"]
    rules = learned(f"{subjects[n % 3]}\n{request}\n{FOOTER}" for n, request in enumerate(REQUESTS))
    assert (
        rules.prepare(f"Refund request\nFor the lamp.\n{FOOTER}") == "refund request for the lamp."
    )


def test_the_account_that_everyone_addresses_is_ignored():
    rules = learned(f"@Airline {request} http://t.co/{n}" for n, request in enumerate(REQUESTS))
    assert rules.prepare("@airline ask @ann http://t.co/xyz") == "ask @ann xyz"


def test_pairs_that_differ_in_one_place_are_no_closer_than_without_cleaning(store, url):
    store.ingest(CASES / "cleaning_pairs.jsonl")
    with Store(url, "raw") as raw:
        raw.ingest(CASES / "cleaning_pairs.jsonl", no_clean=True)
        assert {pair[:2] for pair in store.pairs()} <= {pair[:2] for pair in raw.pairs()}
    assert store.status().collections[0].vectors == 12


def test_a_shared_error_is_the_message(store):
    store.ingest(CASES / "shared_errors.jsonl")
    assert [pair for pair in store.pairs() if pair.id_a[:2] != pair.id_b[:2]] == []
    assert [match.id[:3] for match in store.search("bank declined", 5)] == ["pay"] * 5


def test_a_forwarded_mail_is_the_message(store):
    store.ingest(CASES / "forwarded.csv")
    assert list(store.pairs()) == [] and store.search("voice calls drop")[0].id == "7"


def test_a_form_decides_nothing(store, url):
    def partition(own):
        members = defaultdict(set)
        for id_, topic in topic_of(own).items():
            members[topic].add(id_)
        return sorted(map(sorted, members.values()))

    store.run(CASES / "issue_form.csv")
    with Store(url, "plain") as plain:
        plain.run(CASES / "issue_form_plain.csv")
        assert groups(store) == groups(plain) == {}
        assert partition(store) == partition(plain)
        assert store.topics() == plain.topics()


def test_a_piece_can_be_seen_and_turned_back_on(cli, store):
    store.ingest({"id": n, "text": f"{request}\n\n{FOOTER}"} for n, request in enumerate(REQUESTS))
    (piece,) = cli("boilerplate", "--format", "json").json
    assert (piece["text"], piece["texts"], piece["ignored"]) == (FOOTER.lower(), 24, True)
    assert "Embedded 24 stored texts again" in cli("boilerplate", "--keep", piece["id"]).err
    store.ingest([f"One more\n\n{FOOTER}"])
    store.reembed()
    assert not store.boilerplate()[0].ignored and list(store.pairs())
    assert store.boilerplate(ignore=piece["id"])[0].ignored and not list(store.pairs())
    with pytest.raises(NotFound):
        store.boilerplate(keep="nope")
    assert "confidential" not in column(store, "select preparation::text from store.collections")[0]


NAMES = (
    "Ann Bo Cy Di Ed Flo Gus Hal Ida Jo Kai Lu Mo Nia Oz Pat Quin Ro Sy Tam Uma Vic Wen Xi".split()
)


@pytest.mark.parametrize(
    "frame",
    [
        "[10:{n}:01] Bot: Welcome to our chat! An agent will be with you shortly.\n"
        "[10:{n}:09] Sara: Hello {name}, how can I help you with your account today?\n"
        "[10:{n}:30] {name}: {request}\n"
        "[10:{n}:42] Sara: Thanks {name}, let me look into that for you.\n"
        "[10:{n}:55] Bot: The chat has ended. Please rate your experience.",
        "Name: {name} Message: {request} " + FOOTER,
        "{request}\n\nOn Mon, {n} Mar 2024, Shop Desk <help@shop.example> wrote:\n> Dear {name},\n> "
        + FOOTER,
        "[고객센터 문의 접수]\n이름: {name}\n문의 내용: {request}\n" + KOREAN_FOOTER,
    ],
    ids=["chat", "contact form", "quoted reply", "heading"],
)
def test_a_frame_with_slots_is_ignored(frame):
    texts = [
        frame.format(n=10 + n, name=name, request=request)
        for n, (name, request) in enumerate(zip(NAMES, REQUESTS, strict=True))
    ]
    seen = learned(texts).lines(texts[0])
    assert Preparation().prepare(REQUESTS[0]) in seen
    assert len(seen.split()) <= len(REQUESTS[0].split()) + 9, seen


@pytest.mark.parametrize(
    "endings",
    [
        ("Please cancel my order.", "Please do not cancel my order."),
        (
            "Error 503: The payment service is down and no card was charged. Try again later or call your bank.",
            "Your session could not be renewed because the password changed. Sign in again on all your devices.",
        ),
    ],
)
def test_a_recurring_request_or_error_stays(endings):
    rules = learned(f"{request}\n\n{endings[n % 2]}" for n, request in enumerate(REQUESTS))
    for ending in endings:
        assert rules.prepare(f"Help?\n\n{ending}") == f"help? {ending.lower()}"


def test_a_quoted_script_stays():
    assert "display:none" in Preparation().prepare("<style>a{display:none}</style> breaks the page")


def test_a_piece_is_listed_without_its_varying_numbers(store):
    store.ingest(f"{request}\n{FOOTER} Call 555{n}" for n, request in enumerate(REQUESTS))
    assert store.boilerplate()[0].text.endswith("call #")


FRAME = "This note was generated by the tenant portal after a call that could not be closed, and the caller said that"


@pytest.mark.parametrize(
    "layout", ["{frame} {request}", "{request} as {frame}", "Flat 7: {frame} {request}"]
)
@pytest.mark.parametrize("others", [0, 200])
def test_a_frame_that_runs_into_the_sentence_is_ignored(layout, others):
    frame = FRAME if layout.startswith("{frame}") else FRAME.replace("could not be", "was not")
    requests = [request.rstrip(".?") for request in REQUESTS]
    texts = [layout.format(frame=frame, request=request) for request in requests]
    rules = learned(texts + [row["text"] for row in ticket_rows()][:others])
    assert [rules.prepare(text) for text in texts] == [request.lower() for request in requests]


def test_a_frame_makes_no_pairs(store):
    store.ingest(CASES / "inline_frame.csv")
    subject = {document.id: document.metadata["subject_group"] for document in store.documents()}
    assert all(subject[pair.id_a] == subject[pair.id_b] for pair in store.pairs())


def test_a_forms_answer_counts_but_does_not_decide(store):
    store.ingest(CASES / "issue_form.csv")
    first = store.get("1").text
    store.ingest([{"id": "mac", "text": first.replace("Windows 11", "macOS 15")}])
    (nearest,) = store.neighbours("mac", 1)
    assert nearest.id == "1" and 0.95 < nearest.similarity < 0.999
    assert "answer" in {piece.kind for piece in store.boilerplate()}


def test_a_block_that_was_kept_by_its_sentences_stays_kept():
    # As format 2 stored `boilerplate --keep` for HINDI_FOOTER with a nukta, and for FOOTER.
    hindi = HINDI_FOOTER.replace("गलती", "ग़लती")
    sentences = [
        *FOOTER.lower().replace(",", "").rstrip(".").split(". "),
        *hindi.replace("। ", "।\n").split("\n"),
    ]
    old = frozenset(piece_key(sentence) for sentence in sentences)
    texts = [f"{request}\n{FOOTER}\n{KOREAN_FOOTER}\n{hindi}" for request in REQUESTS]
    rules = Preparation(learned=old, kept=old, version=2).upgraded(texts)
    assert rules.prepare(texts[0]) == Preparation().prepare(f"{REQUESTS[0]} {FOOTER} {hindi}")
