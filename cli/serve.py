"""`serve` and `mcp`."""

import os
import sys
from typing import Annotated

import typer

from store import Store
from store.errors import missing_extra

from .command import command, option
from .live import Interval, until_stopped
from .terminal import note, show


@command("serve", "Start here", distributed=True)
def serve(
    store: Store,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes any free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None,
        option("A name that it is reached by, as behind a proxy. Repeatable.", metavar="NAME"),
    ] = None,
    root_path: Annotated[
        str, option("The path that a proxy serves it under.", metavar="/PREFIX")
    ] = "",
    new_token: Annotated[
        bool, option("Replace the token, which ends every earlier link.", "--new-token")
    ] = False,
    read_only: Annotated[
        bool, option("Let the database refuse every change.", "--read-only")
    ] = False,
    no_worker: Annotated[
        bool, option("Leave queued changes to `store worker`.", "--no-worker")
    ] = False,
    every: Interval = "15m",
) -> None:
    """Open the workbench and the HTTP API, and keep the store current."""
    from store.web.server import Server

    configured_token = os.environ.get("STORE_TOKEN", "").strip()
    server = Server(
        store,
        host,
        port,
        token=configured_token,
        new_token=new_token,
        root_path=root_path,
        allow_hosts=allow_host or (),
        worker=not no_worker,
        every=every,
        log=lambda line: print(line, file=sys.stderr),
    )
    if not server.is_loopback:
        note(
            "Other machines can connect, and nothing is encrypted. Put a proxy with TLS in front.",
            "yellow",
        )
    # Output that is not a terminal may end up in logs, so a token that you chose is left out of it.
    hide_token = configured_token and not sys.stdout.isatty()
    show(
        f"Open {f'{server.url}/?token= with STORE_TOKEN at its end' if hide_token else server.link}"
    )
    note(f"The API is described at {server.url}/api/openapi.json. Ctrl-C stops the server.")
    with until_stopped():
        server.run()


@command("mcp", "Start here")
def mcp(
    store: Store,
    read_only: Annotated[
        bool,
        option(
            "Whether it may also rename, merge and split topics, and teach tags.",
            "--read-only/--allow-corrections",
        ),
    ] = True,
    no_mask: Annotated[bool, option("Show it personal details.", "--no-mask")] = False,
) -> None:
    """Serve tools to your own assistant, over MCP on standard input and output."""
    try:
        from store.assistant.server import create_server
    except ModuleNotFoundError:
        raise missing_extra("store mcp", "mcp") from None
    create_server(store, mask=not no_mask).run()
