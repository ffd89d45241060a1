"""Runs the app under uvicorn, beside a worker."""

import ipaddress
import re
import secrets
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from urllib.parse import quote, urlencode

import uvicorn

from store.api import Store
from store.errors import StoreError, UsageError
from store.progress import Progress
from store.support.periodic import seconds
from store.support.sockets import in_url, listen_on, why_not
from store.web.access import Access, kept_token
from store.web.app import create_app
from store.web.workbench.view import TEMPLATES

_MIN_PUBLIC_TOKEN_LENGTH = 16
_SECONDS_TO_FINISH = 5  # for requests in progress, after a signal
_MAX_WARMED = 10  # collections; any others load at their first requests


class Server:
    """Listens as soon as it is made, and answers once `run` is called."""

    def __init__(
        self,
        store: Store,
        host: str = "127.0.0.1",
        port: int = 8000,
        *,
        token: str | None = None,
        new_token: bool = False,
        root_path: str = "",
        allow_hosts: Sequence[str] = (),
        worker: bool = True,
        every: str = "15m",
        log: Callable[[str], None] = lambda line: None,
    ) -> None:
        """Without `token` it uses a kept one, which `new_token` replaces. A read-only Store gets no worker."""
        seconds("--every", every)
        root = f"/{root_path.strip('/')}".rstrip("/")
        if not re.fullmatch(r"(/[A-Za-z0-9_~-][A-Za-z0-9_.~-]*)*", root):
            raise UsageError(f"--root-path takes a path such as /store, not '{root_path}'.")
        if token and new_token:
            raise UsageError("--new-token does not go with STORE_TOKEN.", "Change that instead.")
        self._names = store.collections()  # a database that cannot be reached fails here
        self.token = token or _kept_token(store, log, renew=new_token)
        if not re.fullmatch(r"[!-~]+", self.token):
            raise UsageError("STORE_TOKEN may hold only ASCII letters, digits and punctuation.")
        self._store, self._every = store, every if worker and not store.read_only else None
        self._socket = _listen(host, port)
        address, self.port = self._socket.getsockname()[:2]
        self.is_loopback = ipaddress.ip_address(address).is_loopback
        if not self.is_loopback and len(self.token) < _MIN_PUBLIC_TOKEN_LENGTH:
            self._socket.close()
            raise UsageError(
                f"Beyond loopback, STORE_TOKEN needs at least {_MIN_PUBLIC_TOKEN_LENGTH} characters.",
                "Unset it to have one generated.",
            )
        shown = "127.0.0.1" if host in ("0.0.0.0", "") else "::1" if host == "::" else host
        self.url = f"http://{in_url(shown, self.port)}{root}"
        access = Access(
            self.token,
            {name.lower().partition(":")[0] for name in (host, *allow_hosts)} - {""},
            root,
        )
        config = uvicorn.Config(
            create_app(store, access, log),
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="critical",  # its messages quote requests
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        self._server = uvicorn.Server(config)

    @property
    def link(self) -> str:
        """The URL with the token. A browser that opens it gets the access cookie."""
        parameters = {"c": self._store.collection} if self._store.collection != "default" else {}
        return f"{self.url}/?{urlencode(parameters | {'token': self.token}, quote_via=quote)}"

    def run(self) -> None:
        """Serves requests until `stop` is called, or SIGINT or SIGTERM arrives."""
        stop = threading.Event()
        threading.Thread(target=self._warm_up, args=(stop,), daemon=True).start()
        if self._every:
            threading.Thread(
                target=self._store.worker,
                args=(self._every,),
                kwargs={"all_collections": True, "stop": stop},
                daemon=True,
            ).start()
        try:
            self._server.run([self._socket])
        finally:
            stop.set()

    def stop(self) -> None:
        self._server.should_exit = True

    def _warm_up(self, stop: threading.Event) -> None:
        collection = self._store.collection
        for template in TEMPLATES.list_templates(["html"]):
            TEMPLATES.get_template(template)
        for name in self._names[:_MAX_WARMED] if collection == "default" else [collection]:
            with suppress(StoreError):  # the first request will say what is wrong
                if not stop.is_set():
                    self._store.for_collection(name, Progress()).warm_up()


def _kept_token(store: Store, log: Callable[[str], None], *, renew: bool) -> str:
    """Each database has its own, and another for reading only, so that a link opens no more than it was meant to."""
    try:
        return kept_token(f"{store.url()} {store.read_only}", renew=renew)
    except OSError as error:
        log(
            f"The token cannot be kept ({error.strerror}), so a restart will change it. Set STORE_TOKEN."
        )
        return secrets.token_urlsafe(24)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = listen_on(host, port)
    except (OSError, OverflowError) as error:
        raise StoreError(
            f"Cannot listen on {host}, port {port}: {why_not(error)}.",
            "Choose another --host or --port.",
        ) from None
    # Connections inherit this. Without it, an answer that is sent in two parts waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
