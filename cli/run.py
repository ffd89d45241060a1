"""`run` and `report`: commands that summarise a whole collection."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from store import RunResult, Store, UsageError
from store.options import Filters, LoadOptions

from . import duplicates, insights, topics
from .command import Every, command, confirmed, option, repeat
from .documents import SOME_ROWS_SET_ASIDE, Sources, ingest_counts, print_ingest
from .rows import print_table
from .terminal import one_line, show
from .topics import Namer

_TOPICS_SHOWN = 5


@command("run", "Start here", options=LoadOptions, distributed=True)
def run(
    store: Store,
    sources: Sources = None,
    threshold: Annotated[
        float | None, option("For duplicates. Default: the last one, else 0.95.")
    ] = None,
    topics: Annotated[
        int | None, option("Exactly this many. Default: as last time.", metavar="N")
    ] = None,
    namer: Namer = None,
    every: Every = None,
    **options: Any,
) -> None:
    """Ingest, find duplicates and topics, and sum it up on one screen."""

    yes = options.pop("yes", False)

    def once(yes: bool) -> RunResult:
        return store.run(
            *sources or (), threshold=threshold, topics=topics, namer=namer, yes=yes, **options
        )

    if every:
        if "dry_run" in options or "-" in (sources or ()):
            raise UsageError("--every does not go with --dry-run or standard input.")
        return repeat(every, lambda: _round_summary(confirmed(once, yes, may_ask=False)))
    result = confirmed(once, yes)
    if result.ingested:
        print_ingest(result.ingested, dry_run="dry_run" in options)
    _print_analyses(store, result, dry_run="dry_run" in options)
    if result.ingested and result.ingested.is_incomplete and "dry_run" not in options:
        raise typer.Exit(SOME_ROWS_SET_ASIDE)
    return None


def _round_summary(result: RunResult) -> str:
    ingested, groups, clustering = result.ingested, result.duplicates, result.clustering
    parts = (
        [f"Read {ingest_counts(ingested)}."]
        if ingested and (ingested.changed_anything or ingested.is_incomplete)
        else []
    )
    parts += [duplicates.summary(groups)] if groups and groups.compared else []
    parts += [topics.round_summary(clustering)] if clustering and clustering.ran else []
    return " ".join(parts) or "skipped: nothing changed"


def _print_analyses(store: Store, result: RunResult, *, dry_run: bool) -> None:
    if not (result.clustering and result.duplicates):
        return
    all_topics = result.clustering.topics
    if all_topics and not dry_run:  # the digest reads stored topics
        show()
        insights.print_digest(store.digest())
    show(f"\n{topics.summary(result.clustering)}", "bold")
    for topic in all_topics[:_TOPICS_SHOWN] if dry_run else ():
        show(one_line(f"  #{topic.topic_id} {topic.label}: {topic.size:,}"))
    show(f"\n{duplicates.summary(result.duplicates)}", "bold")
    for group in result.duplicates.groups:
        duplicates.print_group(group, 2)
    if result.outliers:
        show("\nLeast like the rest:", "bold")
        print_table(
            [""] * 2,
            ((f"  {o.document_id}", o.text) for o in result.outliers),
            header=False,
            is_summary=True,
        )
    collection_flag = (
        "" if store.collection == "default" else f" -c {shlex.quote(store.collection)}"
    )
    show("\nNext, for all of it in full:", "bold")
    steps = [
        (f"  store serve{collection_flag}", "explore and correct in a browser"),
        (
            f"  store report -o report.html{collection_flag}",
            "one page to mail; or --since DATE -o week.md",
        ),
        (f"  store topics{collection_flag}", "every theme; add an id for examples"),
        (f'  store search "your question"{collection_flag}', "by meaning"),
        ('  store sql "select * from store.topics"', 'or: psql "$(store db url)"'),
    ]
    print_table([""] * 2, steps, header=False, is_summary=True)


@command("report", "Start here", options=Filters)
def report(
    store: Store,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")] = Path("report.html"),
    no_mask: Annotated[
        bool, option("Show contact and payment details, handles and names.", "--no-mask")
    ] = False,
    all_texts: Annotated[
        bool, option("Hold every text, instead of a few quotes for each topic.", "--all-texts")
    ] = False,
    no_texts: Annotated[bool, option("Leave out every document's text.", "--no-texts")] = False,
    **chosen: Any,
) -> None:
    """Write one HTML page that opens offline, or one screen of Markdown to a .md file, with personal details masked."""
    show(
        str(
            store.report(
                output, mask=not no_mask, texts=not no_texts, all_texts=all_texts, **chosen
            )
        )
    )
