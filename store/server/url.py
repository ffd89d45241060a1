"""Database URLs, kept out of messages and process lists when they hold a password."""

import os
import re
from urllib.parse import parse_qsl

import psycopg
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from store.errors import Unavailable, UsageError

_SCHEME = re.compile(r"postgres(?:ql)?(?:\+\w+)?://")
_RAW_SEPARATOR_IN_PASSWORD = re.compile(r"[^:/?]*:(?!\d+/[^?@]*\?).*[@/].*@")
# For a SELECT list. Dates and floats are then sent without loss, whatever the server's defaults.
EXACT_OUTPUT = "set_config('datestyle', 'ISO', true), set_config('extra_float_digits', '3', true)"
# For a SELECT list. Statements here may take minutes, and a hosted server's time limits are meant
# for an application's.
NO_TIME_LIMIT = "set_config('statement_timeout', '0', true), set_config('lock_timeout', '0', true)"


def checked_url(url: str) -> str:
    """The URL in libpq's spelling. Errors never quote it."""
    scheme = _SCHEME.match(url.strip())
    if not scheme:
        raise UsageError("A database URL looks like postgresql://USER:PASSWORD@HOST:5432/DATABASE.")
    rest = url.strip()[scheme.end() :]
    _require_known_parameters(rest)
    try:
        conninfo_to_dict(f"postgresql://{rest}")
        readable = not _RAW_SEPARATOR_IN_PASSWORD.match(rest)
    except psycopg.Error, UnicodeError:
        readable = False
    if not readable:
        raise UsageError(
            "The database URL cannot be read.",
            "In a password, write @ as %40, / as %2F and % as %25.",
        )
    return f"postgresql://{rest}"


def _require_known_parameters(rest: str) -> None:
    """Refuses parameters that libpq does not know, such as Prisma's `pgbouncer` and `schema`."""
    known = {option.keyword.decode() for option in pq.Conninfo.get_defaults()} | {"ssl"}
    # Only after the last @, because a password may hold a ? too.
    for name, _ in parse_qsl(rest.rpartition("@")[2].partition("?")[2], keep_blank_values=True):
        if name not in known:
            raise UsageError(
                f"The database URL has the parameter '{name}', which PostgreSQL does not know.",
                "Leave it out.",
            )


def describe(url: str) -> str:
    parts = conninfo_to_dict(url)
    user = f"{parts['user']}@" if "user" in parts else ""
    return f"{user}{parts.get('host', 'localhost')}:{parts.get('port', 5432)}/{parts.get('dbname', '')}"


def open_connection(url: str) -> psycopg.Connection:
    defaults = {"connect_timeout": 10, "application_name": "store"}
    conninfo = make_conninfo("", **(defaults | conninfo_to_dict(url)))  # type: ignore[arg-type]
    try:
        # Prepared statements do not survive a transaction pooler.
        return psycopg.connect(conninfo, prepare_threshold=None, client_encoding="utf8")
    except psycopg.Error as error:
        reason = str(error).strip().splitlines()[0].rpartition("failed: ")[2]
        raise Unavailable(
            f"Cannot connect to {describe(url)}: {' '.join(reason.split()).rstrip('.')}.",
            "Check the URL, and that the server is running.",
        ) from None


def for_client_program(url: str) -> tuple[str, dict[str, str]]:
    """A connection string for psql or pg_dump, and the environment that carries its password."""
    parts = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    environment = dict(os.environ)
    if "password" in parts:
        environment["PGPASSWORD"] = parts.pop("password")
    return make_conninfo("", **parts), environment
