"""Commands that bring documents in, and take them out."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from store import Boilerplate, Document, IngestResult, Store
from store.errors import require_positive
from store.options import Filters, LoadOptions, PrefixOptions
from store.support.wording import counted

from .command import Output, Yes, command, confirmed, option
from .rows import Format, print_records, print_table
from .terminal import note, one_line, show

Sources = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SOURCE]...", help="Files, folders, zip archives, or - for standard input."
    ),
]
SOME_ROWS_SET_ASIDE = 3


@command("ingest", "Documents", options=LoadOptions, distributed=True)
def ingest(
    store: Store, sources: Sources = None, format: Output = Format.table, **options: Any
) -> None:
    """Store documents and their embeddings."""
    result = confirmed(
        lambda yes: store.ingest(*sources or (), yes=yes, **options), options.pop("yes", False)
    )
    if format is Format.table:
        print_ingest(result, dry_run="dry_run" in options)
    else:
        print_records(format, type(result), [result])
    if result.is_incomplete and "dry_run" not in options:
        raise typer.Exit(SOME_ROWS_SET_ASIDE)


def ingest_counts(result: IngestResult) -> str:
    counts = {"added": result.added, "updated": result.updated, "unchanged": result.unchanged}
    rare = {
        "blank": result.blank,
        "set aside": result.set_aside,
        "blocked": result.blocked,
        "not sampled": result.not_sampled,
    }
    listed = ", ".join(
        f"{count:,} {name}" for name, count in (counts | rare).items() if count or name in counts
    )
    return f"{counted(result.read, 'row')}: {listed}" + (
        f"; {result.pruned:,} pruned" if result.pruned else ""
    )


def print_ingest(result: IngestResult, *, dry_run: bool) -> None:
    embedded = f" Embedded {counted(result.embedded, 'text')}." if result.embedded else ""
    prefix = "Dry run, nothing stored. " if dry_run else ""
    show(f"{prefix}Read {ingest_counts(result)}.{embedded}")
    for name in result.unreadable_files:
        show(
            f"  The file {one_line(name)} could not be read, and none of its rows is counted.",
            "yellow",
        )
    for reject in result.first_rejects:
        show(f"  Set aside: {one_line(reject)}", "yellow")
    if result.set_aside and not dry_run:
        show("  All of them: store sql 'select * from store.rejects'", "yellow")
    for count, noun, what in (
        (result.emptied, "stored text", "emptied, because the text is now blank in the source."),
        (
            result.replaced_characters,
            "character",
            "that PostgreSQL cannot hold replaced with U+FFFD.",
        ),
        (result.repaired_values, "garbled value", "mended. To keep them, give --encoding utf-8."),
        (
            result.unreadable_dates,
            "date",
            "could not be read, and kept in the metadata. See --date-format.",
        ),
        (
            result.without_vector,
            "text",
            "had no word that the model knows, and got no vector. `store reembed` learns them.",
        ),
    ):
        if count:
            show(f"  {counted(count, noun)} {what}", "yellow")
    if result.preview:
        show("\nAs the model will see them:", "bold")
        for text in result.preview:
            show(f"  {text[:300]}{'…' if len(text) > 300 else ''}")
    if result.estimated_seconds:
        minutes = result.estimated_seconds / 60
        duration = (
            f"{minutes / 60:.1f} hours"
            if minutes > 90
            else f"{minutes:.0f} minutes"
            if minutes >= 2
            else f"{max(1, minutes * 60):.0f} s"
        )
        show(f"\nEstimated time to embed: about {duration}. --sample N ingests a part first.")


@command("list", "Documents", options=Filters)
def list_documents(
    store: Store,
    k: Annotated[int, typer.Option("-k", help="How many documents.")] = 20,
    after: Annotated[str | None, option("Start after this document.", metavar="ID")] = None,
    format: Output = Format.table,
    **chosen: Any,
) -> None:
    """List documents in the order in which they were stored, a page at a time."""
    require_positive("-k", k)
    documents = store.documents(k + 1, after=after, **chosen)
    documents, more = documents[:k], documents[k:]
    if format is not Format.table:
        print_records(format, Document, documents)
    elif documents:
        rows = ((d.id, d.created_at and d.created_at.date(), d.topic, d.text) for d in documents)
        print_table(("id", "date", "topic", "text"), rows, max_rows=None)
    else:
        note("No document matches.")
    if more:
        note(
            f"There are more. For the next page, add: --after {shlex.quote(documents[-1].id)}",
            "dim",
        )


@command("export", "Documents", options=Filters)
def export(
    store: Store,
    output: Annotated[
        Path | None, option("Default: standard output.", "--output", "-o", metavar="FILE")
    ] = None,
    format: Annotated[
        str | None,
        option("jsonl, json, csv, xlsx or parquet. Default: by extension.", metavar="KIND"),
    ] = None,
    columns: Annotated[
        list[str] | None, option("Such as id,text,topic,status.", metavar="NAMES")
    ] = None,
    unique: Annotated[bool, option("Leave out word-for-word copies.", "--unique")] = False,
    one_per_group: Annotated[
        bool,
        option(
            "Also leave out reworded near-duplicates, unless their label differs.",
            "--one-per-group",
        ),
    ] = False,
    against: Annotated[
        str | None, option("Leave out what has a near-duplicate there.", metavar="COLLECTION")
    ] = None,
    threshold: Annotated[
        float | None, option("For --against. Default: that of the last find-dupes.")
    ] = None,
    mask: Annotated[
        bool, option("Hide e-mail addresses and phone, card, bank and id numbers.", "--mask")
    ] = False,
    **chosen: Any,
) -> None:
    """Write documents with their metadata and topic."""
    names = [name.strip() for listed in columns or () for name in listed.split(",")]
    result = store.export(
        output,
        format=format,
        columns=names,
        unique=unique,
        one_per_group=one_per_group,
        against=against,
        threshold=threshold,
        mask=mask,
        **chosen,
    )
    note(f"Wrote {counted(result.documents, 'document')}" + (f" to {output}." if output else "."))
    if against:
        note(
            f"Left out {result.leaks:,} with a near-duplicate in '{against}' (threshold {result.leak_threshold:g})."
        )
    if result.duplicate_settings:
        kinds = ", ".join(
            f"{kind} {result.left_out[kind]:,}"
            for kind in ("numbers", "negation", "wording", "confirmed")
            if kind != "confirmed" or result.left_out.get(kind)
        )
        copies = counted(result.left_out["none"], "word-for-word copy", "word-for-word copies")
        what = (
            f": {copies}, and by difference from their keeper {kinds}"
            if one_per_group
            else ", all word-for-word copies"
        )
        note(f"Left out {result.left_out.total():,} ({result.duplicate_settings}){what}.")
    if result.label_conflicts:
        note(
            f"{'Kept' if one_per_group else 'Among those are'} {result.label_conflicts:,} whose label is not their "
            "keeper's. `store find-dupes --label-conflicts` lists them."
        )


@command("delete", "Documents")
def delete(
    store: Store,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...")] = None,
    where: Annotated[
        list[str] | None, option("KEY=VALUE or KEY!=VALUE. Repeat for several.", metavar="TEST")
    ] = None,
    block: Annotated[bool, option("Also keep these ids out of later ingests.", "--block")] = False,
    yes: Yes = False,
) -> None:
    """Delete documents, and every trace of their text."""
    count = confirmed(
        lambda yes: store.delete(*ids or (), where=where or (), block=block, yes=yes), yes
    )
    show(
        f"Deleted {counted(count, 'document')}."
        + (" The next `store cluster` takes their words out of topics." if count else "")
    )


@command("drop", "Documents")
def drop(
    store: Store, name: Annotated[str, typer.Argument(metavar="COLLECTION")], yes: Yes = False
) -> None:
    """Delete a whole collection."""
    show(
        f"Dropped '{name}' and its {counted(confirmed(lambda yes: store.drop(name, yes=yes), yes), 'document')}."
    )


@command("reembed", "Documents", options=PrefixOptions, distributed=True)
def reembed(
    store: Store,
    model: Annotated[
        str | None, option("As for ingest, or default. Default: the current one.", metavar="NAME")
    ] = None,
    strip: Annotated[
        list[str] | None, option("Replaces the stored patterns; '' clears them.", metavar="REGEX")
    ] = None,
    clean: Annotated[
        bool | None, option("Whether to remove markup and boilerplate.", "--clean/--no-clean")
    ] = None,
    yes: Annotated[
        bool, option("Do not ask before discarding your own vectors.", "--yes", "-y")
    ] = False,
    **prefixes: Any,
) -> None:
    """Switch to another model or other cleaning rules."""
    result = confirmed(
        lambda yes: store.reembed(
            model,
            strip=strip,
            clean=clean,
            yes=yes,
            **prefixes,
        ),
        yes,
    )
    show(
        f"{counted(result.documents, 'document')} now on {result.model}; embedded {counted(result.embedded, 'text')}"
        + (f"; {result.without_vector:,} without a vector" if result.without_vector else "")
        + ". `store run` brings duplicates and topics up to date."
    )


@command("boilerplate", "Documents")
def boilerplate(
    store: Store,
    keep: Annotated[
        list[str] | None, option("Let the model see this piece. Repeatable.", metavar="ID")
    ] = None,
    ignore: Annotated[
        list[str] | None, option("Ignore a kept piece again. Repeatable.", metavar="ID")
    ] = None,
    format: Output = Format.table,
) -> None:
    """Show the recurring text that the model does not see, or turn a piece back on."""
    pieces = store.boilerplate(keep=keep or (), ignore=ignore or ())
    if pieces or format is not Format.table:
        print_records(format, Boilerplate, pieces)
    else:
        note("Nothing is being ignored.")
    if keep or ignore:
        note("`store run` brings duplicates and topics up to date.", "dim")
