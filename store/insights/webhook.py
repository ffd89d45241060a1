"""Posts each new alert once to STORE_WEBHOOK_URL, with personal details masked."""

import html
import os
from datetime import timedelta

from sqlalchemy import func, select

from store.context import Context
from store.db import tables
from store.db.filters import Filter
from store.insights.alerts import WHOLE_COLLECTION, Spike, as_alerts, with_masked_names
from store.insights.quotes import Quotes
from store.insights.results import Alert
from store.insights.wording import alert_line
from store.support.http import post_json

_WAITS_FOR = timedelta(days=3)  # a long weekend; after that an alert is no news
_ROW = tables.alerts.c


def post_alerts(context: Context) -> int:
    """Returns how many alerts could not be posted. The next call tries those again."""
    url = os.environ.get("STORE_WEBHOOK_URL", "").strip()
    if not url or not _waiting(context):
        return 0
    # The lease keeps two commands from posting the same alert.
    with context.exclusive(context.current(), "webhook"):
        spikes = _waiting(context)
        with context.snapshot() as (transaction, collection):
            quotes = Quotes(context, transaction, collection, mask=True)
            alerts = [
                with_masked_names(alert, quotes)
                for alert in as_alerts(transaction, collection, spikes, Filter(), quotes)
            ]
        for done, (spike, alert) in enumerate(zip(spikes, alerts, strict=True)):
            if problem := post_json(url, _message(collection.name, alert)):
                # The address is a secret, so it is not repeated.
                context.progress.message(
                    f"The webhook {problem}. The next run posts the alert again."
                )
                return len(spikes) - done
            with context.database.write() as transaction:
                is_posted = (
                    (_ROW.day == spike.day)
                    & (_ROW.topic_id == spike.topic_id)
                    & (_ROW.tag_id == spike.tag_id)
                )
                transaction.execute(
                    tables.alerts.update()
                    .where(collection.owns(tables.alerts), is_posted)
                    .values(unposted_since=None)
                )
    return 0


def _waiting(context: Context) -> list[Spike]:
    topic, tag = tables.topics.c, tables.tags.c
    is_shown = (
        tables.same(tables.topics, tables.alerts, "topic_id") & topic.is_live & ~topic.is_hidden
    )
    name = func.coalesce(topic.label, tag.name, WHOLE_COLLECTION)
    with context.reading() as (transaction, collection):
        rows = transaction.rows(
            select(
                *_ROW["day", "topic_id", "tag_id"], name.label("name"), *_ROW["documents", "usual"]
            )
            .outerjoin_from(tables.alerts, tables.topics, is_shown)
            .outerjoin(tables.tags, tables.same(tables.tags, tables.alerts, "tag_id"))
            .where(
                collection.owns(tables.alerts),
                _ROW.is_current,
                _ROW.unposted_since > func.now() - _WAITS_FOR,
            )
            .where(
                func.coalesce(topic.topic_id, 0) == _ROW.topic_id,
                func.coalesce(tag.tag_id, 0) == _ROW.tag_id,
            )
            .order_by(_ROW.day, _ROW.documents.desc())
        )
    return [Spike(**row) for row in rows]


def _message(collection: str, alert: Alert) -> dict[str, object]:
    def plain(text: str) -> str:
        """In Slack, "<!channel>" would notify everyone, and "<address|words>" is a link."""
        return html.escape(" ".join(text.split()), quote=False)

    lines = [
        plain(f"{collection}: {alert_line(alert)}"),
        *(f"• {plain(example)}" for example in alert.examples),
    ]
    return {
        "text": "\n".join(lines),
        "mrkdwn": False,
        "collection": collection,
        "day": alert.day.isoformat(),
        "topic_id": alert.topic_id,
        "name": plain(alert.name),
        "documents": alert.documents,
        "usual": alert.usual,
    }
