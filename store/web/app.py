"""Puts the routes together behind the guard."""

from collections.abc import Callable
from importlib.metadata import version

from fastapi import FastAPI
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from store.api import Store
from store.progress import Progress
from store.web.access import Access
from store.web.failures import handle_errors
from store.web.guard import Guard
from store.web.routes import api, health
from store.web.workbench.adding import adding
from store.web.workbench.changes import changes
from store.web.workbench.downloads import downloads
from store.web.workbench.pages import pages
from store.web.workbench.sources import sources
from store.web.workbench.view import Workbench


def create_app(store: Store, access: Access, log: Callable[[str], None]) -> ASGIApp:
    app = FastAPI(
        title="store",
        version=version("store"),
        openapi_url="/api/openapi.json",
        # FastAPI's documentation pages are off, since they load scripts from another host.
        docs_url=None,
        redoc_url=None,
        # Traces would hold ids, searches and the messages of errors.
        telemetry={"tracing": False, "logs": False, "metrics": False},
        servers=[{"url": access.root}] if access.root else None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    # Progress messages may quote a document, so they are discarded.
    app.state.store = store.for_collection(store.collection, Progress())
    app.include_router(api)
    app.include_router(health)
    app.state.workbench = Workbench()
    for router in (pages, changes, adding, sources, downloads):
        app.include_router(router)
    app.mount(
        "/static",
        StaticFiles(packages=[("store.pages", "static"), ("store.web.workbench", "static")]),
    )
    handle_errors(app)
    return Guard(app, access, log)
