"""Commands that find and show topics."""

from collections import Counter
from typing import Annotated, Any

import typer
from rich.text import Text

from store import Breakdown, Clustering, Measure, Store, Topic, Trend, UsageError
from store.options import Filters
from store.support.wording import counted
from store.topics.results import by_theme

from . import insights
from .command import DryRun, Every, Output, command, option, repeat
from .rows import Format, bar, print_records, print_rows, print_table
from .terminal import note, one_line, show

_ONE_SCREEN = 70  # lines; enough for the usual fifty topics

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
    by: insights.By = None,
    between: Annotated[
        tuple[str, str] | None,
        option("With --by: only what clearly differs between two values.", metavar="A B"),
    ] = None,
    measure: insights.MeasureKey = None,
    trending: insights.IsTrending = False,
    window: insights.Window = None,
    quotes: Annotated[
        int | None, option("With ID: its best quotes, under any filter.", metavar="N")
    ] = None,
    format: Output = Format.table,
    **chosen: Any,
) -> None:
    """Show themes and topics, one topic, a breakdown, what they cost, or what is trending."""
    insights.require_one_question(by, measure, trending, window)
    if (between and by is None) or (quotes is not None and id is None):
        raise UsageError("--between goes with --by, and --quotes with a topic's ID.")
    if id is not None and (trending or by is not None or measure is not None or "topic" in chosen):
        raise UsageError(
            "A topic's ID takes no --by, --measure or --trending.", "Use --topic ID with those."
        )
    if trending:
        insights.print_trending(store.trending(insights.days_of(window), **chosen), Trend, format)
    elif by is not None and between:
        insights.print_differences(store.differences(by, *between, **chosen), between, format)
    elif by is not None:
        insights.print_breakdown(store.breakdown(by, **chosen), Breakdown, format)
    elif measure is not None:
        insights.print_measures(store.measure(measure, **chosen), Measure, measure, format)
    elif id is not None and (quotes is not None or chosen):
        insights.print_quotes(
            store.quotes(5 if quotes is None else quotes, topic=id, **chosen), format
        )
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
