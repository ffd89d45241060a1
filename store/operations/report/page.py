"""Writes the report: one HTML file that needs nothing else."""

import base64
import hashlib
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.resources import files
from itertools import cycle
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from store.context import Context
from store.operations.report.content import Content, gather
from store.results import by_theme
from store.support.files import replacing
from store.text.difference import highlight

_COLOURS = """#3b6fd4 #e8792b #2f9e6e #d0465a #8a5cc7 #17a2b8 #c9a100 #d65fae #7a9a1f #8c5a3c #24457f
#f09a8a #0e6b63 #9f2f7a #7fb2ec #b3541e #67c79b #5a3d99 #e3b965 #4d7288 #b79be0 #486b1c #8f1f2e
#58c7d6 #a58f78""".split()


def write_report(context: Context, path: Path) -> Path:
    with replacing(path) as partial, context.progress.task("Writing the report"):
        partial.write_text(_render(gather(context)), encoding="utf-8")
    return path.resolve()


def _render(content: Content) -> str:
    templates = Environment(
        loader=PackageLoader("store.operations.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {
        "ensure_ascii": False,
        "separators": (",", ":"),
        "default": str,
    }
    templates.filters |= {
        "number": "{:,}".format,
        "percent": "{:.1%}".format,
        "highlight": highlight,
    }
    themes = by_theme([detail.topic for detail in content.topics])
    colours = dict(zip((theme.theme_id for theme in themes), cycle(_COLOURS), strict=False))
    own = files("store.operations.report") / "templates"
    scripts = [
        script.read_text(encoding="utf-8")
        for script in (files("plotly") / "package_data" / "plotly.min.js", own / "report.js")
    ]
    return templates.get_template("report.html").render(
        **vars(content),
        themes=themes,
        colours=colours,
        written=datetime.now(UTC),
        style=Markup((own / "report.css").read_text(encoding="utf-8")),
        scripts=map(Markup, scripts),
        # The page's policy lets only these two run, and forbids every request.
        script_hashes=[
            base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
            for script in scripts
        ],
        data={
            "map": content.map and asdict(content.map),
            "timeline": content.timeline and asdict(content.timeline),
            "topics": [
                {
                    "id": d.topic.topic_id,
                    "label": d.topic.label,
                    "theme": d.topic.theme_id,
                    "colour": colours[d.topic.theme_id],
                }
                for d in content.topics
            ],
        },
    )
