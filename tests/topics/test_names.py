"""Key phrases, descriptions and themes, without a language model."""

import csv
from collections import defaultdict

import numpy as np
import pytest
from helpers import CASES, as_rows, blob, column, tables_holding, texts_by_id, ticket_rows, topic_of

from store.support.arrays import unit
from store.text.masking import EVERY_KIND, mask
from store.text.spelling import Spellings

OTHERS = ["The lamp flickers", "My lamp flickers at night", "Lamp flickers again"]


def label_of(store, texts):
    """The label of a topic of these texts, beside another one."""
    store.ingest({"id": f"own-{n}", "text": text} for n, text in enumerate(texts))
    store.ingest(OTHERS, source="others")
    labels = {topic.topic_id: topic.label for topic in store.cluster(2).topics}
    return labels[topic_of(store)["own-0"]]


@pytest.mark.parametrize(
    ("texts", "part"),
    [
        (
            ["पासवर्ड रीसेट नहीं हो रहा", "मेरा पासवर्ड रीसेट नहीं हो रहा", "आज पासवर्ड रीसेट नहीं हो रहा"],
            "पासवर्ड रीसेट नहीं",
        ),
        (["환불이 안 돼요", "아직도 환불이 안 돼요", "왜 환불이 안 돼요"], "환불이 안 돼요"),
        (
            ["charged twice", "i was charged twice", "charged twice, pleaseeee help"],
            "charged twice",
        ),
        (
            [
                "Your website isn't working",
                "website isn't working today",
                "The website isn't working!!",
            ],
            "website isn't working",
        ),
    ],
    ids=["hi", "ko", "en", "negated"],
)
def test_a_key_phrase_is_what_several_people_wrote_with_its_negation(store, texts, part):
    assert part in label_of(store, texts)


def test_an_introduction_is_no_name(store):
    label = label_of(
        store,
        [
            "저는 박지영입니다 상품 파손",
            "제 이름은 김민수입니다 상품 파손",
            "제 이름은 김민수입니다. 상품 파손!",
        ],
    )
    assert label == "상품 파손"


def test_a_label_stays_until_one_of_its_words_is_deleted(store):
    texts = {
        str(n): f"{word} {'very ' * n}late" for n, word in enumerate(["lamp", "desk", "sofa"] * 2)
    }
    store.ingest({"id": id_, "text": text} for id_, text in texts.items())
    store.cluster(1)
    store.sql("update store.topic_rows set label = 'lamp, desk, sofa…'", write=True)
    store.delete("0")
    assert store.cluster(1).topics[0].label == "lamp, desk, sofa…"
    store.delete("3")
    assert "lamp" not in store.cluster(1).topics[0].label


def test_names_keep_the_negation(store):
    topics = store.run(CASES / "negated_labels.csv").clustering.topics
    assert len(topics) == 4 and all(" not " in topic.label for topic in topics)


def test_languages_of_one_alphabet_do_not_split_a_subject(store):
    with (CASES / "latin_mixed.csv").open() as file:
        made = list(csv.DictReader(file))
    topics = store.run(CASES / "latin_mixed.csv").clustering.topics
    held = defaultdict(list)
    for document in store.documents():
        held[document.topic_id].append(document.metadata)
    assert len(topics) <= 6
    for topic in topics:
        assert len({row["truth"] for row in held[topic.topic_id]}) == 1
        assert len({row["lang"] for row in held[topic.topic_id]}) > 1
        assert any(topic.label.lower() in row["text"].lower() for row in made)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Mail ann.lee@example.com, says Ann Lee", "Mail [email], says [name]"),
        ("Call +91 98765 43210 or 010-1234-5678.", "Call [phone] or [phone]."),
        ("Card 4111 1111 1111 1111, booking AB12CD", "Card [card], booking [code]"),
        ("주민번호는 900101-1234567입니다", "주민번호는 [national id]입니다"),
        (
            "My name is Raj Patel and I wait.\nRegards,\nRaj",
            "My name is [name] and I wait.\nRegards,\n[name]",
        ),
        ("It flickers. Regards, Tom Okafor. Hurry.", "It flickers. Regards, [name]. Hurry."),
        ("저는 박지영입니다 상품이 파손됐어요", "저는 [name]입니다 상품이 파손됐어요"),
        ("मैं अमित गुप्ता बोल रहा हूँ", "मैं [name] बोल रहा हूँ"),
        ("Ring 010‑1234‑5678, cvv 123", "Ring [phone], cvv [card]"),
        ("mina.park&#64;example.com or 555%2D0142", "[email] or [number]"),
        ("dear madam, order 48213 of 2026-03-15", "dear [name], order [number] of [number]"),
        ("@ann see https://x.example/u/7", "[handle] see [link]"),
        (
            "S3A 3.4.1 fails after 120 seconds with log4j",
            "S3A 3.4.1 fails after 120 seconds with log4j",
        ),
    ],
)
def test_personal_details_are_masked(text, masked):
    assert mask(text, EVERY_KIND) == masked


