"""Getting documents in and out."""

from __future__ import annotations

from typing import TYPE_CHECKING

from store.api.base import Base, Day, _ingest_options
from store.documents.results import Boilerplate, Document, ExportResult, ReembedResult
from store.errors import UsageError
from store.ingest.results import IngestResult, Preview
from store.readers.options import listed
from store.workflows.results import RunResult

if TYPE_CHECKING:
    from collections.abc import Sequence
    from os import PathLike

    from store.readers.sources import Source


class DocumentMethods(Base):
    def run(
        self,
        *sources: Source,
        threshold: float | None = None,
        topics: int | None = None,
        text: str | Sequence[str] = (),
        id: str | None = None,
        no_id: bool = False,
        date: str | None = None,
        label: str | None = None,
        vector: str | None = None,
        exclude: str | Sequence[str] = (),
        keep: str | Sequence[str] = (),
        source: str | None = None,
        id_prefix: str | None = None,
        replace: bool = False,
        prune: bool = False,
        yes: bool = False,
        input_format: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        date_format: str | None = None,
        query: str | None = None,
        source_db: str | None = None,
        sample: int | None = None,
        model: str | None = None,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
        strip: str | Sequence[str] = (),
        no_clean: bool = False,
        no_index: bool = False,
        dry_run: bool = False,
    ) -> RunResult:
        """Ingests any sources, then brings duplicates, topics and outliers up to date.

        Predictions are renewed too, once they have been asked for. `threshold` and `topics` default to
        those of the last run. The other options are those of `ingest`.
        """
        options = _ingest_options(locals())
        from store.workflows.run import run

        return run(self._context, sources, options, threshold, topics)

    def ingest(
        self,
        *sources: Source,
        text: str | Sequence[str] = (),
        id: str | None = None,
        no_id: bool = False,
        date: str | None = None,
        label: str | None = None,
        vector: str | None = None,
        exclude: str | Sequence[str] = (),
        keep: str | Sequence[str] = (),
        source: str | None = None,
        id_prefix: str | None = None,
        replace: bool = False,
        prune: bool = False,
        yes: bool = False,
        input_format: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        date_format: str | None = None,
        query: str | None = None,
        source_db: str | None = None,
        sample: int | None = None,
        model: str | None = None,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
        strip: str | Sequence[str] = (),
        no_clean: bool = False,
        no_index: bool = False,
        dry_run: bool = False,
    ) -> IngestResult:
        """Stores documents and their embeddings.

        A source remembers its column options, so they are needed only the first time.

        Args:
            sources: Paths, "-" for standard input, iterables of dicts or strings, or data frames.
            text: The column with the text, or several to join.
            id: The column with the id. The same id updates a document.
            no_id: Make ids from the content, even if there is an id column.
            date: The column with the date, or "" for none.
            label: The column with labels for `classify` to learn from.
            vector: The column with your own vectors, in place of a model's.
            exclude: Columns to keep out of the metadata.
            keep: Columns to store although their names suggest a password or a key.
            source: The source's name. By default, the file's.
            id_prefix: Put before every id.
            replace: Allow overwriting many stored texts with unrelated ones.
            prune: Delete this source's documents that it no longer has.
            yes: Prune even more than a tenth of the source.
            input_format: The kind of file, where its extension does not say.
            sheet: The sheet of a workbook.
            encoding: Such as "cp949". By default it is detected.
            date_format: "day-first", "month-first", "year-first" or a `strptime` pattern.
            query: A SELECT to read, in place of `sources`.
            source_db: The URL where `query` runs. By default, the store's own database.
            sample: Store only this many rows, chosen at random.
            model: The model of a new collection.
            query_prefix: Put before a search's text, for a model that expects it.
            document_prefix: Put before each document's text, likewise.
            strip: Regular expressions whose matches are removed before embedding.
            no_clean: Keep markup and boilerplate.
            no_index: Leave the search index to a later ingest.
            dry_run: Count and preview, and store nothing.
        """
        options = _ingest_options(locals())
        from store.ingest.pipeline import ingest

        return ingest(self._context, sources, options)

    def preview(
        self,
        path: str | PathLike[str],
        *,
        source: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> Preview:
        """A file's first rows, and the columns that `ingest` would choose. It reads no more of the file."""
        options = _ingest_options(locals())
        from store.ingest.preview import preview

        return preview(self._context, path, options)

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
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> list[Document]:
        """The documents that pass the filters, in the order in which they were first stored.

        For a page at a time, give its size as `k`, and the last id of the page before as `after`.
        """
        from store.db.filters import Filter
        from store.documents.listing import page

        return page(
            self._context,
            Filter(where, topic, since, until, tag),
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
        mask: bool = False,
        ids: Sequence[str] | None = None,
        duplicates_of: str | None = None,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> ExportResult:
        """Writes documents to `path`, or to standard output, in the `format` that its extension names.

        `unique` leaves out word-for-word copies, and `one_per_group` all near-duplicates. `mask` hides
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
            chosen=Filter(where, topic, since, until, tag, ids, duplicates_of),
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
        query_prefix: str | None = None,
        document_prefix: str | None = None,
        yes: bool = False,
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
            query_prefix=query_prefix,
            document_prefix=document_prefix,
            yes=yes,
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
