"""Keywords: the words and phrases that set a group of texts apart from the rest."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from store.text.stop_words import VAGUE
from store.text.words import LONE_WORD, WORD, lemma, stem, tokens

Term = tuple[str, ...]  # the dictionary forms of a word or phrase

KEYWORDS = 10  # about one line on a terminal
_MAX_PHRASE_WORDS = 3  # words; longer phrases seldom recur
# A keyword has a letter other than a lone Korean jamo, and is no long number or path.
_READABLE = re.compile(r"(?=.*[^\W\d_\u1100-\u11ff])(?!(?:.*\d){4})(?!(?:.*\.){2}).{1,24}")
# Without its particle, "top up" would make a topic called "top".
_PHRASAL = re.compile(
    r"\b(top|log|sign|set|back|pop|time|check|opt|pick|lock)(?:s|[gp]?ed|[gpt]?ing|d)?[ -](up|in|out)s?\b"
)
_COMPOUNDS = set(
    """top-up log-in log-out sign-in sign-up sign-out set-up back-up pop-up time-out check-in
    check-out opt-out pick-up lock-out""".split()
)

# These words are skipped without ending a phrase: "activate my card" gives "activate card".
_BRIDGED = frozenset("a an the my our your this is was are were has have been".split())


class Vocabulary:
    """The terms of some texts, each counted once per text."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._spellings: dict[Term, list[str]] = defaultdict(list)
        self.terms = [self._terms(text) for text in texts]

    def _terms(self, text: str) -> set[Term]:
        spellings: dict[Term, str] = {}
        for run in _runs(text):
            forms = [lemma(word) for word in run]
            for start in range(len(run)):
                for end in range(start + 1, min(start + _MAX_PHRASE_WORDS, len(run)) + 1):
                    if forms[end - 1] in forms[start : end - 1]:
                        break
                    # Korean and Chinese write many compounds without a space.
                    joined = "".join(run[start:end])
                    is_compound = not joined.isascii() and joined in text
                    spellings.setdefault(
                        tuple(forms[start:end]), joined if is_compound else " ".join(run[start:end])
                    )
        for term, spelling in spellings.items():
            self._spellings[term].append(spelling)
        return set(spellings)

    def spell(self, term: Term) -> str:
        counts = Counter(self._spellings[term])
        return min(counts, key=lambda spelling: (-counts[spelling], spelling))

    def rank(self, groups: Mapping[int, Sequence[int]]) -> dict[int, list[Term]]:
        """Returns each group's keywords, the best first. No two in a group have a word in common."""
        counts = {
            key: Counter(term for row in rows for term in self.terms[row])
            for key, rows in groups.items()
        }
        overall: Counter[Term] = Counter()
        for group_counts in counts.values():
            overall.update(group_counts)
        total = sum(map(len, groups.values()))
        return {
            key: _best_terms(counts[key], len(rows), overall, total) for key, rows in groups.items()
        }


def _runs(text: str) -> Iterator[list[str]]:
    def join(match: re.Match[str]) -> str:
        return f"{match[1]}_{match[2]}" if f"{match[1]}-{match[2]}" in _COMPOUNDS else match[0]

    run: list[str] = []
    for word, kind in tokens(_PHRASAL.sub(join, text)):
        if word.replace("_", "-") in _COMPOUNDS:
            word = word.replace("_", "-")
        if kind == WORD and _READABLE.fullmatch(word) and lemma(word) not in VAGUE:
            run.append(word)
            continue
        if word in _BRIDGED:
            continue
        if run:
            yield run
            run = []
        if kind == LONE_WORD and word not in VAGUE:
            yield [word]
    yield run


def _best_terms(counts: Counter[Term], size: int, overall: Counter[Term], total: int) -> list[Term]:
    def score(term: Term) -> float:
        count = counts[term]
        elsewhere = (overall[term] - count + 1) / (total - size + 10)
        return (
            (count - 0.5)
            / size
            * math.log1p(count / size / elsewhere)
            * (0.7 if _is_korean_verb(term) else 1)
        )

    recurring = [term for term, count in counts.items() if count > 1]
    pool = recurring if sum(len(term) == 1 for term in recurring) >= 3 else list(counts)
    ranked = sorted(pool, key=lambda term: (-score(term), len(term), term))[:200]
    chosen: list[Term] = []
    used: set[str] = set()
    for term in ranked:
        if used.isdisjoint(_stems(term)) and len(chosen) < KEYWORDS:
            # "exchange rate" reads better than "rate", if that is how the word is mostly used.
            phrases = [
                phrase
                for phrase in ranked
                if set(term) < set(phrase)
                and counts[phrase] >= max(2, 0.3 * counts[term])
                and used.isdisjoint(_stems(phrase))
            ]
            chosen.append(
                max(phrases, key=lambda phrase: counts[phrase] * len(phrase), default=term)
            )
            used.update(_stems(chosen[-1]))
    return chosen


def _stems(term: Term) -> set[str]:
    return {stem(part) for word in term for part in (word.replace("-", ""), word.split("-")[0])}


def _is_korean_verb(term: Term) -> bool:
    return term[0].endswith("다")
