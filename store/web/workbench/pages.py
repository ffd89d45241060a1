"""The pages that only read."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.responses import JSONResponse, Response

from store import Document, Listing, Trend, Trending
from store.errors import EmptyError, NoCollection, StoreError, UsageError
from store.pages.rendering import colour
from store.readers.conversations import turns_of
from store.web.requests import Name, Text
from store.web.workbench.view import Chosen, View, Viewed

PAGE = 25
_GROUPS, _MEMBERS = 16, 50
_REVIEWERS = 10  # people who can answer questions of one kind at once
_NEIGHBOURS = 6

pages = APIRouter(include_in_schema=False)
PageNumber = Annotated[int, Query(ge=1, le=10**7)]
Skipped = Annotated[int, Query(ge=0, le=10_000)]


def compared_by(view: View, by: str) -> list[str]:
    """Returns the field to compare by, as a list of at most one key.

    It is `by` if given, or else the first category that no filter has narrowed to one value.
    """
    fixed = {test.partition("=")[0] for test in view.chosen.where}
    usual = [
        field.key for field in view.outline.fields if field.is_category and field.key not in fixed
    ]
    return [by] if by else usual[:1]


def trending(view: View) -> Trending[Trend] | None:
    with suppress(EmptyError, UsageError):
        return view.store.trending(**view.chosen.arguments)
    return None


@pages.get("/")
def overview(view: Viewed, by: Name = "") -> Response:
    try:
        is_empty = view.outline.is_empty
    except NoCollection:
        is_empty = True
    if is_empty:
        return view.page("add.html", problem=None)
    with ThreadPoolExecutor(1) as thread:  # each reads the whole collection
        digest = thread.submit(view.store.digest, **view.chosen.arguments)
        counts = view.store.overview(compared_by(view, by), **view.chosen.arguments)
    return view.page("overview.html", overview=counts, digest=digest.result())


@pages.get("/trends")
def trends(view: Viewed) -> Response:
    alerts = of_tags = None
    with suppress(EmptyError, UsageError):
        alerts = view.store.alerts(**view.chosen.arguments)
        of_tags = view.store.tag_trending(**view.chosen.arguments) if view.outline.tags else None
    return view.page("trends.html", trending=trending(view), alerts=alerts, of_tags=of_tags)


@pages.get("/impact")
def impact(
    view: Viewed, key: Name = "", by: Name = "", first: Name = "", second: Name = ""
) -> Response:
    store, chosen, outline = view.store, view.chosen.arguments, view.outline
    numeric = [field for field in outline.fields if field.is_numeric]
    key = key or next(
        (field.key for field in numeric if field.is_category), numeric[0].key if numeric else ""
    )
    compared = next(
        (field for field in outline.fields if [field.key] == compared_by(view, by)), None
    )
    has_topics = bool(outline.topics)
    return view.page(
        "impact.html",
        numeric=numeric,
        key=key,
        measures=store.measure(key, **chosen) if key and has_topics else [],
        tag_measures=store.tag_measure(key, **chosen) if key and outline.tags else [],
        compared=compared,
        first=first,
        second=second,
        differences=store.differences(compared.key, first, second, **chosen)
        if compared and first and second
        else None,
        tag_shares=store.tag_breakdown(compared.key, **chosen) if compared and outline.tags else [],
    )


@pages.get("/topics")
def topics(view: Viewed, by: Name = "") -> Response:
    return view.page(
        "topics.html", overview=view.store.overview(compared_by(view, by), **view.chosen.arguments)
    )


@pages.get("/topic")
def topic(view: Viewed, by: Name = "") -> Response:
    if not view.chosen.topic:
        return view.go(view.topics() if view.chosen.topic is None else view.documents())
    return view.page(
        "topic.html",
        overview=view.store.overview(compared_by(view, by), **view.chosen.arguments),
        trending=trending(view),
        listing=view.store.browse(8, order="typical", **view.chosen.arguments),
    )


@pages.get("/documents")
def documents(
    view: Viewed, q: Text = "", order: Name = "newest", group: Name = "", page: PageNumber = 1
) -> Response:
    skip, passages = PAGE * (page - 1), {}
    if q.strip():
        matches = view.store.search(q, all=True, **view.chosen.arguments)
        passages = {match.id: match.passage for match in matches[skip : skip + PAGE]}
        listing = Listing(len(matches), view.store.browse(PAGE, ids=list(passages)).documents)
    else:
        listing = view.store.browse(
            PAGE, skip=skip, order=order, duplicates_of=group or None, **view.chosen.arguments
        )
    return view.page(
        "documents.html",
        listing=listing,
        passages=passages,
        q=q.strip(),
        order=order,
        group=group,
        page=page,
        size=PAGE,
    )


@pages.get("/document")
def document(view: Viewed, id: Name) -> Response:
    store = view.store
    stored, connections = store.get(id), store.connections(id)
    near: list[str] = []
    with suppress(StoreError):  # a blank document has no neighbours
        near = [
            match.id
            for match in store.neighbours(id, _NEIGHBOURS + min(connections.group_size, 100))
        ]
    group = (
        store.browse(101, duplicates_of=id, order="oldest").documents
        if connections.group_size
        else []
    )
    listed = {member.id for member in group} | set(connections.originals)

    def read(ids: list[str]) -> list[Document]:
        return store.browse(_NEIGHBOURS, ids=ids).documents if ids else []

    # Clear the filters, so that this page's links lead to all similar documents.
    view.chosen = Chosen()
    return view.page(
        "document.html",
        document=stored,
        conversations={
            key: turns for key, value in stored.metadata.items() if (turns := turns_of(value))
        },
        connections=connections,
        copies=[member for member in group if member.id != id][:5],
        originals=read(
            [
                other
                for other in connections.originals
                if other not in {member.id for member in group}
            ]
        ),
        neighbours=read([other for other in near if other not in listed]),
    )


@pages.get("/duplicates")
def duplicates(view: Viewed, page: PageNumber = 1) -> Response:
    groups = view.store.duplicate_groups(
        _GROUPS, skip=_GROUPS * (page - 1), **view.chosen.arguments
    )
    return view.page("duplicates.html", duplicates=groups, page=page, size=_GROUPS)


@pages.get("/group")
def group(view: Viewed, id: Name, page: PageNumber = 1) -> Response:
    found = view.store.duplicate_groups(
        1, members=_MEMBERS * page, duplicates_of=id, **view.chosen.arguments
    )
    return view.page(
        "group.html",
        group=next(iter(found.groups), None) if found else None,
        page=page,
        size=_MEMBERS,
    )


@pages.get("/decisions")
def decisions(view: Viewed, page: PageNumber = 1) -> Response:
    return view.page(
        "decisions.html",
        decisions=view.store.decisions(PAGE + 1, skip=PAGE * (page - 1)),
        page=page,
        size=PAGE,
    )


def _unreserved[T](view: View, subject: str, questions: Sequence[T]) -> T | None:
    position = view.workbench.reservations.pick(
        (view.store.collection, subject), view.person, questions
    )
    return None if position is None else questions[position]


@pages.get("/review")
def review(view: Viewed, skip: Skipped = 0) -> Response:
    pairs = view.store.pairs_to_review(_REVIEWERS, skip=skip, **view.chosen.arguments)
    ids = _unreserved(view, "", [(pair.original_id, pair.document_id) for pair in pairs]) or ()
    return view.page("review.html", pair=view.store.browse(2, ids=ids).documents, skip=skip)


@pages.get("/tags")
def tags(view: Viewed) -> Response:
    found = view.store.tags(refit=False)
    return view.page(
        "tags.html", tags=found, uncovered=view.store.overview(untagged=True) if found else None
    )


@pages.get("/tag")
def tag(view: Viewed, name: Name, skip: Annotated[int, Query(ge=0, lt=200)] = 0) -> Response:
    result = view.store.tag(name, ask=200, refit=False)
    # The questions come in rounds of five, each at a different distance from the tag's cutoff.
    questions = result.questions[skip + min(result.answers % 5, len(result.questions) // 5) :]
    view.chosen = Chosen()
    return view.page(
        "tag.html",
        tag=result,
        question=_unreserved(view, result.tag, questions),
        skip=skip,
        listing=view.store.browse(6, tag=result.tag),
    )


@pages.get("/map")
def map_page(view: Viewed) -> Response:
    return view.page("map.html")


@pages.get("/map.json")
def map_points(view: Viewed) -> Response:
    points, outline = view.store.map(**view.chosen.arguments), view.outline
    topics = [
        {"id": id_, "label": label, "colour": colour(outline.themes[id_]), "href": view.topic(id_)}
        for id_, label in outline.topics.items()
    ]
    return JSONResponse({"points": vars(points), "topics": topics})


@pages.get("/text.json")
def opening(view: Viewed, id: Name) -> Response:
    text = view.store.get(id).text
    ellipsis = "…" if len(text) > 400 else ""
    return JSONResponse({"text": text[:400] + ellipsis, "href": view.document(id)})


@pages.get("/job.json")
def job(view: Viewed) -> Response:
    running = next(iter(view.workbench.jobs.unfinished(view.store.collection)), None)
    return JSONResponse(
        {
            name: getattr(running, name, None)
            for name in ("is_running", "title", "step", "done", "total")
        }
    )
