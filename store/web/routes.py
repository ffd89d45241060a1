"""The JSON API. Each route calls the method of `Store` that has its name."""

from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import APIRouter, Body, Depends, Path, Query, Request
from fastapi.security import HTTPBearer
from starlette.convertors import Convertor, register_url_convertor
from starlette.responses import PlainTextResponse

from store import (
    Alert,
    Breakdown,
    Check,
    Clustering,
    CollectionStatus,
    Correction,
    Difference,
    Digest,
    Document,
    Duplicates,
    IngestResult,
    LabelConflict,
    LikelyDuplicate,
    Match,
    Measure,
    Outlier,
    Prediction,
    RunResult,
    Tag,
    TagBreakdown,
    TagMeasure,
    TagTrend,
    Topic,
    TopicDetail,
    Trend,
    Trending,
    WordCount,
)
from store.api import Store
from store.errors import StoreError, UsageError
from store.web import requests


class _Quoted(Convertor[str]):
    """A part of the path as it was sent, in which a slash is %2F."""

    regex = "[^/]+"

    def convert(self, value: str) -> str:
        return unquote(value)

    def to_string(self, value: str) -> str:
        return quote(value, safe="")


register_url_convertor("quoted", _Quoted())


async def _database(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


Database = Annotated[Store, Depends(_database)]


async def _collection(database: Database, collection: str) -> Store:
    return database.for_collection(collection)


Collection = Annotated[Store, Depends(_collection)]
Chosen = Annotated[requests.Filters, Query()]
_COLLECTION = "/collections/{collection:quoted}"
_DOCUMENT = _COLLECTION + "/documents/{id:quoted}"
_TAG = _COLLECTION + "/tags/{name:quoted}"

# The guard checks the token. This dependency only documents it in the OpenAPI description.
api = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))])


health = APIRouter()


@health.api_route("/healthz", methods=["GET", "HEAD"], include_in_schema=False)
def healthz(database: Database) -> PlainTextResponse:
    """Needs no token, so it says only whether the database can be reached."""
    try:
        database.collections()
    except StoreError:
        return PlainTextResponse("unavailable", 503)
    return PlainTextResponse("ok")


@api.get("/collections")
def collections(database: Database) -> list[str]:
    """The names of the collections."""
    return database.collections()


@api.get(_COLLECTION)
def status(store: Collection) -> CollectionStatus:
    """The collection's size, its backlog, and which results are out of date."""
    return store.describe()


@api.post(_COLLECTION + "/check")
def check(store: Collection, body: requests.Check) -> Check:
    """A new text's duplicates, likely originals, topic, tags and label. Nothing is stored."""
    return store.check(**vars(body))


@api.post(_COLLECTION + "/search")
def search(store: Collection, body: requests.Search) -> list[Match]:
    """The documents closest in meaning to a text."""
    return store.search(**vars(body))


@api.post(_COLLECTION + "/classify")
def classify(store: Collection, body: requests.Classify) -> Prediction:
    """The label of a text, with its confidence."""
    return store.classify(**vars(body))


# Documents


@api.post(_COLLECTION + "/documents")
def ingest(
    store: Collection,
    rows: Annotated[list[Any], Body()],
    options: Annotated[requests.Columns, Query()],
) -> IngestResult:
    """Stores an array of objects or texts. Creates the collection if need be."""
    if len(rows) > 10 * requests.MAX_ROWS:
        raise UsageError(f"One request takes at most {10 * requests.MAX_ROWS:,} documents.")
    return store.ingest(rows, no_index=True, **vars(options))


@api.get(_COLLECTION + "/documents")
def documents(store: Collection, page: Annotated[requests.Page, Query()]) -> list[Document]:
    """A page of documents, in the order in which they were stored."""
    return store.documents(**vars(page))


@api.get(_DOCUMENT)
def get(store: Collection, id: str) -> Document:
    """One document."""
    return store.get(id)


@api.delete(_DOCUMENT, status_code=204)
def delete(store: Collection, id: str, block: bool = False) -> None:
    """Deletes a document. `block` also keeps it out from now on."""
    store.delete(id, block=block)


