"""The Jinja environment, with the filters that word numbers and dates for a reader."""

import re
from datetime import date, timedelta
from itertools import groupby
from operator import attrgetter

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from store.explore.results import Comparison, Overview, Period
from store.support.wording import counted
from store.text.difference import highlight
from store.topics.results import Topic, by_theme

COLOURS = 20  # classes c0 to c19 in style.css
_COMPARED = 3000  # characters; aligning whole long texts is slow
_STEADYING = 50  # documents
_CLEAR = 2.5  # standard deviations, before a share counts as different


def environment(package: str) -> Environment:
    """With the shared templates, and those of `package`."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("store.pages")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    templates.filters |= {
        "number": "{:,}".format,
        "counted": counted,
        "percent": percent,
        "day": day,
        "period": period,
        "colour": colour,
        "by_theme": by_theme,
        "by_section": lambda themes: [
            list(run) for _, run in groupby(themes, attrgetter("section"))
        ],
        "standing": standing,
        "against": against,
        "shares_over_time": shares_over_time,
        "around": around,
        "with_words": with_words,
    }
    templates.globals["one_day"] = timedelta(days=1)
    return templates


def percent(share: float) -> str:
    return (
        "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"
    )


def day(when: date) -> str:
    return f"{when.day} {when:%b} {when.year}"


def period(own: Period, unit: str) -> str:
    start = own.since
    return {
        "day": day(start),
        "week": f"Week of {day(start)}",
        "month": f"{start:%b} {start.year}",
        "quarter": f"Q{(start.month + 2) // 3} {start.year}",
        "year": str(start.year),
    }[unit]


def colour(theme_id: int | None) -> str:
    """A theme has the same colour on every page."""
    return f"c{(theme_id - 1) % COLOURS}" if theme_id else "grey"


def standing(comparison: Comparison, topic_id: int, column: int) -> str:
    """Whether a value has clearly "more" or "less" of a topic than the others, or "much-more"."""
    counts = comparison.counts[topic_id]
    expected = sum(counts) * comparison.totals[column] / sum(comparison.totals)
    if abs(counts[column] - expected) <= _CLEAR * expected**0.5:
        return ""
    lift = counts[column] / expected
    if lift > 1.2 and counts[column] >= 5:
        return "much-more" if lift >= 2 else "more"
    return "less" if lift < 0.8 else ""


def shares_over_time(overview: Overview, topic: Topic) -> list[float]:
    """A period with few documents is drawn towards the topic's usual share, so that chance makes no spike."""
    usual = overview.share(topic)
    return [
        (count + _STEADYING * usual) / (own.documents + _STEADYING)
        for count, own in zip(overview.timelines[topic.topic_id], overview.periods, strict=True)
    ]


def against(text: str, other: str, most: int | None) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether the other lacks it. Where most of it differs, marks would not help."""
    pieces = highlight(text[:_COMPARED], other[:_COMPARED], most)
    differing, length = (
        sum(len(piece) for piece, differs in pieces if differs),
        sum(len(piece) for piece, _ in pieces),
    )
    return [(piece, differs and differing <= 20 + length / 2) for piece, differs in pieces]


def with_words(text: str, query: str) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it starts with a word of the query. Short Latin words are too common."""
    words = [word for word in query.split()[:30] if len(word) > (3 if word.isascii() else 1)]
    if not words:
        return [(text, False)]
    pieces = re.split(f"(?<![A-Za-z])({'|'.join(map(re.escape, words))})", text, flags=re.I)
    return [(piece, bool(at % 2)) for at, piece in enumerate(pieces)]


def around(text: str, query: str, most: int) -> str:
    """At most so many characters, with the first word of the query that the text has."""
    before, *rest = with_words(text, query)
    start = (
        max(0, min(len(before[0]) - most // 3, len(text) - most))
        if rest and len(before[0]) > most - 40
        else 0
    )
    return "…" * bool(start) + text[start : start + most] + "…" * (start + most < len(text))
