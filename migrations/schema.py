"""Prints the schema that the migrations produce: python -m store.migrations.schema"""

import os
import re
import subprocess
import tempfile

from store import Progress, Store
from store.server.programs import program_folder
from store.server.url import for_client_program

_HEADING = (
    "-- The schema after the newest migration. `make reference` writes it; nothing runs it.\n"
)
# What differs between two dumps of one schema, and pg_dump's own comments and settings.
_NOISE = re.compile(r"^(?:--|\\|SET |SELECT pg_catalog\.set_config).*\n", re.M)


def dump(url: str) -> str:
    target, environment = for_client_program(url)
    options = ["--schema-only", "--schema=store", "--no-owner", "--no-privileges", "--no-comments"]
    done = subprocess.run(
        [program_folder(Progress()) / "pg_dump", *options, target],
        env=environment,
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    # One function lists every capital letter, in lines that nobody could read.
    shortened = re.sub(r"(?m)^(.{80}).{500,}$", r"\1…", _NOISE.sub("", done.stdout))
    return _HEADING + re.sub(r"\n{3,}", "\n\n", shortened).rstrip() + "\n"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.pop("STORE_DATABASE_URL", None)
        os.environ["STORE_HOME"] = home
        with Store() as store:
            try:
                print(dump(store.url()), end="")
            finally:
                store.stop()
