"""The options of an ingest, and the limits on its input."""

from collections.abc import Sequence
from dataclasses import dataclass, field

LONGEST_TEXT = 5_000_000  # characters, of a document's text or of its metadata
LONGEST_ID = 1_000  # bytes
DEEPEST_NESTING = 100  # levels of objects and lists
MAX_COLUMNS = 16_384  # as in Excel
WIDEST_VECTOR = 16_000  # dimensions; pgvector's limit


@dataclass(frozen=True, kw_only=True)
class IngestOptions:
    """The options of one ingest, with their defaults. `store.options` describes them."""

    text: str | Sequence[str] = ()
    id: str | None = None
    no_id: bool = False
    date: str | None = None
    label: str | None = None
    vector: str | None = None
    exclude: str | Sequence[str] = ()
    keep: str | Sequence[str] = ()
    speaker: str | Sequence[str] = ()
    only: str | None = None
    source: str | None = None
    id_prefix: str | None = None
    replace: bool = False
    prune: bool = False
    yes: bool = False
    input_format: str | None = None
    no_header: bool = False
    sheet: str | None = None
    encoding: str | None = None
    date_format: str | None = None
    query: str | None = None
    source_db: str | None = field(default=None, repr=False)
    sample: int | None = None
    model: str | None = None
    query_prefix: str | None = None
    document_prefix: str | None = None
    strip: str | Sequence[str] = ()
    no_clean: bool = False
    no_index: bool = False
    dry_run: bool = False
    # The format and encoding that the source was last read with. They apply only where the file itself does
    # not tell.
    usual_format: str | None = None
    usual_encoding: str | None = None

    @property
    def speakers(self) -> tuple[str, ...]:
        return tuple(filter(None, listed(self.speaker)))


def listed(value: str | Sequence[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())
