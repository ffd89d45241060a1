"""Puts one run's questions to a namer, within the run's time."""

import re
import time
from collections.abc import Callable, Mapping

from store.context import Context
from store.errors import StoreError
from store.support.http import RequestFailed
from store.topics import namers
from store.topics.algorithms.name_checks import is_fit
from store.topics.algorithms.namer import Proposal

_SECONDS = 60  # after which a run leaves the remaining names to later runs
_REFUSALS = (400, 403, 422, 451)  # the statuses with which a server may turn down just one request
_MAX_REFUSALS = 3  # in a row, after which the fault is unlikely to be in the texts
_CONTENT_FILTER = re.compile(r"content.?(?:filter|policy|management)|moderation|safety", re.I)


class Session:
    def __init__(self, context: Context, name: str) -> None:
        self.context, self.name = context, name
        self.namer = namers.load(name, context.progress)
        # The last failure, if any.
        self.problem: StoreError | None = None
        # Questions that got no usable answer, and are not asked again.
        self.unanswered = 0
        self._started = time.monotonic()
        self._refusals = 0

    @property
    def has_given_up(self) -> bool:
        return self._refusals >= _MAX_REFUSALS

    def ask_each[T](
        self,
        task: str,
        questions: Mapping[int, T],
        ask: Callable[[T], list[Proposal]],
        share_of_time: float = 1,
    ) -> dict[int, list[Proposal]]:
        """Asks in the given order, until that share of the run's time has passed or the namer fails."""
        answers = {}
        with self.context.progress.task(task, len(questions)) as advance:
            for key, question in questions.items():
                if time.monotonic() - self._started > share_of_time * _SECONDS or self.has_given_up:
                    break
                try:
                    answers[key], self._refusals = list(filter(is_fit, ask(question))), 0
                except RequestFailed as error:
                    if error.status in _REFUSALS and _CONTENT_FILTER.search(error.answer):
                        answers[key] = []  # asking again would not help
                    else:
                        self.problem = error
                        self._refusals += 1 if error.status in _REFUSALS else _MAX_REFUSALS
                advance(1)
        self.unanswered += sum(not names for names in answers.values())
        return answers
