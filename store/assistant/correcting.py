"""The tools that --allow-corrections adds. Each docstring is what the assistant is told about the tool."""

from itertools import chain
from typing import Annotated

from pydantic import BaseModel, Field

from store import StoreError
from store.assistant.answers import Writer, page
from store.assistant.reading import topic_lines
from store.support.wording import counted
from store.web.requests import FewNames, Name, Names, TopicId

_QUESTIONS = 15
_QUOTES_OF_A_PART = 4

Heading = Annotated[str, Field(min_length=1, max_length=200)]


class NewName(BaseModel):
    topic_id: TopicId
    name: Heading


class Merge(BaseModel):
    topic_ids: Annotated[
        list[TopicId], Field(min_length=1, max_length=100, description="The first one stays.")
    ]
    documents: Annotated[
        Names, Field(description="References, such as d7, of single documents to move into it.")
    ] = []
    name: Heading | None = None


class Split(BaseModel):
    topic_id: TopicId
    into: Annotated[int, Field(ge=2, le=10)] = 2


def rename_topics(writer: Writer, names: Annotated[list[NewName], Field(max_length=100)]) -> str:
    """Names any number of topics at once. A good name is a short heading that is true of most of the documents."""
    lines = []
    for new in names:
        try:
            writer.store.rename_topic(new.topic_id, new.name)
            lines.append(f"Topic {new.topic_id} is renamed.")
        except StoreError as error:
            lines.append(f"Topic {new.topic_id} is not renamed: {error.cause}")
    return page("A person can undo each of these.", lines)


def merge_topics(writer: Writer, merges: Annotated[list[Merge], Field(max_length=50)]) -> str:
    """Joins topics that are one problem, or moves misfiled documents into a topic, and can name the result.

    Merge only what one team would fix in one way: a broad topic hides its smaller problems. The first
    topic gives the result its keywords and its kind, such as praise.
    """
    lines = []
    for merge in merges:
        kept, *others = merge.topic_ids
        try:
            if others:
                writer.store.merge_topics(kept, *others)
            if merge.documents:
                writer.store.move(*writer.ids_of(merge.documents), to=kept)
            lines.append(
                f"Topic {kept} now has {writer.store.browse(1, topic=kept).total:,} documents."
            )
            if merge.name:
                writer.store.rename_topic(kept, merge.name)
        except StoreError as error:
            lines.append(f"Failed for topic {kept}: {error.cause}")
    return page("A person can undo each of these.", lines)


def split_topics(writer: Writer, splits: Annotated[list[Split], Field(max_length=20)]) -> str:
    """Divides topics that mix subjects, and shows the parts, which you should then name. The largest keeps the id.

    It divides by similarity, which may follow wording rather than problems. To isolate a subject, ask for more
    parts and merge those that belong together, or move single documents with merge_topics.
    """
    lines, parts = [], []
    for split in splits:
        try:
            parts += writer.store.split_topic(split.topic_id, split.into, name_parts=False)
        except StoreError as error:
            lines.append(f"Topic {split.topic_id} is not split: {error.cause}")
    heading = (
        f"The parts are the topics {', '.join(str(part.topic_id) for part in parts) or 'none'}."
    )
    return page(heading, chain(lines, topic_lines(writer, parts, _QUOTES_OF_A_PART, {})))


def teach_tag(
    writer: Writer,
    name: Name,
    like: Annotated[
        FewNames, Field(description="Wordings of the subject. They replace earlier ones.")
    ] = [],  # noqa: B006
    yes: Annotated[
        FewNames, Field(description="References, such as d7, of documents that belong.")
    ] = [],  # noqa: B006
    no: Annotated[FewNames, Field(description="References of documents that do not.")] = [],  # noqa: B006
) -> str:
    """Makes or improves a tag, which counts a subject in every topic, and returns the documents to judge next.

    Start with `like`. About 50 answers give a count worth quoting. Tags do not change topics.
    """
    tag = writer.store.tag(
        name, like=like, include=writer.ids_of(yes), exclude=writer.ids_of(no), ask=_QUESTIONS
    )
    heading = (
        f"It is on {counted(tag.size, 'document')} after {counted(tag.answers, 'answer')}. "
        f"The true count: {tag.true_count}. Do these belong?"
    )
    return page(heading, writer.documents([question.id for question in tag.questions]))


TOOLS = (rename_topics, merge_topics, split_topics, teach_tag)
