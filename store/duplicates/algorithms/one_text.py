"""Scores the likely originals of one new text, as `likely` does for a whole collection."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from store.support.arrays import Array, unit
from store.text.search_terms import search_terms

ORIGINALS = 5  # for each document
CHARACTERS_READ = 2000  # of each text
# Meaning and words count 1 each. It is round, since few marked pairs exist to choose on.
TITLE_WEIGHT = 0.5
BACKGROUND = 5  # a pair is measured against the next best scores, this many
_TITLE_CHARACTERS = 200


def title_of(text: str) -> str:
    return text.partition("\n")[0][:_TITLE_CHARACTERS]


@dataclass(frozen=True)
class Usual:
    """What a sample of the collection is like."""

    mean: Array
    documents: int
    # In how many of them each term occurs.
    frequencies: Mapping[str, int]

    def weights(self, text: str) -> dict[str, float]:
        """The terms' inverse document frequencies, as a vector of length one."""
        idf = {
            term: 1 + math.log((1 + self.documents) / (1 + self.frequencies.get(term, 0)))
            for term in search_terms(text)
        }
        length = math.hypot(*idf.values())
        return {term: weight / length for term, weight in idf.items()}

    def scores(self, vector: Array, text: str, vectors: Array, texts: Sequence[str]) -> Array:
        """How far each candidate stands out from the others, by meaning, rare words and title."""
        scores: Array = unit(vectors - self.mean) @ unit(vector - self.mean)
        for weight, part in ((1, str), (TITLE_WEIGHT, title_of)):
            own = self.weights(part(text))
            for row, other in enumerate(self.weights(part(other)) for other in texts):
                scores[row] += weight * sum(
                    own[term] * other[term] for term in own.keys() & other.keys()
                )
        best = np.zeros(BACKGROUND + 1)
        best[: len(scores)] = np.maximum(-np.sort(-scores)[: BACKGROUND + 1], 0)
        background = (best.sum() - np.maximum(scores, best[-1])) / BACKGROUND
        standing_out: Array = (scores - background) / (2 + TITLE_WEIGHT)
        return standing_out
