"""Has the collection's language model name the topics and themes that it has not been asked about.

This happens after a run has been published with key phrases, so a model that fails or is slow
loses nothing. No transaction is open while it writes.
"""

from collections.abc import Container
from dataclasses import dataclass, field

from store.context import Context
from store.errors import StoreError
from store.support.wording import counted
from store.topics import namers, storage
from store.topics.naming.session import Session
from store.topics.naming.theme_names import name_themes, waiting_themes
from store.topics.naming.topic_names import propose_names, waiting_topics
from store.topics.naming.writing import store_names
from store.topics.results import Event


@dataclass
class Named:
    events: list[Event] = field(default_factory=list)
    has_changed: bool = False
    # Topics and themes that a later run will ask about.
    left: int = 0


def name_topics(
    context: Context,
    new: Container[int] = (),
    joinable: Container[int] = (),
    only: Container[int] | None = None,
) -> Named:
    """`new` topics get no event for their name, and `joinable` ones may be merged into another.

    With `only`, no other topic and no theme is named.
    """
    with context.reading() as (transaction, collection):
        namer = namers.remembered(transaction, collection) or namers.default(context.progress)
        may_write = transaction.may_write()
    result = Named()
    if namer == namers.NONE or not may_write or not any(_count_waiting(context, namer)):
        return result
    try:
        session = Session(context, namer)
        if proposed := propose_names(session, joinable, only):
            result.events, result.has_changed = store_names(session, proposed, new), True
        if only is None:
            result.has_changed |= name_themes(session)
        problem = session.problem
        if session.namer.is_trusted and session.unanswered:
            context.progress.message(
                f"{namer} gave no usable name for {session.unanswered:,} of the topics and themes, which keep theirs."
            )
    except StoreError as error:
        problem = error
    topics_left, themes_left = _count_waiting(context, namer)
    result.left = topics_left + themes_left
    if result.left and (problem or only is None):
        what = counted(topics_left, "topic") if topics_left else counted(themes_left, "theme")
        why = problem.cause if problem else "The next run names more."
        context.progress.message(f"The language model has not named {what} yet. {why}")
    return result


def _count_waiting(context: Context, namer: str) -> tuple[int, int]:
    """How many topics, and how many themes, this namer has not been asked about."""
    with context.reading() as (transaction, collection):
        records = storage.read_records(transaction, collection)
        themes = storage.read_themes(transaction, collection)
    return len(waiting_topics(records, namer)), len(waiting_themes(records, themes, namer))
