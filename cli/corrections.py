"""Commands with which people correct topics."""

from typing import Annotated

import typer

from store import Store
from store.support.wording import counted

from .command import command, option
from .rows import print_table
from .terminal import one_line, show

TopicId = Annotated[int, typer.Argument(metavar="ID")]


@command("rename-topic", "Corrections")
def rename_topic(
    store: Store,
    id: TopicId,
    name: Annotated[str, typer.Argument(help="'' brings back a built-in name.")],
) -> None:
    """Give a topic a name that later runs keep."""
    store.rename_topic(id, name)
    outline = store.outline()
    show(
        f"Topic {id} is now called: {one_line((outline.topics | outline.hidden_topics).get(id, name))}"
    )
    if not name.strip():
        show("Later runs may rename and reshape it again.")


@command("rename-theme", "Corrections")
def rename_theme(
    store: Store,
    id: Annotated[
        int, typer.Argument(metavar="ID", help="The theme, as `store topics ID` shows it.")
    ],
    name: Annotated[str, typer.Argument(help="'' brings back a built-in name.")],
) -> None:
    """Give a theme a name that later runs keep."""
    store.rename_theme(id, name)
    show(
        f"Theme {id} is now called: {one_line(name)}"
        if name.strip()
        else f"Later runs may rename and regroup theme {id} again."
    )


@command("merge-topics", "Corrections")
def merge_topics(
    store: Store, id: TopicId, others: Annotated[list[int], typer.Argument(metavar="OTHER...")]
) -> None:
    """Merge topics into the first. Later runs keep them together."""
    store.merge_topics(id, *others)
    show(f"Merged {', '.join(map(str, others))} into topic {id}.")


@command("hide-topic", "Corrections")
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


@command("split-topic", "Corrections")
def split_topic(
    store: Store,
    id: TopicId,
    into: Annotated[int, typer.Option(help="How many parts.", metavar="N")] = 2,
) -> None:
    """Divide a topic. Later runs keep the parts apart."""
    parts = store.split_topic(id, into)
    print_table(("id", "size", "topic"), ((part.topic_id, part.size, part.label) for part in parts))


@command("move", "Corrections")
def move(
    store: Store,
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The documents.")],
    to: Annotated[int, option("The topic that they belong in.", metavar="TOPIC")],
) -> None:
    """Put documents in another topic. Later runs leave them there."""
    moved = store.move(*ids, to=to)
    copies = ", copies included" if moved > len(set(ids)) else ""
    show(f"Moved {counted(moved, 'document')} to topic {to}{copies}.")


@command("undo", "Corrections")
def undo(store: Store) -> None:
    """Take back the last correction. Run it again for the one before."""
    undone = store.undo()
    topics = f" (topics: {', '.join(map(str, undone.topic_ids))})" if undone.topic_ids else ""
    moved = f"; {counted(undone.documents, 'document')} went back" if undone.documents else ""
    show(f"Took back {one_line(undone.subject) or undone.kind}{topics}{moved}.")
