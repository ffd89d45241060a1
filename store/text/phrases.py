"""Finds the phrases of a text that could stand alone as a name.

There is no parser. A phrase is whole if it starts and ends where a clause or a noun phrase usually
does, which the small closed classes of words around it show.
"""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import lru_cache
from typing import NamedTuple

from icu4py.breakers import WordBreaker

from store.text.negation import is_negation
from store.text.stop_words import VAGUE, stop_words_for
from store.text.words import LONE_WORD, korean_morphemes, lemma

LONGEST_PHRASE = 6  # words
_NEGATION_REACH = 3  # words after a negation that it still reverses, as in "not been very clean"

_WORD = (
    r"[^\s!-/:-@\[-`{-~\u0964\u0965\u2010-\u2bff\u3000-\u303f\ufe00-\ufe0f\U0001f000-\U0001faff]+"
)
_CLAUSE = re.compile(rf"(?<![#\w]){_WORD}(?:(?:[ '_./-]|(?<=\d)[,:](?=\d)){_WORD})*(?:\+\+)?")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]")
_HANGUL = re.compile("[가-힣]")
_DEVANAGARI = re.compile("[\u0900-\u097f]")
# Numbers, paths, long identifiers and drawn-out letters belong to one text, not to a topic.
_UNFIT = re.compile(r"^\d|^[^a-z]*\d|(?:.*\d){3}|[/.].*[/.]|.{25}|(.)\1\1|[ᄀ-ᇿㄱ-ㆎ]|[가-힣]{9}")

CONTENT, MODIFIER, NEGATION, DETERMINER, AUXILIARY, LINK, FILLER, BREAK = range(8)
_ROLES = {
    word: role
    for role, listed in {
        CONTENT: "thanks thank",
        # These may open a phrase, but need something after them.
        MODIFIER: """get getting need want too new make use using take give add update fix remove
            provide provides allow keep send put""",
        DETERMINER: "a an the my our your their his her its this these those some any another every each",
        AUXILIARY: """am is are was were be been being has have had do does did will would can could
            should may might must keeps""",
        LINK: """to for of on in at with from by about into over under after before through via
            due during since between as than per and का की के को से में पर ने""",
        BREAK: """i we they he she it i'm i've i'll i'd im ive we're we've we'll they're it's that's
            you're you've you'll there's what's but because if when while so or that which who what why
            how where then though although unless until unfortunately sadly sorry
            please pls plz hi hello hey dear u ur lol
            और लेकिन कि क्योंकि मैं मैंने कृपया""",
    }.items()
    for word in listed.split()
}
_MODALS = frozenset("do does did will would can could should".split())
_UNITS = frozenset("minute hour day week month year".split())
_NEED_A_PARTICLE = frozenset("log sign check top set opt".split())
_PARTICLES = ("up", "out", "in", "back", "off", "down")
_TIME_WORDS = frozenset(
    """again today now yet yesterday tomorrow tonight still ever already soon anywhere
    monday tuesday wednesday
    thursday friday saturday sunday""".split()
)


class Word(NamedTuple):
    text: str
    role: int
    # The dictionary forms of what it says.
    terms: tuple[str, ...] = ()
    # Korean only: the noun without its particle, and whether the word can end a sentence.
    noun: str = ""
    is_final: bool = False
    is_negation: bool = False


class Phrase(NamedTuple):
    text: str
    terms: tuple[str, ...]
    length: int
    is_negated: bool

    # One word that is not a sentence by itself, as a Korean verb is.
    is_lone_word: bool

    @property
    def is_chatty(self) -> bool:
        """A Korean heading ends in a noun or the plain 다, not as speech does."""
        return self.text.endswith(("요", "네", "죠"))

    @property
    def meaning(self) -> frozenset[str]:
        """The same for phrases that differ only in order, inflection or small words."""
        return frozenset(negated(self.terms) if self.is_negated else self.terms)


def negated(terms: Iterable[str]) -> list[str]:
    return [f"not {term}" for term in terms]


