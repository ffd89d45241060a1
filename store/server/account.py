"""The account that runs the embedded server: the user's own, or a dedicated one under root."""

import os
import pwd
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from store.errors import StoreError
from store.support.paths import cache_home

_NAME = "store-postgres"
# The extended attribute in which Linux stores an access control list, and the tags of its entries.
_ACL = "system.posix_acl_access"
_OWNER, _USER, _OWNING_GROUP, _GROUP, _MASK, _OTHERS = 1, 2, 4, 8, 16, 32
_NO_ID = 0xFFFFFFFF  # for entries that name no user or group
_SEARCH = 1  # the permission bit x, which allows passing through a folder


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @property
    def is_borrowed(self) -> bool:
        """Whether it is another account than the one that runs this process."""
        return self.uid != os.geteuid()

    def process_options(self) -> dict[str, Any]:
        return {"user": self.uid, "group": self.gid, "extra_groups": []} if self.is_borrowed else {}

    def make_private_folder(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        if folder.is_symlink() or status.st_uid not in (self.uid, os.geteuid()):
            raise StoreError(f"{folder} belongs to another user.", "Remove it, or set STORE_HOME.")
        folder.chmod(0o700)
        if self.is_borrowed:
            os.chown(folder, self.uid, self.gid, follow_symlinks=False)

    def let_reach(self, folder: Path) -> None:
        """Lets this account alone pass through the closed folders down to `folder`, without listing them."""
        if not self.is_borrowed:
            return
        for ancestor in (folder, *folder.parents):
            status = ancestor.stat()
            if status.st_uid == self.uid or status.st_mode & 0o001:
                continue
            try:
                _allow_search(ancestor, self.uid)
            except OSError as error:
                raise StoreError(
                    f"PostgreSQL cannot run as root, and its account cannot enter {ancestor}.",
                    "Run as another user, or set STORE_HOME and STORE_CACHE to folders outside it.",
                ) from error


def server_account() -> Account:
    if os.geteuid() != 0:
        return Account(os.geteuid(), os.getegid())
    if account := _existing() or _created():
        return account
    raise StoreError(
        f"PostgreSQL cannot run as root, and the account '{_NAME}' could not be created.",
        "Create it, or run as another user.",
    )


def _existing() -> Account | None:
    try:
        entry = pwd.getpwnam(_NAME)
    except KeyError:
        return None
    return Account(entry.pw_uid, entry.pw_gid)


def _created() -> Account | None:
    from filelock import FileLock

    cache_home().mkdir(parents=True, exist_ok=True)
    # Two `useradd` at once can both succeed, and the second then takes away the first one's id.
    with FileLock(cache_home() / "account.lock"):
        if not _existing():
            command = f"PATH=$PATH:/usr/sbin useradd -r -M -U -d /nonexistent -s /bin/false {_NAME}"
            subprocess.run(["/bin/sh", "-c", command], capture_output=True, check=False)
        return _existing()


def _allow_search(folder: Path, uid: int) -> None:
    """What `setfacl -m u:UID:x` does, since minimal systems lack that program."""
    mode = folder.stat().st_mode
    entries = {
        (_OWNER, _NO_ID): mode >> 6 & 7,
        (_OWNING_GROUP, _NO_ID): mode >> 3 & 7,
        (_OTHERS, _NO_ID): mode & 7,
    }
    if _ACL in os.listxattr(folder):
        stored = struct.iter_unpack("<HHI", os.getxattr(folder, _ACL)[4:])
        entries = {(tag, who): rights for tag, rights, who in stored}
    mask = mode >> 3 & 7
    for tag, who in entries:
        if tag in (_USER, _OWNING_GROUP, _GROUP):
            entries[tag, who] &= mask  # so that the wider mask gives nobody else a new right
    entries[_USER, uid] = entries.get((_USER, uid), 0) | _SEARCH
    entries[_MASK, _NO_ID] = mask | _SEARCH
    packed = (struct.pack("<HHI", tag, entries[tag, who], who) for tag, who in sorted(entries))
    os.setxattr(folder, _ACL, struct.pack("<I", 2) + b"".join(packed))
