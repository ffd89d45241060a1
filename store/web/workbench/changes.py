"""The forms that change something. Each answers with a redirect, and a note of what it did."""

import re
from typing import Annotated, Literal

from fastapi import APIRouter, Form
from starlette.responses import Response

from store.api import Store
from store.errors import StoreError
from store.support.wording import counted
from store.web.requests import Count, Name, Text, TopicId
from store.web.workbench import people
from store.web.workbench.jobs import Job
from store.web.workbench.view import Note, View, Viewed

_SECONDS_FOR_A_FIT = 2  # after that, the next question is one that was prepared earlier

changes = APIRouter(include_in_schema=False)
Topic = Annotated[TopicId, Form()]
Word = Annotated[Name, Form()]
Answer = Annotated[Literal["yes", "no"], Form()]


def _done(view: View, text: str, address: str | None = None) -> Response:
    return view.go(address, Note(text, can_undo=True))


def _refit_tags(view: View) -> None:
    job = view.start(Job("Tagging the documents", Store.tags))
    if view.workbench.jobs.unfinished(view.store.collection) == [job]:
        job.ended.wait(_SECONDS_FOR_A_FIT)


@changes.post("/rename")
def rename(view: Viewed, topic_id: Topic, name: Word = "") -> Response:
    view.store.rename_topic(topic_id, name)
    return _done(
        view,
        f"The topic is now called “{(view.outline.topics | view.outline.hidden_topics)[topic_id]}”.",
    )


@changes.post("/rename-theme")
def rename_theme(view: Viewed, theme_id: Topic, name: Word = "") -> Response:
    view.store.rename_theme(theme_id, name)
    return _done(view, f"The theme is now called “{view.outline.theme_labels[theme_id]}”.")


@changes.post("/merge")
def merge(view: Viewed, topic_id: Topic, into: Topic) -> Response:
    view.store.merge_topics(into, topic_id)
    return _done(view, "The two topics are now this one.", view.topic(into))


@changes.post("/split")
def split(view: Viewed, topic_id: Topic, into: Annotated[Count, Form()]) -> Response:
    parts = view.store.split_topic(topic_id, into)
    return _done(
        view, f"Split into {', '.join(f'“{part.label}” ({part.size:,})' for part in parts)}."
    )


@changes.post("/hide")
def hide(view: Viewed, topic_id: Topic) -> Response:
    view.store.hide_topic(topic_id)
    return _done(
        view,
        "The topic is hidden. It is listed at the end of this page.",
        view.url("/topics", topic=None),
    )


@changes.post("/show")
def show(view: Viewed, topic_id: Topic) -> Response:
    view.store.hide_topic(topic_id, undo=True)
    return _done(view, "The topic is shown again.")


@changes.post("/move")
def move(view: Viewed, id: Word, into: Topic) -> Response:
    copies = view.store.move(id, to=into) - 1
    with_copies = f", with {copies:,} more of the same text" if copies > 0 else ""
    return _done(view, f"Moved{with_copies}.")


@changes.post("/mark")
def mark(
    view: Viewed, id: Word, other: Word, answer: Annotated[Literal["yes", "no", "neither"], Form()]
) -> Response:
    same, outcome = {
        "yes": (True, "are marked as the same"),
        "no": (False, "are marked as different"),
        "neither": (None, "are no longer marked"),
    }[answer]
    view.store.mark(id, other, same=same)
    return _done(view, f"{id} and {other} {outcome}.")


@changes.post("/undo")
def undo(
    view: Viewed, run_id: Annotated[TopicId | None, Form()] = None, tag: Word = ""
) -> Response:
    """`tag` is the one that the page was about."""
    view.store.undo(run_id)
    undoing = next(
        edit for edit in view.store.edits() if (edit.kind, edit.author) == ("undo", view.person)
    )
    note = Note(f"You {undoing.action}.")
    # The page's topic or tag may be gone now.
    if view.chosen.topic and view.chosen.topic not in view.outline.topics:
        return view.go(view.url("/topics", topic=None), note)
    return view.go(view.plain("/tags") if tag and tag not in view.outline.tags else None, note)


@changes.post("/name")
def name(view: Viewed, name: Word) -> Response:
    view.person = people.tidy(name) or view.person
    return view.go(None)


@changes.post("/describe-tag")
def describe_tag(
    view: Viewed,
    name: Word,
    like: Annotated[Text, Form()] = "",
    is_new: Annotated[bool, Form()] = False,
    from_topic: Annotated[TopicId | None, Form()] = None,
) -> Response:
    if is_new and name.strip() in view.outline.tags:
        raise StoreError(
            "There is a tag of that name already. Choose another name, or open that tag."
        )
    tag = view.store.tag(
        name,
        like=[line for line in like.splitlines() if line.strip()] or name,
        from_topic=from_topic,
        refit=False,
    )
    _refit_tags(view)
    return _done(view, f"Saved the tag “{tag.tag}”.", view.plain("/tag", name=tag.tag))


@changes.post("/list-tags")
def list_tags(view: Viewed, listed: Annotated[Text, Form()]) -> Response:
    rows = (
        re.split("\t" if "\t" in line else ":", line, maxsplit=1)
        for line in listed.splitlines()
        if line.strip()
    )
    tags = view.store.tags_from({name: list(filter(str.strip, rest)) for name, *rest in rows})
    return _done(
        view,
        f"Saved the list. There {'is' if len(tags) == 1 else 'are'} now {counted(len(tags), 'tag')}.",
    )


@changes.post("/answer")
def answer(view: Viewed, name: Word, id: Word, answer: Answer) -> Response:
    is_yes = answer == "yes"
    tag = view.store.tag(
        name, include=[id] if is_yes else [], exclude=[] if is_yes else [id], refit=False
    )
    _refit_tags(view)
    return _done(
        view,
        f"{'Tagged' if is_yes else 'Not tagged'} as “{tag.tag}”. It has {counted(tag.answers, 'answer')}.",
    )


@changes.post("/drop-tag")
def drop_tag(view: Viewed, name: Word) -> Response:
    view.store.drop_tag(name)
    return _done(view, f"Removed the tag “{name}”.", view.plain("/tags"))


@changes.post("/refresh")
def refresh(view: Viewed) -> Response:
    view.start(Job("Updating topics and duplicates", Store.run))
    return view.go(None)


@changes.post("/refit-tags")
def refit_tags(view: Viewed) -> Response:
    view.start(Job("Tagging the documents", Store.tags))
    return view.go(None)


@changes.post("/find-likely")
def find_likely(view: Viewed) -> Response:
    view.start(Job("Looking for likely duplicates", lambda store: store.likely_duplicates(1)))
    return view.go(None)


@changes.post("/draw-map")
def draw_map(view: Viewed, fresh: Annotated[bool, Form()] = False) -> Response:
    view.start(Job("Drawing the map", lambda store: store.draw_map(fresh=fresh)))
    return view.go(None)
