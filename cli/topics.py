"""Commands that find, show and correct topics."""

from collections import Counter
from typing import Annotated, Any

import typer
from rich.text import Text

from store import Store, UsageError
from store.results import Clustering, Topic, Trend, by_theme

from .command import DryRun, Every, Output, command, option, repeat
from .rows import Format, bar, print_records, print_rows, print_table
from .terminal import counted, note, one_line, show

TopicId = Annotated[int, typer.Argument(metavar="ID")]
_ONE_SCREEN = 40


@command("cluster", "Topics")
def cluster(
    store: Store,
    topics: Annotated[
        int | None, option("Exactly this many. Default: as the data suggests.", metavar="N")
    ] = None,
    method: Annotated[str, typer.Option(help="auto, kmeans or hdbscan.")] = "auto",
    namer: Annotated[
        str | None,
        option(
            "Have this chat model name the topics, from now on; none ends that.",
            metavar="openai:MODEL",
        ),
    ] = None,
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
    say(f"{'Dry run, nothing stored. ' * dry_run}{summary(result)} {changes(result)}".strip())
    return None


def summary(result: Clustering) -> str:
    if not result.documents:
        return "There is no text to find topics in."
    themes = len({topic.theme_id for topic in result.topics})
    return (
        f"{counted(len(result.topics), 'topic')} in {counted(themes, 'theme')} among "
        f"{counted(result.documents, 'document')}; {result.without_topic:,} without a topic."
    )


def changes(result: Clustering) -> str:
    if not result.ran:
        return "Nothing has changed since the last run."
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
                (Text(one_line(theme.label), "bold"), theme.size, len(theme.topics), largest)
            )
        print_table(("theme", "size", "topics", "largest topics"), rows, is_summary=True)
        note(
            "Themes only. `store topics --all` lists every topic, and `store topics ID` shows one.",
            "dim",
        )
    elif topics:
        for theme in themes:
            rows.append(("", theme.size, "", Text(one_line(theme.label), "bold")))
            rows += [
                (
                    t.topic_id,
                    t.size,
                    bar(t.size, topics[0].size, 12),
                    Text(f"  {one_line(t.label)}"),
                )
                for t in theme.topics
            ]
        print_table(("id", "size", "", "theme and topics"), rows, most_rows=None)
    return None


@command("topics", "Topics")
def topics(
    store: Store,
    id: Annotated[
        int | None, typer.Argument(metavar="[ID]", help="Show this topic's examples and history.")
    ] = None,
    all: Annotated[bool, option("List every topic, however many.", "--all")] = False,
    trending: Annotated[bool, option("What is new or rising.", "--trending")] = False,
    window: Annotated[
        str | None, option("The period for --trending. Default: 7d.", metavar="DAYS")
    ] = None,
    where: Annotated[
        list[str] | None, option("For --trending: KEY=VALUE or KEY!=VALUE.", metavar="TEST")
    ] = None,
    format: Output = Format.table,
) -> None:
    """Show themes and topics, one topic, or what is trending."""
    if (trending and id is not None) or (not trending and (window or where)):
        raise UsageError("--window and --where go with --trending, and --trending takes no ID.")
    if trending:
        _print_trending(store, window or "7d", where or [], format)
    elif id is not None:
        _print_topic(store, id, format)
    else:
        found = store.topics()
        _print_topics(format, found, None if all else _ONE_SCREEN)
        if not found:
            note("There are no topics: the collection has no text, or all are hidden.")


def _print_topic(store: Store, topic_id: int, format: Format) -> None:
    detail = store.topic(topic_id)
    topic = detail.topic
    if format is not Format.table:
        fields = vars(topic) | {"examples": detail.examples, "history": detail.history}
        return print_rows(format, list(fields), [list(fields.values())])
    show(f"Topic {topic.topic_id}: {topic.label}", "bold")
    if topic.description:
        show(one_line(topic.description))
    show(f"{counted(topic.size, 'document')}, in the theme: {topic.theme}")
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


def _print_trending(store: Store, window: str, where: list[str], format: Format) -> None:
    from store.support.periodic import seconds

    days, rest = divmod(seconds("--window", window + "d" * window.isdecimal()), 86_400)
    if rest:
        raise UsageError("--window takes whole days or weeks, such as 7d or 4w.")
    result = store.trending(int(days), where=where)
    if format is not Format.table:
        print_records(format, Trend, result.topics)
    elif result.topics:
        rows = (
            (
                t.topic_id,
                t.topic,
                t.count,
                f"{t.share:.1%}",
                f"{t.previous_share:.1%}",
                f"{t.lift:.1f}×" if t.lift else "new",
            )
            for t in result.topics
        )
        print_table(("id", "topic", "count", "share", "before", "lift"), rows)
    verdict = (
        "Nothing is clearly rising. "
        if result.previous_documents
        else "There is no earlier period to compare with. "
    )
    note(
        f"{'' if result.topics else verdict}Compared: {counted(result.documents, 'document')} from "
        f"{result.since} until the start of {result.until}, "
        f"and {result.previous_documents:,} in the {counted(int(days), 'day')} before."
    )


@command("rename-topic", "Topics")
def rename_topic(
    store: Store,
    id: TopicId,
    name: Annotated[str, typer.Argument(help="'' hands it back to later runs.")],
) -> None:
    """Give a topic a name that later runs keep."""
    store.rename_topic(id, name)
    show(
        f"Topic {id} is now called: {one_line(name)}"
        if name.strip()
        else f"Later runs may relabel and reshape topic {id} again."
    )


@command("merge-topics", "Topics")
def merge_topics(
    store: Store, id: TopicId, others: Annotated[list[int], typer.Argument(metavar="OTHER...")]
) -> None:
    """Merge topics into the first, for good."""
    store.merge_topics(id, *others)
    show(f"Merged {', '.join(map(str, others))} into topic {id}.")


@command("hide-topic", "Topics")
def hide_topic(
    store: Store, id: TopicId, undo: Annotated[bool, option("Show it again.", "--undo")] = False
) -> None:
    """Keep a junk topic out of the views."""
    store.hide_topic(id, undo=undo)
    show(
        f"Topic {id} is shown again."
        if undo
        else f"Topic {id} is hidden; its documents have no topic. --undo shows it again."
    )