def terms_of(clause: Sequence[Word]) -> list[str]:
    """What a phrase's `meaning` is looked for in."""
    terms = [term for word in clause for term in word.terms]
    for at, word in enumerate(clause):
        if word.is_negation:
            near = clause[max(0, at - _NEGATION_REACH) : at + _NEGATION_REACH + 1]
            # "no" only reverses what follows it.
            near = clause[at : at + _NEGATION_REACH] if word.text == "no" else near
            terms += negated(term for other in near for term in other.terms)
    return terms


def clauses(text: str) -> list[list[Word]]:
    """The stretches between punctuation. `text` is prepared, so it is in lower case."""
    split = [_split(clause) for clause in _CLAUSE.findall(text.replace("’", "'"))]
    stop_words = stop_words_for([word for clause in split for word in clause])
    return [[_word(word, word in stop_words) for word in clause] for clause in split]


def _split(clause: str) -> list[str]:
    if _UNSPACED.search(clause):
        return [word for word in WordBreaker(clause, "en") if word != " "]
    return clause.split()


@lru_cache(maxsize=200_000)
def _word(text: str, is_stop_word: bool) -> Word:
    if _UNFIT.search(text):
        return Word(text, BREAK)
    if _HANGUL.search(text):
        return _korean_word(text)
    if is_negation(text):
        return Word(text, NEGATION, is_negation=True)
    is_filler = is_stop_word or text in _TIME_WORDS or (len(text) == 1 and text.isascii())
    role = _ROLES.get(text, FILLER if is_filler else MODIFIER if text.endswith("'s") else CONTENT)
    term = lemma(text.removesuffix("'s"))
    has_term = (role == CONTENT or (role == MODIFIER and not is_stop_word)) and term not in VAGUE
    return Word(text, role, (term,) if has_term else ())


def _korean_word(text: str) -> Word:
    morphemes = list(korean_morphemes(f"{text}."))[:-1]
    if not morphemes:
        return Word(text, BREAK)
    said = [word for word, kind in (morpheme.token for morpheme in morphemes) if kind <= LONE_WORD]
    # 재밌다 is the usual contraction of 재미있다, but the tagger lists it as another word.
    terms = tuple(
        word.replace("밌", "미있")
        for word in said
        if word not in stop_words_for([]) and word not in VAGUE
    )
    tags = [morpheme.tags for morpheme in morphemes]
    nominal = 0
    while nominal < len(tags) and tags[nominal] in ("NNG", "NNP", "SL", "XSN", "XPN"):
        nominal += 1
    is_noun = nominal > 0 and all(tag.startswith(("J", "VCP", "E")) for tag in tags[nominal:])
    noun = "".join(morpheme.surface for morpheme in morphemes[:nominal]) if is_noun else ""
    is_final = (
        not noun and tags[-1].endswith("EF") and text.endswith(("다", "요", "음", "함", "네", "죠"))
    )
    role = CONTENT if terms else NEGATION if is_negation(text) else FILLER
    # Only before a noun does the tagger see that a word such as "좋은" describes one.
    if not is_final and [*korean_morphemes(f"{text} 것")][-2].tags.endswith(("ETM", "JKG")):
        role = MODIFIER
    return Word(text, role, terms, noun if len(noun) > 1 else "", is_final, is_negation(text))


def whole_phrases(clause: Sequence[Word], wanted: Set[str]) -> Iterator[Phrase]:
    """Those that have one of the `wanted` terms, and are not cut off from a negation."""
    if not any(term in wanted for word in clause for term in word.terms):
        return
    negations = [at for at, word in enumerate(clause) if word.is_negation]
    joiner = "" if all(_UNSPACED.match(word.text) for word in clause) else " "
    for start in range(len(clause)):
        if not _can_start(clause, start):
            continue
        terms: tuple[str, ...] = ()
        for end in range(start + 1, min(start + LONGEST_PHRASE, len(clause)) + 1):
            last = clause[end - 1]
            if last.role == BREAK or not set(terms).isdisjoint(last.terms):
                break
            # "will my transfer" is the middle of a question.
            if (
                end - start > 1
                and clause[end - 2].text in _MODALS
                and last.text in ("my", "the", "you", "your", "a")
            ):
                break
            terms += last.terms
            if wanted.isdisjoint(terms) or _loses_negation(clause, negations, start, end):
                continue
            if ending := _ending(clause, start, end):
                text = joiner.join([*(word.text for word in clause[start : end - 1]), ending])
                is_negated = any(start <= at < end for at in negations)
                is_lone = end - start == 1 and len(terms) == 1 and not last.is_final
                yield Phrase(text, terms, end - start, is_negated, is_lone)


