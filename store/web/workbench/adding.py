"""Adding a file: upload it, see what loading it would do, and watch it load."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request
from starlette.responses import JSONResponse, Response

from store import IngestResult
from store.api import Store
from store.errors import EmptyError, NotFound, SheetNeeded, StoreError
from store.web.requests import Name
from store.web.workbench.jobs import Job
from store.web.workbench.load_form import (
    Choices,
    Submitted,
    explained,
    layout,
    summary,
    usual_roles,
)
from store.web.workbench.view import Chosen, View, Viewed

adding = APIRouter(include_in_schema=False)


@adding.get("/add")
def add(view: Viewed) -> Response:
    return view.page("add.html", problem=None)


@adding.post("/upload")
async def upload(view: Viewed, request: Request, name: Name) -> Response:
    view.require_writable()
    key = await view.workbench.uploads.receive(name, request.stream())
    return JSONResponse({"next": view.plain("/columns", upload=key)})


def _dry_run(store: Store, path: Path, choices: Choices, options: dict[str, Any]) -> IngestResult:
    """Naming a source skips the check for a copy of a stored file. So a new one is named only if the person did."""
    is_known = choices.source or path.name in store.sources()
    unnamed: dict[str, Any] = options | {"source": None}
    return store.ingest(path, **(options if is_known else unnamed), dry_run=True)


@adding.get("/columns")
def columns(view: Viewed, choices: Annotated[Choices, Query()]) -> Response:
    try:
        path = view.workbench.uploads.path(choices.upload)
    except NotFound as error:
        return view.page("add.html", problem=error.cause)
    store, preview, plan, problem, sheets = view.store, None, None, None, []
    try:
        preview = store.preview(path, **choices.reading(path))
        options, sheets = choices.options(path, preview), list(preview.sheets)
        try:
            plan = _dry_run(store, path, choices, options)
        except StoreError as error:
            store.log_refusal(path.name, explained(StoreError(error.cause), path))
            raise
    except SheetNeeded as error:
        problem, sheets = "Choose the sheet that has the documents.", error.sheets
    except StoreError as error:
        problem = explained(error, path)
    return view.page(
        "columns.html",
        file_name=path.name,
        sources=[name for name in store.sources() if name != path.name],
        preview=preview,
        sheets=sheets,
        choices=choices,
        roles=list(zip(choices.roles(preview), usual_roles(preview), strict=True))
        if preview
        else [],
        listed=layout(choices),
        checked=choices.fingerprint(store.collection) if plan else "no",
        plan=plan,
        problem=problem,
    )


@adding.post("/load")
def load(view: Viewed, form: Annotated[Submitted, Form()]) -> Response:
    """Loads the file, unless the choices have changed. Then it shows what they would do."""
    view.require_writable()
    uploads, choices = view.workbench.uploads, form.choices()
    target = View(
        view.request, view.store.for_collection(form.collection.strip()), Chosen(), view.person
    )
    path, back = (
        uploads.path(choices.upload),
        target.plain("/columns", **choices.model_dump(exclude_defaults=True)),
    )
    if form.checked not in (None, choices.fingerprint(target.store.collection)):
        return target.go(back)

    def work(store: Store) -> None:
        try:
            options = choices.options(path, store.preview(path, **choices.reading(path)))
            known = store.sources()
            if known and not choices.source and path.name not in known:
                _dry_run(store, path, choices, options)  # the file may have waited behind its copy
            result = store.ingest(path, **options, yes=True, no_index=True)
        except StoreError as error:
            store.log_refusal(path.name, explained(StoreError(error.cause), path))
            raise StoreError(explained(error, path)) from None
        uploads.discard(choices.upload)
        job.retry = None
        job.outcome = [
            *summary(result.counts),
            *(f"{name} could not be read." for name in result.unreadable_files),
        ]
        with suppress(EmptyError):
            store.run()
            store.draw_map()

    job = Job(f"Adding {path.name}", work, back)
    return target.go(target.plain("/loading", job=target.start(job).id))


@adding.get("/loading")
def loading(view: Viewed, job: Name = "") -> Response:
    jobs = view.workbench.jobs.of(view.store.collection)
    watched = [one for one in jobs if one.id == job] if job else jobs[-1:]
    return view.page("loading.html", watched=next(iter(watched), None))
