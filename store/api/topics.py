"""Topics, trends and corrections."""

from typing import Unpack

from store.analysis.results import Correction
from store.api.base import Base
from store.options import (
    Filters,
)
from store.topics.results import Breakdown, Clustering, Topic, TopicDetail


class TopicMethods(Base):
    def cluster(
        self,
        topics: int | None = None,
        *,
        method: str = "auto",
        namer: str | None = None,
        fresh: bool = False,
        dry_run: bool = False,
    ) -> Clustering:
        """Finds topics, exactly `topics` of them if given, and keeps the ids of those that remain.

        `method` is "auto", "kmeans" or "hdbscan". `fresh` starts over rather than carrying on.
        `namer` names the topics from then on: "local", "local:NAME", "openai:MODEL", or "none" for key phrases.
        """
        from store.topics.algorithms.fit import Settings
        from store.topics.clustering import cluster

        settings = Settings(topics, method)
        return cluster(self._upgraded(dry_run), settings, namer=namer, fresh=fresh, dry_run=dry_run)

    def topics(
        self,
        **filters: Unpack[Filters],
    ) -> list[Topic]:
        """The topics that are shown, the largest first, but praise and general topics after the others.

        With filters, their sizes are those among the chosen documents.
        """
        from store.db.filters import Filter
        from store.topics.breakdown import topics_among
        from store.topics.queries import require_topics

        with self._context.reading() as (transaction, collection):
            require_topics(transaction, collection)
            return topics_among(transaction, collection, Filter(filters))

    def breakdown(
        self,
        key: str,
        **filters: Unpack[Filters],
    ) -> list[Breakdown]:
        """Each topic's documents by the values of a key, such as a product or a country."""
        from store.db.filters import Filter
        from store.topics.breakdown import breakdown
        from store.topics.queries import require_topics

        with self._context.reading() as (transaction, collection):
            require_topics(transaction, collection)
            return breakdown(transaction, collection, key, Filter(filters))

    def topic(self, topic_id: int) -> TopicDetail:
        """One topic with its examples and history. Raises `NotFound` if there is none."""
        from store.topics.queries import read_detail

        with self._context.reading() as (transaction, collection):
            return read_detail(transaction, collection, topic_id)

    def rename_topic(self, topic_id: int, name: str) -> None:
        """Gives a topic a name that later runs keep. A blank name brings back a built-in one."""
        from store.topics.corrections import rename

        rename(self._context, topic_id, name)

    def rename_theme(self, theme_id: int, name: str) -> None:
        """Gives a theme a name that later runs keep, with its topics. A blank name brings back a built-in one."""
        from store.topics.theme_corrections import rename

        rename(self._context, theme_id, name)

    def merge_topics(self, kept: int, *others: int) -> None:
        """Moves the documents of the `others` into `kept`, and retires their ids."""
        from store.topics.corrections import merge

        merge(self._context, kept, others)

    def hide_topic(self, topic_id: int, *, undo: bool = False) -> None:
        """Takes a topic out of the views, or with `undo` shows it again."""
        from store.topics.corrections import hide

        hide(self._context, topic_id, hidden=not undo)

    def split_topic(self, topic_id: int, into: int = 2, *, name_parts: bool = True) -> list[Topic]:
        """Divides a topic for good, and returns the parts. The largest keeps the id.

        Without `name_parts` they get key phrases at once, and the next run asks the namer.
        """
        from store.topics.corrections import split

        parts = split(self._context, topic_id, into, name_parts=name_parts).topic_ids
        return [topic for topic in self.topics() if topic.topic_id in parts]

    def move(self, *ids: str, to: int) -> int:
        """Puts documents and their copies in a topic for good. Returns how many those are."""
        from store.topics.corrections import move

        return move(self._context, list(map(str, ids)), to).documents

    def undo(self, run_id: int | None = None) -> Correction:
        """Takes back the last correction, answer or mark that is still in force, and returns it.

        `run_id` chooses another of `edits()`. That is refused while a later one builds on it.
        """
        from store.workflows.undo import undo

        return undo(self._context, run_id)
