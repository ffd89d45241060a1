"""The entry point of `store`."""

import atexit
import gc
import io
import sys

from . import (  # noqa: F401  (they register commands)
    analysis,
    corrections,
    database,
    documents,
    duplicates,
    live,
    run,
    search,
    serve,
    tags,
    topics,
)
from .command import app

_PANELS = [
    "Start here",
    "Documents",
    "Duplicates",
    "Search",
    "Topics",
    "Corrections",
    "Tags",
    "Analysis",
    "Live",
    "Database",
    None,
]
app.registered_commands.sort(
    key=lambda info: _PANELS.index(
        info.rich_help_panel if isinstance(info.rich_help_panel, str) else None
    )
)


def main() -> None:
    # Cron and Windows pipes default to encodings that cannot hold Korean.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    # Commands import and parse a great deal but make few reference cycles, so collect rarely.
    gc.set_threshold(100_000)
    # Switch threads often, so that one with a database result does not wait long for the GIL.
    sys.setswitchinterval(0.0005)
    atexit.register(gc.freeze)
    app(prog_name="store")
