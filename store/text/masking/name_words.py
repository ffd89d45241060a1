"""Judges whether a word could be a person's name."""

import re
from functools import lru_cache

from store.text.stop_words import stop_words_for
from store.text.words import korean_morphemes

# Words that people use in greetings and signatures in place of a name.
_ROLES = frozenset(
    """admin agent anonymous bro buddy care colleagues customer customers dev developer developers devs dr
    everybody folks friend friends guest guys help helpdesk info madam maam mam man manager mate miss
    mr mrs ms noreply people sales service sir sirs staff support system team unassigned unknown user
    users world y'all""".split()
)
_SURNAMES = (
    "김이박최정강조윤장임한오서신권황안송류전홍고문양손배백허유남심노하곽성차주우구민"
    "진나지엄채원천방공현함변염여추도소석선설마길연위표명기반왕금옥육인맹제모탁국어은편용"
)
KOREAN_NAME = rf"[{_SURNAMES}][가-힣]{{2}}"
# Suffixes that derive one noun from another, such as "user" or "in use" from "use".
KOREAN_SUFFIXES = tuple("자사장분들중")
_HANGUL = re.compile("[가-힣]+")


def is_capitalised(word: str) -> bool:
    return word[0].isupper() and not word.isupper()


def names_nobody(word: str) -> bool:
    """Whether a word is a role or a stop word, such as "team" or "there"."""
    word = word.lower().replace("’", "'")
    return word in _ROLES or word in stop_words_for(())


@lru_cache(50_000)
def is_ordinary(word: str) -> bool:
    """Whether it has a meaning other than a name: "Bill" does, and "Sarah" and "Priya" do not."""
    if names_nobody(word):
        return True
    if _HANGUL.fullmatch(word):
        stem = word[:-1] if len(word) > 2 and word.endswith(KOREAN_SUFFIXES) else word
        tags = [morpheme.tags for morpheme in korean_morphemes(stem)]
        return "NNP" not in tags and "UNKNOWN" not in tags
    if not (word.isascii() and word.isalpha()):
        return False
    from simplemma import is_known, lemmatize

    return is_known(word.lower(), "en") and lemmatize(word.lower(), "en").islower()


def korean_name_at_start(word: str) -> str:
    """Returns the Korean name that a word starts with, without any particle, or "" if the tagger finds none."""
    if not re.match(KOREAN_NAME, word):
        return ""
    first = next(korean_morphemes(word))
    return first.surface if first.tags == "NNP" and len(first.surface) == 3 else ""
