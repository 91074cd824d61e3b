"""Downloads with pinned checksums, from one mirror after another."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from experiments.datasets.dataset import DataError

CACHE_VARIABLE = "OURNET_CACHE"
TIMEOUT_SECONDS = 20


@contextmanager
def downloaded(key: str, checksums: Mapping[str, str], mirrors: Sequence[str]) -> Iterator[Path]:
    """Yield a folder with the files of `checksums`: the cache, or a temporary one if that is read-only."""
    import pooch  # slow to import, and the bundled data never needs it

    cache = Path(os.environ.get(CACHE_VARIABLE) or pooch.os_cache("ournet")) / key
    complete = all(os.path.isfile(cache / name) for name in checksums)
    with tempfile.TemporaryDirectory(prefix="ournet-") as scratch:
        folder = cache if complete or _is_writable(cache) else Path(scratch)
        for name, checksum in checksums.items():
            if failures := _fetch(name, checksum, mirrors, folder):
                raise DataError(
                    f"could not download {name} ({'; '.join(failures)}). Put {', '.join(checksums)} "
                    f"in a folder and pass it as --data DIR, or put the original archives in {cache}"
                )
        yield folder


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


def _fetch(name: str, checksum: str, mirrors: Sequence[str], folder: Path) -> list[str]:
    """Return nothing once the file is there, else why each mirror failed. Pooch keeps no partial file."""
    import pooch

    failures = []
    for mirror in mirrors:
        try:
            downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
            pooch.retrieve(mirror + name, f"sha256:{checksum}", name, folder, downloader=downloader)
            return []
        except OSError as error:
            failures.append(f"{mirror}: {type(error).__name__}")
        except ValueError:
            failures.append(f"{mirror}: wrong checksum")
    return failures
