"""Names a topic with a phrase that several of its members wrote. It needs no model."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from store.text.language import KOREAN, language_of
from store.text.negation import is_negation
from store.text.stop_words import stop_words_for
from store.text.words import korean_morphemes, stems
from store.topics.algorithms.namer import Brief, Member, Proposal

_CLAUSE_END = re.compile(r"[\n,;:!?()\[\]\"“”…।。、]|\.(?!\w)|\.\.|\s[-–—]\s")
# Numbers, paths, symbols and drawn-out letters belong to one text, not to a topic.
_UNFIT = re.compile(
    r"^[\W\d]|^[^a-z]*\d|(?:.*\d){3}|[/.].*[/.]|.{25}|(.)\1\1|[ᄀ-ᇿㄱ-ㆎ]|[가-힣]{9}|[~^·]|[가-힣]\.|[\u2190-\u2bff\U0001f000-\U0001faff]"
)
_MAX_WORDS = 5
_NEGATION_REACH = 3  # words on either side that a negation may reverse
_PROPOSALS = 4
# A phrase scores the weight of its keywords times the share of the texts that have it.
_LONE_WORD = 0.15  # a factor, since one word says little
_PER_LOG_SCORE = 0.3
_PLAIN_KEYWORDS = 0.04  # the score of the first keyword, or of the first two if that is one word
_SHARED = 0.6  # of a theme's documents, for a keyword of their topics to name it


class KeyPhrases:
    is_trusted = False

    def name_topic(self, brief: Brief) -> list[Proposal]:
        weights = {
            stem: 1 / (1 + rank / 2)
            for rank, keyword in reversed(list(enumerate(brief.keywords)))
            for stem in stems(keyword)
        }
        # "lost my bag" and "lost our bags" are one phrase, which is given in its commonest spelling.
        spellings: dict[frozenset[str], Counter[str]] = defaultdict(Counter)
        for text in brief.texts:
            for phrase, is_whole in dict(_phrases(text)).items():
                if weights.keys() & (meaning := meaning_of(phrase)):
                    spellings[meaning][phrase] += 2 if is_whole else 1
        scores = {}
        for meaning, counts in spellings.items():
            phrase = min(counts, key=lambda phrase: (-counts[phrase], len(phrase), phrase))
            worth = sum(weights.get(stem, 0) for stem in meaning) * (
                _LONE_WORD if len(meaning) == 1 else 1
            )
            # What only one person wrote has to be nearly all that the topic says.
            scores[phrase] = (
                worth * max(counts.total() / 2 - 1, 1 / len(brief.texts)) / len(brief.texts)
            )
        if brief.keywords:
            plain = (
                brief.keywords[0] if " " in brief.keywords[0] else " & ".join(brief.keywords[:2])
            )
            scores[plain] = max(scores.get(plain, 0), _PLAIN_KEYWORDS)
        best = sorted(scores, key=lambda phrase: (-scores[phrase], phrase))[:_PROPOSALS]
        return [
            Proposal(phrase, _PER_LOG_SCORE * math.log(scores[phrase]), is_quoted=True)
            for phrase in best
        ]

    def name_theme(self, members: Sequence[Member]) -> list[Proposal]:
        """A keyword that most of its topics have, or else the names of the two largest."""
        sizes: Counter[str] = Counter()
        topics: Counter[str] = Counter()
        for member in members:
            for keyword in dict.fromkeys(
                word for phrase in member.keywords[:3] for word in (phrase, *phrase.split())
            ):
                sizes[keyword] += member.size
                topics[keyword] += 1
        total = sum(member.size for member in members)
        shared = [
            word
            for word, size in sizes.most_common()
            if size >= _SHARED * total and topics[word] > 1
        ]
        listed = "; ".join(member.label.rstrip("…") for member in members[:2]) + (
            "…" if len(members) > 2 else ""
        )
        return [Proposal(name, 0) for name in (*shared[:1], listed)]

    def same_topics(self, topics: Sequence[tuple[str, Brief]]) -> None:
        return None


def meaning_of(phrase: str) -> frozenset[str]:
    """The same for phrases that differ only in order, inflection or small words."""
    return frozenset().union(*map(_meaning_of_word, phrase.lower().split()))


@lru_cache(maxsize=50_000)
def _meaning_of_word(word: str) -> tuple[str, ...]:
    return (*stems(word), "not") if is_negation(word) else stems(word)


def _phrases(text: str) -> Iterator[tuple[str, bool]]:
    """The runs of words that could stand alone, and whether each ends its clause."""
    clauses = [clause.split() for clause in _CLAUSE_END.split(text.replace("’", "'"))]
    stop_words = stop_words_for([word for clause in clauses for word in clause])
    for clause in clauses:
        negations = [index for index, word in enumerate(clause) if is_negation(word)]
        for start, first in enumerate(clause):
            if first in stop_words and not (first.isascii() and start in negations):
                continue
            for end in range(start + 1, min(start + _MAX_WORDS, len(clause)) + 1):
                last, is_whole = clause[end - 1], end == len(clause)
                if _UNFIT.search(last):
                    break
                # A Hindi or Korean sentence ends in a small word, where an English heading does not.
                if last in stop_words and (last.isascii() or not is_whole):
                    continue
                near = [
                    index
                    for index in negations
                    if start - _NEGATION_REACH <= index < end + _NEGATION_REACH
                ]
                keeps_negation = not near or any(start <= index < end for index in near)
                if keeps_negation and (ending := _ending(last)):
                    yield " ".join([*clause[start : end - 1], ending]), is_whole


@lru_cache(maxsize=50_000)
def _ending(word: str) -> str:
    """The word as it would end a name. A Korean noun loses its particle, and a verb must end a sentence."""
    if language_of(word) != KOREAN:
        return word
    morphemes = list(korean_morphemes(f"{word}."))[:-1]
    if morphemes and morphemes[-1].tags.endswith("EF"):
        return word
    noun = "".join(morpheme.surface for morpheme in morphemes if not morpheme.tags.startswith("J"))
    is_noun = all(
        morpheme.tags.startswith(("NNG", "NNP", "SL", "XSN", "XPN", "J")) for morpheme in morphemes
    )
    return noun if is_noun and len(noun) > 1 else ""
