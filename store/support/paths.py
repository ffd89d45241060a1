"""Where the store keeps its data, and its downloads."""

import os
from pathlib import Path

import platformdirs


def data_home() -> Path:
    return _folder("STORE_HOME", platformdirs.user_data_path("store", appauthor=False))


def cache_home() -> Path:
    return _folder("STORE_CACHE", platformdirs.user_cache_path("store", appauthor=False))


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().resolve()
