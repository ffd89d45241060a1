"""`search` and `neighbours`."""

from typing import Annotated, Any

import typer

from store import Match, Store
from store.options import Filters
from store.support.wording import counted

from . import terminal
from .command import Output, command, option, text_or_stdin
from .rows import Format, print_rows
from .terminal import note, one_line

Count = Annotated[int, typer.Option("-k", help="How many rows.")]
Threshold = Annotated[float | None, option("Only rows at least this similar.")]
Show = Annotated[list[str] | None, option("Also print this metadata. Repeatable.", metavar="KEY")]
Exact = Annotated[bool, option("Scan every vector, even if there is an index.", "--exact")]


_MAX_PASSAGE_LENGTH = 700  # characters


@command("search", "Search", options=Filters)
def search(
    store: Store,
    text: Annotated[str, typer.Argument(help="The text, or - to read it from standard input.")],
    k: Count = 10,
    threshold: Threshold = None,
    show: Show = None,
    exact: Exact = False,
    hybrid: Annotated[
        bool, option("Also rank by exact words, such as an order number.", "--hybrid")
    ] = False,
    every: Annotated[
        bool, option("Every document that is about it, which may be none.", "--all")
    ] = False,
    format: Output = Format.table,
    **chosen: Any,
) -> None:
    """Find the documents closest in meaning to a text."""
    matches = store.search(
        text_or_stdin(text),
        k,
        threshold=threshold,
        show=show or (),
        exact=exact,
        hybrid=hybrid,
        all=every,
        **chosen,
    )
    if format is not Format.table:
        _print(format, matches, show or [], ("text", "passage"))
    elif any(match.passage != match.text for match in matches):
        _print_passages(matches)
    elif matches or not every:
        _print(format, matches, show or [])
    if every and matches:
        note(
            f"A guess: {counted(len(matches), 'document')}. A tag that you teach gives a count to quote."
        )
    elif every:
        note("No document seems to be about this. Without --all, the nearest ones are listed.")


def _print_passages(matches: list[Match]) -> None:
    """Prints each passage as a paragraph, since a table would often cut off the words that matched."""
    for match in matches:
        cut = "…" if len(match.passage) > _MAX_PASSAGE_LENGTH else ""
        shown = "".join(f"  {key}: {value}" for key, value in match.shown.items())
        terminal.show(one_line(f"{match.id}  {match.similarity:.3f}{shown}"), "bold")
        terminal.show(f"{one_line(match.passage[:_MAX_PASSAGE_LENGTH])}{cut}\n")


@command("neighbours", "Search", options=Filters, alias="neighbors")
def neighbours(
    store: Store,
    id: str,
    k: Count = 10,
    threshold: Threshold = None,
    show: Show = None,
    exact: Exact = False,
    format: Output = Format.table,
    **chosen: Any,
) -> None:
    """Find the documents closest to a stored one."""
    _print(
        format,
        store.neighbours(id, k, threshold=threshold, show=show or (), exact=exact, **chosen),
        show or [],
    )


def _print(
    format: Format, matches: list[Match], shown: list[str], texts: tuple[str, ...] = ("text",)
) -> None:
    """Prints the matches as rows. `texts` names the text fields, which are the last columns."""
    keys = [key for key in dict.fromkeys(shown) if key != "id"]
    names = [f"metadata.{key}" if key in ("similarity", *texts) else key for key in keys]
    rows = (
        (
            match.id,
            match.similarity,
            *map(match.shown.get, keys),
            *(getattr(match, name) for name in texts),
        )
        for match in matches
    )
    if matches or format is not Format.table:
        print_rows(format, ("id", "similarity", *names, *texts), rows)
    else:
        note("No document matches.")
