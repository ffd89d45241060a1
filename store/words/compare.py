"""How alike a few texts are, by meaning or by their words."""

from collections.abc import Sequence

import numpy as np

from store.context import Context
from store.encoders import models
from store.encoders.documents import embed_documents
from store.errors import UsageError, require_choice
from store.support.arrays import Array
from store.text.folding import fold
from store.text.preparation import Preparation
from store.text.storable import storable
from store.text.words import lemma, words

METRICS = ("embedding", "tfidf", "jaccard")


def compare(
    context: Context, texts: Sequence[str], metric: str, model: str | None
) -> list[list[float]]:
    """Returns the matrix of similarities between the texts.

    A text with nothing to measure scores 1 with its own copies, and 0 with all others.
    """
    require_choice("--metric", metric, METRICS)
    if len(texts) < 2:
        raise UsageError("Give at least two texts to compare.")
    plain = [" ".join(fold(storable(text)[0]).lower().split()) for text in texts]
    if metric == "embedding":
        scores = _by_embedding(
            context, [Preparation().prepare(storable(text)[0]) for text in texts], model
        )
    else:
        tokens = [words(text, keep_stop_words=True, keep_letters=True) for text in plain]
        scores = _by_tfidf(tokens) if metric == "tfidf" else _by_jaccard(tokens)
    scores[np.array([[a == b for b in plain] for a in plain])] = 1
    matrix: list[list[float]] = np.clip(scores, -1, 1).tolist()
    return matrix


def _by_embedding(context: Context, prepared: list[str], model: str | None) -> Array:
    encoder = context.new_encoder(
        models.full_name(model or context.default_model), lambda: prepared
    )
    vectors = embed_documents(encoder, [text or "." for text in prepared])[0]
    vectors[[not text for text in prepared]] = 0
    scores: Array = vectors @ vectors.T
    return scores


def _by_tfidf(tokens: list[list[str]]) -> Array:
    from sklearn.feature_extraction.text import TfidfVectorizer

    if not any(tokens):
        return np.zeros((len(tokens), len(tokens)))
    weights = TfidfVectorizer(analyzer=list).fit_transform(tokens)
    return np.asarray((weights @ weights.T).toarray())


def _by_jaccard(tokens: list[list[str]]) -> Array:
    sets = [set(map(lemma, text)) for text in tokens]
    return np.array([[len(a & b) / max(1, len(a | b)) for b in sets] for a in sets])
