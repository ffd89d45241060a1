"""Serves the tools over MCP, on standard input and output."""

import inspect
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from store import NotFound, Store, StoreError
from store.assistant import correcting, reading
from store.assistant.answers import DATA_NOTICE, Writer
from store.web.requests import Name
from store.workflows.results import ASSISTANT

_INSTRUCTIONS = (
    "A store of tickets, reviews or feedback, sorted into topics. Call describe_store first. "
    f"Personal details may be replaced by their kind, such as [phone]. {DATA_NOTICE}"
)
_MAX_NAMED = 50  # collections


def create_server(store: Store, *, mask: bool = True) -> MCPServer:
    """Serves the Store's collection, or all if that is "default". A Store that may write also gets corrections."""
    names = store.collections() if store.collection == "default" else [store.collection]
    usual = store.collection if store.collection in names or not names else names[0]
    server: MCPServer = MCPServer(
        "store", instructions=_INSTRUCTIONS, version=version("store"), log_level="CRITICAL"
    )
    writers: dict[str, Writer] = {}
    choice = Annotated[Name, Field(description=f"One of: {', '.join(names[:_MAX_NAMED])}")]

    def served(tool: Callable[..., str]) -> Callable[..., str]:
        def call(context: Context, collection: str = usual, **arguments: Any) -> str:
            try:
                if store.collection not in ("default", collection):
                    raise NotFound(f"Only the collection '{store.collection}' is served.")
                if collection not in writers:
                    writers[collection] = Writer(
                        store.for_collection(collection).signed(_author(context)), mask=mask
                    )
                return tool(writers[collection], **arguments)
            except StoreError as error:
                # The advice is for the command line, and may list a field's values.
                raise ToolError(error.cause) from None

        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [
            inspect.Parameter("context", keyword, annotation=Context),
            *(
                given.replace(kind=keyword)
                for given in list(inspect.signature(tool).parameters.values())[1:]
            ),
            inspect.Parameter("collection", keyword, default=usual, annotation=choice),
        ]
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        call.__name__ = tool.__name__
        return call

    tools: list[Any] = [*reading.TOOLS, *(() if store.read_only else correcting.TOOLS)]
    for tool in tools:
        hints = ToolAnnotations(
            read_only_hint=tool in reading.TOOLS, destructive_hint=False, open_world_hint=False
        )
        server.add_tool(
            served(tool),
            description=inspect.getdoc(tool),
            annotations=hints,
            structured_output=False,
        )
    return server


def _author(context: Context) -> str:
    client = context.session.client_params
    name = "".join(filter(str.isprintable, client.client_info.name)) if client else ""
    return f"{name[:40] or 'Unnamed'}{ASSISTANT}"
