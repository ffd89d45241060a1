"""Where the embedded server listens on TCP, once someone has asked for that."""

import json
import re
import socket
from dataclasses import asdict, dataclass, field
from pathlib import Path

from store.errors import UsageError
from store.support.files import replacing
from store.support.sockets import in_url, listen_on, why_not

ROLE = "dashboard"
DEFAULT_PORT = 5433  # avoids 5432, which another PostgreSQL on the machine may use
# A line for pg_hba.conf. It goes before the rules that refuse everyone else.
ACCESS_RULE = f"host postgres {ROLE} all scram-sha-256\n"


@dataclass(frozen=True)
class Listener:
    host: str
    port: int
    password: str = field(repr=False)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.:-]+", self.host, re.ASCII):
            raise UsageError(f"--host takes an address such as 127.0.0.1, not '{self.host}'.")
        if not 1024 <= self.port <= 65535:
            raise UsageError("--port takes a number from 1024 to 65535.")

    @classmethod
    def load(cls, path: Path) -> Listener | None:
        return cls(**json.loads(path.read_text())) if path.exists() else None

    def save(self, path: Path) -> None:
        with replacing(path) as partial:
            partial.chmod(0o600)
            partial.write_text(json.dumps(asdict(self)))

    @property
    def url(self) -> str:
        host = socket.gethostname() if self.host in ("0.0.0.0", "::") else self.host
        return f"postgresql://{ROLE}:{self.password}@{in_url(host, self.port)}/postgres"

    def obstacle(self) -> str | None:
        """Why this host and port cannot be listened on now, or None if they can."""
        try:
            listen_on(self.host, self.port).close()
        except OSError as error:
            return why_not(error)
        return None
