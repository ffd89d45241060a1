"""Commands that find and show topics."""

from collections import Counter, defaultdict
from typing import Annotated, Any

import typer
from rich.text import Text

from store import Breakdown, Clustering, Store, Topic, Trend, Trending, UsageError
from store.options import Filters
from store.support.wording import counted
from store.topics.results import by_theme, in_reading_order

from .command import DryRun, Every, Output, command, option, repeat
from .rows import Format, bar, print_records, print_rows, print_table
from .terminal import note, one_line, show

_ONE_SCREEN = 70  # lines; enough for the usual fifty topics
_MAX_COLUMNS = 8
_MIN_NOTABLE_LIFT = 1.5
_MIN_NOTABLE_DOCUMENTS = 10

Namer = Annotated[
    str | None,
    option(
        "What names the topics from now on: local (the default), local:NAME, openai:MODEL, or none for key phrases.",
        metavar="NAMER",
    ),
]


@command("cluster", "Topics")
def cluster(
    store: Store,
    topics: Annotated[
        int | None, option("Exactly this many. Default: as the data suggests.", metavar="N")
    ] = None,
    method: Annotated[str, typer.Option(help="auto, kmeans or hdbscan.")] = "auto",
    namer: Namer = None,
    fresh: Annotated[
        bool, option("Start over rather than carry on from the last run.", "--fresh")
    ] = False,
    every: Every = None,
    dry_run: DryRun = False,
    format: Output = Format.table,
) -> None:
    """Find topics, keeping the ids of those that are still there."""
    if every:
        if fresh or dry_run:
            raise UsageError("--every does not go with --fresh or --dry-run.")
        return repeat(
            every, lambda: round_summary(store.cluster(topics, method=method, namer=namer))
        )
    result = store.cluster(topics, method=method, namer=namer, fresh=fresh, dry_run=dry_run)
    _print_topics(format, result.topics, _ONE_SCREEN)
    say = show if format is Format.table else note
    prefix = "Dry run, nothing stored. " if dry_run else ""
    say(f"{prefix}{summary(result)} {changes(result)}".strip())
    return None


def summary(result: Clustering) -> str:
    if not result.documents:
        return "There is no text to find topics in."
    themes = len({topic.theme_id for topic in result.topics})
    hidden = f", and {result.hidden:,} hidden" if result.hidden else ""
    return (
        f"{counted(len(result.topics), 'topic')} in {counted(themes, 'theme')} among "
        f"{counted(result.documents, 'document')}; {result.without_topic:,} without a topic{hidden}."
    )


def changes(result: Clustering) -> str:
    if not result.ran:
        return "Nothing has changed since the last run."
    if result.kept:
        return "At most 1% of the documents have changed, so the topics were kept."
    events = Counter(event.event for event in result.events)
    if events == Counter(born=len(result.topics)):
        return ""
    listed = "".join(f"{count} {event}, " for event, count in events.items())
    return f"Since the last run: {listed}{counted(result.moved, 'earlier document')} moved."


def round_summary(result: Clustering) -> str:
    return (
        f"{summary(result)} {changes(result)}".strip() if result.ran else "skipped: nothing changed"
    )


def _print_topics(format: Format, topics: list[Topic], lines: int | None) -> None:

    if format is not Format.table:
        return print_records(format, Topic, topics)
    themes = by_theme(topics)
    rows: list[tuple[Any, ...]] = []
    if lines and len(topics) + len(themes) > lines:
        for theme in themes:
            largest = "; ".join(f"{topic.topic_id} {topic.label}" for topic in theme.topics[:3])
            rows.append(
                (
                    theme.theme_id,
                    Text(one_line(theme.label), "bold"),
                    theme.size,
                    len(theme.topics),
                    largest,
                )
            )
        print_table(("id", "theme", "size", "topics", "largest topics"), rows, is_summary=True)
        note(
            "Themes only. `store topics --all` lists every topic, and `--theme ID` those of one theme.",
            "dim",
        )
    elif topics:
        for theme in themes:
            is_alone = [topic.label for topic in theme.topics] == [theme.label]
            if not is_alone:
                name = f"{one_line(theme.label)} (theme {theme.theme_id})"
                rows.append(("", theme.size, "", Text(name, "bold")))
            rows += [
                (
                    t.topic_id,
                    t.size,
                    bar(min(t.size, topics[0].size), topics[0].size, 12),
                    Text(one_line(t.label), "bold") if is_alone else Text(f"  {one_line(t.label)}"),
                )
                for t in theme.topics
            ]
        print_table(("id", "size", "", "theme and topics"), rows, max_rows=None)
    return None


