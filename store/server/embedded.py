"""A private PostgreSQL server that starts when it is needed and stays up."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from psycopg import pq

from store.errors import StoreError
from store.progress import Progress
from store.server.listener import ACCESS_RULE, Listener
from store.server.programs import program_folder
from store.support.files import replacing

if TYPE_CHECKING:
    from store.server.account import Account

_START_TIMEOUT_SECONDS = 60
_MIN_FREE_BYTES = 32 << 20  # two files of the write-ahead log
_SHORT_PLAIN_PATH = re.compile(r"[A-Za-z0-9_./-]{1,80}")  # a socket's path holds about 100 bytes
_SETTINGS = """\
listen_addresses = '{host}'
port = {port}
unix_socket_directories = '{sockets}'
unix_socket_permissions = 0700
shared_buffers = 512MB
max_wal_size = 4GB
random_page_cost = 1.1
jit = off
timezone = 'UTC'
log_checkpoints = off
# Documents stay out of the log.
log_min_error_statement = panic
log_error_verbosity = terse
"""


class EmbeddedServer:
    def __init__(self, home: Path, progress: Progress) -> None:
        if sys.platform == "win32":
            raise StoreError(
                "The embedded server needs Linux, macOS or WSL.",
                "On Windows, start the server in docker-compose.yml and set STORE_DATABASE_URL.",
            )
        self.home, self._progress = home, progress
        self._folder = home / "postgres"
        self.data = self._folder / "data"
        self.log = self._folder / "server.log"
        self._listener_file = home / "listen.json"
        self.sockets = home / "socket"
        if not _SHORT_PLAIN_PATH.fullmatch(str(self.sockets)):
            name = hashlib.sha256(os.fsencode(home)).hexdigest()[:16]
            self.sockets = Path("/tmp") / f"store-{os.geteuid()}-{name}"

    @property
    def url(self) -> str:
        return f"postgresql://postgres@{quote(str(self.sockets), safe='')}:5432/postgres"

    def is_running(self) -> bool:
        # Check who owns the socket's folder, since another user could impersonate the server there.
        try:
            has_same_owner = self.sockets.lstat().st_uid == self.data.stat().st_uid
        except OSError:
            return False
        return has_same_owner and pq.PGconn.ping(self.url.encode()) == pq.Ping.OK

    def start(self) -> None:
        if self.is_running():
            return
        with self._locked() as account:
            account.let_reach(program_folder(self._progress))
            account.let_reach(self.home)
            account.make_private_folder(self._folder)
            account.make_private_folder(self.sockets)
            if not self.data.exists():
                self._initialise(account)
            self._check_version(account)
            if self.is_running():  # another command started it meanwhile
                return
            self._configure()
            # After a crash, the old server's last processes need a moment to exit.
            deadline = time.monotonic() + _START_TIMEOUT_SECONDS
            while not self.is_running():
                if time.monotonic() > deadline:
                    raise self._failure()
                if not (self.sockets / ".s.PGSQL.5432").exists():
                    # It may be running with its socket deleted.
                    self._control(account, "stop", "-m", "fast")
                if not self._control(account, "start", "-t", "3600", "-l", str(self.log)):
                    if shutil.disk_usage(self.data).free < _MIN_FREE_BYTES:
                        raise StoreError(
                            f"The disk that holds {self.home} is full.",
                            "Free some space and run the "
                            "same command again; what was committed is safe.",
                        )
                    time.sleep(0.3)

    @property
    def listener(self) -> Listener | None:
        return Listener.load(self._listener_file)

    def set_listener(self, listener: Listener | None) -> None:
        """Saves where to listen on TCP, or None for nowhere. It takes effect at the next start."""
        if listener:
            listener.save(self._listener_file)
        else:
            self._listener_file.unlink(missing_ok=True)

    def _configure(self) -> None:
        listener, default_socket = self.listener, self.sockets / ".s.PGSQL.5432"
        host, port = (listener.host, listener.port) if listener else ("", 5432)
        if listener and (obstacle := listener.obstacle()):
            self._progress.message(
                f"Dashboards cannot connect to {host}, port {port}: {obstacle}. Run `store db listen` again."
            )
            host = ""
        # A socket is named after the port, and the URL that users have saved must keep working.
        if default_socket.is_symlink() or port != 5432:
            default_socket.unlink(missing_ok=True)
        if port != 5432:
            default_socket.symlink_to(f".s.PGSQL.{port}")
        rules = self.data / "pg_hba.conf"
        if listener and ACCESS_RULE not in rules.read_text():
            with replacing(rules) as partial:
                partial.write_text(ACCESS_RULE + rules.read_text())
                os.chown(partial, rules.stat().st_uid, -1)
        (self.data / "store.conf").write_text(
            _SETTINGS.format(sockets=self.sockets, host=host, port=port)
        )
        (self.data / "store.conf").chmod(0o644)

    def stop(self) -> bool:
        """Stops the server. Returns whether there was one to stop."""
        if not (self.data / "postmaster.pid").exists():
            return False
        with self._locked() as account:
            stopped = self._control(account, "stop", "-m", "fast")
            if self.is_running():
                raise StoreError("The embedded server did not stop.", f"See {self.log}.")
            if stopped:
                shutil.rmtree(self.sockets, ignore_errors=True)
            return stopped

    @contextmanager
    def _locked(self) -> Iterator[Account]:
        from filelock import FileLock

        from store.server.account import server_account

        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.home / "server.lock", mode=0o600):
            yield server_account()

    def _initialise(self, account: Account) -> None:
        self._progress.message(f"Creating the database in {self.home}.")
        for leftover in self._folder.glob("data.new.*"):
            shutil.rmtree(leftover, ignore_errors=True)
        fresh = self._folder / f"data.new.{os.getpid()}"
        ctype = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
        options = f"-U postgres -E UTF8 --locale=C --lc-ctype={ctype} --auth-local=trust"
        process = self._run(
            account, "initdb", "-D", str(fresh), "--auth-host=reject", *options.split()
        )
        if process.returncode:
            raise StoreError(
                f"Could not create the database in {self.home}: {process.stderr.strip()}"
            )
        with (fresh / "postgresql.conf").open("a") as settings:
            settings.write("include 'store.conf'\n")
        fresh.rename(self.data)

    def _check_version(self, account: Account) -> None:
        stored = (self.data / "PG_VERSION").read_text().strip()
        answer = self._run(account, "postgres", "--version")
        if not re.search(rf"\) {stored}\b", answer.stdout):
            raise StoreError(
                f"The data in {self.home} needs PostgreSQL {stored}, but the programs say: "
                f"{(answer.stdout or answer.stderr).strip()}.",
                f"Set STORE_PG_BIN to a folder of PostgreSQL {stored} programs.",
            )

    def _control(self, account: Account, *arguments: str) -> bool:
        return self._run(account, "pg_ctl", "-D", str(self.data), *arguments).returncode == 0

    def _run(
        self, account: Account, program: str, *arguments: str
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [program_folder(self._progress) / program, *arguments],
            env={"PATH": os.defpath, "LC_ALL": "C"},
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
            start_new_session=True,  # Ctrl-C is for the command, not the server
            **account.process_options(),
        )

    def _failure(self) -> StoreError:
        lines = self.log.read_text(errors="replace").splitlines() if self.log.exists() else []
        return StoreError(
            f"The embedded server did not start: {' '.join(lines[-3:])}\nIts log is {self.log}."
        )
