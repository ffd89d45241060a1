"""Commands for categories of the user's own."""

import sys
from typing import Annotated

import typer

from store import Question, Store, Tag
from store.support.wording import counted

from .command import Output, command, option
from .rows import Format, print_records, print_rows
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
    ask: Annotated[int, option("Ask about the documents that would teach most.", metavar="N")] = 0,
    format: Output = Format.table,
) -> None:
    """Make a category of your own, or teach it."""
    result = store.tag(name, like=like or (), include=include or (), exclude=exclude or (), ask=ask)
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


@command("tags", "Tags")
def tags(store: Store, format: Output = Format.table) -> None:
    """List the tags, with the range that each true count probably lies in."""
    results = store.tags()
    if results or format is not Format.table:
        _print_tags(format, results)
    else:
        note('There are no tags. Make one with: store tag NAME --like "a few words"')


@command("drop-tag", "Tags")
def drop_tag(store: Store, name: str) -> None:
    """Remove a tag and its answers."""
    store.drop_tag(name)
    show(f"Removed the tag '{one_line(name)}'.")
