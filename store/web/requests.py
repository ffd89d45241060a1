"""What the API's requests may hold, with a bound on everything."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from store import options
from store.duplicates.results import DEFAULT_THRESHOLD

MAX_ROWS = 1000
LONGEST_QUERY = 100_000  # characters

Count = Annotated[int, Field(ge=1, le=MAX_ROWS)]
TopicId = Annotated[int, Field(ge=0, lt=2**31)]
Text = Annotated[str, Field(max_length=LONGEST_QUERY)]
Name = Annotated[str, Field(max_length=2000, coerce_numbers_to_str=True)]
Names = Annotated[list[Name], Field(max_length=MAX_ROWS)]
FewNames = Annotated[list[Name], Field(max_length=50)]


class Strict(BaseModel):
    """A mistyped field is refused, since ignoring a filter would give a wrong answer."""

    model_config = ConfigDict(extra="forbid")


_BOUNDED: dict[Any, tuple[Any, Any]] = {
    options.Names: (FewNames, []),
    str | None: (Name | None, None),
    options.Day | None: (Name | None, None),
    int | None: (TopicId | None, None),
    bool: (bool, False),
}


def _model_of(group: type) -> type[Strict]:
    """Returns a request model with a field for each option in the group."""
    fields: dict[str, Any] = {
        name: (_BOUNDED[kind][0], Field(_BOUNDED[kind][1], description=option.help))
        for name, (kind, option) in options.declared(group).items()
    }
    return create_model(group.__name__, __base__=Strict, **fields)


if TYPE_CHECKING:
    Filters = Strict
    RowOptions = Strict
else:
    Filters = _model_of(options.Filters)
    RowOptions = _model_of(options.RowOptions)


class Page(Filters):
    k: Count = 100
    after: Name | None = Field(None, description="The last id of the page before")


class Neighbours(Filters):
    k: Count = 10
    threshold: float | None = None
    show: FewNames = Field([])
    exact: bool = False


class Search(Neighbours):
    text: Text
    hybrid: bool = False
    all: bool = False


class Check(Filters):
    text: Text
    k: Count = 100
    threshold: float | None = None


class Classify(Strict):
    text: Text
    method: Name = "linear"


class Columns(RowOptions):
    source: Name = "api"


class Breakdown(Filters):
    key: Name


class Differences(Breakdown):
    first: Name
    second: Name


class Digest(Filters):
    mask: bool = False


class Quotes(Digest):
    k: Annotated[int, Field(ge=1, le=100)] = 3


class Trending(Filters):
    days: Annotated[int, Field(ge=1, le=100_000)] | None = None


class Words(Filters):
    k: Count = 100


class Likely(Strict):
    limit: Count = 100
    within: Name | None = None
    within_days: float | None = None
    dry_run: bool = False


class FindDupes(Likely):
    threshold: float = DEFAULT_THRESHOLD


class Cluster(Strict):
    topics: TopicId | None = None
    method: Name = "auto"
    fresh: bool = False
    dry_run: bool = False


class Outliers(Strict):
    k: Count = 10
    dry_run: bool = False


class Mark(Strict):
    id: Name
    other: Name
    same: bool | None


class Label(Strict):
    label: Name


class RenameTheme(Strict):
    theme_id: TopicId
    name: Name


class RenameTopic(Strict):
    topic_id: TopicId
    name: Name


class MergeTopics(Strict):
    kept: TopicId
    others: Annotated[list[TopicId], Field(max_length=MAX_ROWS)]


class SplitTopic(Strict):
    topic_id: TopicId
    into: Count = 2


class HideTopic(Strict):
    topic_id: TopicId
    undo: bool = False


class Move(Strict):
    ids: Names
    to: TopicId


class Teach(Strict):
    like: FewNames = []
    include: Names = []
    exclude: Names = []
    from_topic: TopicId | None = None
    ask: int = 0
