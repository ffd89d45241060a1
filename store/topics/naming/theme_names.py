"""Asks for the headings of themes, and stores them."""

from collections.abc import Mapping

from store.db import collections
from store.topics import storage
from store.topics.algorithms.name_checks import assign_names, ranked_theme_names
from store.topics.algorithms.record import ThemeRecord, TopicRecord
from store.topics.algorithms.themes import as_members, shown_by_theme
from store.topics.naming.session import Session
from store.topics.naming.topic_names import waiting_topics
from store.topics.revision import Stored


def waiting_themes(
    records: Mapping[int, TopicRecord], themes: Mapping[int, ThemeRecord], namer: str
) -> dict[int, list[TopicRecord]]:
    """The themes that need a heading, with their topics. A lone topic, and praise, are named without a model."""
    shown = shown_by_theme(
        [record for record in records.values() if record.is_live and not record.is_hidden]
    )
    return {
        theme: members
        for theme, members in shown.items()
        if len(members) > 1 and not all(record.section for record in members)
        if themes[theme].namer != namer and not themes[theme].is_named
    }


def name_themes(session: Session) -> bool:
    """Returns whether it named any. A theme is only asked about after all of its topics."""
    context = session.context
    with context.reading() as (transaction, seen):
        stored = Stored(context, transaction, seen)
        waiting = waiting_themes(
            stored.records, storage.read_themes(transaction, seen), session.name
        )
    unready = {
        stored.records[topic].theme_id for topic in waiting_topics(stored.records, session.name)
    }
    sizes = {topic: record.named_size or 0 for topic, record in stored.records.items()}
    members = {
        theme: as_members(waiting[theme], sizes) for theme in sorted(waiting.keys() - unready)
    }
    names = session.ask_each("Naming themes", members, session.namer.name_theme) if members else {}
    if not names:
        return False
    if not session.namer.is_trusted:
        names = ranked_theme_names(members, names, stored.embed)

    with context.database.write() as transaction:
        collection = collections.lock_unchanged(transaction, seen)
        themes = storage.read_themes(transaction, collection)
        still_waiting = waiting_themes(
            storage.read_records(transaction, collection), themes, session.name
        )
        choices = {
            theme: [*(proposal.name for proposal in offered), themes[theme].label]
            for theme, offered in names.items()
            if still_waiting.get(theme) == waiting[theme]
        }
        labels = assign_names(
            choices, [themes[theme].label for theme in themes.keys() - choices.keys()]
        )
        renamed = [
            ThemeRecord(theme, labels.get(theme, f"Theme {theme}"), namer=session.name)
            for theme in choices
        ]
        storage.save_themes(transaction, collection, renamed)
    return bool(renamed)