@api.get(_DOCUMENT + "/neighbours")
def neighbours(
    store: Collection, id: str, query: Annotated[requests.Neighbours, Query()]
) -> list[Match]:
    """The documents closest to this one."""
    return store.neighbours(id, **vars(query))


@api.put(_DOCUMENT + "/label", status_code=204)
def label(store: Collection, id: str, body: requests.Label) -> None:
    """Gives a document a label to learn from. A blank one removes it."""
    store.label(id, body.label)


@api.get(_COLLECTION + "/words")
def words(store: Collection, query: Annotated[requests.Words, Query()]) -> list[WordCount]:
    """The most frequent words."""
    return store.words(**query.model_dump(exclude={"k"}))[: query.k]


# Topics


@api.get(_COLLECTION + "/topics")
def topics(store: Collection, chosen: Chosen) -> list[Topic]:
    """The topics, the largest first."""
    return store.topics(**vars(chosen))


@api.get(_COLLECTION + "/topics/{topic_id}")
def topic(store: Collection, topic_id: Annotated[int, Path(ge=0, lt=2**31)]) -> TopicDetail:
    """One topic with its examples and history."""
    return store.topic(topic_id)


@api.get(_COLLECTION + "/breakdown")
def breakdown(store: Collection, query: Annotated[requests.Breakdown, Query()]) -> list[Breakdown]:
    """Each topic's documents by the values of a key."""
    rows = store.breakdown(**vars(query))
    if len(rows) > 50 * requests.MAX_ROWS:
        raise UsageError(f"The key '{query.key}' has too many values to list.", "Add a filter.")
    return rows


@api.get(_COLLECTION + "/trending")
def trending(store: Collection, query: Annotated[requests.Trending, Query()]) -> Trending[Trend]:
    """The topics that are new, rising or falling."""
    return store.trending(**vars(query))


@api.get(_COLLECTION + "/measure")
def measure(store: Collection, query: Annotated[requests.Breakdown, Query()]) -> list[Measure]:
    """Each topic's mean of a numeric field, and its impact on the overall mean."""
    return store.measure(**vars(query))


@api.get(_COLLECTION + "/differences")
def differences(
    store: Collection, query: Annotated[requests.Differences, Query()]
) -> list[Difference]:
    """The topics whose share clearly differs between two values of a key."""
    return store.differences(**vars(query))


@api.get(_COLLECTION + "/quotes")
def quotes(store: Collection, query: Annotated[requests.Quotes, Query()]) -> list[str]:
    """The best quotes of a topic or a tag, under any filter."""
    return store.quotes(**vars(query))


@api.get(_COLLECTION + "/alerts")
def alerts(store: Collection, chosen: Chosen) -> list[Alert]:
    """The days on which a topic, a tag or the whole collection was far above its usual."""
    return store.alerts(**vars(chosen))


@api.get(_COLLECTION + "/digest")
def digest(store: Collection, query: Annotated[requests.Digest, Query()]) -> Digest:
    """The main problems with their quotes, the alerts and what is new."""
    return store.digest(**vars(query))


# Corrections


@api.post(_COLLECTION + "/rename-topic", status_code=204)
def rename_topic(store: Collection, body: requests.RenameTopic) -> None:
    """Gives a topic a name that later runs keep."""
    store.rename_topic(**vars(body))


@api.post(_COLLECTION + "/rename-theme", status_code=204)
def rename_theme(store: Collection, body: requests.RenameTheme) -> None:
    """Gives a theme a name that later runs keep."""
    store.rename_theme(**vars(body))


@api.post(_COLLECTION + "/merge-topics", status_code=204)
def merge_topics(store: Collection, body: requests.MergeTopics) -> None:
    """Moves the documents of the other topics into the kept one."""
    store.merge_topics(body.kept, *body.others)


@api.post(_COLLECTION + "/split-topic")
def split_topic(store: Collection, body: requests.SplitTopic) -> list[Topic]:
    """Divides a topic, and returns the parts."""
    return store.split_topic(**vars(body))


