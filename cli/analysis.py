"""Commands that classify, find outliers, count words and compare texts."""

from itertools import chain, combinations, islice
from pathlib import Path
from typing import Annotated, Any

import typer

from store import DocumentWords, Outlier, Store, UsageError, WordCount
from store.options import Filters
from store.support.wording import counted

from .command import DryRun, Output, command, option, text_or_stdin
from .rows import Format, bar, print_records, print_rows, print_table
from .terminal import note, one_line, show

_WORDS_SHOWN = 25
_MAX_MATRIX_COLUMNS = 15


@command("label", "Analysis")
def label(
    store: Store, id: str, label: Annotated[str, typer.Argument(help="'' removes it.")]
) -> None:
    """Label one document."""
    store.label(id, label)
    show(
        f"Document {id} is labelled: {one_line(label)}"
        if label.strip()
        else f"Document {id} has no label now."
    )


@command("classify", "Analysis")
def classify(
    store: Store,
    text: Annotated[
        str | None, typer.Argument(metavar="[TEXT]", help="Or - for standard input.")
    ] = None,
    method: Annotated[
        str, typer.Option(help="linear, or nearest, which shows its reasons.")
    ] = "linear",
    dry_run: DryRun = False,
    format: Output = Format.table,
) -> None:
    """Predict a text's label or, without one, fill store.predictions."""
    if text is not None:
        prediction = store.classify(text_or_stdin(text), method=method)
        if format is not Format.table:
            return print_records(format, type(prediction), [prediction])
        show(f"{one_line(prediction.label)}  (confidence {prediction.confidence:.2f})", "bold")
        if prediction.reasons:
            print_records(format, type(prediction.reasons[0]), prediction.reasons)
        return None
    result = store.classify_all(method=method, dry_run=dry_run)
    if format is not Format.table:
        return print_records(format, type(result), [result])
    show(f"Learned {result.labels:,} labels from {result.examples:,} different texts.")
    if result.accuracy is None:
        show("There are too few to hold any out, so the accuracy is unknown. Label more.")
    else:
        show(f"Accuracy on {counted(result.held_out, 'held-out text')}: {result.accuracy:.1%}.")
    if result.confusions:
        show("\nMost often confused:", "bold")
        print_records(format, type(result.confusions[0]), result.confusions)
    where = "Dry run, nothing stored." if dry_run else "They are in store.predictions."
    show(f"\nPredicted labels for {counted(result.predicted, 'unlabelled document')}. {where}")
    return None


@command("outliers", "Analysis")
def outliers(
    store: Store,
    k: Annotated[int, typer.Option("-k", help="How many to print.")] = 10,
    dry_run: DryRun = False,
    format: Output = Format.table,
) -> None:
    """Score every document into store.outliers, and print the strangest."""

    print_records(format, Outlier, store.outliers(k, dry_run=dry_run))


@command("words", "Analysis", options=Filters)
def words(
    store: Store,
    k: Annotated[
        int | None,
        option(f"How many words. Default: all, or {_WORDS_SHOWN} in a table or chart.", "-k"),
    ] = None,
    keep_stop_words: Annotated[
        bool, option("Count words such as 'the' too.", "--keep-stop-words")
    ] = False,
    matrix: Annotated[bool, option("A row of counts for each document.", "--matrix")] = False,
    plot: Annotated[Path | None, option("Draw a bar chart: .png or .svg.", metavar="FILE")] = None,
    format: Output = Format.table,
    **chosen: Any,
) -> None:
    """Count the words of a collection, a topic or a filter."""

    if (k is not None and k < 1) or (matrix and (plot or k)):
        raise UsageError("-k must be above 0, and --matrix goes with neither -k nor --plot.")
    if matrix:
        rows = store.word_matrix(keep_stop_words=keep_stop_words, **chosen)
        first = list(islice(rows, 50))
        vocabulary = sorted({word for row in first for word in row.counts})
        if format is Format.table and len(first) < 50 and len(vocabulary) <= _MAX_MATRIX_COLUMNS:
            return print_table(
                ("id", *vocabulary),
                ((row.id, *(row.counts.get(w, 0) for w in vocabulary)) for row in first),
            )
        return print_records(format, DocumentWords, chain(first, rows))
    counts = store.words(keep_stop_words=keep_stop_words, **chosen)
    shown = counts[: k or _WORDS_SHOWN]
    if plot:
        store.plot_words(shown, plot)
        note(f"Drew {plot}.")
    if format is not Format.table:
        return print_records(format, WordCount, counts[:k])
    print_table(
        ("word", "count", "documents", ""),
        ((w.word, w.count, w.documents, bar(w.count, shown[0].count, 30)) for w in shown),
    )
    if len(shown) < len(counts):
        note(
            f"{len(counts) - len(shown):,} rarer words are not shown. Use -k, or --format csv.",
            "dim",
        )
    return None


@command("compare", "Analysis")
def compare(
    store: Store,
    texts: Annotated[list[str], typer.Argument(metavar="TEXT TEXT...")],
    metric: Annotated[str, typer.Option(help="embedding, tfidf or jaccard.")] = "embedding",
    model: Annotated[str | None, option("For embedding; as for ingest.", metavar="NAME")] = None,
    format: Output = Format.table,
) -> None:
    """Compare a few texts. Needs no database."""
    scores = store.compare(*texts, metric=metric, model=model)
    positions = range(len(texts))
    if format is Format.table:
        print_table(
            ("", *map(str, positions), "text"),
            ((index, *scores[index], texts[index]) for index in positions),
        )
    else:
        print_rows(
            format,
            ("a", "b", "similarity"),
            ((a, b, scores[a][b]) for a, b in combinations(positions, 2)),
        )
