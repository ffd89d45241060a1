"""Reads a column of dates. Whether day or month comes first is decided for the whole column."""

import re
import unicodedata
import warnings
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from store.errors import StoreError

ORDERS = ("day-first", "month-first", "year-first")
_DAY_AND_MONTH = re.compile(
    r"(?:^|(?<=[ ,]))(?<!\d[-/.] )(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d)"
)
_YEAR_FIRST = re.compile(
    r"(\d{4}) ?[년年.] ?(\d{1,2}) ?[월月.] ?(\d{1,2}) ?[일日.]?(?: ?\(.\)| .요일)?"
)
_KOREAN_TIME = re.compile(r"(오전|오후) ?(\d{1,2})(?:시 ?|:)(\d{1,2})분?(:\d\d)?")
_OFFSET = re.compile(
    r"(:\d\d(?:\.\d+)?(?: ?[AP]M)?) ?(?:GMT|UTC)?([+-]\d\d?(?::?\d\d)?)(?: [A-Z]{2,5}| ?\([^()]+\)|\[[\w/+-]+\])?"
)
_ZONE_NAME = re.compile(r"[ \[]([A-Z][a-z]+/[\w/-]+)\]?$")
_COMMENT = re.compile(r" \([^()]+\)$")
_APACHE_TIME = re.compile(r"(?<=/\d{4}):(?=\d\d:)")
_DOTTED_TIME = re.compile(r"(?<=\d\d )(\d\d?)\.(\d\d)(?:\.(\d\d))?(?=$| ?[AP]M$)")
_COMPACT = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d((?:[0-5]\d){0,2})")
_HINDI_MONTHS = "जनवरी फ़?रवरी मार्च अप्रैल मई जून जुलाई अगस्त सित(?:ं|म्)बर अक्टूबर नव(?:ं|म्)बर दिस(?:ं|म्)बर"
_MONTHS = dict(
    zip(
        _HINDI_MONTHS.split(),
        "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(),
        strict=True,
    )
)
_ZONE_HOURS = {"IST": 5.5, "KST": 9, "JST": 9, "CET": 1, "CEST": 2, "BST": 1, "EST": -5, "EDT": -4}
# CST is left out: it is as often China's time as America's.
_ZONE_HOURS |= {"CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EXCEL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


class DateColumn:
    """Parses a column's dates. Call `observe` with each value, then `decide`, and then `parse`."""

    def __init__(self, description: str, date_format: str | None, zone: str | None = None) -> None:
        self._zone = _zone(zone) or UTC
        self._description, self._format = description, date_format
        self._examples: dict[str, str] = {}
        # The first and last parts of dates such as 24.03.15, where either could be the year.
        self._outer_parts: set[tuple[int, int]] = set()

    def observe(self, line: int, value: str) -> None:
        """Records what a value shows about the order of day, month and year."""
        parts = _DAY_AND_MONTH.search(value)
        if not parts or self._format:
            return
        first, second = int(parts[1]), int(parts[3])
        if len(parts[1]) == len(parts[4]) == 2 and second <= 12 and int(parts[4]) <= 31:
            self._outer_parts.add((first, int(parts[4])))
            self._examples.setdefault("short", f"'{value}' on line {line}")
        if min(first, second) > 12 or max(first, second) > 31 or not first or not second:
            return
        if first > 12 or second > 12:
            kind = "day first" if first > 12 else "month first"
        else:
            # No country writes the month first with dots.
            kind = "either" if first != second and parts[2] != "." else "harmless"
        self._examples.setdefault(kind, f"'{value}' on line {line}")

    def decide(self) -> None:
        """Raises StoreError if the observed values leave the order ambiguous, or contradict each other."""
        orders = [
            self._examples[kind] for kind in ("day first", "month first") if kind in self._examples
        ]
        first_part_range, last_part_range = (
            max(part) - min(part) for part in zip(*self._outer_parts or [(0, 0)], strict=True)
        )
        if last_part_range > max(first_part_range, 3):  # days vary more than years do
            problem = f"may have the year first ({self._examples['short']})"
        elif len(orders) == 2:
            problem = f"mixes day-first and month-first dates ({' and '.join(orders)})"
        elif not orders and "either" in self._examples:
            problem = f"could be day first or month first ({self._examples['either']})"
        else:
            return
        raise StoreError(
            f"{self._description} {problem}.",
            f"Say which with --date-format: {', '.join(ORDERS)}, or a pattern such as '%d/%m/%Y'. "
            "--date '' leaves the documents undated.",
        )

    @property
    def settled_format(self) -> str | None:
        """The format that was given, or the order that the values have shown."""
        shown = (
            kind.replace(" ", "-")
            for kind in ("day first", "month first")
            if kind in self._examples
        )
        return self._format or next(shown, None)

    def parse(self, value: str) -> datetime | None:
        """Returns a date in UTC, or None if it is unreadable.

        A date without a zone is in the column's zone, which is UTC unless the file states another.
        """
        order = self._format or ("month-first" if "month first" in self._examples else "day-first")
        try:
            if self._format and "%" in self._format:
                parsed = datetime.strptime(value, self._format)
            else:
                parsed = _parse(value, order)
            return parsed.replace(tzinfo=parsed.tzinfo or self._zone).astimezone(UTC)
        except ValueError, OverflowError, ArithmeticError, Warning, re.error:
            return None


@lru_cache(maxsize=4096)
def _parse(value: str, order: str) -> datetime:
    if len(value) > 100:
        raise ValueError(value)
    if re.fullmatch(r"\d{5}(\.\d+)?", value):
        return _EXCEL_EPOCH + timedelta(seconds=round(float(value) * 86_400))
    if compact := _COMPACT.fullmatch(value):
        if not compact[1]:
            raise ValueError("it could be an hour or a Unix time")
        return datetime.strptime(value.ljust(14, "0"), "%Y%m%d%H%M%S")
    if stamp := re.fullmatch(r"(\d{9,10})(\d{3}|\d{6}|\d{9})?(?:\.(\d+))?", value):
        return _EPOCH + timedelta(seconds=int(stamp[1]) + float(f"0.{stamp[2] or stamp[3] or 0}"))
    # An offset is exact, so a zone's name beside it is dropped. dateutil would read GMT+9 as -9.
    value = _COMMENT.sub("", _OFFSET.sub(r"\1\2", _APACHE_TIME.sub(" ", value)))
    value = _DOTTED_TIME.sub(lambda time: f"{time[1]}:{time[2]}:{time[3] or '00'}", value)
    if (named := _ZONE_NAME.search(value)) and (zone := _zone(named[1])):
        parsed = _parse(value[: named.start()], order)
        return parsed.replace(tzinfo=parsed.tzinfo or zone)
    try:
        return datetime.fromisoformat(value)
    except ValueError:
        return _parse_spelled(value, order)


def _zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except KeyError, ValueError, OSError:
        return None


def _parse_spelled(value: str, order: str) -> datetime:
    from dateutil import parser

    value = _YEAR_FIRST.sub(r"\1-\2-\3 ", unicodedata.normalize("NFKC", value))
    value = _KOREAN_TIME.sub(
        lambda time: f"{time[2]}:{time[3]}{time[4] or ''} {'AM' if time[1] == '오전' else 'PM'}",
        value,
    )
    for hindi, english in _MONTHS.items():
        value = re.sub(hindi, english, value)
    is_numeric = bool(_DAY_AND_MONTH.search(value))
    first = {f"{part}first": is_numeric and order == f"{part}-first" for part in ("day", "year")}
    zones = {name: int(hours * 3600) for name, hours in _ZONE_HOURS.items()}
    # So that an unknown zone fails, and is not taken for UTC.
    with warnings.catch_warnings(action="error"):
        parsed: datetime = parser.parse(value, default=datetime(4, 1, 1), tzinfos=zones, **first)
    if parsed.year < 1000:
        raise ValueError("no year")
    return parsed
