"""What every page works with: its collection, the filters in its address, and the links that keep them."""

import secrets
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, cast
from urllib.parse import quote, urlencode, urlsplit

from fastapi import Depends, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BeforeValidator, ValidationError
from starlette.responses import HTMLResponse, RedirectResponse, Response

from store import Comparison, Outline
from store.api import Store
from store.errors import NoCollection, NotAllowed, StoreError
from store.options import Filters, declared
from store.pages.filter_words import in_words
from store.pages.rendering import environment
from store.readers.options import listed
from store.support.wording import day
from store.web import requests
from store.web.requests import Name
from store.web.workbench import load_form, people
from store.web.workbench.jobs import Job, Jobs
from store.web.workbench.uploads import Uploads

TEMPLATES = environment("store.web.workbench")
TEMPLATES.filters |= {
    "in_form_words": load_form.in_form_words,
    "load_summary": load_form.summary,
    "moment": lambda at: f"{day(at)}, {at.astimezone(UTC):%H:%M} UTC",
}
TEMPLATES.globals["words"] = load_form.CONTROLS
_CHANGES_NAMED = 3
_NOTE_COOKIE = "store_note"
_MAX_NOTES = 100
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Note:
    """What a change did, shown once on the next page."""

    text: str
    has_failed: bool = False
    can_undo: bool = False


@dataclass
class Workbench:
    """The state that is kept between requests."""

    jobs: Jobs = field(default_factory=Jobs)
    uploads: Uploads = field(default_factory=Uploads)
    reservations: people.Reservations = field(default_factory=people.Reservations)
    notes: OrderedDict[str, Note] = field(default_factory=OrderedDict)


@dataclass(frozen=True)
class Chosen:
    """The filters. Unlike the commands' `until`, `last` is included, as people expect of a form."""

    # All but the dates.
    filters: Filters = field(default_factory=Filters)
    first: date | None = None
    last: date | None = None

    def __bool__(self) -> bool:
        return self != Chosen()

    @property
    def where(self) -> tuple[str, ...]:
        return listed(self.filters.get("where"))

    def tests_of(self, key: str) -> list[str]:
        return [test for test in self.where if test.startswith(f"{key}=")]

    @property
    def topic(self) -> int | None:
        return self.filters.get("topic")

    @property
    def arguments(self) -> Filters:
        until = self.last + _DAY if self.last and self.last < date.max else None
        return self.filters | {"since": self.first, "until": until}

    @property
    def parameters(self) -> dict[str, Any]:
        return {**self.filters, "from": self.first, "to": self.last}


