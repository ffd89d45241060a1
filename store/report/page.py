"""Writes the report: one HTML file that needs nothing else."""

import base64
import hashlib
from dataclasses import dataclass
from datetime import UTC, date, datetime
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlencode

from markupsafe import Markup

from store.context import Context
from store.db.filters import Filter
from store.explore.results import Comparison
from store.pages.rendering import colour, environment
from store.report.content import Content, Extent, gather
from store.report.texts import LONGEST_TEXT
from store.support.files import replacing


@dataclass(frozen=True)
class _Links:
    """Addresses within the page. `report.js` reads those that start with #texts.

    An address is empty if the page does not hold what it would lead to.
    """

    content: Content
    extent: Extent

    def _texts(self, **chosen: object) -> str:
        query = urlencode({name: value for name, value in chosen.items() if value is not None})
        return f"#texts?{query}" if self.extent == "all" else ""

    def documents(
        self, topic: int | None = None, since: date | None = None, until: date | None = None
    ) -> str:
        return self._texts(topic=topic, since=since, until=until)

    def topic(self, topic_id: int) -> str:
        if topic_id in self.content.quotes:
            return f"#topic-{topic_id}"
        return self._texts(topic=topic_id)

    def value(self, comparison: Comparison, column: int, topic: int | None = None) -> str:
        return self._texts(
            field=self.content.overview.comparisons.index(comparison), value=column, topic=topic
        )

    def document(self, number: str | int) -> str:
        return self._texts(document=number)

    def group(self, number: str) -> str:
        return self._texts(group=self.content.held[abs(int(number))].group)

    def topics(self) -> str:
        return "#topics"

    def duplicates(self) -> str:
        return "#duplicates"

    def trends(self) -> str:
        return "#trends"


def write_report(
    context: Context, path: Path, chosen: Filter, *, mask: bool, extent: Extent
) -> Path:
    with replacing(path) as partial:
        content = gather(context, chosen, mask=mask, extent=extent)
        partial.write_text(_render(content, is_masked=mask, extent=extent), encoding="utf-8")
    return path.resolve()


def _render(content: Content, *, is_masked: bool, extent: Extent) -> str:
    shared, links = files("store.pages") / "static", _Links(content, extent)
    style, *scripts = (
        file.read_text(encoding="utf-8")
        for file in (
            shared / "style.css",
            shared / "map.js",
            files("store.report") / "templates" / "report.js",
        )
    )
    script = "\n".join(scripts)
    held, counts = content.held, content.overview
    return (
        environment("store.report")
        .get_template("report.html")
        .render(
            **vars(content),
            to=links,
            is_masked=is_masked,
            extent=extent,
            longest_text=LONGEST_TEXT,
            written=datetime.now(UTC),
            style=Markup(style),
            script=Markup(script),
            # The page's policy allows only this style and this script, and no request.
            hash_of=lambda text: base64.b64encode(hashlib.sha256(text.encode()).digest()).decode(),
            data={
                "documents": [
                    [doc.id, doc.text, doc.day, doc.topic, doc.group, doc.values, doc.seq]
                    for doc in held
                ],
                "total": counts.documents,
                "isSample": len(held) < counts.documents,
                "hasAllTexts": extent == "all",
                "dots": content.dots,
                "fields": [
                    {"name": comparison.field.name, "values": comparison.values}
                    for comparison in counts.comparisons
                ],
                "topics": [
                    {
                        "id": topic.topic_id,
                        "label": topic.label,
                        "description": topic.description,
                        "size": topic.size,
                        "colour": colour(topic.theme_id),
                        "href": links.topic(topic.topic_id),
                    }
                    for topic in counts.topics
                ],
            },
        )
    )
