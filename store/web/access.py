"""Who may use the server: its token, which outlasts a restart, and the names that it is reached by."""

import hashlib
import ipaddress
import os
import secrets
import tempfile
from collections.abc import Set
from dataclasses import dataclass
from urllib.parse import urlsplit

from store.support.paths import data_home

COOKIE_SECONDS = 365 * 86_400


def kept_token(scope: str, *, renew: bool) -> str:
    """Returns the token for `scope` from a file that only this user can read, and makes one if need be."""
    path = data_home() / "tokens" / hashlib.sha256(scope.encode()).hexdigest()[:16]
    if renew or not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            file.write(secrets.token_urlsafe(24))
        os.replace(file.name, path)
    return path.read_text().strip()


@dataclass(frozen=True)
class Access:
    token: str
    # Names that the server is reached by, beside localhost and its addresses.
    hosts: Set[str] = frozenset()
    # The path that a proxy serves it under, such as "/store".
    root: str = ""

    def allows_host(self, header: str) -> bool:
        """Whether a Host header is localhost, one of `hosts`, or an IP address.

        Another site can point its own name at this machine (DNS rebinding), but cannot do so with
        an address.
        """
        try:
            name = urlsplit(f"//{header}").hostname or ""
            return name in ("localhost", *self.hosts) or bool(ipaddress.ip_address(name))
        except ValueError:
            return False

    @property
    def cookie(self) -> tuple[str, str]:
        """The cookie's name and value.

        Browsers share cookies between ports, so the name depends on the token.
        """
        name, value = (
            hashlib.sha256(f"{part} {self.token}".encode()).hexdigest()
            for part in ("name", "value")
        )
        return f"store_{name[:8]}", value
