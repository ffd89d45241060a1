"""Finds a model's files: in a folder, in the cache, or by downloading them once."""

import hashlib
import sys
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from store.errors import StoreError
from store.progress import Progress
from store.support.paths import cache_home

_FILES = ["*.json", "model.safetensors"]
_ESSENTIAL = ["config.json", "tokenizer.json", "model.safetensors"]
_OTHER_FORMATS = ["onnx/*", "openvino/*"]


def model_folder(name: str, progress: Progress) -> Path:
    if Path(name).is_absolute():
        if not Path(name).is_dir():
            raise StoreError(
                f"The model folder {name} does not exist.", "Restore it, or `reembed`."
            )
        return Path(name)
    # Written after a complete download, and read without importing the hub's client.
    pointer = cache_home() / "models" / f"{quote(name, safe='')}.path"
    if pointer.exists():
        folder = Path(pointer.read_text())
        if all((folder / file).exists() for file in _ESSENTIAL):
            return folder
    progress.message(f"Fetching the model {name} (once).")
    folder = _download(name)
    pointer.parent.mkdir(parents=True, exist_ok=True)
    pointer.write_text(str(folder))
    return folder


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import logging
    from huggingface_hub.utils.tqdm import disable_progress_bars

    logging.set_verbosity_error()
    if not sys.stderr.isatty():
        disable_progress_bars()
    try:
        folder = Path(
            snapshot_download(name, allow_patterns=_FILES, ignore_patterns=_OTHER_FORMATS)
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