@pytest.mark.parametrize(
    "details",
    [
        "Write to zelda.quirk@mailbox.example or call 555-010-9988 about card 4111 1111 1111 1111, says Zelda Quirk",
        "The link https://shop.example/u?email=zelda.quirk%40mailbox.example is broken",
        "Ring 010‑4111‑9988 with cvv 998 or zelda.quirk&#64;mailbox.example",
        "Hi Zelda, https://shop.example/u?to=zelda.quirk%2540mailbox.example&p=010%2D4111%2D9988 hangs",
        "Regards, Zelda Quirk zq@mailbox.example",
        "Cheers, Zelda Quirk | +1 555 010 9988",
        "Ask zelda.quirk (at) mailbox (dot) example for IBAN GB82 WEST 1234 5698 7654 32",
    ],
)
def test_no_personal_detail_is_in_a_name_a_keyword_or_a_description(store, details):
    store.ingest([f"{details}, {'really ' * n}now" for n in range(15)])
    store.ingest(ticket_rows()[:60])
    said = str(
        [
            (topic.label, topic.keywords, topic.description, topic.theme)
            for topic in store.cluster().topics
        ]
    )
    assert not [
        part
        for part in ("zelda", "quirk", "mailbox", "998", "4111", "gb82")
        if part in said.lower()
    ]


def test_a_description_goes_with_its_document(tickets):
    topic = tickets.topics()[0]
    quoted = [id_ for id_, text in texts_by_id(tickets).items() if topic.description in text]
    tickets.delete(*quoted)
    assert tables_holding(tickets, topic.description.rstrip("?.")) == []
    tickets.cluster()
    assert tickets.topic(topic.topic_id).topic.description not in ("", topic.description)


def test_usual_capitals_are_kept():
    spellings = Spellings(
        ["Flight to JFK", "Late into JFK on JetBlue", "Flight with JetBlue", "WORST FLIGHT"]
    )
    assert spellings.spell("jetblue flight to jfk") == "JetBlue flight to JFK"


def test_a_pile_without_gaps_gets_specific_topics(store):
    random = np.random.default_rng(0)
    # Three broad areas that run into each other, each with ten subjects that do too.
    areas = unit(random.normal(size=(3, 64)))
    centres = unit(np.repeat(areas, 10, axis=0) + 0.9 * unit(random.normal(size=(30, 64))))
    store.ingest(
        as_rows(np.concatenate([blob(random, centre, 40, 2.6) for centre in centres])), vector="v"
    )
    result = store.cluster()
    assert len(result.topics) >= 3 * 3 and result.without_topic <= 0.15 * 1200


def test_a_theme_joins_only_topics_that_belong_together(store):
    random = np.random.default_rng(0)
    axes = np.eye(48)
    centres = {
        "lost bag": axes[0] + 1.2 * axes[1],
        "damaged bag": axes[0] + 1.2 * axes[2],
        **{
            f"{word} problem": axes[at]
            for at, word in enumerate("wifi seat meal crew gate fare".split(), 3)
        },
    }
    for text, centre in centres.items():
        store.ingest(as_rows(blob(random, centre, 30, 0.5), text, text=text), vector="v")
    theme_of = {topic.label: topic.theme for topic in store.cluster().topics}
    assert theme_of == {text: "bag" if "bag" in text else text for text in centres}
    store.rename_topic(topic_of(store)["wifi problem0"], "Internet on board")
    assert "Internet on board" in column(store, "select theme from store.topics")


def test_topics_are_named_without_the_model(tickets, tmp_path):
    tickets.sql("update store.collections set model = %s", [str(tmp_path / "gone")], write=True)
    assert len({topic.label for topic in tickets.cluster(5).topics}) == 5


def test_wordings_of_one_request_are_one_topic(store):
    wordings = [
        "Please do not cancel my order",
        "Don't cancel my order please",
        "The lamp flickers",
        "Send my invoice",
    ]
    store.ingest(
        f"{text}. {ending}"
        for text in wordings
        for ending in ("", "Help.", "It is urgent.", "Thanks.")
    )
    labels = [topic.label for topic in store.cluster().topics]
    assert sum("cancel" in label for label in labels) == 1 and not [
        one for one in labels if one.startswith("Topic")
    ]
