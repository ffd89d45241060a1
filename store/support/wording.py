"""Wording that the terminal and the pages share."""

from datetime import date


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    return (
        "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"
    )


def day(when: date) -> str:
    return f"{when.day} {when:%b} {when.year}"
