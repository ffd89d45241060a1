"""Finds a model's files: in a folder, in the cache, or by downloading them once."""

import hashlib
import json
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from store.errors import StoreError
from store.progress import Progress
from store.support.files import replacing
from store.support.paths import cache_home

DEFAULT_MODEL = "ibm-granite/granite-embedding-107m-multilingual"
DEFAULT_LANGUAGE_MODEL = "ibm-granite/granite-4.0-350m"
# So that new weights from the publisher never reach a collection that has the old ones.
_REVISIONS = {
    DEFAULT_MODEL: "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    DEFAULT_LANGUAGE_MODEL: "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2",
}
_SETTINGS = ["config.json", "modules.json", "*_config.json", "config_*.json", "*/config.json"]
_ALL = ["*.json", "chat_template.jinja", "model.safetensors"]
_OTHER_FORMATS = ["onnx/*", "openvino/*"]


def model_folder(
    name: str, progress: Progress, check: Callable[[Path], object] | None = None
) -> Path:
    """`check` sees the model's settings, and may refuse it before its weights are downloaded."""
    if Path(name).is_absolute():
        if not Path(name).is_dir():
            raise StoreError(
                f"The model folder {name} does not exist.", "Restore it, or `reembed`."
            )
        return Path(name)
    # Written after a complete download, and read without importing the hub's client.
    manifest = cache_home() / "models" / f"{quote(name, safe='')}.json"
    revision = _REVISIONS.get(name)
    if manifest.exists():
        saved = json.loads(manifest.read_text())
        folder = Path(saved["folder"])
        if all((folder / file).exists() for file in saved["files"]):
            return folder
        revision = folder.name  # complete the same commit, even if the publisher has moved on
    elif not revision and (cached := _cached_commit(name)):
        revision = cached
    progress.message(f"Fetching the model {name} (once).")
    if check:
        check(_download(name, revision, _SETTINGS))
    folder = _download(name, revision, _ALL)
    files = [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]
    if manifest.exists() and (lacking := set(saved["files"]) - set(files)):
        raise StoreError(
            f"The files of the model '{name}' are incomplete: {min(lacking)} is missing from {folder}.",
            "Check the network and run this again.",
        )
    manifest.parent.mkdir(parents=True, exist_ok=True)
    with replacing(manifest) as partial:
        partial.write_text(json.dumps({"folder": str(folder), "files": files}))
    return folder


def _cached_commit(name: str) -> str | None:
    """The commit whose weights are in the hub's cache, which stored vectors may have come from."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # the download explains a malformed name
        if isinstance(weights := try_to_load_from_cache(name, "model.safetensors"), str):
            return Path(weights).parent.name
    return None


def _download(name: str, revision: str | None, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import logging
    from huggingface_hub.utils.tqdm import disable_progress_bars

    logging.set_verbosity_error()
    if not sys.stderr.isatty():
        disable_progress_bars()
    try:
        folder = Path(
            snapshot_download(
                name, revision=revision, allow_patterns=patterns, ignore_patterns=_OTHER_FORMATS
            )
        )
    except Exception as error:  # the client raises its HTTP library's errors as well as its own
        reason = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise StoreError(
            f"Could not download the model '{name}' ({reason}).",
            "Check the name and the network "
            "and run this again, or give --model a folder, or use --model lsa, which needs neither.",
        ) from error
    return folder


def fingerprint(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
