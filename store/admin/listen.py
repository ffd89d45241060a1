"""`db listen`: opens the embedded server to dashboards, and closes it again."""

import secrets

from store.context import Context
from store.db import dashboard
from store.errors import StoreError
from store.server.embedded import EmbeddedServer
from store.server.listener import DEFAULT_PORT, Listener

_LISTENING = (
    "select current_setting('listen_addresses') as host, current_setting('port')::int as port"
)


def _embedded(context: Context) -> EmbeddedServer:
    if context.database.embedded is None:
        raise StoreError(
            "A server of your own listens already.",
            "Give the dashboard a read-only role there; the manual has the grants.",
        )
    return context.database.embedded


def _restart(context: Context, server: EmbeddedServer) -> None:
    context.close()
    server.stop()
    server.start()


def listen(context: Context, host: str | None, port: int | None) -> str:
    """Makes the server listen on TCP, and returns the dashboard's URL. A repeated call gives the same URL."""
    server = _embedded(context)
    earlier = server.listener or Listener("127.0.0.1", DEFAULT_PORT, secrets.token_hex(16))
    wanted = Listener(
        host or earlier.host, earlier.port if port is None else port, earlier.password
    )
    with context.database.write() as transaction:
        (now,) = transaction.rows(_LISTENING)
        holds_port = now["host"] and now["port"] == wanted.port
        if not holds_port and (obstacle := wanted.obstacle()):
            raise StoreError(
                f"Cannot listen on {wanted.host}, port {wanted.port}: {obstacle}.",
                "Choose another --host or --port.",
            )
        dashboard.allow_login(transaction, wanted.password)
    server.set_listener(wanted)
    if (now["host"], now["port"]) != (wanted.host, wanted.port):
        _restart(context, server)
        with context.database.read() as transaction:
            is_listening = transaction.value(_LISTENING)
        if not is_listening:
            server.set_listener(earlier if now["host"] else None)
            _restart(context, server)
            raise StoreError(
                f"Cannot listen on {wanted.host}, port {wanted.port}.",
                "Choose another --host or --port.",
            )
    return wanted.url


def stop_listening(context: Context) -> None:
    """Stops listening on TCP. The dashboard's password stops working too."""
    server = _embedded(context)
    with context.database.write() as transaction:
        is_listening = transaction.value(_LISTENING)
        dashboard.refuse_login(transaction)
    server.set_listener(None)
    if is_listening:
        _restart(context, server)
