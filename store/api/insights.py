"""Questions about topics and tags: trends, alerts, measures and the digest."""

from collections.abc import Sequence
from typing import Unpack

from store.api.base import Base
from store.errors import require_positive
from store.insights.results import (
    Alert,
    Difference,
    Digest,
    Measure,
    TagBreakdown,
    TagMeasure,
    TagTrend,
)
from store.options import Filters
from store.topics.results import Trend, Trending


class InsightMethods(Base):
    def digest(self, *, mask: bool = False, **filters: Unpack[Filters]) -> Digest:
        """The main problems with their quotes, the alerts and what is new. `since` compares with the period before."""
        from store.db.filters import Filter
        from store.insights.digest import digest, with_masked_names
        from store.insights.quotes import Quotes
        from store.insights.timeline import Timeline

        with self._context.snapshot() as (transaction, collection):
            quotes = Quotes(self._context, transaction, collection, mask=mask)
            return with_masked_names(
                digest(Timeline(transaction, collection, Filter(filters)), quotes), quotes
            )

    def quotes(self, k: int = 3, *, mask: bool = False, **filters: Unpack[Filters]) -> list[str]:
        """The best quotes of a `topic` or a `tag`, or of whatever else the filters choose."""
        from store.db.filters import Filter
        from store.insights.quotes import Quotes

        require_positive("-k", k)
        with self._context.snapshot() as (transaction, collection):
            return Quotes(self._context, transaction, collection, mask=mask).best(
                Filter(filters), k
            )

    def excerpts(self, ids: Sequence[str], *, mask: bool = False) -> dict[str, str]:
        """The opening of each of these documents, as a report would quote it."""
        from store.insights.quotes import Quotes

        with self._context.reading() as (transaction, collection):
            return Quotes(self._context, transaction, collection, mask=mask).of(ids)

    def masked(self, texts: Sequence[str]) -> list[str]:
        """The texts without personal details, or the names that the collection's documents give away."""
        from store.insights.quotes import Quotes

        with self._context.reading() as (transaction, collection):
            return list(
                map(Quotes(self._context, transaction, collection, mask=True).masked, texts)
            )

    def alerts(self, **filters: Unpack[Filters]) -> list[Alert]:
        """The days on which a topic, a tag or the whole collection was far above its usual, the newest first.

        It judges the last 91 days of the data, or those from `since`, each by the days before it.
        """
        from store.db.filters import Filter
        from store.insights.alerts import as_alerts, find_spikes
        from store.insights.quotes import Quotes
        from store.insights.timeline import Timeline

        chosen = Filter(filters)
        with self._context.snapshot() as (transaction, collection):
            timeline = Timeline(transaction, collection, chosen)
            timeline.require_period()
            spikes = find_spikes(timeline) or []
            return as_alerts(
                transaction,
                collection,
                spikes,
                chosen,
                Quotes(self._context, transaction, collection, mask=False),
            )

    def trending(self, days: int | None = None, **filters: Unpack[Filters]) -> Trending[Trend]:
        """The topics that are new, rising or falling in the last `days`, against as many days before.

        Without `days`, the data's span decides. `since` and `until` choose another period to look at.
        """
        from store.db.filters import Filter
        from store.insights.timeline import Timeline
        from store.insights.trends import topic_trends
        from store.topics.queries import require_topics

        require_positive("--window", days)
        with self._context.snapshot() as (transaction, collection):
            require_topics(transaction, collection)
            return topic_trends(Timeline(transaction, collection, Filter(filters)), days)

    def tag_trending(
        self, days: int | None = None, **filters: Unpack[Filters]
    ) -> Trending[TagTrend]:
        """As `trending`, for tags."""
        from store.db.filters import Filter
        from store.insights.timeline import Timeline
        from store.insights.trends import tag_trends

        require_positive("--window", days)
        with self._context.snapshot() as (transaction, collection):
            return tag_trends(
                Timeline(transaction, collection, Filter(filters), within_topics=True), days
            )

    def measure(self, key: str, **filters: Unpack[Filters]) -> list[Measure]:
        """Each topic's mean of a numeric field, ranked by how much the overall mean would change without it."""
        from store.db.filters import Filter
        from store.insights.measures import topic_measures
        from store.topics.queries import require_topics

        with self._context.reading() as (transaction, collection):
            require_topics(transaction, collection)
            return topic_measures(transaction, collection, key, Filter(filters))

    def tag_measure(self, key: str, **filters: Unpack[Filters]) -> list[TagMeasure]:
        """As `measure`, for tags."""
        from store.db.filters import Filter
        from store.insights.measures import tag_measures

        with self._context.reading() as (transaction, collection):
            return tag_measures(transaction, collection, key, Filter(filters))

    def tag_breakdown(self, key: str, **filters: Unpack[Filters]) -> list[TagBreakdown]:
        """As `breakdown`, for tags."""
        from store.db.filters import Filter
        from store.insights.measures import tag_breakdown

        with self._context.snapshot() as (transaction, collection):
            return tag_breakdown(transaction, collection, key, Filter(filters))

    def differences(
        self, key: str, first: str, second: str, **filters: Unpack[Filters]
    ) -> list[Difference]:
        """The topics whose share clearly differs between two values of a key, such as two versions."""
        from store.db.filters import Filter
        from store.insights.measures import differences
        from store.topics.queries import require_topics

        with self._context.reading() as (transaction, collection):
            require_topics(transaction, collection)
            return differences(
                transaction, collection, key, (str(first), str(second)), Filter(filters)
            )
