"""Names, descriptions and themes that can go on a slide."""

import csv
from collections import defaultdict
from itertools import islice, product

import numpy as np
import pytest
from helpers import CASES, as_rows, blob, column, tables_holding, texts_by_id, ticket_rows, topic_of

from store.support.arrays import unit
from store.text.masking import EVERY_KIND, mask
from store.text.phrases import clauses, whole_phrases
from store.text.spelling import Spellings
from store.topics.algorithms import themes
from store.topics.algorithms.labels import choose_labels
from store.topics.algorithms.names import Phrasebook


def phrases(text):
    found = clauses(text)
    terms = {term for clause in found for word in clause for term in word.terms}
    return {phrase.text for clause in found for phrase in whole_phrases(clause, terms)}


@pytest.mark.parametrize(
    ("text", "whole", "fragments"),
    [
        (
            "you lost my bag and aren't helping",
            "lost my bag",
            ["lost my", "lost my bag and aren't", "lost"],
        ),
        (
            "your website isn't working",
            "website isn't working",
            ["working", "isn't working", "website isn't"],
        ),
        ("the room was not very clean", "room was not very clean", ["clean", "room was"]),
        ("3 hours on hold with my 2 year old", "hours on hold", ["year old", "3 hours"]),
        ("how long will my transfer be", "transfer", ["long will my transfer"]),
        (
            "please do not cancel my order",
            "do not cancel my order",
            ["cancel my order", "not cancel my order"],
        ),
        ("i cannot log in on my phone", "cannot log in", ["log in", "cannot log"]),
        ("배송이 너무 늦어요", "배송이 너무 늦어요", ["배송이", "배송이 너무"]),
        ("방이 깨끗하지 않아요", "방이 깨끗하지 않아요", ["깨끗하지", "방이 깨끗하지"]),
        ("정말 좋은 영화를 봤다", "좋은 영화", ["좋은", "좋은 영화를"]),
        ("मेरा कमरा साफ़ नहीं है", "कमरा साफ़ नहीं है", ["कमरा साफ़", "साफ़"]),
    ],
)
def test_a_phrase_is_whole_and_keeps_its_negation(text, whole, fragments):
    found = phrases(text)
    assert not found & set(fragments)
    assert whole in found


@pytest.mark.parametrize(
    ("own", "others", "name"),
    [
        (
            ["पासवर्ड रीसेट नहीं हो रहा", "मेरा पासवर्ड रीसेट नहीं हो रहा", "आज पासवर्ड रीसेट नहीं हो रहा"],
            ["पार्सल देर से आया"],
            "पासवर्ड रीसेट नहीं हो रहा",
        ),
        (
            ["환불이 안 돼요", "아직도 환불이 안 돼요", "왜 환불이 안 돼요"],
            ["배송이 늦어요"],
            "환불이 안 돼요",
        ),
        (
            ["charged twice", "i was charged twice", "charged twice, pleaseeee help"],
            ["late parcel"],
            "charged twice",
        ),
    ],
    ids=["hi", "ko", "en"],
)
def test_the_best_name_is_what_several_people_wrote(own, others, name):
    assert Phrasebook(own + others * 3).candidates(np.arange(3))[0].phrase.text == name


def test_an_introduction_is_no_name():
    texts = [
        "저는 박지영입니다 상품 파손",
        "제 이름은 김민수입니다 상품 파손",
        "my name is ann lee. broken lamp",
    ]
    found = {
        one.phrase.text for row in range(3) for one in Phrasebook(texts).candidates(np.array([row]))
    }
    assert {"상품 파손", "broken lamp"} <= found and not [
        text for text in found if "이름" in text or "name" in text
    ]


def test_key_words_leave_out_what_is_negated():
    texts = ["seats, not clean, kids", "kids; seats; not clean", *["other"] * 30]
    assert list(Phrasebook(texts).key_words(np.arange(2)).values()) == ["kids", "seats"]


def label_of(own):
    """Among other texts. The vectors are random, so the topic is not a tight one."""
    texts = own + [f"other {word}" for word in ("lamp", "desk", "sofa") * 200]
    points = unit(np.random.default_rng(0).normal(size=(len(texts), 32)))
    groups = {1: np.arange(len(own))}
    return choose_labels(Phrasebook(texts), points, groups, {1: points[0]}, {1: ""}, set())[1]


def one_offs(count):
    return [
        "".join(letters) + "x" for letters in islice(product("bdfgkmp", "aeiou", "lnrt"), count)
    ]


def test_a_label_claims_no_more_than_the_members_say():
    assert label_of(["lost luggage"] * 20 + one_offs(40)) == "lost luggage"
    corner = ["lost luggage"] * 4 + ["pilot"] * 3
    assert label_of(corner + one_offs(60)) == "lost, luggage, pilot…"


def test_a_list_of_key_words_stays_until_one_of_them_is_deleted(store):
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


def test_the_parts_of_a_themes_name_stay_apart():
    assert themes._joined(["fee", "seats", "bags"]) == "fee, seats & bags"
    assert themes._joined(["fee & ticket", "seats"]) == "fee & ticket; seats"


def test_a_label_has_no_negation_that_most_members_lack():
    book = Phrasebook(["no refund"] * 3 + ["refund"] * 7)
    shares = {
        one.phrase.text: book.share_saying(np.arange(10), one.phrase)
        for one in book.candidates(np.arange(3))
    }
    assert shares == {"no refund": 0}
    assert book.share_saying(np.arange(4), book.candidates(np.arange(3))[0].phrase) == 0.75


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
    assert result.topics[0].size <= 0.1 * 1200 and result.without_topic <= 0.15 * 1200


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
        one for one in labels if one.startswith("topic")
    ]
