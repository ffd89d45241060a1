"""Alerts: judges each day by the days before it, and stores what it finds."""

from collections.abc import Set
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import NamedTuple

import numpy as np
from sqlalchemy import func
from sqlalchemy.dialects.postgresql import insert

from store.analysis.base import Analysis, Job, NoSettings, Outcome
from store.db import changes, tables
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.filters import Filter, moment
from store.db.stored_results import StoredResult
from store.db.transaction import Transaction
from store.errors import EmptyError
from store.insights.algorithms import HISTORY, can_judge, spikes
from store.insights.quotes import Quotes
from store.insights.results import Alert
from store.insights.timeline import DAY, Subjects, Timeline
from store.support.arrays import Array
from store.tags.analysis import TAGS
from store.topics.breakdown import topics_among
from store.topics.placement import KIND as TOPICS

WHOLE_COLLECTION = "All documents"  # as in the view `alerts`
_DAYS_JUDGED = 91  # unless --since says otherwise
_MAX_DAYS_JUDGED = 3660
_EXAMPLES = 3
_WITH_EXAMPLES = 50  # the newest alerts; each costs a query
_NEWS_FOR = 7  # days; an earlier alert that a load brings is stored, but not posted


class Spike(NamedTuple):
    day: date
    # 0 where it is not a topic's, or not a tag's.
    topic_id: int
    tag_id: int
    name: str
    documents: int
    usual: float


def find_spikes(timeline: Timeline, since: date | None = None) -> list[Spike] | None:
    """Returns the spikes within the filter's dates, the newest first, or None if no day there can be judged."""
    given = timeline.chosen.given
    end = timeline.last_day + DAY
    if until := given.get("until"):
        end = min(
            end, np.datetime64((moment("--until", until) - timedelta(microseconds=1)).date()) + DAY
        )
    if first := given.get("since"):
        since = moment("--since", first).date()
    start = (
        max(
            np.datetime64(since) if since else end - _DAYS_JUDGED * DAY,
            end - _MAX_DAYS_JUDGED * DAY,
        )
        - HISTORY * DAY
    )
    width = max(0, int((end - start).astype(int)))

    def per_day(ids: Array, times: Array, listed: list[int]) -> Array:
        days = (times.astype("datetime64[D]") - start).astype(np.int64)
        counts = np.zeros((1 + max([0, *listed]), width), np.int32)
        counted = (days >= 0) & (days < width) & (ids < len(counts))
        np.add.at(counts, (ids[counted], days[counted]), 1)
        return counts[listed]

    (totals,) = whole = per_day(np.zeros(len(timeline.times), np.int64), timeline.times, [0])
    if not any(can_judge(totals, day) for day in range(HISTORY, width)):
        return None
    topics, tags = timeline.topics, timeline.tags
    keys = [
        (
            0,
            0,
            "Matching documents"
            if timeline.chosen.across_topics.without("since", "until")
            else WHOLE_COLLECTION,
        ),
        *((id_, 0, name) for id_, name in topics.names.items()),
        *((0, id_, name) for id_, name in tags.names.items()),
    ]

    def table(by_topic: Subjects) -> Array:
        return np.vstack(
            [whole, *(per_day(one.ids, one.times, list(one.names)) for one in (by_topic, tags))]
        )

    counts, recounted = table(topics), cache(lambda: table(timeline.nearest_topics(start)))
    shown = timeline.chosen.topic_ids(timeline.transaction, timeline.collection)
    found = [
        Spike((start + day * DAY).item(), *keys[row], int(counts[row, day]), round(usual, 1))
        for row, day, usual in spikes(counts, totals, HISTORY, recounted)
        if shown is None or (keys[row][0] and keys[row][0] in shown)
    ]
    return sorted(found, key=lambda spike: (spike.day, spike.documents), reverse=True)


def as_alerts(
    transaction: Transaction,
    collection: Collection,
    found: list[Spike],
    chosen: Filter,
    quotes: Quotes | None,
) -> list[Alert]:
    alerts = []
    for number, spike in enumerate(found):
        topic_id, tag = spike.topic_id or None, spike.name if spike.tag_id else None
        among = chosen.narrowed(
            since=spike.day, until=spike.day + timedelta(days=1), topic=topic_id, tag=tag
        )
        is_detailed = number < _WITH_EXAMPLES
        examples = quotes.best(among, _EXAMPLES) if quotes and is_detailed else []
        topics = (
            topics_among(transaction, collection, among)
            if is_detailed and not (topic_id or tag)
            else []
        )
        problems = {
            topic.label: topic.size
            for topic in topics[:_EXAMPLES]
            if not (topic.is_general or topic.is_praise)
        }
        alerts.append(
            Alert(
                spike.day,
                topic_id,
                tag,
                spike.name,
                spike.documents,
                spike.usual,
                examples,
                problems,
            )
        )
    return alerts


def with_masked_names(alert: Alert, quotes: Quotes) -> Alert:
    """A name that a person gave to a topic or a tag may hold personal details too."""
    return replace(
        alert,
        name=quotes.masked(alert.name),
        tag=alert.tag and quotes.masked(alert.tag),
        problems={quotes.masked(name): count for name, count in alert.problems.items()},
    )


@dataclass(frozen=True)
class Judged:
    spikes: list[Spike]
    # The first day whose alerts are news, and so are posted.
    news_from: date


class Alerts(Analysis[NoSettings, Judged]):
    kind = command = "alerts"
    settings_type = NoSettings

    def depends_on(self, settings: NoSettings) -> Set[str]:
        return changes.CONTENT | {changes.DATE, changes.CORRECTED, TOPICS, TAGS.kind}

    def compute(self, job: Job[NoSettings]) -> Outcome[Judged]:
        yesterday = datetime.now(UTC).date() - timedelta(days=1)
        try:
            timeline = Timeline(job.snapshot, job.collection, Filter())
            last_day = timeline.last_day.item()
        except EmptyError:
            return Outcome(Judged([], yesterday), {"last_day": None})
        # What was in the past at the last run is no news, nor is anything old in a first load.
        seen = job.last and job.last.facts["last_day"]
        news_from = min(yesterday, date.fromisoformat(seen)) if seen else yesterday
        news_from = max(news_from, last_day - timedelta(days=_NEWS_FOR - 1))
        return Outcome(
            Judged(find_spikes(timeline) or [], news_from), {"last_day": last_day.isoformat()}
        )

    def publish(
        self, transaction: Transaction, collection: Collection, result: Judged, run_id: int
    ) -> None:
        table = tables.alerts
        transaction.execute(
            table.update()
            .where(collection.owns(table), table.c.is_current)
            .values(is_current=False)
        )
        for spike in result.spikes:
            figures = {"documents": spike.documents, "usual": spike.usual, "is_current": True}
            row = insert(table).values(
                collection_id=collection.id,
                day=spike.day,
                topic_id=spike.topic_id,
                tag_id=spike.tag_id,
                unposted_since=func.now() if spike.day >= result.news_from else None,
                **figures,
            )
            transaction.execute(row.on_conflict_do_update(table.primary_key, set_=figures))

    def follow(
        self,
        transaction: Transaction,
        collection: Collection,
        stored: StoredResult | None,
        changed: Changes,
    ) -> None:
        """An alert holds only counts, which the next run renews."""


ALERTS = Alerts()
