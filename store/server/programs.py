"""The PostgreSQL programs: conda-forge's build with pgvector, installed on first use."""

import os
import shutil
from pathlib import Path

from store.errors import StoreError
from store.progress import Progress
from store.support.paths import cache_home

MAJOR_VERSION = 18


def program_folder(progress: Progress) -> Path:
    chosen = os.environ.get("STORE_PG_BIN")
    if chosen:
        if not (Path(chosen) / "pg_ctl").exists():
            raise StoreError(
                f"STORE_PG_BIN names {chosen}, which has no pg_ctl.", "Fix it or unset it."
            )
        return Path(chosen).resolve()
    packages = [f"postgresql {MAJOR_VERSION}.*", "pgvector >=0.8"]
    return install(f"postgresql-{MAJOR_VERSION}", packages, progress)


def install(name: str, packages: list[str], progress: Progress) -> Path:
    """The `bin` folder of a cached conda-forge environment with these packages."""
    prefix = cache_home() / name
    complete = prefix / "complete"
    if not complete.exists():
        from filelock import FileLock

        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(prefix.parent / "install.lock"):
            if not complete.exists():
                progress.message(f"Installing {name} into {prefix.parent} (once).")
                shutil.rmtree(prefix, ignore_errors=True)
                _download(packages, prefix)
                complete.touch()
    return prefix / "bin"


def _download(packages: list[str], prefix: Path) -> None:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    import rattler

    async def solve_and_install() -> None:
        downloads = prefix.parent / "downloads"
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)
        shutil.rmtree(downloads, ignore_errors=True)

    previous_mask = os.umask(0o022)  # under root, another account runs these programs
    try:
        with ThreadPoolExecutor(1) as thread:  # a notebook's own event loop is already running
            thread.submit(asyncio.run, solve_and_install()).result()
    except Exception as error:  # rattler's errors share no base class
        raise StoreError(
            f"Could not install {packages[0]} from conda-forge ({str(error).splitlines()[0]}).",
            "Check the network and run this again, or use your own server with --db, "
            "or your own programs with STORE_PG_BIN.",
        ) from error
    finally:
        os.umask(previous_mask)
