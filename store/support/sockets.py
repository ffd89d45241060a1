"""Listening on a host and port, for `serve` and for dashboards."""

import socket


def listen_on(host: str, port: int) -> socket.socket:
    return socket.create_server(
        (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
    )


def why_not(error: Exception) -> str:
    """Returns the reason for an error of `listen_on`, without the address that Python adds."""
    return str(getattr(error, "strerror", None) or error).partition(" (while")[0].rstrip(".")


def in_url(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
