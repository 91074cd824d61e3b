"""Writing a file so that a crash leaves either the old one or the new one."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which replaces `path` if the block succeeds.

    A file that exists keeps its permissions. Until then, only the writer can read what will replace it.
    """
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    # The suffix is kept because some writers choose their format by it.
    temporary = target.with_name(f".{target.stem[:100]}.{os.urandom(4).hex()}.partial{target.suffix}")
    temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if os.name == "posix" and target.is_file():
            _copy_permissions(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    wanted = old.stat()
    for owner in (-1, wanted.st_uid):  # only root may give a file away
        with suppress(OSError):
            os.chown(new, owner, wanted.st_gid)
    with suppress(OSError):  # some file systems have no permissions
        if new.stat().st_gid == wanted.st_gid:
            shutil.copystat(old, new)  # with its access control list, and its times
            os.utime(new)
        else:  # another group must not gain what the old one had
            new.chmod(stat.S_IMODE(wanted.st_mode) & ~stat.S_IRWXG)