@api.post(_COLLECTION + "/hide-topic", status_code=204)
def hide_topic(store: Collection, body: requests.HideTopic) -> None:
    """Hides a topic, or shows it again."""
    store.hide_topic(**vars(body))


@api.post(_COLLECTION + "/move")
def move(store: Collection, body: requests.Move) -> int:
    """Puts documents and their copies in a topic, and returns how many those are."""
    return store.move(*body.ids, to=body.to)


@api.post(_COLLECTION + "/mark", status_code=204)
def mark(store: Collection, body: requests.Mark) -> None:
    """Records that two documents are duplicates, or are not. null withdraws the decision."""
    store.mark(**vars(body))


@api.post(_COLLECTION + "/undo")
def undo(store: Collection) -> Correction:
    """Takes back the last correction, answer or mark."""
    return store.undo()


# Tags


@api.get(_COLLECTION + "/tags")
def tags(store: Collection) -> list[Tag]:
    """The tags, the largest first."""
    return store.tags(refit=False)


@api.post(_COLLECTION + "/tags")
def tags_from(
    store: Collection,
    body: Annotated[dict[requests.Name, requests.Name | requests.FewNames], Body()],
) -> list[Tag]:
    """Makes or updates a tag for each name of an object, whose values are the descriptions."""
    return store.tags_from(body)


@api.get(_COLLECTION + "/tag-trending")
def tag_trending(
    store: Collection, query: Annotated[requests.Trending, Query()]
) -> Trending[TagTrend]:
    """The tags that are new, rising or falling."""
    return store.tag_trending(**vars(query))


@api.get(_COLLECTION + "/tag-breakdown")
def tag_breakdown(
    store: Collection, query: Annotated[requests.Breakdown, Query()]
) -> list[TagBreakdown]:
    """Each tag's documents by the values of a key."""
    return store.tag_breakdown(**vars(query))


@api.get(_COLLECTION + "/tag-measure")
def tag_measure(
    store: Collection, query: Annotated[requests.Breakdown, Query()]
) -> list[TagMeasure]:
    """Each tag's mean of a numeric field, and its impact on the overall mean."""
    return store.tag_measure(**vars(query))


@api.post(_TAG)
def tag(store: Collection, name: str, body: requests.Teach) -> Tag:
    """Makes or teaches a tag."""
    return store.tag(name, **vars(body))


@api.delete(_TAG, status_code=204)
def drop_tag(store: Collection, name: str) -> None:
    """Removes a tag and its answers."""
    store.drop_tag(name)


# Analyses. Each answers once it has finished.


@api.post(_COLLECTION + "/run")
def run(store: Collection) -> RunResult:
    """Brings every result up to date, with its last settings."""
    return store.run()


@api.post(_COLLECTION + "/cluster")
def cluster(store: Collection, body: requests.Cluster | None = None) -> Clustering:
    """Finds topics, and keeps the ids of those that remain."""
    return store.cluster(**vars(body or requests.Cluster()))


@api.post(_COLLECTION + "/find-dupes")
def find_dupes(store: Collection, body: requests.FindDupes | None = None) -> Duplicates:
    """Groups the near-duplicates, and returns the largest groups."""
    return store.find_dupes(**vars(body or requests.FindDupes()))


@api.get(_COLLECTION + "/label-conflicts")
def label_conflicts(store: Collection, chosen: Chosen) -> list[LabelConflict]:
    """The members of duplicate groups whose label is not their keeper's."""
    return store.label_conflicts(**vars(chosen))


@api.post(_COLLECTION + "/likely-duplicates")
def likely_duplicates(
    store: Collection, body: requests.Likely | None = None
) -> list[LikelyDuplicate]:
    """Ranks each document's likely originals, and returns the best pairs that nobody has decided on."""
    return store.likely_duplicates(**vars(body or requests.Likely()))


@api.post(_COLLECTION + "/outliers")
def outliers(store: Collection, body: requests.Outliers | None = None) -> list[Outlier]:
    """Scores every document, and returns the strangest."""
    return store.outliers(**vars(body or requests.Outliers()))
