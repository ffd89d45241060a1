"""Commands for categories of the user's own."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from store import Question, Store, Tag, TagBreakdown, TagMeasure, TagTrend, UsageError
from store.options import Filters
from store.support.wording import counted

from . import insights
from .command import Output, command, option
from .rows import Format, print_records, print_rows, print_table
from .terminal import note, one_line, show

_COLUMNS = ("tag", "size", "answers", "low", "high", "descriptions")
_CHARACTERS_SHOWN = 1000
Ids = list[str] | None


@command("tag", "Tags")
def tag(
    store: Store,
    name: str,
    like: Annotated[
        list[str] | None, option("Describes it, in any language. Repeatable.", metavar="TEXT")
    ] = None,
    include: Annotated[Ids, option("This document belongs. Repeatable.", metavar="ID")] = None,
    exclude: Annotated[Ids, option("This document does not. Repeatable.", metavar="ID")] = None,
    from_topic: Annotated[
        int | None,
        option("Start from this topic, and count its subject wherever it is raised.", metavar="ID"),
    ] = None,
    ask: Annotated[int, option("Ask about the documents that would teach most.", metavar="N")] = 0,
    format: Output = Format.table,
) -> None:
    """Make a category of your own, or teach it."""
    result = store.tag(
        name,
        like=like or (),
        include=include or (),
        exclude=exclude or (),
        from_topic=from_topic,
        ask=ask,
    )
    if ask and format is Format.table and sys.stdin.isatty() and sys.stdout.isatty():
        result = _interview(store, result, ask)
    elif ask:
        print_records(format, Question, result.questions)
    elif format is not Format.table:
        _print_tags(format, [result])
    (show if format is Format.table and not ask else note)(_summary(result))


def _interview(store: Store, result: Tag, count: int) -> Tag:
    """Asks up to `count` questions. Each answer is stored at once and affects the next questions."""
    skipped: set[str] = set()
    for number in range(count):
        waiting = [question for question in result.questions if question.id not in skipped]
        if not waiting:
            break
        # The questions come in rounds of five, each at a different distance from the tag's cutoff.
        question = waiting[number % min(5, len(waiting))]
        show(f"\n{number + 1}/{count}  {one_line(question.text[:_CHARACTERS_SHOWN])}")
        key = ""
        while key not in ("y", "n", "s", "q"):
            key = (
                typer.prompt(f"Is it '{result.tag}'? y yes, n no, s skip, q quit")
                .strip()
                .lower()[:1]
            )
        if key == "q":
            break
        if key == "s":
            skipped.add(question.id)
        else:
            yes, no = ([question.id], []) if key == "y" else ([], [question.id])
            result = store.tag(result.tag, include=yes, exclude=no, ask=count)
    return result


def _summary(result: Tag) -> str:
    trust = (
        "This is a guess that can be several times too high or low; 20 answers to --ask give it a range."
        if result.low is None
        else f"The true number is probably between {result.low:,} and {result.high:,}."
    )
    return (
        f"'{result.tag}' is on {counted(result.size, 'document')}, "
        f"after {counted(result.answers, 'answer')}. {trust}"
    )


def _print_tags(format: Format, results: list[Tag]) -> None:
    print_rows(
        format, _COLUMNS, ([getattr(result, column) for column in _COLUMNS] for result in results)
    )


@command("tags", "Tags", options=Filters)
def tags(
    store: Store,
    file: Annotated[
        Path | None,
        option(
            "Make or update a tag for each name and description in it.", "--from", metavar="FILE"
        ),
    ] = None,
    by: insights.By = None,
    measure: insights.MeasureKey = None,
    trending: insights.IsTrending = False,
    window: insights.Window = None,
    format: Output = Format.table,
    **chosen: Any,
) -> None:
    """List the tags with the range of each true count, or show their breakdown, cost or trends."""
    insights.require_one_question(by, measure, trending, window)
    if chosen and by is None and measure is None and not trending:
        raise UsageError("Filters go with --by, --measure or --trending.")
    results = store.tags_from(file) if file else store.tags()
    if results and trending:
        insights.print_trending(
            store.tag_trending(insights.days_of(window), **chosen), TagTrend, format
        )
    elif results and by is not None:
        insights.print_breakdown(store.tag_breakdown(by, **chosen), TagBreakdown, format)
    elif results and measure is not None:
        insights.print_measures(store.tag_measure(measure, **chosen), TagMeasure, measure, format)
    elif format is not Format.table:
        _print_tags(format, results)
    elif results:
        print_table(
            ("tag", "documents", "true count", "answers"),
            ((one.tag, one.size, one.true_count, one.answers) for one in results),
            max_rows=None,
        )
    else:
        note('There are no tags. Make one with: store tag NAME --like "a few words"')
    if file:
        _print_uncovered(store)
    elif (
        format is Format.table
        and any(one.low is None for one in results)
        and (by or measure or trending)
    ):
        note("The counts of a tag with fewer than 20 answers are a guess.", "dim")


def _print_uncovered(store: Store) -> None:
    uncovered = store.digest(untagged=True)
    note(
        f"No tag covers {counted(uncovered.documents, 'document')}; `store list --untagged` shows them."
        + (" The largest problems among them:" if uncovered.problems else "")
    )
    for problem in uncovered.problems:
        note(one_line(f"  #{problem.topic_id} {problem.topic}: {problem.documents:,}"))
    if uncovered.documents and not store.outline().topics:
        note("After `store cluster`, `store topics --untagged` says what they are about.")


@command("drop-tag", "Tags")
def drop_tag(store: Store, name: str) -> None:
    """Remove a tag and its answers."""
    store.drop_tag(name)
    show(f"Removed the tag '{one_line(name)}'.")
