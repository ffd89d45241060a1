"""`find-dupes`, `mark` and `calibrate`."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.text import Text

from store import (
    Duplicates,
    EmptyError,
    ExamplePair,
    Group,
    LabelConflict,
    LabelledCalibration,
    LikelyDuplicate,
    Member,
    Store,
    UsageError,
)
from store.duplicates.results import DEFAULT_THRESHOLD
from store.support.wording import counted

from .command import DryRun, Output, command, option
from .rows import Format, print_records, print_rows, print_table
from .terminal import console, note, one_line, show

_GROUPS_SHOWN = 10
_LIKELY_SHOWN = 15


@command("find-dupes", "Duplicates", distributed=True)
def find_dupes(
    store: Store,
    threshold: Annotated[float, typer.Option(help="The least cosine similarity.")] = 0.95,
    within: Annotated[
        str | None, option("Only documents with the same value of it.", metavar="KEY")
    ] = None,
    within_days: Annotated[
        float | None, option("Only documents this close in time.", metavar="N")
    ] = None,
    pairs: Annotated[bool, option("Stream every pair, and store nothing.", "--pairs")] = False,
    against: Annotated[
        str | None, option("Stream the pairs with another collection.", metavar="COLLECTION")
    ] = None,
    texts: Annotated[
        bool, option("With --pairs or --against: show both texts.", "--texts")
    ] = False,
    label_conflicts: Annotated[
        bool, option("List the members whose label is not their keeper's.", "--label-conflicts")
    ] = False,
    likely: Annotated[
        bool, option("Rank each document's likely originals, whatever their words.", "--likely")
    ] = False,
    dry_run: DryRun = False,
    format: Output = Format.table,
) -> None:
    """Group near-duplicates, missing none. Deletes nothing."""
    limits: dict[str, Any] = {"within": within, "within_days": within_days}
    if texts and not (pairs or against):
        raise UsageError("--texts goes with --pairs or --against.")
    if label_conflicts:
        if pairs or against or likely or dry_run:
            raise UsageError(
                "--label-conflicts does not go with --pairs, --against, --likely or --dry-run."
            )
        store.find_dupes(threshold, limit=0, **limits)
        return _print_conflicts(store.label_conflicts(), format)
    if texts:
        return _print_pair_texts(
            store.pairs_with_texts(threshold, against=against, **limits), format
        )
    if likely:
        if pairs or against or threshold != DEFAULT_THRESHOLD:
            raise UsageError("--likely does not go with --threshold, --pairs or --against.")
        limit = _LIKELY_SHOWN if format is Format.table else None
        return _print_likely(store.likely_duplicates(limit, dry_run=dry_run, **limits), format)
    if pairs or against:
        all_pairs = store.pairs(threshold, against=against, **limits)
        if format is not Format.table:
            return print_rows(format, ("id_a", "id_b", "similarity"), all_pairs)
        # `print_table` would have to hold every pair in memory or omit some. So the pairs are
        # streamed, with column widths taken from the first ones.
        first = list(islice(all_pairs, 200))
        a, b = (min(40, max([4, *(len(str(pair[side])) for pair in first)])) for side in (0, 1))
        print(f"{'id_a':{a}}  {'id_b':{b}}  similarity")
        for part in (first, all_pairs):
            for id_a, id_b, similarity in part:
                print(f"{one_line(id_a):{a}}  {one_line(id_b):{b}}  {similarity:10.3f}")
        return None
    result = store.find_dupes(
        threshold,
        dry_run=dry_run,
        limit=_GROUPS_SHOWN if format is Format.table else None,
        **limits,
    )
    if format is Format.table:
        for group in result.groups:
            print_group(group)
            show()
    else:
        print_records(
            format, Member, (member for group in result.groups for member in group.members)
        )
    say = show if format is Format.table else note
    prefix = "Dry run, nothing stored. " if dry_run else ""
    say(f"{prefix}{summary(result)}")
    if result.differences:
        kinds = ", ".join(f"{kind} {count:,}" for kind, count in sorted(result.differences.items()))
        say(
            f"Difference from the keeper: {kinds}. Safe to drop, as word-for-word copies: {result.copies:,}."
        )
    if format is Format.table and result.groups:
        note(
            f"Shown: the {len(result.groups)} largest groups, shortened. --format csv and store.duplicates have all.",
            "dim",
        )
    if 0 < result.compared < result.documents:
        note(f"Only {counted(result.compared, 'document')} had to be compared again.", "dim")
    note(
        "Two reports of one bug often score about 0.90. `store calibrate` helps you choose a threshold.",
        "dim",
    )
    return None


def _print_pair_texts(pairs: Iterable[ExamplePair], format: Format) -> None:
    if format is not Format.table:
        return print_records(format, ExamplePair, pairs)
    width = console().width - 20
    for pair in pairs:
        show(f"{pair.similarity:.3f} {pair.difference}", "bold")
        for id_, text, other in (
            (pair.id_a, pair.text_a, pair.text_b),
            (pair.id_b, pair.text_b, pair.text_a),
        ):
            console().print(Text(f"  {one_line(id_)}  ") + highlighted(text, other, width))
    return None


def _print_conflicts(conflicts: list[LabelConflict], format: Format) -> None:
    if format is not Format.table:
        return print_records(format, LabelConflict, conflicts)
    if not conflicts:
        return note("No duplicate group has two labels.")
    rows: list[tuple[object, ...]] = []
    for _, members in islice(groupby(conflicts, lambda row: row.keeper_id), _GROUPS_SHOWN):
        first, *others = members
        rows.append((first.keeper_id, "keeper", first.keeper_label, first.keeper_text))
        rows += [
            (row.document_id, f"{row.similarity:.3f}", row.label, row.text)
            for row in (first, *others[:4])
        ]
        rows.append(("", "", "", ""))
    print_table(("id", "similarity", "label", "text"), rows, is_summary=True, max_rows=None)
    groups = counted(len({row.keeper_id for row in conflicts}), "group")
    return show(
        f"Another label than the keeper's: {counted(len(conflicts), 'document')} in {groups}. "
        "The closest are shown, and --format csv has all."
    )


def _print_likely(pairs: list[LikelyDuplicate], format: Format) -> None:
    if format is not Format.table:
        return print_records(format, LikelyDuplicate, pairs)
    if not pairs:
        return note("There is no pair to review.")
    rows: list[tuple[object, ...]] = []
    for pair in pairs:
        rows += [
            (pair.score, pair.document_id, pair.text),
            ("", pair.original_id, pair.original_text),
            ("", "", ""),
        ]
    print_table(("score", "id", "the newer text, then its likely original"), rows, is_summary=True)
    return note(
        f"Shown: the best {len(pairs)}. --format csv has all that are left to review. "
        "Decide with `store mark ID OTHER --same` or `--different`.",
        "dim",
    )


@command("mark", "Duplicates")
def mark(
    store: Store,
    id: str,
    other: str,
    same: Annotated[bool, option("They are duplicates.", "--same")] = False,
    different: Annotated[bool, option("They are not.", "--different")] = False,
    undo: Annotated[bool, option("Withdraw the decision on them.", "--undo")] = False,
) -> None:
    """Record your decision on a pair. Every later run keeps to it."""
    if same + different + undo != 1:
        raise UsageError("Give one of --same, --different and --undo.")
    store.mark(id, other, same=None if undo else same)
    verdict = "no longer marked" if undo else "marked the same" if same else "marked different"
    show(f"{one_line(id)} and {one_line(other)} are {verdict}.")


def summary(result: Duplicates) -> str:
    return (
        f"{counted(result.duplicates, 'duplicate')} in {counted(result.group_count, 'group')} among "
        f"{counted(result.documents, 'document')} ({result.settings})."
    )


def highlighted(text: str, other: str, limit: int) -> Text:
    from store.text.difference import highlight

    # Without colour, brackets show the difference.
    open_bracket, close_bracket = (
        ("", "") if console().is_terminal and not console().no_color else ("⟦", "⟧")
    )
    pieces = highlight(text, other, limit)
    return Text.assemble(
        *(
            (f"{open_bracket}{one_line(piece)}{close_bracket}", "bold yellow")
            if differs
            else one_line(piece)
            for piece, differs in pieces
        )
    )


def print_group(group: Group, max_members: int = 6) -> None:
    keeper, *members = group.members[:max_members]
    text_width = max(
        30, console().width - 30 - max(len(member.document_id) for member in group.members)
    )
    unlike = next((member for member in members if member.difference != "none"), keeper)
    rows = [(keeper.document_id, "keeper", highlighted(keeper.text, unlike.text, text_width))]
    for member in members:
        score = Text(
            f"{member.similarity:.3f} {member.difference}",
            "red" if member.difference == "negation" else "",
        )
        rows.append((member.document_id, score, highlighted(member.text, keeper.text, text_width)))  # type: ignore[arg-type]
    if group.size > len(rows):
        rows.append(("", "", Text(f"and {group.size - len(rows):,} more", "dim")))
    print_table(("id", "difference", "text"), rows, header=False, is_summary=True)


@command("calibrate", "Duplicates")
def calibrate(
    store: Store,
    labelled: Annotated[
        Path | None, option("Pairs that you judged: text_a,text_b,label.", metavar="FILE")
    ] = None,
    marked: Annotated[bool, option("Use the pairs that were marked.", "--marked")] = False,
    examples: Annotated[int, typer.Option(help="Pairs to show from each band.")] = 2,
    format: Output = Format.table,
) -> None:
    """Choose a threshold by looking at real pairs."""
    if labelled and marked:
        raise UsageError("Give either --labelled or --marked.")
    if labelled or marked:
        return _print_scores(store, labelled, format)
    bands = store.calibrate(examples)
    if format is not Format.table:
        return print_records(format, type(bands[0]), bands)
    text_width = console().width - 20
    for band in reversed(bands):
        qualifier = "up to about " if band.is_estimate else ""
        amount = f"{qualifier}{counted(band.duplicates, 'document')} ({band.share:.1%})"
        show(
            f"At {band.threshold:.2f}, {amount} would go. Pairs from {band.threshold:.2f} to {band.up_to:.2f}:",
            "bold",
        )
        rows: list[tuple[str, Text]] = []
        for pair in band.examples:
            rows.append(
                (f"  {pair.similarity:.3f}", highlighted(pair.text_a, pair.text_b, text_width))
            )
            rows.append((f"  {pair.difference}", highlighted(pair.text_b, pair.text_a, text_width)))
        print_table(
            ("", ""), rows or [("", Text("none found", "dim"))], header=False, is_summary=True
        )
        show()
    with suppress(EmptyError):
        show(
            f"From your marks: {_recommendation(store.calibrate_labelled())} --marked shows every threshold."
        )
    note(
        "Choose the lowest threshold whose pairs you would still call duplicates. --format json has whole texts.",
        "dim",
    )
    return None


def _print_scores(store: Store, path: Path | None, format: Format) -> None:
    result = store.calibrate_labelled(path)
    best, scores = result.recommended, result.scores
    if format is Format.table:
        scores = [score for score in scores if score.threshold >= min(0.8, best.threshold - 0.03)]
        note(
            f"Thresholds under {scores[0].threshold:.2f} are not shown. --format csv has them.",
            "dim",
        )
    print_records(format, type(best), scores)
    say = show if format is Format.table else note
    say(f"Recommended: {_recommendation(result)}")
    if result.cautious:
        say(
            f"For a precision of 0.95: --threshold {result.cautious.threshold:.2f} "
            f"(recall {result.cautious.recall:.2f})."
        )


def _recommendation(result: LabelledCalibration) -> str:
    best = result.recommended
    return (
        f"--threshold {best.threshold:.2f}, the best F1 on these {result.pairs:,} pairs "
        f"(precision {best.precision or 0:.2f}, recall {best.recall:.2f})."
    )
