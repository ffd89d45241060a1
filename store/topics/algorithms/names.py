"""Names a group of texts with a phrase that several of them use."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from store.support.arrays import Array, unit
from store.text.language import language_of
from store.text.masking import without_details
from store.text.phrases import Phrase, clauses, negated, terms_of, whole_phrases

# Gives a unit row for each phrase, from the collection's own model; None if that is not at hand.
Embed = Callable[[list[str]], Array | None]

TEXTS_PER_GROUP = 100  # more hardly change a name, and reading them is slow
_KEY_TERMS = 6  # a name has one of its group's most distinctive terms
_SHORTLIST = 7  # phrases per group that the model judges; embedding them is the slow step
_SHARE_FOR_MAIN_LANGUAGE = 0.2  # of a group's texts, for its name to be in the pile's main language
_SAME_GROUP = 0.85  # Jaccard; two groups that overlap this much get the same candidates
_OPENING = (
    160  # characters; a phrase from a title or first sentence counts more than one from a log
)
_LATER = 0.4
# What each thing adds to a phrase's score. They were set by reading the names of the tweets, the 2,000
# Korean reviews and the Hadoop reports.
_PER_DOUBLING_OF_RECALL = 0.3  # the share of the group's texts that have all its terms
_PER_DOUBLING_OF_PRECISION = 0.22  # the share of all such texts that are in the group
_PER_DOUBLING_OF_WRITERS = 0.1
_PER_KEY_TERM = 0.5
_PER_WORD = -0.05
_ONE_WORD = -1.55
_NO_SUBJECT = -0.6  # "not working" does not say what
_ONE_WRITER = -0.9  # half as much for two, and so on
_CHATTY = -0.3
_PER_WORD_AFTER_THREE = -0.12
_PER_COSINE = 7.0  # to the texts of the group
_MOST_MEMBERS = 0.35  # the quantile of those cosines that counts
_PER_RIVAL_COSINE = -1.5  # to the centre of the nearest other group
_USUAL_GAIN = 1.0  # from those two; taking it off makes scores with and without a model comparable
_EVERYWHERE = (
    0.1  # of the pile: a lone word that is commoner names only a group that has most of it
)


@dataclass(frozen=True)
class Candidate:
    phrase: Phrase
    score: float


def _commonest(languages: list[str]) -> str:
    counts = Counter(languages)
    return min(counts, key=lambda language: (-counts[language], language != "en", language))


class Phrasebook:
    """The phrases of some prepared texts. A group of texts is given by their positions."""

    def __init__(self, texts: Sequence[str], embed: Embed | None = None) -> None:
        """Without `embed`, phrases are judged by their words alone."""
        self.originals = texts
        self.texts = list(map(without_details, texts))
        self._languages = list(map(language_of, self.texts))
        self._main_language = _commonest(self._languages)
        self._clauses = list(map(clauses, self.texts))
        self._terms = [
            {term for clause in own for word in clause for term in word.terms}
            for own in self._clauses
        ]
        self._having: dict[str, set[int]] = defaultdict(set)
        for row, own in enumerate(self._clauses):
            for clause in own:
                for term in terms_of(clause):
                    self._having[term].add(row)
        self._scored_groups: dict[int, tuple[set[int], list[Candidate]]] = {}
        self._embed = embed
        self._embedded: dict[str, Array] = {}
        self._mean = np.zeros(0)

    def having(self, terms: Iterable[str]) -> set[int]:
        """The texts that have all these terms."""
        return set.intersection(*sorted((self._having.get(term, set()) for term in terms), key=len))

    def having_words_of(self, label: str) -> set[int]:
        """The texts that have all of a label's words; every text, if it has none."""
        terms = [
            term for clause in clauses(label.lower()) for word in clause for term in word.terms
        ]
        return self.having(terms) if terms else set(range(len(self.texts)))

    def in_one_language(self, rows: Array) -> list[int]:
        own = [self._languages[row] for row in rows.tolist()]
        has_main = own.count(self._main_language) >= _SHARE_FOR_MAIN_LANGUAGE * len(rows)
        language = self._main_language if has_main else _commonest(own)
        return [row for row in rows.tolist() if self._languages[row] == language]

    def candidates(self, group: Array) -> list[Candidate]:
        """Every whole phrase of these texts that has a distinctive term, the best first."""
        rows = set(group.tolist())
        # A topic is mostly a cluster that was scored before, so that is looked up by its first texts.
        for earlier, found in filter(None, map(self._scored_groups.get, group[:10].tolist())):
            if len(rows & earlier) >= _SAME_GROUP * len(rows | earlier):
                return found
        found = self._scored(self.in_one_language(group))
        self._scored_groups |= dict.fromkeys(rows, (rows, found))
        return found

    def _scored(self, rows: list[int]) -> list[Candidate]:
        key_terms, members = self._key_terms(rows), set(rows)
        writers: dict[Phrase, float] = defaultdict(float)
        for row in rows[:TEXTS_PER_GROUP]:
            own, read = dict[Phrase, float](), 0
            for clause in self._clauses[row]:
                for phrase in whole_phrases(clause, key_terms.keys()):
                    own.setdefault(phrase, 1 if read < _OPENING else _LATER)
                read += sum(len(word.text) + 1 for word in clause)
            for phrase, weight in own.items():
                writers[phrase] += weight
        # "lost my bag" and "lost our bags" are one phrase, in its commonest spelling.
        spellings: dict[frozenset[str], list[Phrase]] = defaultdict(list)
        for phrase in writers:
            spellings[phrase.meaning].append(phrase)
        found = []
        for alike in spellings.values():
            phrase = min(
                alike,
                key=lambda one: (
                    -writers[one] / (1 + 3 * one.is_chatty),
                    one.length,
                    len(one.text),
                    one.text,
                ),
            )
            count = math.sqrt(writers[phrase] * sum(writers[one] for one in alike))
            having = self.having(phrase.meaning)
            inside = max(1, len(having & members))
            if phrase.is_lone_word and self._is_everywhere(having, inside):
                continue
            score = (
                _PER_DOUBLING_OF_RECALL * math.log2(inside / len(rows))
                + _PER_DOUBLING_OF_PRECISION * math.log2(inside / (len(having) + 2))
                + _PER_DOUBLING_OF_WRITERS * math.log2(count)
                + _PER_KEY_TERM * sum(key_terms.get(term, 0) for term in phrase.terms)
                + _PER_WORD * phrase.length
                + _ONE_WORD * phrase.is_lone_word
                + _NO_SUBJECT * phrase.text.startswith("not ")
                + _ONE_WRITER / max(1, count)
                + _CHATTY * phrase.is_chatty
                + _PER_WORD_AFTER_THREE * max(0, phrase.length - 3)
            )
            found.append(Candidate(phrase, score))
        return sorted(found, key=lambda candidate: (-candidate.score, candidate.phrase.text))

    def _key_terms(self, rows: list[int]) -> dict[str, float]:
        """The most distinctive terms, with weights of at most 1."""
        others = len(self.texts) - len(rows)
        weights = {
            term: (count - 0.5)
            * math.log1p(count / len(rows) * (others + 10) / (len(self._having[term]) - count + 1))
            for term, count in Counter(term for row in rows for term in self._terms[row]).items()
        }
        best = sorted(weights, key=lambda term: (-weights[term], term))[:_KEY_TERMS]
        return {term: weights[term] / weights[best[0]] for term in best}

    def key_words(self, group: Array) -> dict[str, str]:
        """The most distinctive terms that can stand alone, each with its usual spelling."""
        rows, chosen = self.in_one_language(group), {}
        for term in self._key_terms(rows):
            inside = self._having[term].intersection(rows)
            is_negated = 2 * len(self.having(negated([term])) & inside) > len(inside)
            spellings = Counter(
                word.noun or word.text
                for row in sorted(inside)[:TEXTS_PER_GROUP]
                for clause in self._clauses[row]
                for word in clause
                if word.terms == (term,)
            )
            if (
                spellings
                and not is_negated
                and not self._is_everywhere(self._having[term], len(inside))
            ):
                chosen[term] = spellings.most_common(1)[0][0]
        return chosen

    def share_saying(self, group: Array, phrase: Phrase) -> float:
        """The share of the texts that have its words. It is 0 for a negation that most of those lack."""
        rows = self.in_one_language(group)
        saying, having = (
            len(self.having(own).intersection(rows)) for own in (phrase.meaning, phrase.terms)
        )
        return saying / len(rows) if 2 * saying >= having else 0

    def share_with_any(self, group: Array, terms: Iterable[str]) -> float:
        rows = self.in_one_language(group)
        return len({row for term in terms for row in self._having[term].intersection(rows)}) / len(
            rows
        )

    def gist(self, phrase: Phrase) -> frozenset[str]:
        """Its meaning without the terms that are all over the pile, such as "film" among film reviews."""
        telling = {
            term
            for term in phrase.meaning
            if len(self.having([term])) <= _EVERYWHERE * len(self.texts)
        }
        return frozenset(telling) or phrase.meaning

    def _is_everywhere(self, having: set[int], inside: int) -> bool:
        return len(having) > max(2 * inside, _EVERYWHERE * len(self.texts))

    def best_term_fit(self, group: Array) -> float:
        """How well its most telling term picks the group out: the F1 of the texts that have the term."""
        rows, best = self.in_one_language(group), 0.0
        for having in map(self._having.__getitem__, self._key_terms(rows)):
            inside = len(having.intersection(rows))
            if not self._is_everywhere(having, inside):
                best = max(best, 2 * inside / (len(rows) + len(having)))
        return best

    def ranked(
        self, groups: Mapping[int, Array], points: Array, directions: Mapping[int, Array]
    ) -> dict[int, list[Candidate]]:
        """Each group's best few names. The model favours those near most of its texts and near no other group."""
        shortlists = {key: self.candidates(rows)[:_SHORTLIST] for key, rows in groups.items()}
        vectors = self.vectors([one.phrase.text for own in shortlists.values() for one in own])
        if vectors is None:
            return shortlists
        keys, centres, start = np.array(list(directions)), np.array(list(directions.values())), 0
        for key, own in shortlists.items():
            if not own:
                continue
            names, start = vectors[start : start + len(own)], start + len(own)
            # A lower quantile, since a name that is too narrow is very near a few texts and far from the rest.
            near = np.quantile(
                names @ points[groups[key][:TEXTS_PER_GROUP]].T, _MOST_MEMBERS, axis=1
            )
            rival = (names @ centres.T).max(axis=1, initial=0, where=keys != key)
            gains = _PER_COSINE * near + _PER_RIVAL_COSINE * rival - _USUAL_GAIN
            rescored = [
                replace(one, score=one.score + float(gain))
                for one, gain in zip(own, gains, strict=True)
            ]
            shortlists[key] = sorted(rescored, key=lambda candidate: -candidate.score)
        return shortlists

    def vectors(self, phrases: list[str]) -> Array | None:
        """Unit rows, comparable with each other and with the directions of topics."""
        if self._embed is None or not phrases:
            return None
        if missing := sorted(set(phrases) - self._embedded.keys()):
            embedded = self._embed(missing)
            if embedded is None:
                self._embed = None
                return None
            self._embedded |= zip(missing, embedded, strict=True)
            # All short phrases differ from documents in the same way, which their mean removes.
            self._mean = np.mean(list(self._embedded.values()), axis=0)
        return unit(np.array([self._embedded[phrase] for phrase in phrases]) - self._mean)
