"""Labels, outliers, words and the report."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Unpack

from store.api.base import Base
from store.classify.results import Classification, Prediction
from store.errors import UsageError, require_positive
from store.options import (
    Filters,
)
from store.outliers.results import Outlier
from store.words.results import DocumentWords, WordCount


class AnalysisMethods(Base):
    def label(self, id: str, label: str) -> None:
        """Gives a document a label to learn from. A blank one removes its label."""
        from store.documents.labels import set_label

        set_label(self._context, str(id), label)

    def classify(self, text: str, *, method: str = "linear") -> Prediction:
        """Predicts the label of a text. `method` is "linear", or "nearest", which gives its reasons."""
        from store.classify.queries import classify_text

        return classify_text(self._context, text, method)

    def classify_all(self, *, method: str = "linear", dry_run: bool = False) -> Classification:
        """Fills `store.predictions` for the documents that have no label."""
        from store.classify.queries import classify_all

        return classify_all(self._upgraded(dry_run), method, dry_run=dry_run)

    def outliers(self, k: int = 10, *, dry_run: bool = False) -> list[Outlier]:
        """Scores every document into `store.outliers`, and returns the `k` strangest."""
        from store.outliers.analysis import find_outliers

        require_positive("-k", k)
        return find_outliers(self._upgraded(dry_run), k, dry_run=dry_run)

    def word_matrix(
        self,
        *,
        keep_stop_words: bool = False,
        **filters: Unpack[Filters],
    ) -> Iterator[DocumentWords]:
        """The word counts of each document that passes the filters."""
        from store.db.filters import Filter
        from store.words.counts import matrix

        with self._context.reading() as (transaction, collection):
            yield from matrix(transaction, collection, Filter(filters), keep_stop_words)

    def words(
        self,
        *,
        keep_stop_words: bool = False,
        **filters: Unpack[Filters],
    ) -> list[WordCount]:
        """The words of the documents that pass the filters, the most frequent first."""
        from store.words.counts import frequencies

        return frequencies(
            row.counts for row in self.word_matrix(keep_stop_words=keep_stop_words, **filters)
        )

    def plot_words(self, counts: Sequence[WordCount], path: str | PathLike[str]) -> None:
        """Draws counts from `words` as a bar chart, to a .png or .svg file."""
        from store.words.plot import plot

        plot(counts, Path(path), self._context.progress)

    def compare(
        self, *texts: str, metric: str = "embedding", model: str | None = None
    ) -> list[list[float]]:
        """The similarity of each text to each, by "embedding", "tfidf" or "jaccard". Needs no database."""
        from store.words.compare import compare

        return compare(self._context, texts, metric, model)

    def report(
        self,
        path: str | PathLike[str],
        *,
        mask: bool = True,
        texts: bool = True,
        all_texts: bool = False,
        **filters: Unpack[Filters],
    ) -> Path:
        """Writes the stored results as one HTML page, or the digest alone to a .md file, and returns its absolute path.

        It holds a few quotes for each topic, or with `all_texts` every text, or without `texts` only counts
        and names. `mask` hides contact and payment details, handles, links and the names of people.
        """
        from store.db.filters import Filter
        from store.report.page import write_report

        if all_texts and not texts:
            raise UsageError("--all-texts does not go with --no-texts.")
        if Path(path).suffix.lower() in (".md", ".markdown"):
            from store.report.markdown import write_markdown

            if all_texts:
                raise UsageError("--all-texts needs an HTML file.")
            return write_markdown(
                self._context, Path(path), Filter(filters), mask=mask, texts=texts
            )
        return write_report(
            self._context,
            Path(path),
            Filter(filters),
            mask=mask,
            extent="all" if all_texts else "quotes" if texts else "none",
        )
