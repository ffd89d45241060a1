"""Every list as CSV or xlsx, and the report."""

import shutil
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter
from starlette.background import BackgroundTask
from starlette.responses import FileResponse, Response

from store import LikelyDuplicate, Trend
from store.support.spreadsheet import write_csv_file, write_xlsx
from store.web.requests import Name, Text
from store.web.workbench.load_form import in_form_words
from store.web.workbench.pages import trending
from store.web.workbench.view import Viewed

_MAX_PAIRS = 5000

downloads = APIRouter(include_in_schema=False)
Kind = Literal["csv", "xlsx"]


def _send(name: str, write: Callable[[Path], object]) -> Response:
    """Returns a download of the file that `write` makes.

    The whole file is written first, so that an error cannot produce a truncated download.
    """
    folder = Path(tempfile.mkdtemp(prefix="store-download-"))
    try:
        write(folder / name)
    except BaseException:
        shutil.rmtree(folder)
        raise
    return FileResponse(
        folder / name, filename=name, background=BackgroundTask(shutil.rmtree, folder)
    )


def _sheet(name: str, kind: Kind, columns: list[str], rows: Iterable[Iterable[Any]]) -> Response:
    def write(path: Path) -> None:
        with path.open("wb") as file:
            (write_xlsx if kind == "xlsx" else write_csv_file)(file, columns, rows)

    return _send(f"{name}.{kind}", write)


@downloads.get("/report.{kind}")
def report(view: Viewed, kind: Literal["html", "md"], texts: bool = True) -> Response:
    return _send(
        f"report.{kind}", lambda path: view.store.report(path, texts=texts, **view.chosen.arguments)
    )


@downloads.get("/download/documents.{kind}")
def documents(view: Viewed, kind: Kind, q: Text = "", group: Name = "") -> Response:
    chosen = view.chosen.arguments
    ids = [match.id for match in view.store.search(q, all=True, **chosen)] if q.strip() else None
    return _send(
        f"documents.{kind}",
        lambda path: view.store.export(path, ids=ids, duplicates_of=group or None, **chosen),
    )


@downloads.get("/download/topics.{kind}")
def topics(view: Viewed, kind: Kind) -> Response:
    counts = view.store.overview(**view.chosen.arguments)
    rows = (
        (
            topic.topic_id,
            topic.label,
            topic.theme,
            topic.size,
            counts.share(topic),
            *counts.timelines.get(topic.topic_id, ()),
        )
        for topic in counts.topics
    )
    periods = [f"{counts.unit} from {period.since}" for period in counts.periods]
    return _sheet(
        "topics", kind, ["topic_id", "topic", "theme", "documents", "share", *periods], rows
    )


@downloads.get("/download/comparison.{kind}")
def comparison(view: Viewed, kind: Kind, by: Name) -> Response:
    rows = (vars(row).values() for row in view.store.breakdown(by, **view.chosen.arguments))
    return _sheet("comparison", kind, ["topic_id", "topic", by, "documents", "share", "lift"], rows)


@downloads.get("/download/trends.{kind}")
def trends(view: Viewed, kind: Kind) -> Response:
    result = trending(view)
    rows = [vars(trend).values() for trend in (*result.topics, *result.falling)] if result else []
    return _sheet("trends", kind, [field.name for field in fields(Trend)], rows)


@downloads.get("/download/duplicates.{kind}")
def duplicates(view: Viewed, kind: Kind) -> Response:
    result = view.store.duplicate_groups(None, members=None, **view.chosen.arguments)
    rows = (
        (member.keeper_id, member.document_id, member.similarity, member.difference, member.text)
        for group in (result.groups if result else ())
        for member in group.members
    )
    return _sheet("duplicates", kind, ["keeper_id", "id", "similarity", "difference", "text"], rows)


@downloads.get("/download/pairs.{kind}")
def pairs(view: Viewed, kind: Kind) -> Response:
    rows = (
        vars(pair).values()
        for pair in view.store.pairs_to_review(_MAX_PAIRS, **view.chosen.arguments)
    )
    return _sheet(
        "likely-duplicates", kind, [field.name for field in fields(LikelyDuplicate)], rows
    )


@downloads.get("/download/tags.{kind}")
def tags(view: Viewed, kind: Kind) -> Response:
    rows = (
        (tag.tag, tag.size, tag.low, tag.high, tag.answers) for tag in view.store.tags(refit=False)
    )
    return _sheet("tags", kind, ["tag", "documents", "low", "high", "answers"], rows)


@downloads.get("/download/rejects.{kind}")
def rejects(view: Viewed, kind: Kind, source: Name) -> Response:
    rows = ((row.line, in_form_words(row.reason), row.raw) for row in view.store.rejects(source))
    return _sheet("rejected-rows", kind, ["line", "reason", "row"], rows)
