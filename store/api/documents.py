"""Getting documents in and out."""

from collections.abc import Sequence
from os import PathLike
from typing import Unpack

from store.api.base import Base
from store.documents.results import Boilerplate, Document, ExportResult, ReembedResult
from store.errors import UsageError
from store.ingest.results import IngestResult, Preview
from store.options import (
    Filters,
    LoadOptions,
    PrefixOptions,
    Source,
    checked,
)
from store.readers.options import IngestOptions, listed
from store.workflows.results import RunResult


class DocumentMethods(Base):
    def run(
        self,
        *sources: Source,
        threshold: float | None = None,
        topics: int | None = None,
        namer: str | None = None,
        **options: Unpack[LoadOptions],
    ) -> RunResult:
        """Ingests any sources, then brings duplicates, topics and outliers up to date.

        Predictions are renewed too, once they have been asked for. `threshold`, `topics` and `namer` default
        to those of the last run. The other options are those of `ingest`.
        """
        from store.workflows.run import run

        return run(
            self._context,
            sources,
            IngestOptions(**checked(LoadOptions, options)),
            threshold,
            topics,
            namer,
        )

    def ingest(
        self,
        *sources: Source,
        **options: Unpack[LoadOptions],
    ) -> IngestResult:
        """Stores documents and their embeddings.

        A source is a path, "-" for standard input, an iterable of dicts or strings, or a data frame. It
        remembers its column options, so they are needed only the first time. `LoadOptions` describes each.
        """
        from store.ingest.pipeline import ingest

        return ingest(self._context, sources, IngestOptions(**checked(LoadOptions, options)))

    def preview(
        self,
        path: str | PathLike[str],
        *,
        source: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        no_header: bool = False,
        speaker: str | Sequence[str] = (),
    ) -> Preview:
        """A file's first rows, and the columns that `ingest` would choose. It reads no more of the file."""
        from store.ingest.preview import preview

        return preview(
            self._context,
            path,
            IngestOptions(
                source=source, sheet=sheet, encoding=encoding, no_header=no_header, speaker=speaker
            ),
        )

    def sources(self) -> list[str]:
        """The names of the sources that were ingested. A collection that does not exist has none."""
        from store.db import collections, sources

        with self._context.database.read() as transaction:
            collection = collections.find(transaction, self.collection)
            return sorted(sources.by_name(transaction, collection)) if collection else []

    def documents(
        self,
        k: int | None = None,
        *,
        after: str | None = None,
        **filters: Unpack[Filters],
    ) -> list[Document]:
        """The documents that pass the filters, in the order in which they were first stored.

        For a page at a time, give its size as `k`, and the last id of the page before as `after`.
        """
        from store.db.filters import Filter
        from store.documents.listing import page

        return page(
            self._context,
            Filter(filters),
            k,
            None if after is None else str(after),
        )

    def get(self, id: str) -> Document:
        """One document. Raises `NotFound` if there is none with this id."""
        from store.documents.listing import get

        return get(self._context, str(id))

    def export(
        self,
        path: str | PathLike[str] | None = None,
        *,
        format: str | None = None,
        columns: Sequence[str] = (),
        unique: bool = False,
        one_per_group: bool = False,
        against: str | None = None,
        threshold: float | None = None,
        mask: bool = False,
        ids: Sequence[str] | None = None,
        duplicates_of: str | None = None,
        **filters: Unpack[Filters],
    ) -> ExportResult:
        """Writes documents to `path`, or to standard output, in the `format` that its extension names.

        `unique` leaves out word-for-word copies, and `one_per_group` all near-duplicates that have their
        keeper's label. `against` leaves out what has a near-duplicate in that collection. `mask` hides
        e-mail addresses and phone, card, bank and national id numbers. `ids` and `duplicates_of` choose
        documents as in `browse`.
        """
        from store.db.filters import Filter
        from store.documents.export import export

        return export(
            self._context,
            path,
            file_format=format,
            columns=columns,
            unique=unique,
            one_per_group=one_per_group,
            against=against,
            threshold=threshold,
            chosen=Filter(filters, ids, duplicates_of),
            mask=mask,
        )

    def delete(
        self, *ids: str, where: str | Sequence[str] = (), block: bool = False, yes: bool = False
    ) -> int:
        """Deletes documents by id or by `where`, which needs `yes`, and returns how many.

        `block` also keeps them out of later ingests.
        """
        from store.admin.deletion import delete

        if any(isinstance(id_, list | tuple | set) for id_ in ids):
            raise UsageError("Give each id as an argument of its own: delete(*ids).")
        return delete(self._context, list(map(str, ids)), listed(where), block=block, yes=yes)

    def drop(self, collection: str, *, yes: bool = False) -> int:
        """Deletes the named collection, which needs `yes`, and returns how many documents it had."""
        from store.admin.deletion import drop

        return drop(self._context, collection, yes=yes)

    def reembed(
        self,
        model: str | None = None,
        *,
        strip: Sequence[str] | None = None,
        clean: bool | None = None,
        yes: bool = False,
        **prefixes: Unpack[PrefixOptions],
    ) -> ReembedResult:
        """Switches the model, its prefixes, the `strip` patterns or the cleaning. None changes nothing.

        Discarding vectors that you supplied needs `yes`.
        """
        from store.documents.reembed import reembed

        return reembed(
            self._context,
            model,
            None if strip is None else listed(strip),
            clean,
            yes=yes,
            **prefixes,
        )

    def boilerplate(
        self, *, keep: str | Sequence[str] = (), ignore: str | Sequence[str] = ()
    ) -> list[Boilerplate]:
        """The recurring text that the model does not see.

        `keep` turns the pieces with these ids back on, and `ignore` off again. The documents that
        have them are embedded again.
        """
        from store.documents.boilerplate import boilerplate

        return boilerplate(self._context, listed(keep), listed(ignore))
