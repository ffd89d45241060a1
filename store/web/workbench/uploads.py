"""Keeps an uploaded file in a private folder, until it is loaded or newer ones replace it."""

import re
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from store.errors import NotFound

_MAX_UPLOADS = 5


class Uploads:
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="store-uploads-")
        self._paths: dict[str, Path] = {}

    async def receive(self, name: str, content: AsyncIterator[bytes]) -> str:
        """Saves an upload and returns its key.

        The file is named after the sanitised last part of `name`, whose extension gives its format.
        """
        key = secrets.token_hex(12)
        safe = (
            re.sub(r"[\x00-\x1f]", "_", re.split(r"[/\\]", name)[-1])
            .encode()[-200:]
            .decode(errors="ignore")
            .lstrip(". ")
        )
        self._paths[key] = path = Path(self._folder.name, key, safe or "upload")
        path.parent.mkdir()
        try:
            with path.open("wb") as file:
                async for chunk in content:
                    file.write(chunk)
        except BaseException:
            self.discard(key)
            raise
        for old in list(self._paths)[:-_MAX_UPLOADS]:
            self.discard(old)
        return key

    def path(self, key: str) -> Path:
        if key not in self._paths:
            raise NotFound("That file has been loaded already, or is no longer here.")
        return self._paths[key]

    def discard(self, key: str) -> None:
        if path := self._paths.pop(key, None):
            shutil.rmtree(path.parent, ignore_errors=True)
