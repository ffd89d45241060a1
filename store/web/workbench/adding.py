"""Adding a file: upload it, confirm its columns, and watch it load."""

from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Request
from pydantic import Field
from starlette.responses import JSONResponse, Response

from store import IngestResult
from store.api import Store
from store.errors import EmptyError, NotAllowed, StoreError
from store.support.wording import counted
from store.web.requests import Name, Strict
from store.web.workbench.changes import start
from store.web.workbench.jobs import Job
from store.web.workbench.view import Chosen, View, Viewed

adding = APIRouter(include_in_schema=False)


class Choices(Strict):
    upload: Name
    collection: Name
    # The role of each column of the preview, in order.
    role: list[Literal["text", "id", "date", "keep", "exclude"]] = Field([])
    sheet: Name = ""
    encoding: Name = ""
    dates: Literal["", "day-first", "month-first"] = ""
    id_prefix: Name = ""
    replace: bool = False
    # The stored source that this file is a new export of, or the file's name to add a new source.
    source: Name = ""


@adding.get("/add")
def add(view: Viewed) -> Response:
    return view.page("add.html")


@adding.post("/upload")
async def upload(view: Viewed, request: Request, name: Name) -> Response:
    if view.store.read_only:
        raise NotAllowed("This workbench is read-only.")
    key = await view.workbench.uploads.receive(name, request.stream())
    return JSONResponse({"next": view.plain("/columns", upload=key)})


@adding.get("/columns")
def columns(view: Viewed, upload: Name, sheet: Name = "", encoding: Name = "") -> Response:
    path, preview, problem = view.workbench.uploads.path(upload), None, None
    try:
        preview = view.store.preview(
            path, source=path.name, sheet=sheet or None, encoding=encoding or None
        )
    except StoreError as error:
        problem = error.cause.replace(f"{path.parent}/", "")
    return view.page(
        "columns.html",
        file_name=path.name,
        sources=[name for name in view.store.sources() if name != path.name],
        preview=preview,
        problem=problem,
        upload=upload,
        sheet=sheet,
        encoding=encoding,
    )


@adding.post("/load")
def load(view: Viewed, choices: Annotated[Choices, Form()]) -> Response:
    uploads, target = (
        view.workbench.uploads,
        View(view.request, view.store.for_collection(choices.collection.strip()), Chosen()),
    )
    path = uploads.path(choices.upload)
    # Each upload lands in a new folder, so the source is identified by the file's name alone.
    source = choices.source or path.name
    options: dict[str, Any] = {
        "sheet": choices.sheet or None,
        "encoding": choices.encoding or None,
    }
    if choices.role:
        options |= _roles(view.store.preview(path, source=source, **options).columns, choices)
    options |= {
        "date_format": choices.dates or None,
        "id_prefix": choices.id_prefix or None,
        "replace": choices.replace,
    }
    retry = view.plain(
        "/columns", upload=choices.upload, sheet=choices.sheet, encoding=choices.encoding
    )
    job = Job(f"Adding {path.name}", retry)

    def work(store: Store) -> None:
        try:
            known = store.sources()
            # Naming a source skips the check for a copy of a stored file. If the user named none,
            # a dry run without the name makes that check first.
            if known and source not in known and not choices.source:
                store.ingest(path, **options, dry_run=True)
            result = store.ingest(path, **options, source=source, no_index=True)
        except StoreError as error:
            raise StoreError(error.cause.replace(f"{path.parent}/", "")) from None
        uploads.discard(choices.upload)
        job.outcome, job.retry = _summary(result), None
        with suppress(EmptyError):
            store.run()
            store.draw_map()

    start(target, job, work)
    return target.go(target.plain("/loading"))


def _roles(names: list[str], choices: Choices) -> dict[str, Any]:
    text, ids, dates, fields, excluded = (
        [
            name
            for name, chosen_role in zip(names, choices.role, strict=False)
            if chosen_role == role
        ]
        for role in ("text", "id", "date", "keep", "exclude")
    )
    if not text:
        raise StoreError("Choose at least one column as the text.")
    if len(ids) > 1 or len(dates) > 1:
        raise StoreError("Only one column can be the id, and only one the date.")
    return {
        "text": text,
        "id": ids[0] if ids else None,
        "no_id": not ids,
        "date": dates[0] if dates else "",
        "keep": fields,
        "exclude": excluded or [""],
    }


def _summary(result: IngestResult) -> list[str]:
    counts = {
        "added": result.added,
        "updated": result.updated,
        "already there": result.unchanged,
        "blank": result.blank,
        "blocked": result.blocked,
    }
    lines = [
        f"{counted(result.read, 'row')}: {', '.join(f'{count:,} {what}' for what, count in counts.items() if count)}."
    ]
    lines += [f"The file {name} could not be read." for name in result.unreadable_files]
    if result.set_aside:
        lines += [
            f"{counted(result.set_aside, 'row')} could not be read. Correct the file and add it again.",
            *result.first_rejects,
        ]
    if result.left_out:
        lines.append(f"Left out, as passwords or keys: {', '.join(result.left_out)}.")
    if result.unreadable_dates:
        lines.append(
            f"{counted(result.unreadable_dates, 'date')} could not be read, so those documents have none."
        )
    return lines


@adding.get("/loading")
def loading(view: Viewed) -> Response:
    return view.page("loading.html")
