import numpy as np
import pytest
from helpers import ticket_rows
from scipy import sparse
from sklearn.svm import LinearSVC

from store.classify.algorithms import svm
from store.support.arrays import unit
from store.text.ngrams import Ngrams


@pytest.mark.parametrize("class_count", [3, 12])
def test_it_converges_to_the_scores_of_scikit_learn(class_count, monkeypatch):
    random, texts = np.random.default_rng(0), [row["text"] for row in ticket_rows()] * 3
    classes = random.integers(class_count, size=len(texts))
    centres = random.standard_normal((class_count, 16))
    dense = unit(centres[classes] + random.standard_normal((len(texts), 16))).astype(np.float32)
    ngrams = Ngrams.fit(texts)[1].astype(np.float32)
    matrix = sparse.hstack([sparse.csr_array(dense), ngrams], format="csr")

    expected = LinearSVC(C=0.5, random_state=0).fit(matrix, classes).decision_function(matrix)

    weights, offsets = svm.fit(dense, ngrams, classes, class_count)
    assert np.mean((matrix @ weights + offsets).argmax(axis=1) == expected.argmax(axis=1)) >= 0.99

    monkeypatch.setattr(svm, "_TOLERANCE", 1e-4)
    monkeypatch.setattr(svm, "_MAX_PASSES", 300)
    weights, offsets = svm.fit(dense, ngrams, classes, class_count)
    assert np.abs(matrix @ weights + offsets - expected).max() < 0.005


def test_a_class_without_examples_never_wins():
    dense, no_ngrams = np.eye(2, dtype=np.float32), sparse.csr_array((2, 0), dtype=np.float32)
    weights, offsets = svm.fit(dense, no_ngrams, np.array([0, 2]), 3)
    assert (dense @ weights + offsets).argmax(axis=1).tolist() == [0, 2]
