"""Switches off the usage reports that dependencies would otherwise queue and send."""

import os

# Each library reads its variable once, when it is loaded.
_SWITCHES = {
    "ORT_DISABLE_TELEMETRY": "1",  # ONNX Runtime
    "HF_HUB_DISABLE_TELEMETRY": "1",  # huggingface_hub, and the libraries that download through it
    "HF_XET_TELEMETRY_ENABLED": "0",  # its native downloader
}


def switch_off_telemetry() -> None:
    os.environ.update(_SWITCHES)
