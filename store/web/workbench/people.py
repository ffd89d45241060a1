"""Who is using a browser, and which questions each of them has open. There are no accounts."""

import re
import secrets
import threading
import time
from collections.abc import Hashable, Iterable
from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import Response

from store.web.access import COOKIE_SECONDS

_COOKIE = "store_name"
_MAX_LENGTH = 60
_RESERVED_FOR = 300  # seconds


def tidy(name: str) -> str:
    return " ".join("".join(filter(str.isprintable, name)).split())[:_MAX_LENGTH]


def name_of(request: Request) -> str:
    """The name that the browser gave, or else one for a guest."""
    return (
        tidy(unquote(request.cookies.get(_COOKIE, ""))) or f"Guest {1000 + secrets.randbelow(9000)}"
    )


def is_guest(name: str) -> bool:
    return bool(re.fullmatch(r"Guest \d+", name))


def remember(response: Response, name: str) -> None:
    response.set_cookie(_COOKIE, quote(name), max_age=COOKIE_SECONDS, httponly=True, samesite="lax")


class Reservations:
    """Keeps two reviewers from being asked the same thing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # By the list of questions and the person: the question, and when it was shown.
        self._open: dict[tuple[Hashable, str], tuple[Hashable, float]] = {}

    def pick(self, subject: Hashable, person: str, questions: Iterable[Hashable]) -> int | None:
        """Reserves the first question that nobody else has open, and returns its position."""
        with self._lock:
            now = time.monotonic()
            self._open = {
                key: held for key, held in self._open.items() if now - held[1] < _RESERVED_FOR
            }
            taken = {
                held[0]
                for key, held in self._open.items()
                if key[0] == subject and key[1] != person
            }
            for position, question in enumerate(questions):
                if question not in taken:
                    self._open[subject, person] = question, now
                    return position
        return None
