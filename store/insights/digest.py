"""The digest: the main problems, alerts and news of a period, with which every report and overview begins."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np

from store.db.fields import Field
from store.db.filters import moment
from store.errors import EmptyError, UsageError
from store.insights import alerts
from store.insights.alerts import as_alerts, find_spikes
from store.insights.algorithms import HISTORY
from store.insights.measures import means
from store.insights.quotes import Quotes
from store.insights.results import Digest, Problem
from store.insights.timeline import DAY, Timeline, as_numpy
from store.insights.trends import topic_trends
from store.topics.queries import topics_with_sizes
from store.topics.storage import read_records
from store.topics.texts import rating_key

_PROBLEMS, _QUOTES, _ALERTS = 5, 2, 5


def digest(timeline: Timeline, quotes: Quotes | None) -> Digest:
    """With a first day in the filter, it is compared with the equally long period before.

    Without one it counts all documents, and its trends and alerts are those of the last weeks.
    """
    transaction, collection, chosen = timeline.transaction, timeline.collection, timeline.chosen
    shown = chosen.topic_ids(transaction, collection)
    is_chosen = (
        np.ones(len(timeline.times), bool)
        if shown is None
        else np.isin(timeline.topics.ids, [*shown])
    )
    if first := chosen.given.get("since"):
        is_chosen &= timeline.times >= as_numpy(moment("--since", first))
    if last := chosen.given.get("until"):
        is_chosen &= timeline.times < as_numpy(moment("--until", last))
    documents, times = int(is_chosen.sum()), timeline.times[is_chosen]
    days = times[times <= as_numpy(datetime.now(UTC))].astype("datetime64[D]")
    first_day, last_day = (days.min().item(), days.max().item()) if len(days) else (None, None)
    trending = spikes = earlier = previous_total = None
    previous: dict[int, int] = {}
    with suppress(EmptyError, UsageError):  # without dates, or with a period that has not begun
        if first:
            timeline.require_period()
            since = moment("--since", first)
            end_of_data = moment("--until", (timeline.last_day + DAY).item())
            until = min(moment("--until", last), end_of_data) if last else end_of_data
            timeline.chosen = chosen.narrowed(until=until)
            first_day, last_day = since.date(), (until - timedelta(microseconds=1)).date()
            start = as_numpy(since) - (as_numpy(until) - as_numpy(since))
            # A period that the data covers only in part would make everything seem to rise.
            if since < until and timeline.first_day <= start.astype("datetime64[D]"):
                earlier = chosen.narrowed(since=since - (until - since), until=since)
                counts = timeline.topics.counts(start, as_numpy(since)).tolist()
                previous = dict(zip(timeline.topics.names, counts, strict=True))
                previous_total = (
                    timeline.count(start, as_numpy(since))
                    if shown is None
                    else sum(previous.get(id_, 0) for id_ in shown)
                )
        spikes = find_spikes(timeline, last_day and last_day - timedelta(days=HISTORY - 1))
        trending = topic_trends(timeline, None) if timeline.topics.names else None

    key, ratings, mean, previous_mean = rating_key(transaction, collection), {}, None, None
    if key:
        rows, mean = means(transaction, collection, Field(key, True), chosen)
        ratings = {row["id"]: row["mean"] for row in rows}
        previous_mean = (
            means(transaction, collection, Field(key, True), earlier)[1] if earlier else None
        )
    directions = (
        {trend.topic_id: trend.direction for trend in (*trending.topics, *trending.falling)}
        if trending
        else {}
    )
    sizes = np.bincount(timeline.topics.ids[is_chosen]).tolist()
    topics = topics_with_sizes(transaction, collection, dict(enumerate(sizes)))
    problems = [topic for topic in topics if not (topic.is_general or topic.is_praise)]
    if trending:  # a change in texts without a subject is nothing to act on
        general = {
            id_
            for id_, record in read_records(transaction, collection).items()
            if record.is_general
        }
        rising, falling = (
            [trend for trend in trends if trend.topic_id not in general]
            for trends in (trending.topics, trending.falling)
        )
        trending = replace(trending, topics=rising, falling=falling)
    return Digest(
        first_day,
        last_day,
        documents,
        previous_total,
        key,
        mean,
        previous_mean,
        [
            Problem(
                topic.topic_id,
                topic.label,
                topic.size,
                topic.size / documents,
                previous.get(topic.topic_id),
                directions.get(topic.topic_id),
                ratings.get(topic.topic_id),
                quotes.best(chosen.narrowed(topic=topic.topic_id), _QUOTES) if quotes else [],
            )
            for topic in problems[:_PROBLEMS]
        ],
        {topic.label: topic.size for topic in problems[_PROBLEMS:]},
        sum(topic.size for topic in topics if topic.is_praise),
        sum(topic.size for topic in topics if topic.is_general and not topic.is_praise),
        None
        if spikes is None
        else as_alerts(transaction, collection, spikes[:_ALERTS], chosen, quotes),
        trending,
    )


def with_masked_names(found: Digest, quotes: Quotes) -> Digest:
    """A name that a person gave to a topic or a tag may hold personal details too."""
    trending = found.trending
    return replace(
        found,
        problems=[
            replace(problem, topic=quotes.masked(problem.topic)) for problem in found.problems
        ],
        other_problems={quotes.masked(name): count for name, count in found.other_problems.items()},
        alerts=found.alerts and [alerts.with_masked_names(alert, quotes) for alert in found.alerts],
        trending=trending
        and replace(
            trending,
            topics=[replace(trend, topic=quotes.masked(trend.topic)) for trend in trending.topics],
            falling=[
                replace(trend, topic=quotes.masked(trend.topic)) for trend in trending.falling
            ],
        ),
    )
