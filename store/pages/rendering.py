"""The Jinja environment, with the filters that word numbers and dates for a reader."""

import re
from datetime import timedelta
from itertools import groupby
from operator import attrgetter

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from store.explore.results import Comparison, Overview, Period
from store.insights import wording
from store.support.wording import counted, day, percent
from store.text.difference import highlight
from store.topics.results import Topic, by_theme

COLOURS = 20  # classes c0 to c19 in style.css
_MAX_COMPARED = 3000  # characters; aligning whole long texts is slow
_PRIOR_DOCUMENTS = 50  # the weight of a topic's overall share when a period's share is smoothed
_MIN_DEVIATIONS = 2.5  # standard deviations, before a share counts as different


def environment(package: str) -> Environment:
    """Returns an environment that loads the shared templates and those of `package`."""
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
    templates.globals |= {"one_day": timedelta(days=1), "wording": wording}
    return templates


def period(span: Period, unit: str) -> str:
    start = span.since
    return {
        "day": day(start),
        "week": f"Week of {day(start)}",
        "month": f"{start:%b} {start.year}",
        "quarter": f"Q{(start.month + 2) // 3} {start.year}",
        "year": str(start.year),
    }[unit]


def colour(theme_id: int | None) -> str:
    """Returns the CSS class for a theme's colour, which is the same on every page."""
    return f"c{(theme_id - 1) % COLOURS}" if theme_id else "grey"


def standing(comparison: Comparison, topic_id: int, column: int) -> str:
    """Returns "much-more", "more" or "less" if a value's share of a topic clearly differs from the
    overall share, and otherwise "".
    """
    counts = comparison.counts[topic_id]
    expected = sum(counts) * comparison.totals[column] / sum(comparison.totals)
    if abs(counts[column] - expected) <= _MIN_DEVIATIONS * expected**0.5:
        return ""
    lift = counts[column] / expected
    if lift > 1.2 and counts[column] >= 5:
        return "much-more" if lift >= 2 else "more"
    return "less" if lift < 0.8 else ""


def shares_over_time(overview: Overview, topic: Topic) -> list[float]:
    """Returns the topic's share in each period.

    Shares are smoothed towards the overall share, so that a period with few documents does not show
    a spike by chance.
    """
    usual = overview.share(topic)
    return [
        (count + _PRIOR_DOCUMENTS * usual) / (span.documents + _PRIOR_DOCUMENTS)
        for count, span in zip(overview.timelines[topic.topic_id], overview.periods, strict=True)
    ]


def against(text: str, other: str, limit: int | None) -> list[tuple[str, bool]]:
    """Splits the text into pieces, each with whether `other` lacks it.

    Nothing is marked if most of the text differs, since marks would not help then.
    """
    pieces = highlight(text[:_MAX_COMPARED], other[:_MAX_COMPARED], limit)
    differing, length = (
        sum(len(piece) for piece, differs in pieces if differs),
        sum(len(piece) for piece, _ in pieces),
    )
    return [(piece, differs and differing <= 20 + length / 2) for piece, differs in pieces]


def with_words(text: str, query: str) -> list[tuple[str, bool]]:
    """Splits the text into pieces, each with whether it is a match for a word of the query.

    Short ASCII words are ignored, because they are too common.
    """
    words = [word for word in query.split()[:30] if len(word) > (3 if word.isascii() else 1)]
    if not words:
        return [(text, False)]
    pieces = re.split(f"(?<![A-Za-z])({'|'.join(map(re.escape, words))})", text, flags=re.I)
    return [(piece, bool(index % 2)) for index, piece in enumerate(pieces)]


def around(text: str, query: str, limit: int) -> str:
    """Returns an excerpt of at most `limit` characters that includes the first match for the query."""
    before, *rest = with_words(text, query)
    start = (
        max(0, min(len(before[0]) - limit // 3, len(text) - limit))
        if rest and len(before[0]) > limit - 40
        else 0
    )
    prefix = "…" if start else ""
    suffix = "…" if start + limit < len(text) else ""
    return prefix + text[start : start + limit] + suffix
