"""Texts that people read as the same are the same to the store, and others stay apart."""

import pytest
from helpers import CASES, column

from store.text.difference import difference
from store.text.folding import fold
from store.text.words import words


@pytest.mark.parametrize(
    "spellings",
    [
        "हिन्दी हिंदी",
        "सम्बन्ध संबंध",
        "गयी गई",
        "जायेगा जाएगा",
        "माँ मॉं मां",
        "ऑफ़िस आफिस",
        "\u095bरा ज़रा जरा",
        "৪২ ٤٢ ४२ ４２ 42",
    ],
)
def test_equivalent_spellings(spellings):
    assert len(set(map(fold, spellings.split()))) == 1


@pytest.mark.parametrize("different", ["कॉल काल", "अन्य अंय", "दिन दीन", "ये ए"])
def test_other_words_stay_apart(different):
    assert len(set(map(fold, different.split()))) == 2


def test_hindi_in_two_spellings_is_one_text(store):
    store.ingest(CASES / "hindi_spelling.csv")
    assert sorted(pair[:2] for pair in store.pairs()) == [("1a", "1b"), ("2a", "2b"), ("3a", "3b")]
    assert {row.count for row in store.words()} == {2}


@pytest.mark.parametrize(("query", "expected"), [("7391824", "T1"), ("६६२०४१७", "T2")])
def test_digits_of_any_script_are_found(store, query, expected):
    store.ingest(CASES / "devanagari_digits.csv")
    assert store.search(query, hybrid=True)[0].id == expected
    assert column(store, "select id from store.search('default', %s, 1)", query) == [expected]


def test_an_earlier_releases_search_terms_are_renewed(store):
    store.ingest(CASES / "devanagari_digits.csv")
    store.sql("update store.document_rows set terms = '७३९१८२४' where id = 'T1'", write=True)
    store.sql(
        """update store.collections set preparation = preparation || '{"version": 2}'""", write=True
    )
    store.run()
    assert column(store, "select id from store.search('default', '7391824', 1)") == ["T1"]


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ("yeh order cancel karna hai", "yeh order cancel nahi karna hai", "negation"),
        ("mera order cancel karo", "mera order cancel mat karo", "negation"),
        ("the yoga block is torn", "the yoga mat is torn", "wording"),
        ("due ~~Monday~~ Tuesday", "due Monday ~~Tuesday~~", "wording"),
        ("due ~~Monday~~ Tuesday", "due ~~Monday Tuesday~~", "wording"),
        ("due ~Monday~ Tuesday", "due Monday Tuesday", "wording"),
        ("좋아요~~ 최고~", "좋아요 최고", "none"),
        ("रसीद ७३९ पहुँची", "रसीद 739 पहुंची", "none"),
        ("x² is wrong", "x2 is wrong", "numbers"),
    ],
)
def test_how_two_texts_differ(first, second, kind):
    assert difference(first, second) == kind


def test_struck_out_words_make_another_text(store, tmp_path):
    store.ingest(CASES / "struck_out.csv")
    assert store.export(tmp_path / "out.csv", unique=True).documents == 2


def test_hindi_in_latin_letters_has_stop_words():
    assert words("hello sir mere phone pe otp nahi aa raha hai ye kya hai") == ["phone", "otp"]
    assert words("the main bar has no log") == ["main", "bar", "log"]


def test_a_name_is_spelled_as_its_writers_do(store):
    store.run(
        [
            f"ऐप में बड़ी गड़बड़ी {ending}"
            for ending in ("है", "हो गई", "आ रही है", "है आज", "हुई", "थी", "है फिर")
        ]
    )
    assert "गड़बड़ी" in store.topics()[0].label
