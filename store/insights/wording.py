"""The sentences of the digest and of alerts, which the terminal, the pages, Markdown and the webhook share."""

from collections.abc import Iterable

from store.insights.results import Alert, Digest, Problem
from store.support.wording import counted, day, percent

_VERDICTS = {
    None: "no clear change",
    "new": "new",
    "rising": "a clearly larger share",
    "falling": "a clearly smaller share",
}
_NEWS_LISTED, _NEXT_LISTED = 3, 5


def period(digest: Digest) -> str:
    if not (digest.first_day and digest.last_day):
        return ""
    return " to ".join(dict.fromkeys(map(day, (digest.first_day, digest.last_day))))


def _days_before(digest: Digest) -> str:
    assert digest.first_day and digest.last_day
    days = (digest.last_day - digest.first_day).days + 1
    return {1: "the day before", 7: "the week before"}.get(days, f"the {days} days before")


def headline(digest: Digest) -> str:
    sentence = counted(digest.documents, "document")
    if digest.previous_documents is not None:
        sentence += f", against {digest.previous_documents:,} in {_days_before(digest)}"
    if digest.mean_rating is not None:
        sentence += f". The mean {digest.rating} is {digest.mean_rating:.2f}"
        if digest.previous_mean_rating is not None:
            sentence += f", and was {digest.previous_mean_rating:.2f}"
    return f"{sentence}."


def figures(problem: Problem, digest: Digest) -> str:
    """A change is only called one where it is clear, since small counts swing by chance."""
    parts = [f"{problem.documents:,} ({percent(problem.share)})"]
    if problem.previous_documents is not None:
        # The verdict is on the share, which can fall while the count stays.
        share = percent(problem.previous_documents / (digest.previous_documents or 1))
        parts.append(
            f"{problem.previous_documents:,} ({share}) before: {_VERDICTS[problem.direction]}"
        )
    elif problem.direction and digest.trending:
        parts.append(f"{problem.direction} since {day(digest.trending.since)}")
    if problem.mean_rating is not None:
        parts.append(f"mean {digest.rating} {problem.mean_rating:.1f}")
    return "; ".join(parts)


def _with_counts(counts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"“{name}” ({count:,})" for name, count in counts)


def remainder(digest: Digest) -> str:
    others = list(digest.other_problems.items())
    counts = {
        "are in smaller topics": sum(count for _, count in others[_NEXT_LISTED:]),
        "are praise": digest.praise,
        "name no subject": digest.general,
    }
    listed = sum(digest.other_problems.values()) + sum(
        problem.documents for problem in digest.problems
    )
    counts["fit no topic"] = digest.documents - listed - digest.praise - digest.general
    rest = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    sentences = [
        others and f"Next come {_with_counts(others[:_NEXT_LISTED])}.",
        rest and f"Of the rest, {rest}.",
        "Each document counts once, under its main subject.",
    ]
    return " ".join(sentence for sentence in sentences if sentence) if digest.problems else ""


def alert_line(alert: Alert) -> str:
    usual = f"about {alert.usual:,.0f}" if alert.usual >= 1 else "fewer than one"
    name = (
        f"Tag “{alert.name}”" if alert.tag else f"“{alert.name}”" if alert.topic_id else alert.name
    )
    problems = (
        f" Its largest problems: {_with_counts(alert.problems.items())}." if alert.problems else ""
    )
    return f"{name}: {alert.documents:,} on {day(alert.day)}, where {usual} is usual.{problems}"


def no_alerts(digest: Digest) -> str:
    if digest.alerts is None:
        return "Alerts need documents from at least four days."
    return "No topic had a day far above its usual."


def news(digest: Digest) -> list[str]:
    trending = digest.trending
    if not trending:
        return []
    if not trending.is_comparable:
        return ["Too little to compare with the period before."]
    since = (
        ""
        if digest.previous_documents is not None
        else f" in the {trending.days} days from {day(trending.since)}"
    )
    return [
        f"“{trend.topic}” is {trend.direction}: {trend.count:,} ({percent(trend.share)}){since}, "
        f"against {trend.previous_count:,} ({percent(trend.previous_share)}) before."
        for trend in trending.topics[:_NEWS_LISTED]
    ] or [f"No topic is new or clearly rising{since}."]
