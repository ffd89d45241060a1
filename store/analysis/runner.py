"""Runs any analysis: skips it if it is current, allows one run at a time, logs it, and publishes."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

from store.analysis.base import Analysis, Job
from store.context import Context
from store.db import changes, collections, runs, stored_results
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.stored_results import StoredResult
from store.db.transaction import Transaction
from store.errors import EmptyError
from store.support.workers import keep_blas_within_quota


def last_settings[SettingsT](
    transaction: Transaction, collection: Collection, analysis: Analysis[SettingsT, Any]
) -> SettingsT:
    """The settings of the stored result, or else the defaults."""
    last = stored_results.find(transaction, collection, analysis.kind)
    return analysis.settings_type(**last.settings if last else {})


def run[SettingsT, ResultT, T](
    context: Context,
    analysis: Analysis[SettingsT, ResultT],
    settings: SettingsT | None,
    read: Callable[[Transaction, Collection, ResultT | None], T],
    *,
    fresh: bool | None = None,
    even_if_current: bool = False,
    dry_run: bool = False,
    is_logged: bool = True,
) -> T:
    """Brings the result up to date, and returns what `read` returns for it.

    Without `settings`, the last ones are used. `read` gets None if there was nothing to do. In a
    dry run it sees the new result in a transaction that is then rolled back. With `fresh`, the run
    builds on no earlier result; it is None for an analysis without that option. `is_logged=False`
    keeps frequent small runs out of the run log.
    """

    def is_needed(transaction: Transaction, collection: Collection) -> bool:
        last = stored_results.find(transaction, collection, analysis.kind)
        has_new_settings = settings and last and last.settings != _as_json(settings)
        return bool(fresh or even_if_current or has_new_settings) or not analysis.is_current(
            transaction, collection, last
        )

    # The first check takes no lease, so that a role that cannot write still gets a current result.
    with context.reading() as (transaction, seen):
        if not is_needed(transaction, seen):
            return read(transaction, seen, None)
    with context.exclusive(seen, analysis.kind) as lease, ExitStack() as log:
        analysis.prepare(context)
        with context.snapshot() as (snapshot, seen):
            if not is_needed(snapshot, seen):  # the command that we waited for has done it
                return read(snapshot, seen, None)
            job = _job(context, snapshot, seen, analysis, settings, bool(fresh))
            _check(analysis, job, dry_run)
            parameters = _as_json(job.settings) | ({} if fresh is None else {"fresh": fresh})
            run_id = (
                0
                if dry_run or not is_logged
                else log.enter_context(
                    runs.logged(context.database, seen, analysis.command, parameters)
                )
            )
            keep_blas_within_quota()
            outcome = analysis.compute(job)
        with context.database.write(commit=not dry_run) as transaction:
            analysis.stage(transaction, seen, outcome.result)
            now = collections.lock_unchanged(transaction, seen)
            lease.require_held(transaction)
            stored = StoredResult(seen.version, _as_json(job.settings), outcome.facts)
            stored_results.save(transaction, now, analysis.kind, stored, outcome.state)
            analysis.publish(transaction, now, outcome.result, run_id)
            now = collections.require(transaction, now.name)  # publishing may have changed its row
            if now.version != seen.version:
                analysis.follow(
                    transaction, now, stored, changes.since(transaction, now, seen.version)
                )
            changes.record(transaction, now, Changes({analysis.kind: []}))
            return read(transaction, now, outcome.result)


def _as_json(settings: Any) -> dict[str, Any]:
    return asdict(settings)


def _job[SettingsT](
    context: Context,
    snapshot: Transaction,
    collection: Collection,
    analysis: Analysis[SettingsT, Any],
    settings: SettingsT | None,
    fresh: bool,
) -> Job[SettingsT]:
    settings = settings or last_settings(snapshot, collection, analysis)
    last = stored_results.find(snapshot, collection, analysis.kind)
    changed = changes.since(snapshot, collection, last.version) if last else Changes()
    continues = last is not None and last.settings == _as_json(settings) and not fresh
    return Job(context, snapshot, collection, settings, last, changed, continues)


def _check[SettingsT](
    analysis: Analysis[SettingsT, Any], job: Job[SettingsT], dry_run: bool
) -> None:
    """Calls the analysis's `check`, and deletes the stored result if that raises `EmptyError`."""
    try:
        analysis.check(job)
    except EmptyError:
        if job.last and not dry_run:
            with job.context.database.write() as transaction:
                now = collections.lock_unchanged(transaction, job.collection)
                collections.clear(transaction, now, *analysis.result_tables)
                stored_results.remove(transaction, now, analysis.kind)
        raise
