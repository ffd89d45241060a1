"""`alerts`, and how the questions that topics and tags share are asked and printed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Any

from rich.text import Text

from store import Alert, Difference, Digest, Store, Trending, UsageError
from store.insights import wording
from store.insights.results import Impact, OfTag
from store.options import Filters
from store.support.wording import counted
from store.topics.results import Change, Share, in_reading_order

from .command import Output, command, option
from .rows import Format, print_records, print_rows, print_table
from .terminal import console, note, one_line, show

_MAX_COLUMNS = 8
_MIN_NOTABLE_LIFT = 1.5
_MIN_NOTABLE_DOCUMENTS = 10

By = Annotated[str | None, option("Compare them across this key's values.", metavar="KEY")]
MeasureKey = Annotated[
    str | None, option("Rank them by what they do to this number.", metavar="KEY")
]
IsTrending = Annotated[bool, option("What is new, rising or falling.", "--trending")]
Window = Annotated[
    str | None,
    option("The period for --trending, such as 7d. Default: by the data.", metavar="DAYS"),
]


@command("alerts", "Topics", options=Filters)
def alerts(store: Store, format: Output = Format.table, **chosen: Any) -> None:
    """List the days on which a topic, a tag or the whole collection was far above its usual."""
    found = store.alerts(**chosen)
    if format is not Format.table:
        return print_records(format, Alert, found)
    for alert in found:
        _print_alert(alert, len(alert.examples))
    if not found:
        note(
            "No day was far above its usual. Without --since, only the last 91 days of the data are judged, "
            "each once three earlier days have documents."
        )
    return None


def require_one_question(
    by: str | None, measure: str | None, trending: bool, window: str | None
) -> None:
    if (by is not None) + (measure is not None) + trending > 1 or (window and not trending):
        raise UsageError(
            "Give one of --by, --measure and --trending. --window goes with --trending."
        )


def _headings(kind: type) -> tuple[str, ...]:
    return ("tag",) if issubclass(kind, OfTag) else ("id", "topic")


def _subject(row: Any) -> tuple[Any, ...]:
    return (row.tag,) if isinstance(row, OfTag) else (row.topic_id, row.topic)


def _print_quote(quote: str) -> None:
    line = Text(f"      “{one_line(quote)}”", "dim")
    line.truncate(console().width, overflow="ellipsis")
    console().print(line)


def _print_alert(alert: Alert, examples: int) -> None:
    show(
        one_line(wording.alert_line(alert))
        + (f" (topic {alert.topic_id})" if alert.topic_id else ""),
        "yellow",
    )
    for example in alert.examples[:examples]:
        _print_quote(example)


def print_digest(digest: Digest) -> None:
    period = wording.period(digest)
    show(
        one_line(f"{period}: {wording.headline(digest)}" if period else wording.headline(digest)),
        "bold",
    )
    for problem in digest.problems:
        show(one_line(f"  #{problem.topic_id} {problem.topic}: {wording.figures(problem, digest)}"))
        for quote in problem.quotes[:1]:
            _print_quote(quote)
    for alert in digest.alerts or ():
        _print_alert(alert, 0)
    if digest.trending and digest.trending.topics:
        for line in wording.news(digest):
            show(one_line(line))


def print_quotes(quotes: list[str], format: Format) -> None:
    if format is not Format.table:
        return print_rows(format, ["quote"], ([quote] for quote in quotes))
    for quote in quotes:
        show(f"“{one_line(quote)}”")
    return None if quotes else note("No document matches.")


def print_measures(rows: Sequence[Impact], kind: type[Impact], key: str, format: Format) -> None:
    if format is not Format.table:
        return print_records(format, kind, rows)
    if not rows:
        return note(f"None of these documents has a number under '{one_line(key)}'.")
    print_table(
        (*_headings(kind), "documents", "mean", "impact"),
        (
            (
                *_subject(row),
                row.documents,
                f"{row.mean:,.2f}",
                "" if row.impact is None else f"{row.impact:+,.3f}",
            )
            for row in rows
        ),
    )
    return note(
        f"Impact is how much the overall mean of {one_line(key)} would change without those documents.",
        "dim",
    )


def print_differences(rows: list[Difference], values: tuple[str, str], format: Format) -> None:
    if format is not Format.table:
        return print_records(format, Difference, rows)
    if not rows:
        return note("No topic clearly differs. Each value needs at least 20 documents.")
    return print_table(
        ("id", "topic", *values),
        (
            (
                *_subject(row),
                f"{row.first_share:.1%} ({row.first_documents:,})",
                f"{row.second_share:.1%} ({row.second_documents:,})",
            )
            for row in rows
        ),
    )


def print_breakdown(rows: Sequence[Share], kind: type[Share], format: Format) -> None:
    totals = {row.value or "": round(row.documents / row.share) for row in rows}
    if format is not Format.table or len(totals) > _MAX_COLUMNS:
        return print_records(format, kind, rows)
    if not rows:
        return note("No document matches.")
    values = in_reading_order(totals)
    cells: dict[tuple[Any, ...], dict[str, str]] = defaultdict(dict)
    for row in rows:
        stands_out = row.lift >= _MIN_NOTABLE_LIFT and row.documents >= _MIN_NOTABLE_DOCUMENTS
        cells[_subject(row)][row.value or ""] = f"{row.share:6.1%}{' ▲' if stands_out else ''}"
    print_table(
        (*_headings(kind), *(value or "(none)" for value in values)),
        [
            *(
                (*topic, *(Text(shares.get(value, "")) for value in values))
                for topic, shares in cells.items()
            ),
            (
                *[""] * (len(_headings(kind)) - 1),
                "documents",
                *(Text(f"{totals[value]:6,}") for value in values),
            ),
        ],
        max_rows=None,
    )
    return note(
        f"Each column's share in the row; ▲ is {_MIN_NOTABLE_LIFT}× the usual or more. --format csv has the counts.",
        "dim",
    )


def days_of(window: str | None) -> int | None:
    from store.support.periodic import seconds

    if not window:
        return None
    duration = f"{window}d" if window.isdecimal() else window
    days, rest = divmod(seconds("--window", duration), 86_400)
    if rest:
        raise UsageError("--window takes whole days or weeks, such as 7d or 4w.")
    return int(days)


def print_trending(result: Trending[Any], kind: type[Change], format: Format) -> None:
    trends = result.topics + result.falling
    if format is not Format.table:
        print_records(format, kind, trends)
    elif trends:
        rows = (
            (
                *_subject(t),
                t.direction,
                t.count,
                f"{t.share:.1%}",
                f"{t.previous_share:.1%}",
                "" if t.lift is None else f"{t.lift:.1f}×",
            )
            for t in trends
        )
        print_table((*_headings(kind), "trend", "count", "share", "before", "lift"), rows)
    verdict = (
        "Nothing is clearly rising or falling. "
        if result.is_comparable
        else "Too little to compare. "
    )
    note(
        f"{'' if trends else verdict}There are {counted(result.documents, 'document')} from "
        f"{result.since} until the start of {result.until}, "
        f"and {result.previous_documents:,} in the {counted(result.days, 'day')} before."
    )
