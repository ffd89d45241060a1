"""Writes the digest as one screen of Markdown, to paste into a mail or a chat."""

import re
from pathlib import Path

from store.context import Context
from store.db.filters import Filter
from store.explore.outline import outline
from store.insights import wording
from store.insights.digest import digest, with_masked_names
from store.insights.quotes import Quotes
from store.insights.results import Digest
from store.insights.timeline import Timeline
from store.report.content import filters_in_words
from store.support.files import replacing
from store.support.terminal import inert
from store.text.masking import IDENTITY, NOTHING
from store.topics.queries import require_topics

# What would make a user's text a link, an image, HTML, code or emphasis.
_MARKUP = re.compile(r"[\\`*<>~|]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|&(?=#?\w+;)")


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", inert(" ".join(text.split())))


def write_markdown(
    context: Context, path: Path, chosen: Filter, *, mask: bool, texts: bool
) -> Path:
    offered = outline(context)
    with context.snapshot() as (transaction, collection):
        require_topics(transaction, collection)
        timeline = Timeline(transaction, collection, chosen)
        timeline.require_period()
        quotes = Quotes(context, transaction, collection, mask=mask)
        found = with_masked_names(digest(timeline, quotes if texts else None), quotes)
        name = quotes.masked("Your documents" if collection.name == "default" else collection.name)
        only = filters_in_words(
            chosen.without("since", "until"), offered, IDENTITY if mask else NOTHING
        )
        notes = [f"Only: {quotes.masked('; '.join(only))}."] if only else []
    if "cluster" in offered.out_of_date:
        context.progress.message(
            "Documents have changed since the topics were found. `store run` renews them."
        )
    for problem in found.problems:
        if problem.topic.endswith("…"):
            context.progress.message(
                f"No name fits topic {problem.topic_id}. Read it, and give it one with `store rename-topic`."
            )
    with replacing(path) as partial:
        partial.write_text(_render(name, notes, found), encoding="utf-8")
    return path.resolve()


def _render(name: str, notes: list[str], found: Digest) -> str:
    title = ", ".join(filter(None, (name, wording.period(found))))
    lines = [f"# {_text(title)}", "", _text(" ".join([wording.headline(found), *notes]))]
    lines += ["", "## Alerts", ""] if found.alerts else []
    for alert in found.alerts or ():
        lines.append(f"- {_text(wording.alert_line(alert))}")
        lines += [f"  - “{_text(quote)}”" for quote in alert.examples[:2]]
    if found.problems:
        lines += ["", "## Main problems", ""]
    for number, problem in enumerate(found.problems, 1):
        lines.append(
            f"{number}. **{_text(problem.topic)}**: {_text(wording.figures(problem, found))}"
        )
        lines += [f"   - “{_text(quote)}”" for quote in problem.quotes]
    if rest := wording.remainder(found):
        lines += ["", _text(rest)]
    if news := wording.news(found):
        lines += ["", "## What is new", "", *(f"- {_text(line)}" for line in news)]
    if found.first_day and not found.alerts:
        lines += ["", wording.no_alerts(found)]
    return "\n".join([*lines, ""])
