"""The kinds of personal detail, and what stands in for each."""

import re
from enum import Enum, auto
from typing import NamedTuple


class Kind(Enum):
    """A kind of personal detail. If two details cover the same text, the kind that is listed first is shown."""

    EMAIL = auto()
    CARD = auto()
    BANK_ACCOUNT = auto()
    NATIONAL_ID = auto()
    PHONE = auto()
    LINK = auto()
    HANDLE = auto()
    NAME = auto()
    ADDRESS = auto()
    # These three often hit something harmless, such as an order number or "dear team".
    CODE = auto()
    NUMBER = auto()
    POSSIBLE_NAME = auto()

    @property
    def placeholder(self) -> str:
        return f"[{self.name.removeprefix('POSSIBLE_').replace('_', ' ').lower()}]"


class Detail(NamedTuple):
    start: int
    end: int
    kind: Kind


PLACEHOLDER = re.compile("|".join(re.escape(kind.placeholder) for kind in Kind))
