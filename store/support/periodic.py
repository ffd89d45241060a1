"""Repeats a job until it is stopped."""

import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import NoReturn

from store.errors import UsageError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def seconds(option: str, duration: str) -> float:
    parts = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])", duration.strip())
    if not parts or not float(parts[1]):
        raise UsageError(f"{option} takes a duration such as 30s, 15m, 1h or 7d, not '{duration}'.")
    return float(parts[1]) * _SECONDS[parts[2]]


def repeat(interval: float, one_round: Callable[[], str], log: Callable[[str], None]) -> NoReturn:
    """Runs `one_round` every `interval` seconds, and logs each outcome.

    A round that fails is tried again. Only a UsageError ends the loop, since trying again cannot fix it.
    """
    while True:
        started = time.monotonic()
        try:
            outcome = one_round()
        except UsageError:
            raise
        except Exception as error:
            outcome = f"failed: {' '.join(str(error).split()) or type(error).__name__}"
        log(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {outcome}")
        time.sleep(max(0, started + interval - time.monotonic()))


class Repeater:
    """Calls a function at intervals on a thread of its own. A failed call is tried again."""

    def __init__(self, interval: float, call: Callable[[], object]) -> None:
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._repeat, args=(interval, call), daemon=True)
        self._thread.start()

    def _repeat(self, interval: float, call: Callable[[], object]) -> None:
        while not self._stopped.wait(interval):
            with suppress(Exception):
                call()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()
