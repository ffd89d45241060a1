"""What all commands share: their common options, and the one place that catches errors."""

import inspect
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated, Any, NoReturn

import typer

from store import ConfirmationRequired, Store, StoreError, UsageError
from store.options import Day, Filters, Names, declared

from .rows import Format
from .terminal import TerminalProgress, note, one_line

Function = Callable[..., Any]
_COMMON = "Common"

app = typer.Typer(
    help="Duplicates, topics and search for piles of text, in PostgreSQL. Start with: store run FILE",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Output = Annotated[
    Format,
    typer.Option("--format", help="table, which cuts long values to fit, or json, jsonl or csv."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the result and store nothing.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before deleting.")]
Every = Annotated[
    str | None, typer.Option(metavar="DURATION", help="Repeat until stopped, such as 15m or 1h.")
]


def option(help: str, *names: str, metavar: str | None = None, panel: str | None = None) -> Any:
    return typer.Option(
        *names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False
    )


def _common(
    collection: Annotated[
        str,
        option(
            "The collection. Default: default.", "--collection", "-c", metavar="NAME", panel=_COMMON
        ),
    ] = "default",
    db: Annotated[
        str | None,
        option(
            "Your own server. Default: STORE_DATABASE_URL, else the embedded one.",
            metavar="URL",
            panel=_COMMON,
        ),
    ] = None,
    debug: Annotated[
        bool, option("Show a traceback with an error.", "--debug", panel=_COMMON)
    ] = False,
) -> None: ...


def _distributed(
    scheduler: Annotated[
        str | None,
        option("Embed and compare on this Dask cluster.", metavar="ADDRESS", panel=_COMMON),
    ] = None,
) -> None: ...


# For an option type that Typer cannot parse, the type that it is given instead.
_TYPED: dict[Any, Any] = {Names: list[str] | None, Day | None: str | None}


def _parameters_of(group: type) -> list[inspect.Parameter]:
    """Returns a command-line parameter for each option in a group from `store.options`."""
    parameters = []
    for name, (kind, declaration) in declared(group).items():
        flags = filter(None, (f"--{name.replace('_', '-')}", declaration.short_flag))
        described = option(
            declaration.help, *flags, metavar=declaration.metavar, panel=declaration.panel
        )
        parameters.append(
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=False if kind is bool else None,
                annotation=Annotated[_TYPED.get(kind, kind), described],
            )
        )
    return parameters


def command(
    name: str,
    panel: str | None = None,
    *,
    options: type | None = None,
    distributed: bool = False,
    group: typer.Typer = app,
    alias: str | None = None,
) -> Callable[[Function], Function]:
    """Registers a function whose first parameter is the Store.

    `options` is a group from `store.options`. The options that the user gave are passed to the
    function as keyword arguments.
    """

    def register(function: Function) -> Function:
        def invoke(
            collection: str,
            db: str | None,
            debug: bool,
            scheduler: str | None = None,
            **values: Any,
        ) -> None:
            given = {
                key: value
                for key, value in values.items()
                if key in function_parameters or (value is not None and value is not False)
            }
            try:
                with Store(
                    db,
                    collection,
                    scheduler=scheduler,
                    progress=TerminalProgress(),
                    read_only=values.get("read_only", False),
                ) as store:
                    function(store, **given)
                    if options is Filters and "where" in given:
                        for hint in store.filter_hints(where=given["where"]):
                            note(one_line(hint), "yellow")
                sys.stdout.flush()
            except typer.Exit, typer.Abort:
                raise
            except (Exception, KeyboardInterrupt) as error:
                if debug:
                    raise
                _fail(error)

        function_parameters = {
            key: p
            for key, p in list(inspect.signature(function).parameters.items())[1:]
            if p.kind is not p.VAR_KEYWORD
        }
        added = _parameters_of(options) if options else []
        for extra in (_common, _distributed) if distributed else (_common,):
            added += [
                parameter.replace(kind=parameter.KEYWORD_ONLY)
                for parameter in inspect.signature(extra).parameters.values()
            ]
        invoke.__signature__ = inspect.Signature([*function_parameters.values(), *added])  # type: ignore[attr-defined]
        invoke.__annotations__ = {
            parameter.name: parameter.annotation
            for parameter in (*function_parameters.values(), *added)
        }
        group.command(name, help=function.__doc__, rich_help_panel=panel)(invoke)
        if alias:
            group.command(alias, help=function.__doc__, hidden=True)(invoke)
        return function

    return register


def _fail(error: BaseException) -> NoReturn:
    if isinstance(error, BrokenPipeError):  # the reader, such as `| head`, closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(0)
    if isinstance(error, KeyboardInterrupt):
        note("Interrupted. What was committed is kept; the same command finishes the job.")
        raise typer.Exit(130)
    if isinstance(error, StoreError):
        message = str(error)
    elif isinstance(error, OSError) and error.strerror:
        where = f" ({error.filename})" if error.filename else ""
        message = f"{error.strerror}{where}. Put that right, then run the same command again."
    else:
        message = (
            f"Unexpected {type(error).__name__}: {error}. Run it again with --debug for details."
        )
    note(f"Error: {message}", "red")
    raise typer.Exit(2 if isinstance(error, UsageError) else 1)


def confirmed[T](action: Callable[[bool], T], yes: bool, *, may_ask: bool = True) -> T:
    try:
        return action(yes)
    except ConfirmationRequired as question:
        if not (may_ask and sys.stdin.isatty()):
            raise StoreError(f"{question} Nothing has changed.", "Add --yes to go ahead.") from None
        note(str(question))
        typer.confirm("Go ahead?", abort=True, err=True)
        return action(True)


def repeat(every: str, one_round: Callable[[], str]) -> None:
    from store.support import periodic

    interval = periodic.seconds("--every", every)
    TerminalProgress.said = set()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        periodic.repeat(interval, one_round, note)
    except KeyboardInterrupt:
        note("Stopped.")
    finally:
        TerminalProgress.said = None


def text_or_stdin(text: str) -> str:
    return sys.stdin.buffer.read().decode("utf-8-sig", errors="replace") if text == "-" else text