@command("topics", "Topics", options=Filters)
def topics(
    store: Store,
    id: Annotated[
        int | None, typer.Argument(metavar="[ID]", help="Show this topic's examples and history.")
    ] = None,
    all: Annotated[bool, option("List every topic, however many.", "--all")] = False,
    by: Annotated[
        str | None, option("Compare the topics across this key's values.", metavar="KEY")
    ] = None,
    trending: Annotated[bool, option("What is new, rising or falling.", "--trending")] = False,
    window: Annotated[
        str | None,
        option("The period for --trending, such as 7d. Default: by the data.", metavar="DAYS"),
    ] = None,
    format: Output = Format.table,
    **chosen: Any,
) -> None:
    """Show themes and topics, one topic, a breakdown, or what is trending."""
    if (window and not trending) or (trending and by is not None):
        raise UsageError("--window goes with --trending, and --by does not.")
    if id is not None and (trending or by is not None or chosen):
        raise UsageError(
            "A topic's ID takes no filter, --by or --trending.", "Use --topic ID with those."
        )
    if trending:
        _print_trending(store.trending(_days(window), **chosen), format)
    elif by is not None:
        _print_breakdown(store.breakdown(by, **chosen), format)
    elif id is not None:
        _print_topic(store, id, format)
    else:
        matching = store.topics(**chosen)
        _print_topics(format, matching, None if all else _ONE_SCREEN)
        if not matching:
            note(
                "No document with a topic matches."
                if chosen
                else "There are no topics: the collection has no text, or all are hidden."
            )


def _print_breakdown(rows: list[Breakdown], format: Format) -> None:
    totals = {row.value or "": round(row.documents / row.share) for row in rows}
    if format is not Format.table or len(totals) > _MAX_COLUMNS:
        return print_records(format, Breakdown, rows)
    if not rows:
        return note("No document with a topic matches.")
    values = in_reading_order(totals)
    cells: dict[tuple[int, str], dict[str, str]] = defaultdict(dict)
    for row in rows:
        stands_out = row.lift >= _MIN_NOTABLE_LIFT and row.documents >= _MIN_NOTABLE_DOCUMENTS
        cells[row.topic_id, row.topic][row.value or ""] = (
            f"{row.share:6.1%}{' ▲' if stands_out else ''}"
        )
    print_table(
        ("id", "topic", *(value or "(none)" for value in values)),
        [
            *(
                (*topic, *(Text(shares.get(value, "")) for value in values))
                for topic, shares in cells.items()
            ),
            ("", "documents", *(Text(f"{totals[value]:6,}") for value in values)),
        ],
        max_rows=None,
    )
    return note(
        f"Each column's share in the topic; ▲ is {_MIN_NOTABLE_LIFT}× the usual or more. --format csv has the counts.",
        "dim",
    )


def _print_topic(store: Store, topic_id: int, format: Format) -> None:
    detail = store.topic(topic_id)
    topic = detail.topic
    if format is not Format.table:
        fields = vars(topic) | {"examples": detail.examples, "history": detail.history}
        return print_rows(format, list(fields), [list(fields.values())])
    show(f"Topic {topic.topic_id}: {topic.label}", "bold")
    if topic.description:
        show(one_line(topic.description))
    show(f"{counted(topic.size, 'document')}, in theme {topic.theme_id}: {topic.theme}")
    show(f"Keywords: {', '.join(topic.keywords)}\n")
    print_table(
        ("id", "example"), ((example.document_id, example.text) for example in detail.examples)
    )
    show()
    for entry in detail.history:
        other = {"split": " from topic ", "merged": " into topic "}.get(entry.event)
        show(
            f"{entry.at:%Y-%m-%d %H:%M}  topic {entry.topic_id} {entry.event}"
            + (f"{other}{entry.other_topic_id}" if other else "")
        )
    return None


def _days(window: str | None) -> int | None:
    from store.support.periodic import seconds

    if not window:
        return None
    duration = f"{window}d" if window.isdecimal() else window
    days, rest = divmod(seconds("--window", duration), 86_400)
    if rest:
        raise UsageError("--window takes whole days or weeks, such as 7d or 4w.")
    return int(days)


def _print_trending(result: Trending, format: Format) -> None:
    trends = result.topics + result.falling
    if format is not Format.table:
        print_records(format, Trend, trends)
    elif trends:
        rows = (
            (
                t.topic_id,
                t.topic,
                t.direction,
                t.count,
                f"{t.share:.1%}",
                f"{t.previous_share:.1%}",
                "" if t.lift is None else f"{t.lift:.1f}×",
            )
            for t in trends
        )
        print_table(("id", "topic", "trend", "count", "share", "before", "lift"), rows)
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
