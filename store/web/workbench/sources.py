"""The pages that put things right: sources and their loads, who changed what, and removing for good."""

from typing import Annotated

from fastapi import APIRouter, Form
from starlette.responses import Response

from store.api import Store
from store.errors import ConfirmationRequired, StoreError
from store.support.wording import counted
from store.web.requests import Name, TopicId
from store.web.workbench.changes import Word
from store.web.workbench.jobs import Job
from store.web.workbench.pages import PAGE, PageNumber
from store.web.workbench.view import Note, View, Viewed

_REJECTS_SHOWN = 500

sources = APIRouter(include_in_schema=False)


@sources.get("/sources")
def loads(view: Viewed, page: PageNumber = 1) -> Response:
    store = view.store
    return view.page(
        "sources.html",
        sources=store.source_summaries(),
        loads=store.loads(PAGE + 1, skip=PAGE * (page - 1)),
        boilerplate=store.boilerplate(),
        page=page,
        size=PAGE,
    )


@sources.get("/rejects")
def rejects(view: Viewed, source: Name) -> Response:
    return view.page(
        "rejects.html",
        source=source,
        rejects=view.store.rejects(source, _REJECTS_SHOWN),
        size=_REJECTS_SHOWN,
    )


@sources.get("/changes")
def edits(view: Viewed, page: PageNumber = 1) -> Response:
    return view.page(
        "changes.html",
        edits=view.store.edits(PAGE + 1, skip=PAGE * (page - 1)),
        page=page,
        size=PAGE,
    )


@sources.get("/remove")
def confirm(view: Viewed, load: TopicId | None = None, id: Name = "") -> Response:
    """Says what removing a load's documents, one document or else the collection would delete."""
    view.require_writable()
    try:
        if id:
            question = f"This deletes the document {view.store.get(id).id}."
        elif load is None:
            view.store.drop(view.store.collection)
        else:
            view.store.remove_load(load)
    except ConfirmationRequired as asked:
        question = asked.cause
    return view.page("remove.html", question=question, load=load, id=id)


def _removed(view: View, count: int, address: str) -> Response:
    if not view.outline.is_empty:
        view.start(Job("Updating topics and duplicates", Store.run))
    return view.go(address, Note(f"Deleted {counted(count, 'document')}."))


@sources.post("/remove-load")
def remove_load(view: Viewed, load: Annotated[TopicId, Form()]) -> Response:
    return _removed(view, view.store.remove_load(load, yes=True), view.plain("/sources"))


@sources.post("/remove-document")
def remove_document(view: Viewed, id: Word, block: Annotated[bool, Form()] = False) -> Response:
    return _removed(view, view.store.delete(id, block=block), view.plain("/documents"))


@sources.post("/remove-collection")
def remove_collection(view: Viewed, name: Word) -> Response:
    if name.strip() != view.store.collection:
        raise StoreError("That is not the collection's name.")
    if view.workbench.jobs.unfinished(view.store.collection):
        raise StoreError(
            "Something is still running in this collection. Try again once it has finished."
        )
    view.store.drop(view.store.collection, yes=True)
    return view.go(
        view.plain("/", c=next(iter(view.store.collections()), None)),
        Note(f"Removed the collection “{name}”."),
    )


@sources.post("/boilerplate")
def boilerplate(view: Viewed, keep: Word = "", ignore: Word = "") -> Response:
    def work(store: Store) -> None:
        store.boilerplate(keep=keep or (), ignore=ignore or ())
        store.run()

    view.start(Job("Reading the documents again", work))
    return view.go(None)


def _cluster_afresh(store: Store) -> None:
    store.cluster(fresh=True)
    store.run()


@sources.post("/cluster-afresh")
def cluster_afresh(view: Viewed) -> Response:
    view.start(Job("Finding the topics afresh", _cluster_afresh))
    return view.go(view.plain("/topics"))


@sources.post("/threshold")
def threshold(view: Viewed, percent: Annotated[int, Form(ge=50, le=100)]) -> Response:
    view.start(Job("Looking for duplicates", lambda store: store.run(threshold=percent / 100)))
    return view.go(None)
