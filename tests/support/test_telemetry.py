"""With the models cached, nothing but the database is contacted and nothing is queued to be sent."""

import json
import os
import subprocess
import sys

import pytest
from helpers import STORE, TICKETS, free_port, running

from store import Progress
from store.encoders import hub
from store.support.paths import cache_home

# Python imports a `sitecustomize` on its path at every start. This one logs and refuses the use of any
# other host. The database's driver is native code, so its connections do not pass through here.
WATCHER = """
import json, os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        target = arguments[0] if event.startswith("socket.get") else arguments[1]
        host = target[0] if isinstance(target, tuple) else target
        with open(os.environ["SOCKET_LOG"], "a") as log:
            print(json.dumps(str(host)), file=log)
        if host != "127.0.0.1":
            raise OSError("This test allows no other host.")

sys.addaudithook(watch)
"""


class NewAccount:
    """An environment with empty folders and only the models' caches.

    It inherits no other variable, since ONNX Runtime keeps quiet by itself when it sees `CI`.
    """

    def __init__(self, folder, url):
        from huggingface_hub.constants import HF_HUB_CACHE

        self.home, self._log = folder / "home", folder / "sockets.log"
        self.home.mkdir()
        self._log.touch()
        (folder / "sitecustomize.py").write_text(WATCHER)
        folders = ("HOME", "TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
        self.environment = dict.fromkeys((*folders, "XDG_STATE_HOME"), str(self.home)) | {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(folder),
            "SOCKET_LOG": str(self._log),
            "STORE_DATABASE_URL": url,
            "STORE_CACHE": str(cache_home()),
            "HF_HUB_CACHE": HF_HUB_CACHE,
        }

    def run(self, *command):
        done = subprocess.run(
            list(map(str, command)),
            env=self.environment,
            cwd=self.home,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def hosts(self):
        return set(map(json.loads, self._log.read_text().splitlines()))

    def files(self):
        return [str(path.relative_to(self.home)) for path in self.home.rglob("*") if path.is_file()]


@pytest.fixture
def account(store, url, tmp_path):
    return NewAccount(tmp_path, url)


@pytest.mark.parametrize(
    "model",
    [
        "default",
        pytest.param(
            "sentence-transformers:sentence-transformers/all-MiniLM-L6-v2", marks=pytest.mark.torch
        ),
    ],
)
def test_a_run_contacts_no_host_and_leaves_no_file(store, account, model):
    store.ingest(["This puts the model in the cache."], model=model)
    hub.model_folder(hub.DEFAULT_LANGUAGE_MODEL, Progress())
    options = "-c", "watched", "--model", model, "--topics", "2"  # naming takes seconds a topic
    assert "200 added" in account.run(STORE, "run", TICKETS, *options)
    assert (account.hosts(), account.files()) == (set(), [])


def test_the_hubs_client_reports_nothing_with_a_download(account):
    check = "import store, huggingface_hub.constants as hub; print(hub.HF_HUB_DISABLE_TELEMETRY)"
    assert account.run(sys.executable, "-c", check).strip() == "True"


@pytest.mark.slow
def test_a_dask_worker_queues_no_telemetry(store, account):
    store.ingest(["This puts the model in the cache."])
    dask, port = (sys.executable, "-m", "dask"), free_port()
    address = f"tcp://127.0.0.1:{port}"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    options = {"env": account.environment, "cwd": account.home, "stderr": subprocess.DEVNULL}
    with (
        running(*dask, "scheduler", "--port", port, *local, **options),
        running(*dask, "worker", address, "--nthreads", 1, "--no-nanny", *local, **options),
    ):
        account.run(STORE, "ingest", TICKETS, "-c", "watched", "--scheduler", address)
    assert account.hosts() == {"127.0.0.1"}
    assert [file for file in account.files() if not file.startswith("dask-scratch-space")] == []