class View:
    """Builds a request's links and responses.

    Templates call it `to`, since they mostly ask it for links.
    """

    def __init__(
        self, request: Request, store: Store, chosen: Chosen, person: str, seen: int | None = None
    ) -> None:
        """`seen` is the last correction that the page knew of, from which this request was sent."""
        self.request, self.chosen, self.person, self._seen = request, chosen, person, seen
        self.store = store.signed(person, seen)
        self.workbench: Workbench = request.app.state.workbench
        self.root: str = request.state.root

    def require_writable(self) -> None:
        if self.store.read_only:
            raise NotAllowed("This workbench is read-only.")

    def start(self, job: Job) -> Job:
        self.require_writable()
        return self.workbench.jobs.add(self.store, job)

    def with_changes_since(self, cause: str) -> str:
        """Adds what has happened since the page was opened, which may be why its change was refused."""
        edits = []
        with suppress(StoreError):
            edits = [] if self._seen is None else self.store.edits(_CHANGES_NAMED, after=self._seen)
        return f"{cause} Meanwhile: {'; '.join(map(str, edits))}." if edits else cause

    @cached_property
    def outline(self) -> Outline:
        return self.store.outline()

    def chips(self) -> Iterator[tuple[str, str]]:
        """Yields each filter's wording, with this page's address without that filter. Skips the
        dates.
        """
        for name, value, text in in_words(self.chosen.filters, self.outline):
            rest = (
                [test for test in self.chosen.where if test != value] if name == "where" else None
            )
            if (name, self.request.url.path) != ("topic", "/topic"):
                yield text, self.here(**{name: rest})

    # Addresses

    def plain(self, path: str, **parameters: Any) -> str:
        """Returns an address with the collection but without the filters."""
        given = {"c": self.store.collection} | parameters
        query = {name: value for name, value in given.items() if value is not None}
        return f"{self.root}{path}?{urlencode(query, True, quote_via=quote)}"

    def url(self, path: str, **parameters: Any) -> str:
        return self.plain(path, **self.chosen.parameters | parameters)

    def change(self, path: str) -> str:
        """The address for a form that corrects something."""
        return self.url(path, seen=self.outline.last_run_id)

    def here(self, **changes: Any) -> str:
        """Returns this page's address with `changes` applied, and without the page number."""
        query = self.request.query_params
        current = {
            name: query[name]
            for name in ("q", "order", "group", "by", "id", "name")
            if query.get(name)
        }
        return self.url(self.request.url.path, **current | changes)

    def documents(
        self, topic: int | None = None, since: date | None = None, until: date | None = None
    ) -> str:
        chosen = self.chosen
        # A bar of the timeline counts only days that pass the filters.
        if topic is None and since and until:
            chosen = replace(
                chosen,
                first=max(since, chosen.first or since),
                last=min(until - _DAY, chosen.last or until),
            )
        elif since and until:
            chosen = replace(chosen, first=since, last=until - _DAY)
        return self.plain(
            "/documents", **chosen.parameters | ({} if topic is None else {"topic": topic})
        )

    def value(self, comparison: Comparison, column: int, topic: int | None = None) -> str:
        # Drop other tests for values of this key, since their documents would match too.
        start = f"{comparison.field.key}="
        others = [test for test in self.chosen.where if not test.startswith(start)]
        where = [*others, start + comparison.values[column]]
        return self.url("/documents", where=where, topic=topic, theme=None)

    def topic(self, topic_id: int) -> str:
        return self.url("/topic", topic=topic_id)

    def document(self, document_id: str) -> str:
        return self.url("/document", id=document_id)

    def group(self, keeper_id: str) -> str:
        return self.url("/group", id=keeper_id)

    def topics(self) -> str:
        return self.url("/topics")

    def duplicates(self) -> str:
        return self.url("/duplicates")

    def trends(self) -> str:
        return self.url("/trends")

    # Responses

    def page(self, template: str, status: int = 200, **values: Any) -> Response:
        try:
            outline = self.outline
        except NoCollection:
            outline = None
        jobs = self.workbench.jobs.of(self.store.collection)
        # Read once, so that a job which ends now is still shown as running, and its page then reloads.
        unfinished = [job for job in jobs if job.is_running]
        failed = [job for job in jobs if job.has_failed and not job.is_seen]
        for job in failed:
            job.is_seen = True
        waited = outline and outline.waiting_since and datetime.now(UTC) - outline.waiting_since
        content = TEMPLATES.get_template(template).render(
            **values,
            to=self,
            outline=outline,
            collections=self.store.collections(),
            may_change=not self.store.read_only,
            job=next(iter(unfinished), None),
            waiting_jobs=unfinished[1:],
            failed_jobs=failed,
            is_guest=people.is_guest(self.person),
            note=self.workbench.notes.pop(self.request.cookies.get(_NOTE_COOKIE, ""), None),
            is_behind=bool(waited and waited > timedelta(minutes=1)),
        )
        response = HTMLResponse(content, status)
        people.remember(response, self.person)
        return response

    def go(self, address: str | None, note: Note | None = None) -> Response:
        """Redirects to `address`, or else back to the referring page, which then shows `note`."""
        back = urlsplit(self.request.headers.get("referer", ""))
        here = f"/{back.path.lstrip('/')}?{back.query}" if back.path else self.url("/")
        response = RedirectResponse(address or here, 303)
        people.remember(response, self.person)
        if note:
            notes, key = self.workbench.notes, secrets.token_hex(8)
            notes[key] = note
            if len(notes) > _MAX_NOTES:
                notes.popitem(last=False)
            response.set_cookie(_NOTE_COOKIE, key, max_age=60, httponly=True, samesite="lax")
        return response


def _blank_is_none(value: object) -> object:
    return None if value == "" else value


_Blank = BeforeValidator(_blank_is_none)


def _filters(request: Request, field: str, value: str) -> Filters:
    """Reads the filters from the query.

    Empty values are ignored, since a form sends one for each filter that is off.
    """
    query = request.query_params
    names = declared(Filters).keys() - {"since", "until"}
    given: dict[str, Any] = {name: query[name] for name in sorted(names) if query.get(name)}
    tests = [*query.getlist("where"), field and f"{field}={value}"]
    given["where"] = list(dict.fromkeys(filter(None, tests)))
    try:
        return cast(Filters, requests.Filters(**given).model_dump(exclude_defaults=True))
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None


def _view(
    request: Request,
    c: Name | None = None,
    first: Annotated[date | None, _Blank, Query(alias="from")] = None,
    last: Annotated[date | None, _Blank, Query(alias="to")] = None,
    field: Name = "",
    value: Name = "",
    seen: requests.TopicId | None = None,
) -> View:
    """`field` and `value` are a filter that was typed rather than picked."""
    store: Store = request.app.state.store
    if c is None:
        names = store.collections()
        c = (
            store.collection
            if store.collection in names or store.collection != "default"
            else next(iter(names), "default")
        )
    view = View(
        request,
        store.for_collection(c),
        Chosen(_filters(request, field, value), first, last),
        people.name_of(request),
        seen,
    )
    request.state.view = view
    return view


Viewed = Annotated[View, Depends(_view)]
