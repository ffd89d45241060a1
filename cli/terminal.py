"""Writes to the terminal. Markup and escape sequences in users' text are never interpreted."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from rich.console import Console
from rich.text import Text

from store.progress import Advance, Progress
from store.support.terminal import inert

_WIDTH_WHEN_PIPED = 120


def one_line(text: str) -> str:
    return inert(re.sub(r"[ \t\r\n\u2028\u2029]+", " ", text))


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def console(*, stderr: bool = False) -> Console:
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if is_terminal else _WIDTH_WHEN_PIPED
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def show(text: str = "", style: str = "") -> None:
    """Prints a line of the result to standard output."""
    console().print(Text(inert(text), style), soft_wrap=True)


def note(text: str, style: str = "") -> None:
    """Prints a message to standard error, apart from the result."""
    sys.stdout.flush()
    console(stderr=True).print(Text(inert(text), style), soft_wrap=True)


class TerminalProgress(Progress):
    # The messages printed so far while a job repeats, so that each is printed only once.
    said: ClassVar[set[str] | None] = None

    def message(self, text: str) -> None:
        if text not in (self.said or ()):
            note(text, "dim")
        if self.said is not None:
            self.said.add(text)

    @contextmanager
    def task(self, description: str, total: int | None = None) -> Iterator[Advance]:
        if not sys.stderr.isatty():
            yield lambda amount: None
            return
        from rich import progress

        columns = [progress.TextColumn(description), progress.BarColumn()]
        columns += (
            [progress.MofNCompleteColumn(), progress.TimeRemainingColumn()]
            if total
            else [progress.TimeElapsedColumn()]
        )
        with progress.Progress(
            *columns, console=console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task(description, total=total)
            yield lambda amount: bar.advance(task, amount)