def _can_start(clause: Sequence[Word], at: int) -> bool:
    word, before = clause[at], clause[at - 1] if at else None
    if word.text == "not" and before is not None and before.text == "do":
        return False
    if word.text == "do":
        return at + 1 < len(clause) and clause[at + 1].text == "not"
    if word.role not in (CONTENT, MODIFIER, NEGATION):
        return False
    if _HANGUL.search(word.text):
        # A noun that the word before describes is only the end of a phrase.
        is_described = before is not None and before.role == MODIFIER
        return not is_described and (bool(word.terms) or len(word.text) == 1)
    if word.role == NEGATION:
        # "isn't working" lacks its subject, where "can't log in" needs none.
        return word.text.isascii() and not word.text.startswith(
            ("is", "was", "are", "were", "has", "does")
        )
    if before is None or _UNSPACED.match(word.text):
        return True
    if before.text == "how":
        return False
    # "hours on hold" can do without its number, and "year old" cannot.
    if before.text[0].isdigit() or not _UNITS.isdisjoint(word.terms):
        return at + 1 < len(clause) and clause[at + 1].role == LINK
    return before.role != CONTENT


def _loses_negation(clause: Sequence[Word], negations: list[int], start: int, end: int) -> bool:
    for at in negations:
        if start <= at < end:
            return False
    return any(
        (start - _NEGATION_REACH <= at < start and all(w.role != BREAK for w in clause[at:start]))
        # Korean, Hindi and German put it after what it reverses.
        or (end <= at <= end + 1 and clause[at].text != "not" and "'" not in clause[at].text)
        for at in negations
    )


def _ending(clause: Sequence[Word], start: int, end: int) -> str:
    """The last word as it would end a name, or nothing if the phrase would be left hanging."""
    last, after = clause[end - 1], clause[end] if end < len(clause) else None
    if _HANGUL.search(last.text):
        if last.is_final and (last.terms or end - start > 1):
            return last.text
        describes = all(w.role == MODIFIER or w.text == w.noun for w in clause[start : end - 1])
        return last.noun if describes else ""
    if _DEVANAGARI.search(last.text):
        if last.text.endswith(("ों", "ओं", "ने")):  # these forms need a postposition
            return ""
        if after is None or after.role == BREAK:
            return last.text if last.role != LINK else ""
        is_noun_phrase = all(
            w.role == CONTENT or w.text in ("का", "की", "के") for w in clause[start:end]
        )
        return last.text if is_noun_phrase and last.role == CONTENT and after.role == LINK else ""
    before = clause[end - 2] if end - start > 1 else None
    is_pair = before is not None and (
        (
            last.text in _PARTICLES
            and before.role == CONTENT
            and (after is None or last.text != "in" or before.text in _NEED_A_PARTICLE)
        )
        or (before.text, last.text) == ("thank", "you")
    )
    if (
        last.text in _NEED_A_PARTICLE
        and after is not None
        and after.text in (*_PARTICLES, "on", "into")
    ):
        return ""
    if last.text == "thank" or not (last.role == CONTENT or is_pair):
        return ""
    # A determiner or a noun after it would be its object, or the rest of a compound.
    is_closed = (
        after is None
        or after.role in (AUXILIARY, LINK, BREAK, NEGATION)
        or after.text in _TIME_WORDS
    )
    if (
        after is not None
        and after.text in ("of", "to")
        and last.text.endswith(("ing", "ed", "ble"))
    ):
        return ""
    return last.text if is_closed or _UNSPACED.match(last.text) else ""
